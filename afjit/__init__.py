"""NumPy, fused: `import afjit as np`."""

from typing import Any as _Any

import numpy as _numpy

from afjit.array.core import Array
from afjit.array.creation import (
    arange,
    array,
    asarray,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from afjit.array.joining import *
from afjit.array.library import *
from afjit.array.numeric import *
from afjit.array.patterns import *
from afjit.array.products import *
from afjit.array.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    count_nonzero,
    cumprod,
    cumsum,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    prod,
    ptp,
    std,
    sum,
    var,
)
from afjit.array.shapes import *
from afjit.array.ufunc_names import *
from afjit.array.ufuncs import clip, where
from afjit.array.views import broadcast_to, copy, imag, ravel, real, reshape, transpose
from afjit._control import eval
from afjit.runtime.counters import stats
from afjit.runtime.queue import sync
from afjit.runtime.settings import options

ndarray = Array


def __getattr__(name: str) -> _Any:
    return getattr(_numpy, name)
