"""Comparing a benchmark's result with NumPy's."""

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
