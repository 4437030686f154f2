"""As `numpy.fft`: transforms read the arrays' own memory, and their results are not copied."""

import typing as _typing

import numpy.fft as _model

from afjit.interop.namespace import complete as _complete
from afjit.routines import fourier as _fourier  # noqa: F401

if _typing.TYPE_CHECKING:
    from numpy.fft import *  # noqa: F403
else:
    __all__ = list(_model.__all__)
    _complete(globals(), _model, __all__)
