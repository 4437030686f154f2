"""Arithmetic at the end of a sweep writes straight over its input."""

import warnings

import numpy as np
import pytest
from oracle import assert_identical

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

LINES = """a *= 1e300; a += b; a -= a; a /= b; a = b / a; a = 3 - a; a = np.sqrt(a); a = -a
    a *= np.maximum(b, 1e300); a += np.exp(b * 1000); a[1:] += b[:-1]; a[:-1] -= a[1:]
    a[:9000] *= a[-9000:]; a[::-1] += a; a /= a[::-1]; b += a * 1e300; k += k; k ^= k >> 3"""


def outcome(xp, line, size, dtype):
    rng = np.random.default_rng(size)
    a, b = rng.standard_normal((2, size)).astype(dtype)
    a[size // 2], a[-1], b[7] = 1e30, np.inf, 0
    scope = {"a": xp.array(a), "b": xp.array(b), "k": xp.arange(size) * 7, "np": xp}
    scope["k"][0] = 5
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        exec(line, scope)
        results = [np.array(scope[name]) for name in "abk"]
    return results, sorted(str(each.message) for each in given)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("size", [30_001, 300_007])
@pytest.mark.parametrize("line", [line.strip() for line in LINES.replace("\n", ";").split(";")])
def test_bits_and_warnings(line, size, dtype):
    (actual, ours), (expected, theirs) = (outcome(xp, line, size, dtype) for xp in (afjit, np))
    assert ours == theirs
    for got, want in zip(actual, expected):
        assert_identical(got, want)


def test_one_operation_is_in_place_on_a_modest_array(rng):
    a = afjit.array(rng.random(30_000))
    a *= 2
    (step,) = afjit.explain(a).steps
    assert [kind for kind, _ in step.stored] == ["float64[30000] in place"]
