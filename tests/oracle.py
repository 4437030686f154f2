"""Comparing a result with NumPy's."""

import warnings

import numpy as np


def assert_identical(actual, expected):
    """Same shape, dtype and bits, except that any NaN equals any other."""
    actual, expected = _pair(actual, expected)
    np.testing.assert_array_equal(actual, expected)
    assert same_bits(actual, expected), "a zero has the other sign, or a NaN the other part"


def same_bits(actual, expected):
    """For ndarrays of one shape and dtype. The sign and payload of a NaN are free."""
    if expected.dtype.kind == "c":
        return same_bits(actual.real, expected.real) and same_bits(actual.imag, expected.imag)
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    equal = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return bool(np.all(equal | (np.isnan(actual) & np.isnan(expected))))


def memory_order(array):
    """The axes that move, slowest first."""
    axes = [axis for axis, extent in enumerate(array.shape) if extent > 1]
    return sorted(axes, key=lambda axis: -abs(array.strides[axis]))


def with_warnings(work):
    """The results of `work` as ndarrays, and the RuntimeWarnings of making and reading them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = work()
        parts = [np.asarray(x) for x in (result if isinstance(result, tuple | list) else [result])]
    return parts, {str(each.message) for each in caught if each.category is RuntimeWarning}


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
