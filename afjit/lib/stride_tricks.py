"""As `numpy.lib.stride_tricks`."""

from operator import index
from typing import Any

import numpy as np

from afjit.arrays import crossing, values
from afjit.arrays.array import Ours
from afjit.arrays.table import implements
from afjit.interop.namespace import counterpart
from afjit.ir.layout import Layout

__all__ = ["as_strided", "sliding_window_view"]

_model = np.lib.stride_tricks

sliding_window_view = counterpart(_model.sliding_window_view, "sliding_window_view", __name__)
sliding_window_view.__module__ = __name__


@implements(_model.as_strided, "view", "unknown", takes_all=True)
def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> Any:
    """As `numpy.lib.stride_tricks.as_strided`."""
    if not isinstance(x, Ours):
        # Its strides count bytes of that very memory, so it cannot be copied first.
        view = _model.as_strided(x, shape, strides, subok, writeable)
        return values.over(view) if values.holdable(view) and view.dtype.isnative else view
    storage = values.storage_of(x)
    if storage is None:
        return crossing.cut(
            x, _model.as_strided(values.host_of(x), shape, strides, subok, writeable)
        )
    # This stand-in has no memory. NumPy checks the arguments on it, and fills in the defaults.
    outline = _model.as_strided(np.empty(0, x.dtype), x.shape, x.strides)
    outline = _model.as_strided(outline, shape, strides)
    steps = tuple([index(stride) // x.itemsize for stride in outline.strides])
    layout = Layout(outline.shape, steps, values.layout_of(x).offset)
    low, high = layout.bounds() if outline.size else (0, -1)
    inside = low >= 0 and (high + 1) * x.itemsize <= storage.nbytes()
    if inside and not any(stride % x.itemsize for stride in outline.strides):
        return values.view_of(x, layout, x.dtype, locked=not writeable)
    return values.over(_model.as_strided(crossing.lend(x), shape, strides, writeable=writeable))


as_strided.__module__ = __name__
