"""Every op on every type that it takes: operands that reach its edges, and what it must give."""

import itertools
import math
from functools import cache

import numpy as np
import scipy.special

from afjit.ir import host_math
from afjit.ir.dtypes import BOOL, FLOAT64, KERNEL_DTYPES, component
from afjit.ir.ops import BY_UFUNC, OPS, signature

DTYPES = sorted(KERNEL_DTYPES, key=lambda dtype: ("biufc".index(dtype.kind), dtype.itemsize))
REALS = [dtype for dtype in DTYPES if dtype.kind != "c"]
FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]
COMPLEXES = [dtype for dtype in DTYPES if dtype.kind == "c"]

SPECIAL = "erf erfc gammaln expit logit log_nz".split()
# These have no one right answer in the last bits; the rest must match NumPy bit for bit.
ROUNDED = {
    *SPECIAL,
    *("whole_power", "inexact_power"),
    *"""xlogy power float_power exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 cbrt hypot
    sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh""".split(),
}
ROUNDED_IF_COMPLEX = {"multiply", "square", "absolute", "sign", "sqrt"}
# Which of two zeros NumPy picks depends on the instruction set and on the place in the array.
EITHER_ZERO = {"minimum", "maximum", "fmin", "fmax", "clip"}


def _other_loops():
    """The types of the ops that are not NumPy ufuncs."""
    pairs = list(itertools.product(DTYPES, DTYPES))
    return {
        **{
            name: [(t, t) for t in FLOATS] for name in [*SPECIAL, "frexp_mantissa", "modf_fraction"]
        },
        **{name: [(t, t, t) for t in FLOATS] for name in ("xlogy", "whole_power", "inexact_power")},
        "frexp_exponent": [(t, np.dtype("int32")) for t in FLOATS],
        "where": [(BOOL, t, t, t) for t in DTYPES],
        "clip": [(t, t, t, t) for t in DTYPES],
        "real": [(t, component(t)) for t in DTYPES],
        "imag": [(t, component(t)) for t in DTYPES],
        "complex": [(component(t), component(t), t) for t in COMPLEXES],
        "cast": pairs,
        "bitcast": [(a, b) for a, b in pairs if a.itemsize == b.itemsize],
        "saturate": [(a, b) for a in REALS for b in REALS if b != BOOL],
    }


def loops(name):
    """The signatures of an op."""
    op = OPS[name]
    if op in BY_UFUNC.values():
        listed = [tuple(map(np.dtype, loop.replace("->", ""))) for loop in op.host.types]
        types = [loop for loop in listed if KERNEL_DTYPES.issuperset(loop)]
    else:
        types = _other_loops()[name]
    return [signature(op, loop[:-1], loop[-1]) for loop in dict.fromkeys(types)]


def _edges(dtype, few):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = _edges(component(dtype), few=True) if few else _complex_parts(component(dtype))
        parts = parts[:9] if few else parts
        return np.array([complex(x, y) for x in parts for y in parts], dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        numbers = [0, 1, -1, 2, -2, 3, 7, -7, limits.min, limits.max]
        if not few:
            numbers += [limits.min + 1, limits.max - 1, limits.max // 2 + 1, 100, -100, 127, 128]
            numbers += [8, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 65519, 65520, -1074, 1024]
            numbers += [2**24 + 1, 2**31, 2**32, -(2**32), 2**53 + 1, 2**62 + 2**38 + 1]
        return np.array([n for n in numbers if limits.min <= n <= limits.max], dtype)
    limits = np.finfo(dtype)
    sizes = [0.0, np.inf, 1.0, 2.5, 0.5, limits.max, limits.smallest_subnormal]
    if not few:
        sizes += [limits.tiny, limits.eps, 1 + limits.eps, 1 - limits.epsneg, 0.1, 1.5, 2, 3, 10]
        sizes += [np.pi / 2, np.pi, 88.5, 100, 127.5, 128, 256, 709.5, 745, 32768, 65504, 65519.99]
        sizes += [65520, 2**31 - 1, 2**31, 2**32, 2**63, 2**64, 1e22, 1 + 2**-11 + 2**-40]
    return np.array([np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))], dtype)


def _complex_parts(dtype):
    limits = np.finfo(dtype)
    overflow = np.log(limits.max)
    sizes = [limits.tiny, limits.eps / 4, 1 + limits.eps, 1 - limits.epsneg, 1e-3, 0.8, 0.6, 25]
    sizes += [overflow + 0.25, 1.5 * overflow, 2 / limits.eps, 2 * np.sqrt(limits.max)]
    more = np.array([sign * size for size in sizes for sign in (1, -1)], dtype)
    return np.concatenate([_edges(dtype, few=True), more])


def _random(dtype, count, rng):
    """A third each of small whole numbers, moderate numbers and numbers of any size."""
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind == "c":
        return _random(component(dtype), 2 * count, rng).view(dtype)
    anything = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind == "f":
        moderate = rng.standard_normal(count) * 10 ** rng.uniform(-2, 1, count)
        anything = np.where(np.isnan(anything), 0, anything)
    else:
        moderate = anything >> rng.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    choices = [rng.integers(-9, 10, count).astype(dtype), moderate.astype(dtype), anything]
    return np.choose(rng.integers(0, 3, count), choices)


@cache
def operands(dtypes, count=12_007):
    """Every combination of edge values, then random ones up to a length that is prime."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        few = len(dtypes) == 3 or (len(dtypes) == 2 and dtypes[0].kind == "c")
        grid = [axis.ravel() for axis in np.meshgrid(*(_edges(t, few) for t in dtypes))]
        chosen = rng.permutation(grid[0].size)[: 2 * count // 3]
        return tuple(
            np.concatenate([edges[chosen], _random(dtype, count - chosen.size, rng)])
            for edges, dtype in zip(grid, dtypes)
        )


def operands_for(op_signature):
    """`operands`, less what the op refuses."""
    first, *rest = operands(op_signature.inputs)
    if op_signature.op.name == "power" and first.dtype.kind == "i":
        return first, rest[0] & np.iinfo(first.dtype).max
    if op_signature.op.name == "whole_power":
        return first, np.resize(np.r_[-64:0, 1:65], first.shape).astype(first.dtype)
    return first, *rest


def _widened(array):
    return array.astype(np.clongdouble if array.dtype.kind == "c" else np.longdouble)


def _in_double(function):
    return lambda *arrays: function(*(array.astype(FLOAT64) for array in arrays))


def _gammaln(x):
    return np.where(abs(x) < 1e-300, -np.log(abs(x)), scipy.special.gammaln(x))


def _complex_log1p(z):
    z = _widened(z)
    near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    result = np.log(host_math.make_complex(1 + z.real, z.imag))
    result.real = np.where(abs(z) < 0.5, near, result.real)
    return result


def _complex_expm1(z):
    z = _widened(z)
    far = np.exp(z)
    far.real -= 1
    return np.where(abs(z.real) < 1, np.expm1(z), far)


# Where NumPy has no such function, or its own overflows early or loses digits near zero.
_REAL_ORACLES = {
    **{name: _in_double(getattr(scipy.special, name)) for name in "erf logit xlogy".split()},
    "erfc": _in_double(np.vectorize(math.erfc)),
    "expit": lambda x: scipy.special.expit(_widened(x)),
    "gammaln": _in_double(_gammaln),
}
_COMPLEX_ORACLES = {
    "log1p": _complex_log1p,
    "expm1": _complex_expm1,
    "sign": lambda z: np.sign(_widened(z)),
}


def _is_rounded(op_signature):
    name = op_signature.op.name
    return name in ROUNDED or (name in ROUNDED_IF_COMPLEX and op_signature.inputs[0].kind == "c")


def expected(op_signature, arrays):
    op = op_signature.op
    oracles = _COMPLEX_ORACLES if arrays[0].dtype.kind == "c" else _REAL_ORACLES
    if op.name in oracles:
        return oracles[op.name](*arrays).astype(op_signature.output)
    if op.name in ROUNDED and arrays[0].dtype.kind == "f":
        # NumPy's own result may be 4 ULP off, on the other side.
        plain, wide = op.host(*arrays), op.host(*map(_widened, arrays))
        return np.where(np.isfinite(plain) & (plain != 0), wide.astype(plain.dtype), plain)
    result = np.ascontiguousarray(op_signature.on_host(*arrays))
    return result.view(np.uint8) != 0 if result.dtype == BOOL else result


def _parts(array):
    return np.ascontiguousarray(array).view(component(array.dtype)).reshape(len(array), -1)


def _tolerance(name, arrays, want):
    """4 ULP, or 8 of a complex number's larger part, and more where the op itself cancels."""
    parts = _parts(want)
    limits = np.finfo(parts.dtype)
    size = np.where(np.isfinite(parts), abs(parts), 0).max(axis=1)
    ulps = 8 if want.dtype.kind == "c" else 4
    if name.startswith("logaddexp"):
        size = size + 2 * np.fmin(abs(np.fmax(*arrays)), 1)
    elif name == "gammaln":
        # SciPy's is good to a few ULP of the terms that it sums.
        size = np.where(arrays[0] < 0, size + 8, size + (abs(arrays[0] - 2) < 2))
    elif name == "expit":
        size = np.where(size < limits.tiny, limits.tiny / limits.eps, size)
    elif name.endswith("power") and want.dtype.kind == "c":
        base, exponent = map(_widened, arrays)
        ulps = ulps * (1 + np.nan_to_num(abs(exponent * np.log(base))))
    return (ulps * np.spacing(np.fmin(size, limits.max / 2)))[:, None]


def _undefined(op_signature, arrays):
    """Where NumPy's answer depends on the processor, the C library or the place in the array."""
    name, first = op_signature.op.name, arrays[0]
    if name == "cast" and first.dtype.kind in "fc" and op_signature.output == np.uint32:
        return ~((_widened(first.real) > -(2**31)) & (_widened(first.real) < 2**32))
    if name.endswith("power") and first.dtype.kind == "c":
        exponent = _widened(arrays[1]) * np.log(_widened(first))
        in_range = abs(exponent.real) < -np.log(np.finfo(first.dtype).tiny)
        return ~(in_range & (abs(exponent.imag) < 1000)) & (first != 0) & (arrays[1] != 0)
    return np.zeros(len(first), bool)


def mismatches(op_signature, arrays, got):
    """Which elements of `got` are wrong, and what all of them should be."""
    name = op_signature.op.name
    with np.errstate(all="ignore"):
        want = expected(op_signature, arrays)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), op_signature
        if name == "bitcast" and want.dtype == BOOL:
            # A view of memory keeps the byte, and a kernel makes it 1.
            right = (got.view(np.uint8) != 0) == want
        elif want.dtype.kind in "biu" or name == "bitcast":
            bits = f"V{want.itemsize}"
            right = got.view(bits) == want.view(bits)
        else:
            ours, theirs = _parts(got), _parts(want)
            same_sign = (np.signbit(ours) == np.signbit(theirs)) | (name in EITHER_ZERO)
            if name == "expm1" and want.dtype.kind == "c":
                same_sign[:, 0] |= arrays[0].imag != 0
            right = (ours == theirs) & same_sign | np.isnan(ours) & np.isnan(theirs)
            if _is_rounded(op_signature):
                right |= (ours != theirs) & (abs(ours - theirs) <= _tolerance(name, arrays, want))
            right = right.all(axis=1)
        return ~right & ~_undefined(op_signature, arrays), want


def assert_right(op_signature, arrays, got):
    wrong, want = mismatches(op_signature, arrays, got)
    examples = [
        f"{', '.join(repr(array[i]) for array in arrays)}: {got[i]!r}, not {want[i]!r}"
        for i in np.flatnonzero(wrong)[:5]
    ]
    assert not examples, "\n".join([f"{op_signature} is wrong {wrong.sum()} times", *examples])
