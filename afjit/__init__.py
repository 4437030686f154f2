"""NumPy, fused: `import afjit as np`."""

import gc as _gc
import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

# Importing makes many objects and no garbage, and the collector would take a tenth of its time.
_thresholds = _gc.get_threshold()
_gc.set_threshold(_thresholds[0] and 1_000_000)

from afjit import _first_import

# isort: split
import numpy as _numpy

from afjit import _numpy1
from afjit.arrays import scalars as _scalars

# isort: split
from afjit import _numpy_check
from afjit._control import eval as eval, stats as stats
from afjit.arrays.array import Array as Array
from afjit.base.settings import options as options
from afjit.interop import namespace as _namespace, protocols as _protocols
from afjit.interop.after_import import after_import as _after_import
from afjit.interop.interchange import from_dlpack as from_dlpack
from afjit.interop.standard import NamespaceInfo as __array_namespace_info__
from afjit.routines import (
    at_once as _at_once,
    methods as _methods,
    scatter as _scatter,
    shuffling as _shuffling,
)
from afjit.routines.adapters import *
from afjit.routines.counting import *
from afjit.routines.creation import *
from afjit.routines.joining import *
from afjit.routines.library import *
from afjit.routines.numeric import *
from afjit.routines.patterns import *
from afjit.routines.polynomials import *
from afjit.routines.products import *
from afjit.routines.reductions import (
    all as all,
    amax as amax,
    amin as amin,
    any as any,
    argmax as argmax,
    argmin as argmin,
    count_nonzero as count_nonzero,
    cumprod as cumprod,
    cumsum as cumsum,
    max as max,
    min as min,
    nanargmax as nanargmax,
    nanargmin as nanargmin,
    nancumprod as nancumprod,
    nancumsum as nancumsum,
    nanmax as nanmax,
    nanmin as nanmin,
    nanprod as nanprod,
    nansum as nansum,
    prod as prod,
    ptp as ptp,
    sum as sum,
)
from afjit.routines.searching import *
from afjit.routines.shapes import *
from afjit.routines.statistics import *
from afjit.routines.ufunc_names import *
from afjit.routines.ufuncs import clip as clip, where as where
from afjit.routines.views import (
    broadcast_to as broadcast_to,
    copy as copy,
    imag as imag,
    ravel as ravel,
    real as real,
    reshape as reshape,
    transpose as transpose,
)
from afjit.runtime import recorded_warnings as _recorded_warnings
from afjit.runtime.queue import sync as sync

ndarray = Array

__version__ = _numpy.__version__
__array_api_version__ = "2024.12"

_OWN_MODULES = "ctypeslib fft lib linalg matlib random sparse special testing".split()
#: Each is in the private module of its name, which is imported at first use.
_OWN_FUNCTIONS = ("elementwise", "explain", "jit", "profile")
_BEYOND_NUMPY = "Array elementwise eval explain jit options profile sparse special stats sync"

if _typing.TYPE_CHECKING:
    from afjit import (
        fft as fft,
        lib as lib,
        linalg as linalg,
        random as random,
        sparse as sparse,
        special as special,
        testing as testing,
    )
    from afjit._elementwise import elementwise as elementwise
    from afjit._explain import explain as explain
    from afjit._jit import jit as jit
    from afjit._profile import profile as profile

    # isort: split
    from numpy import *  # type: ignore[assignment, no-redef]
else:
    # NumPy's names alone: `from afjit import *` must not hide `eval`, or SciPy's `stats`.
    __all__ = list(_numpy.__all__)
    _namespace.complete(globals(), _numpy, __all__)
    _sys.meta_path.insert(0, _namespace.NumpyModules())
    _after_import("numba", lambda: _import_module("afjit.interop.numba").adapt())
    _after_import("numpy.random", _shuffling.guard)
    _after_import("threadpoolctl", lambda: _import_module("afjit.interop.threadpools").register())
    # It came with the ufuncs.
    globals().pop("np", None)
    _numpy_check.check_unless_tested(_sys.modules[__name__])
    _gc.set_threshold(*_thresholds)

    def __getattr__(name: str) -> _typing.Any:
        if name in _OWN_MODULES:
            return _import_module(f"afjit.{name}")
        if name in _OWN_FUNCTIONS:
            return globals().setdefault(name, getattr(_import_module(f"afjit._{name}"), name))
        if name in ("load_ipython_extension", "unload_ipython_extension"):
            return getattr(_import_module("afjit.cli.notebook"), name)
        if name.startswith("__") and name != "__config__":
            raise AttributeError(f"module 'afjit' has no attribute {name!r}")
        return getattr(_numpy, name)

    def __dir__() -> list[str]:
        public = [name for name in dir(_numpy) if not name.startswith("_")]
        special_names = [name for name in globals() if name.startswith("__")]
        return sorted({*__all__, *public, *_BEYOND_NUMPY.split(), *special_names})
