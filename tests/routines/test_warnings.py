"""A routine warns as NumPy does, even where it computes more or otherwise."""

import numpy as np
import pytest
from oracle import assert_identical, with_warnings

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

#: `m` leaves out the elements of `x` that are troublesome.
X = np.resize([1.0, 2.0, 0.0, 0.5, -1.0, 3.0, np.inf, 0.25, 1e308, 4.0], (300, 100))


def outcome(xp, source):
    x = xp.array(X)
    scope = {"xp": xp, "np": np, "x": x, "m": (x > 0) & (x < 9), "out": xp.zeros(X.shape)}
    *statements, last = source.split("; ")

    def work():
        exec("\n".join(statements), scope)
        return eval(last, scope)

    return with_warnings(work)


def compare(source):
    (expected, wanted), (actual, given) = outcome(np, source), outcome(afjit, source)
    for got, want in zip(actual, expected, strict=True):
        assert_identical(got, want)
    return given, wanted


@pytest.mark.parametrize(
    "source",
    [
        "1 / x[m], xp.sqrt(x[m]), x[m] * 10 - x[m], x[m] ** -1.5, x[m] % x[m], 7 // x[m]",
        "x[m] *= 1e10; x",
        "x[m] = 1 / x[m]; x",
        "y = xp.zeros(x.shape, 'i2'); y[m] = x[m]; y",
        "y = xp.ones(x.shape, 'f4'); y[m] *= x[m]; y",
        "n = m * 3; n[m] = 7 // n[m]; n",
        "xp.divide(1, x, out=out, where=m), xp.log(x, out=out.copy(), where=m)",
        "y = xp.where(m, x, np.nan); xp.maximum.at(y, (slice(None), xp.arange(100)), 3); y",
        "xp.arctanh(x, out=out, where=(x > 0) & (x < 1))",
        "xp.divide(x, 0.0, out=out, where=x > np.inf)",
        "xp.add(x, 1, out=xp.zeros(x.shape, 'f4'), where=m)",
        "y = xp.zeros(x.shape, 'i4'); xp.copyto(y, x, 'unsafe', m); y",
        "x.sum(0, where=m), x.prod(0, where=m & (x < 1)), x[m].mean()",
        "xp.interp(x, [0, 1, 2], [0, 1e300, 0]), xp.histogram(x, 5, (0, 1e-3))[0]",
        "xp.einsum('ij,ij->i', x.reshape(-1, 3), x.reshape(-1, 3)), xp.einsum('ij,ij->ij', x, x)",
        "xp.vander(xp.where(m, x, 1e100).ravel(), 4), xp.nan_to_num(x), xp.sinc(x[m])",
        "xp.ptp(xp.where(m, 100, -100).astype('i1')), xp.isclose(x, x)",
        "y = xp.where(m, x, np.nan); xp.nanmean(y, 1), xp.nanvar(y, 1), xp.nanmax(y, 1)",
    ],
)
def test_elements_that_numpy_skips_do_not_warn(source):
    assert compare(source) == (set(), set())


@pytest.mark.parametrize(
    "source",
    [
        "1 / x[x < 9]",
        "x[x > 0] *= 10; x",
        "xp.log(x, out=out, where=x != 0)",
        "xp.divide(x, 0.0, out=out, where=x == 0)",
        "x[x > np.inf].mean(), x[x > np.inf].var()",
        "x.mean(0, where=m), x.var(0, where=m)",
        "x[m].reshape(-1, 1).repeat(2, 1).var(1, ddof=2)",
        "x.mean(0), x.var(1)",
        "x[x < np.inf].sum(), x.sum(0, 'f4')",
        "xp.where(m, 300, 0).astype('f2').sum(0)",
        "y = xp.where(m, x, np.nan); xp.nanmean(y, 0), xp.nanvar(y, 0), xp.nanmax(y, 0)",
        "xp.divmod(1, x) + xp.divmod(7, m * 1)",
        "xp.power(x, 0.5), x ** 3, xp.power(xp.full(30_000, -1.0), 1.5)",
        "xp.linalg.norm(x, axis=1), xp.gradient(x, axis=1), xp.trapezoid(x, axis=0)",
        "xp.fft.fft(x), xp.fft.rfft2(x)",
    ],
)
def test_numpys_warnings_are_kept(source):
    given, wanted = compare(source)
    assert wanted and given == wanted
    assert {m for m in wanted if "encountered in" not in m} <= given


def test_a_tolerance_that_is_not_finite_warns_if_numpy_does():
    given, wanted = compare("xp.isclose(x, 1, atol=np.inf)")
    assert given == wanted


def test_special_functions_are_as_quiet_as_scipys():
    x = afjit.array(X)
    functions = afjit.special.logit, afjit.special.gammaln, afjit.special.expit
    assert not with_warnings(lambda: [f(-x) for f in functions] + [afjit.special.xlogy(x, x)])[1]
