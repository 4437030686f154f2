"""Comparing a result with NumPy's."""

import numpy as np


def assert_identical(actual, expected):
    """Same shape, dtype and bits, except that any NaN equals any other."""
    actual, expected = _pair(actual, expected)
    np.testing.assert_array_equal(actual, expected)
    if expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


def assert_matches(actual, expected, ulps=64):
    """Same shape and dtype. Floats may differ by `ulps` units of the largest finite element."""
    actual, expected = _pair(actual, expected)
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected)
    tolerance = ulps * float(np.finfo(expected.dtype).eps)
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


def _pair(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert actual.dtype == expected.dtype
    return actual, expected
