"""Running one small program with NumPy and with afjit, and comparing all that it returns."""

import numpy as np
import pytest
from oracle import assert_matches

import afjit

#: Runs a test with every array on the device, and with small ones on the host.
on_both_paths = pytest.mark.parametrize("host_below", [0, 25_000], ids=["device", "host"])


def assert_same_outcome(program, host_below):
    """`program(xp)` returns the same values, or raises the same type of error, with each."""
    try:
        expected = program(np)
    except Exception as error:
        with afjit.options(host_below=host_below, strict=False), pytest.raises(type(error)):
            program(afjit)
        return error
    with afjit.options(host_below=host_below, strict=False):
        _compare(program(afjit), expected)
    return None


def assert_same_results(program, host_below):
    error = assert_same_outcome(program, host_below)
    if error is not None:
        raise error


def _compare(actual, expected):
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            _compare(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        if type(expected) is np.ndarray and expected.dtype.kind in "biufc":
            assert type(actual) is (afjit.Array if expected.dtype.isnative else np.ndarray)
        elif isinstance(expected, np.ndarray):
            assert type(actual) is type(expected)
            np.testing.assert_array_equal(np.ma.getmask(actual), np.ma.getmask(expected))
        assert_matches(actual, expected)
    else:
        assert actual == expected


def programs(namespace):
    """The functions of a test module whose one argument is `xp`."""
    found = [f for f in namespace.values() if getattr(f, "__code__", None)]
    return [f for f in found if f.__code__.co_varnames[:1] == ("xp",) and f.__name__[0] != "_"]
