"""Compares afjit with a release of NumPy that is newer than any it was tested with.

afjit calls NumPy's inner loops, reuses its array objects, replaces its allocator, reads its private
`errstate` and repeats its order of sums. NumPy promises none of that.
"""

import sys
import warnings
from collections.abc import Iterator
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from afjit.base.counters import totals
from afjit.base.settings import options, settings
from afjit.host import native
from afjit.interpreter import operations
from afjit.ir import sites
from afjit.plan import plans
from afjit.routines.exactness import NUMPY

NEWEST_TESTED = (2, 6)
#: One for NumPy's loops called at once, and one for sweeps that is past NumPy's buffer of 8,192.
_SHAPES = ((3, 20), (130, 200))


def check_unless_tested(afjit: ModuleType) -> None:
    """Leave all work to NumPy's public calls if this release is new and gives other answers."""
    if NUMPY <= NEWEST_TESTED:
        return
    try:
        failure = first_failure(afjit)
    except Exception as error:
        failure = f"the comparison raised {error!r}"
    # The counts are of the user's work.
    totals.host_runs = totals.interpreted = 0
    totals.library_calls.clear()
    totals.fallbacks.clear()
    if failure is None:
        return
    native.turn_off()
    operations.turn_off()
    sites.ask_numpy_each_time()
    plans.forget()
    settings.host_below, settings.host_below_is_default = sys.maxsize, False
    newest = ".".join(map(str, NEWEST_TESTED))
    warnings.warn(
        f"afjit has not been tested with NumPy {np.__version__}, and {failure}. So it fuses "
        "nothing, and leaves the work to NumPy.\n"
        f"Upgrade afjit, or run: pip install 'numpy=={newest}.*'",
        RuntimeWarning,
        stacklevel=3,
    )


def first_failure(afjit: ModuleType) -> str | None:
    """What differs from NumPy, if anything does."""
    with np.errstate(all="raise"):
        if not sites.must_check():
            return "it cannot follow errstate"
    defaults = options(host_below=None, compile="never", threads=1, strict=False, verify=False)
    with defaults, np.errstate(all="ignore"):
        if sites.must_check():
            return "it cannot follow errstate"
        for shape in _SHAPES:
            for dtype in ("float64", "float32"):
                data = np.sin(np.arange(1, shape[0] * shape[1] + 1, dtype=dtype)).reshape(shape)
                pairs = zip(_work(np, data), _work(afjit, data))
                for (name, expected), (_, actual) in pairs:
                    if _contents(actual) != _contents(expected):
                        return f"its result for {name} is not NumPy's"
    return None


def _contents(result: ArrayLike) -> tuple[np.dtype, tuple[int, ...], bytes]:
    array = np.array(result)
    return array.dtype, array.shape, array.tobytes()


def _work(xp: ModuleType, data: np.ndarray) -> Iterator[tuple[str, ArrayLike]]:
    x = xp.array(data)
    yield "arithmetic", (x * 0.1 + 3) / (x * x + 1) - xp.sqrt(abs(x)) % 0.3
    yield "transcendentals", xp.exp(x) + xp.sin(x) * xp.log(x + 2) + (x + 2) ** 1.5
    yield "mixed types", xp.where(x > 0, (x * 100).astype("int16") // 3, x)
    yield "complex numbers", (x + 0.3j) * (x - 0.7j)
    yield "views", x[::-1, ::2].T + x[:, 1::2].T
    for axis in (None, 0, 1):
        yield "a sum", xp.sum(x * 1.1, axis)
    yield "a variance", xp.var(x + 1, 1)
    yield "extremes", xp.max(x + 1, 0) + xp.argmin(x + 1, 0)
    yield "a scan", xp.cumsum(x + 1, 1)
    yield "a product", x[:3, :3] @ x[:3, :8] + x[0, :3] @ x[:3, :8] + xp.exp(x[0, 0])
    x[1:] += x[:-1]
    x[x < 0] = 0
    yield "a write", x
