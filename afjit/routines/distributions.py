"""Large draws from the commonest distributions: NumPy's numbers, from `interpreter.streams`.

Each function has the parameters of NumPy's method and gives an ndarray. For what it does not know,
it raises `Unsupported` before it has drawn anything.
"""

import threading
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.fallback import Unsupported
from afjit.host import native
from afjit.interpreter.streams import Source

_REALS = (int, float, np.float64, np.float32, np.int64, np.int32)
_WHOLES = (int, np.int64, np.int32)
_REENTRANT = type(threading.RLock())


def _is_legacy(generator: Any) -> bool:
    return isinstance(generator, np.random.RandomState)


def _blank(size: Any, dtype: Any = np.float64) -> Any:
    shape = size if type(size) in (tuple, list) else (size,)
    if not all(type(extent) in _WHOLES and extent > 0 for extent in shape):
        raise Unsupported
    return native.blank(tuple(map(int, shape)), np.dtype(dtype))


def _filled(generator: Any, how: str, out: Any, *parameters: Any) -> Any:
    bits = _bits(generator)
    with bits.lock:
        source = Source(bits.state)
        out = getattr(source, how)(out, *parameters)
        bits.state = source.save()
    return out


def _bits(generator: Any) -> Any:
    return generator._bit_generator if _is_legacy(generator) else generator.bit_generator


def _reals(*numbers: Any) -> list[float]:
    if not all(type(number) in _REALS and abs(float(number)) < 1e300 for number in numbers):
        raise Unsupported
    return list(map(float, numbers))


def _uniform(generator: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    if np.ndim(low) or np.ndim(high):
        return _uniform_between(generator, _bounds(low), _bounds(high), size)
    low, high = _reals(low, high)
    if low >= high:
        raise Unsupported
    return _filled(generator, "uniform", _blank(size), low, high - low)


def _bounds(item: object) -> np.ndarray:
    if not values.is_array(item) and type(item) not in (*_REALS, np.ndarray, list, tuple):
        raise Unsupported
    bounds = np.array(item)
    if bounds.dtype.kind not in "iuf" or bounds.itemsize > 8:
        raise Unsupported
    return bounds.astype(np.float64)


def _uniform_between(
    generator: np.random.Generator | np.random.RandomState,
    low: np.ndarray,
    high: np.ndarray,
    size: object,
) -> np.ndarray:
    """With bounds for each column, say. Within these limits nothing can warn."""
    out = _blank(size)
    if not (np.all(abs(low) < 1e300) and np.all(abs(high) < 1e300)):
        raise Unsupported
    if any(each.shape != out.shape[-1:] for each in (low, high) if each.ndim):
        raise Unsupported
    if not np.all(low + 1e-200 < high):
        raise Unsupported
    out = _filled(generator, "uniform", out, 0.0, 1.0)
    out *= high - low
    out += low
    return out


def _random_sample(generator: Any, size: Any = None) -> Any:
    return _uniform(generator, size=size)


def _random(generator: Any, size: Any = None, dtype: Any = np.float64) -> Any:
    if np.dtype(dtype) == np.float32:
        return _filled(generator, "singles", _blank(size, np.float32))
    if np.dtype(dtype) != np.float64:
        raise Unsupported
    return _uniform(generator, size=size)


def _normal(generator: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    loc, scale = _reals(loc, scale)
    if scale <= 0:
        raise Unsupported
    out = _blank(size)
    if not _is_legacy(generator):
        return _filled(generator, "normals", out, loc, scale, _numpys_normal())
    # No other thread may draw between the steps. Older NumPy's lock cannot be held across them.
    lock = _bits(generator).lock
    reentrant = isinstance(lock, _REENTRANT)
    if not reentrant and threading.active_count() > 1:
        raise Unsupported
    with lock if reentrant else nullcontext():
        return _legacy_normals(generator, out, loc, scale)


def _legacy_normals(
    generator: np.random.RandomState, out: np.ndarray, loc: float, scale: float
) -> np.ndarray:
    # They are made in pairs. NumPy draws the odd ones, and so keeps what is left of a pair.
    start, flat = generator.get_state(legacy=False)["has_gauss"], out.reshape(-1)
    end = flat.size - (flat.size - start) % 2
    if end - start == flat.size:
        return _filled(generator, "legacy_normals", out, loc, scale)
    if start:
        flat[0] = np.random.RandomState.normal(generator, loc, scale)
    pairs = flat[start:end]
    if (drawn := _filled(generator, "legacy_normals", pairs, loc, scale)) is not pairs:
        pairs[:] = drawn
    if end < flat.size:
        flat[end] = np.random.RandomState.normal(generator, loc, scale)
    return out


def _standard_normal(generator: Any, size: Any = None) -> Any:
    # Adding this zero keeps the sign of another.
    return _normal(generator, -0.0, 1.0, size)


@cache
def _numpys_normal() -> Any:
    """The address of the C function, which NumPy exports for CFFI."""
    import ctypes

    library = ctypes.CDLL(np.random._generator.__file__)
    if not hasattr(library, "random_standard_normal"):
        raise Unsupported
    return ctypes.cast(library.random_standard_normal, ctypes.c_void_p).value


def _exponential(generator: Any, scale: Any = 1.0, size: Any = None) -> Any:
    if _reals(scale)[0] <= 0:
        raise Unsupported
    return _filled(generator, "legacy_exponential", _blank(size), scale)


def _integers(
    generator: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64
) -> Any:
    low, high = (0, low) if high is None else (low, high)
    dtype = np.dtype(dtype)
    if type(low) not in _WHOLES or type(high) not in _WHOLES or dtype not in ("i8", "i4"):
        raise Unsupported
    low, high, limits = int(low), int(high), np.iinfo(dtype)
    if not 2 <= high - low < 2**32 or low < limits.min or high > limits.max:
        raise Unsupported
    return _filled(generator, "integers", _blank(size, dtype), low, high - low)


def _choice(generator: Any, a: Any, size: Any = None) -> Any:
    if type(a) in _WHOLES:
        return _integers(generator, a, size=size)
    items = values.read(a) if values.is_array(a) else a
    if type(items) not in (list, tuple, np.ndarray) or np.ndim(items) != 1:
        raise Unsupported
    return np.asarray(items).take(_integers(generator, len(items), size=size))


#: By the name of a method: the function, and arguments for a trial of it.
_SHARED = {
    "uniform": (_uniform, (0.1, 0.7)),
    "normal": (_normal, (0.1, 0.7)),
    "standard_normal": (_standard_normal, ()),
    "choice": (_choice, (11,)),
}
_MODERN = _SHARED | {"random": (_random, ()), "integers": (_integers, (-1, 3 << 30))}
_LEGACY = _SHARED | {
    **dict.fromkeys(["random", "random_sample"], (_random_sample, ())),
    "rand": (lambda generator, *shape: _random_sample(generator, shape), ()),
    "randn": (lambda generator, *shape: _standard_normal(generator, shape), ()),
    "randint": (_integers, (-1, 11)),
    "exponential": (_exponential, (0.7,)),
}


@cache
def _agrees(name: str, legacy: bool) -> bool:
    """Whether this NumPy, as it was compiled, draws what we do."""
    kind: Any = np.random.RandomState if legacy else np.random.default_rng
    function, given = (_LEGACY if legacy else _MODERN)[name]
    wanted = getattr(kind(1), name)(*given, 1000)
    return np.array_equal(function(kind(1), *given, 1000), wanted)  # type: ignore[operator]


def drawn(generator: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`generator.name(*args, **kwargs)` as an ndarray, or None if NumPy should draw it."""
    legacy = _is_legacy(generator)
    known: Any = (_LEGACY if legacy else _MODERN).get(name)
    usual = np.random.MT19937 if legacy else np.random.PCG64
    if known is None or type(_bits(generator)) is not usual or not native.is_on():
        return None
    try:
        return known[0](generator, *args, **kwargs) if _agrees(name, legacy) else None
    except (Unsupported, TypeError, OverflowError):
        return None
