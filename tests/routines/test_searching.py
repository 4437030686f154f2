import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical

import afjit


@cases("""
    np.searchsorted(np.sort(v), odd), np.searchsorted(np.sort(v), odd, "right")
    np.searchsorted([-3, 0, 0, 0, 2], k), np.searchsorted([-3, 0, 0, 0, 2], k, side="right")
    np.searchsorted([0.5], fortran), np.searchsorted(np.arange(8, dtype="u1"), k)
    np.searchsorted([-np.inf, -0.0, np.inf], odd), np.searchsorted([0, 1, np.nan], odd)
    np.sort(half[0]).searchsorted(single), np.searchsorted([0, 1], z), np.searchsorted([0, 1], 0.5)
    np.digitize(k, [-3, 0, 0, 2]), np.digitize(k, [-3, 0, 2], True), np.digitize(odd, [2, 0, -1])
    np.interp(odd, np.sort(v), v), np.interp(k, [-2, 0, 3], [5, -0.0, 1])
    np.interp(m, [0, 1], [3, 1]), np.interp(m, [0], [1]), np.interp(fortran, [0, 1], [0, 1])
    np.histogram(odd, 4, (-1, 1)) + np.histogram(k) + np.histogram(k, 12) + np.histogram(fortran, 3)
    np.histogram(k, [-3, 0, 0, 2]) + np.histogram(single, 5) + np.histogram(k * 0)
    np.histogram(k + 2**60, 2, (2**60 - 9999, 2**60)) + (np.searchsorted(np.ones(2, "g"), m),)
""")
def test_against_numpy(expression):
    assert_agrees(expression)


@cases("""
    np.searchsorted(v, m, "middle")
    np.searchsorted(m, m)
    np.digitize(m, [0, 2, 1])
    np.interp(m, [0, 1], [0])
    np.histogram(odd)
    np.histogram(m, [2, 1])
""")
def test_errors(expression):
    assert_refused_alike(expression)


@pytest.mark.parametrize("size", [2, 3, 15, 16, 17, 1000])
def test_a_look_up_fuses_with_its_neighbours(size, rng, count_launches):
    knots, heights, x = np.sort(rng.random(size)), rng.random(size), rng.random(5000)
    x[:size] = knots / 2
    with count_launches() as counted:
        result = afjit.interp(afjit.array(x) * 2, knots, heights) + 1
        assert_identical(result, np.interp(x * 2, knots, heights) + 1)
    assert counted.launches == 1


@cases("""
    np.searchsorted(v, m), np.searchsorted(v, m, sorter=np.argsort(v)), np.searchsorted([], m)
    np.interp(k, [-2, 0, 0, 3], v[:4]), np.interp(k, [-2, 0, 3], [1, np.inf, 2])
    np.interp(m, [-1, 1], [0, 1], 5, 7), np.interp(m, [0, 1], [1j, 2])
    np.histogram(m, "sturges") + np.histogram(m, 3, weights=n)
""")
def test_corners_that_numpy_handles(expression):
    assert_agrees(expression, launches=False)


@cases("""
    np.histogram(m, 3, density=True) + np.histogram(m, [-1, 0, 0.5], density=True)
    np.histogram2d(w, w[::-1] ** 2) + np.histogram2d(w, -w, 3, [[0, 1], [-1, 1]], weights=w)
    np.histogram2d(w, w * 2, [2, 5]) + np.histogram2d(w, w, [-1, 0, 0.5, 2])
    np.histogram2d(np.where(w < 0, 0.3, 0.1 + 0.2), w) + np.histogram2d(w * 0 + 1e17, w, 5)
    np.histogram2d(odd.ravel(), w, [[-1, 0, 1], [0, 1]])
""")
def test_histograms(expression):
    assert_agrees(expression)
