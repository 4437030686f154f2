import subprocess
import sys

import numpy as np
import pytest
import scipy.special
from oracle import assert_identical, assert_matches

import afjit
from afjit import special

EDGES = [0.0, 1.0, -1.0, 0.5, 30.0, -800.0, np.inf, np.nan]


@pytest.fixture(params=[0, 25_000], ids=["device", "host"])
def either_place(request, on_device):
    with afjit.options(host_below=request.param):
        yield


@pytest.fixture
def rows(rng):
    x = 10 * rng.standard_normal((6, 9))
    x[0], x[1, 2], x[2, 3], x[3, :2], x[4, 0] = -np.inf, np.inf, np.nan, 1000, -np.inf
    return x


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_elementwise(dtype, rng, either_place):
    x = np.arange(-3, 9) if dtype == "i2" else np.concatenate([EDGES, rng.random(20)])
    x = x.astype(dtype)
    names = "erf", "erfc", "gammaln", "expit", "logit"
    a = afjit.array(x)
    results = [getattr(special, name)(a) for name in names]
    results += [special.xlogy(a, a[::-1]), special.xlogy(2, a)]
    expected = [getattr(scipy.special, name)(x) for name in names]
    expected += [scipy.special.xlogy(x, x[::-1]), scipy.special.xlogy(2, x)]
    afjit.eval(*results)
    for result, wanted in zip(results, expected):
        assert_matches(result, wanted, ulps=8)


def test_sprop_and_log_nz(either_place):
    x = np.array([0.0, 0.25, 1.0, 3.0])
    assert_identical(special.sprop(x), x * (1 - x))
    assert_matches(special.log_nz(x), np.log([1.0, 0.25, 1.0, 3.0]))


def test_numbers_lists_and_out(either_place):
    assert afjit.isscalar(special.erf(0.5))
    assert_matches(special.erf(0.5), scipy.special.erf(0.5))
    out = afjit.empty(2)
    assert special.expit([0, 1], out=out) is out
    assert_matches(out, scipy.special.expit([0, 1]))


@pytest.mark.parametrize("bad", [np.ones(2, complex), np.ma.array([1.0]), "text"])
def test_what_it_cannot_take_is_refused(bad):
    with pytest.raises(TypeError, match="afjit.special.erf takes"):
        special.erf(bad)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_rows_with_infinities(name, rows, either_place):
    ours, theirs = getattr(special, name), getattr(scipy.special, name)
    assert_matches(ours(rows, -1), theirs(rows, -1))
    assert_matches(ours(rows[5]), theirs(rows[5]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_logsumexp_options(rows, either_place):
    weights = np.array([2.0, -1, 0, 1, -2, 1, 0, 3, -1])
    for a, options in [
        (rows, {"axis": 1, "b": weights}),
        (rows, {"axis": 1, "b": weights, "return_sign": True, "keepdims": True}),
        (rows[5] + 1j * weights, {}),
        (np.arange(4), {"b": 2}),
        (np.zeros((2, 0), "f4"), {"axis": 1}),
        (3.0, {}),
    ]:
        assert_matches(special.logsumexp(a, **options), scipy.special.logsumexp(a, **options))


def test_logsumexp_keeps_the_digits_of_small_terms():
    assert float(special.logsumexp([0.0, -50.0])) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_one_launch_along_the_last_axis(name, rng, count_launches):
    x = rng.standard_normal((300, 1000)).astype(np.float32)
    with count_launches() as counted:
        result = getattr(special, name)(afjit.array(x), axis=-1)
        assert_matches(result, getattr(scipy.special, name)(x, axis=-1))
    assert counted.launches == 1


def test_scipy_is_not_imported():
    program = "import sys, afjit.special; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
