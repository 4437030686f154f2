"""Outer and cross products, with the other products and the norms gathered beside them."""

from math import prod
from typing import Any

import numpy as np

from afjit.arrays import fallback, maps, values
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir import builders
from afjit.ir.dtypes import WEAK
from afjit.routines import ufuncs
from afjit.routines.concatenation import join
from afjit.routines.contractions import (
    dot,
    inner,
    matmul,
    matrix_product as matrix_product,
    matvec,
    tensordot,
    vdot,
    vecdot,
    vecmat,
)
from afjit.routines.einstein import einsum
from afjit.routines.norms import norm as norm, vector_norm as vector_norm
from afjit.routines.shapes import moveaxis

__all__ = [
    "cross",
    "dot",
    "einsum",
    "inner",
    "kron",
    "matmul",
    "matvec",
    "outer",
    "tensordot",
    "vdot",
    "vecdot",
    "vecmat",
]

#: Before NumPy 2.6, `outer` made a Python number an array of 64 bits.
_OUTER_KEEPS_NUMBERS_WEAK = np.add.outer(np.ones(1, np.float32), 1.0).dtype == np.float32


@implements(np.ufunc.outer)
def _all_pairs(ufunc: Any, a: Any, b: Any, /, **kwargs: Any) -> Any:
    """`ufunc.outer`."""
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    if _OUTER_KEEPS_NUMBERS_WEAK and (type(a) in WEAK or type(b) in WEAK):
        return ufuncs.call(ufunc, (a, b), kwargs)
    a, b = as_array(a), as_array(b)
    a = a[(..., *(None,) * b.ndim)]
    return ufuncs.call(ufunc, (a, b), kwargs)


@implements(np.outer, size="pairs", takes_all=True)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    try:
        column, row = (x if x.ndim == 1 else x.ravel() for x in (as_array(a), as_array(b)))
    except Unsupported:
        return fallback.run(np.outer, (a, b), {"out": out})
    return ufuncs.call(np.multiply, (column[:, None], row), {"out": out})


@implements(np.cross, size="broadcast")
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = as_array(a), as_array(b)
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise Unsupported
    shape = builders.broadcast_shapes(a.shape, b.shape)
    if maps.runs_on_host([a, b], prod(shape)):
        raise Unsupported
    # As views, components below the size threshold would be computed at once.
    p, q = ([values.owner(values.node_of(x[..., k : k + 1])) for k in range(3)] for x in (a, b))
    parts = [as_array(p[k - 2] * q[k - 1] - p[k - 1] * q[k - 2]) for k in range(3)]
    return moveaxis(join(parts, len(shape) - 1, parts[0].dtype, shape), -1, axisc)


@implements(np.kron, size="pairs")
def kron(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if values.is_small(a.size * b.size):
        raise Unsupported
    if not a.ndim or not b.ndim:
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = a[(None,) * (rank - a.ndim)], b[(None,) * (rank - b.ndim)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape)])
