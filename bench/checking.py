"""Comparing a benchmark's result with NumPy's."""

from collections.abc import Callable
from typing import Any

import numpy as np

#: Relative and absolute tolerance, by the bits of a float. Other types must be equal.
_TOLERANCES = {32: (1e-3, 1e-4), 64: (1e-6, 1e-9)}


def to_host(result: Any) -> list[Any]:
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else (result,))]


def check(actual: Any, expected: Any) -> None:
    """Raise AssertionError unless two arrays, or two lists of them, agree."""
    if isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} results, expected {len(expected)}"
        for got, want in zip(actual, expected):
            check(got, want)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    assert actual.dtype == expected.dtype, f"dtype {actual.dtype}, expected {expected.dtype}"
    if np.array_equal(actual, expected):
        return
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, *_TOLERANCES[np.finfo(expected.dtype).bits])
    else:
        np.testing.assert_array_equal(actual, expected)


class Checked:
    """A run to be timed, and the check that follows each one, outside the timing."""

    def __init__(self, run: Callable[[], Any], expected: Any) -> None:
        self.run, self._expected = run, expected
        self._passed: Any = None

    def check(self, result: Any) -> None:
        actual = result.asnumpy() if hasattr(result, "asnumpy") else np.asarray(result)
        # Comparing with a result that has passed is many times quicker.
        if self._passed is None or not np.array_equal(actual, self._passed):
            check(actual, self._expected)
            self._passed = actual.copy()
