import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical

import afjit


@cases("""
    np.sort(m * 2), np.argsort(k, 0, "stable"), np.partition(w, 3), np.argpartition(w, 3)
    np.lexsort((v, k[0])), np.searchsorted(np.sort(w), m), np.digitize(m, [-1, 0, 1])
    np.unique(k, return_inverse=True, return_counts=True) + np.unique_all(k) + np.unique_counts(k)
    np.unique_inverse(k) + (np.sort(np.unique_values(k)),)
    np.median(m), np.percentile(m, [10, 50], axis=1), np.quantile(m, 0.3, 0, out=v)
    np.nanmedian(odd), np.nanpercentile(odd, 40), np.nanquantile(odd, 0.5, 1)
    np.nonzero(mask) + np.where(mask) + (np.flatnonzero(k), np.argwhere(mask))
    np.bincount(bytes.ravel(), w, 300), np.histogram_bin_edges(m)
    np.histogram(m, 4, (-1, 1))
    np.histogram2d(v, v * 2, 3) + np.histogramdd(cube[0], 2)[:1]
    np.interp(m, np.sort(v), v), np.convolve(w, v, "same"), np.correlate(w, v)
    np.cov(m), np.corrcoef(m, n)
""")
def test_against_numpy(expression):
    assert_agrees(expression, launches=None)


@cases("""
    np.sort(m, 2)
    np.bincount(k[0] - 9)
    np.percentile(m, 101)
""")
def test_errors(expression):
    assert_refused_alike(expression)


def test_calls_are_counted_by_name():
    before = afjit.stats().library_calls
    np.sort(afjit.arange(5))
    afjit.median(afjit.arange(5.0), overwrite_input=True)
    assert afjit.stats().library_calls - before == {"sort": 1, "median": 1}


@pytest.mark.parametrize("dtype", ["u1", "u2", "i1", "i4", "i8", ">i4"])
@pytest.mark.parametrize("minlength", [0, 7, 100, 101, 5000, 10**6])
def test_large_bincounts(dtype, minlength, rng, default_settings):
    x, weights = rng.integers(0, 101, 200_001).astype(dtype), rng.standard_normal(200_001)
    for key in slice(None), slice(None, None, -2):
        for given in None, weights[key], weights[key] > 0:
            ours = None if given is None else afjit.array(given)
            actual = afjit.bincount(afjit.array(x)[key], ours, minlength=minlength)
            assert_identical(actual, np.bincount(x[key], given, minlength=minlength))


@pytest.mark.parametrize("minlength", [0, 300])
def test_a_large_bincount_refuses_a_negative_place(minlength, default_settings):
    x = afjit.arange(100_000, dtype="i4") % 200
    x[-1] = -1
    with pytest.raises(ValueError, match="negative"):
        afjit.bincount(x, minlength=minlength)
