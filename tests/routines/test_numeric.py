import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical, assert_matches

import afjit


@cases("""
    np.diff(m), np.diff(bytes, 2, 0), np.diff(mask), np.diff(m, 0), np.diff(v, 9)
    np.diff(single, prepend=0, append=n), np.diff(fortran, axis=0)
    np.gradient(m)
    np.gradient(single, 0.3, 0.7, edge_order=2)
    np.gradient(bytes, 3, axis=1), np.gradient(w[:2]), np.gradient(fortran, axis=0)
    np.gradient(single, np.float64(0.3), axis=0), np.gradient(w, v[0], edge_order=2)
    np.round(odd * 9), np.round(odd, 2), np.around(single * 999, -1), np.round(half, 1)
    np.round(z, 1), np.round(i, -2), np.round(i, 1), np.round(m, 1, n), np.fix(odd * 3), np.fix(i)
    np.nan_to_num(odd), np.nan_to_num(odd, nan=-1, posinf=2, neginf=3.5), np.nan_to_num(i)
    np.nan_to_num(odd + 1j), np.nan_to_num(odd, copy=False), np.nan_to_num(odd[0, 1, ...])
    np.isclose(odd, odd + 1e-6), np.isclose(odd, odd, equal_nan=True), np.isclose(m, n, 0.5, 0.1)
    np.isclose(bytes, bytes[::-1], 0.5), np.isclose(single, 1, atol=1), np.isclose(0.0, z, atol=1)
    np.allclose(m, m + 1e-12), np.allclose(m, n), np.array_equal(m, fortran), np.array_equal(m, v)
    np.array_equal(odd, odd), np.array_equal(odd, odd, equal_nan=True)
    np.select([m > 1, mask], [single, 2], -1), np.select([v > 0], [i], 0.5)
    np.isposinf(odd), np.isneginf(odd), np.isposinf(half), np.isneginf(bytes)
    np.isin(k, [0, 1, -2]), np.isin(bytes, [300, -1, 3], invert=True), np.isin(odd, odd[0])
    np.isin(k, i), np.isin(k, 2.0), np.isin(k, []), np.isin(mask, [1])
    np.cumulative_sum(i, axis=1, include_initial=True), np.cumulative_prod(k[0])
    np.cumulative_prod(k, axis=0, include_initial=True), np.trace(i), np.trace(i, 1, dtype="i1")
""")
def test_exact(expression):
    assert_agrees(expression)


@cases("""
    np.angle(z), np.angle(z, deg=True), np.angle(single), np.angle(i)
    np.sinc(m), np.sinc(k), np.sinc(single), np.sinc(z)
    np.average(m), np.average(i, 1, v), np.average(cube, (2, 0), m[:3, :4] ** 2, keepdims=True)
    np.average(single, 0, bytes, True) + np.average(m, 1, v, True) + np.average(m, 0, returned=True)
    np.trapezoid(m), np.trapezoid(i, v), np.trapezoid(m, n, axis=0), np.trapezoid(single, dx=0.1)
    np.trace(cube, 1, 0, 2)
""")
def test_close(expression):
    assert_agrees(expression, assert_matches)


@cases("""
    np.diff(m, -1)
    np.diff(m, axis=2)
    np.gradient(m[:1])
    np.round(m, 1.5)
    np.isclose(m, w)
    np.select([m], [n])
    np.select([mask], [])
    np.isposinf(z)
    np.average(m, weights=v)
    np.average(m, 0, v)
    np.average(m, 1, v * 0)
    np.trace(v)
    np.cumulative_sum(m)
""")
def test_errors(expression):
    assert_refused_alike(expression)


def test_uneven_gradient_is_numpys():
    with afjit.options(strict=False):
        assert_agrees("np.gradient(m, np.arange(7.0) ** 2, axis=1)")


@pytest.mark.parametrize("threshold", [0, 1000])
def test_formulas_fuse(threshold, rng, count_launches):
    def program(xp, a):
        slope = xp.gradient(xp.nan_to_num(a), axis=1)
        return xp.select(
            [xp.isclose(a, 0, atol=0.5), xp.isin(a, [1, 2])], [xp.round(a, 2), 1], slope
        )

    x = rng.standard_normal((50, 60))
    with afjit.options(host_below=threshold), count_launches() as counted:
        assert_identical(program(afjit, afjit.array(x)), program(np, x))
    assert counted.launches <= 2
