import warnings

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REDUCTIONS = """sum prod min max mean var std any all argmin argmax count_nonzero ptp nansum
nanprod nanmin nanmax nanmean nanvar nanstd nanargmin nanargmax""".split()


def check(calls, a, ulps=256):
    """Each call takes a namespace and an array. All are evaluated together."""
    x = afjit.array(a)
    results = [call(afjit, x) for call in calls]
    afjit.eval(*results)
    for result, call in zip(results, calls):
        assert_matches(result, call(np, a), ulps)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((20_011,), None), ((40, 70), 1), ((700, 40), 0), ((9000, 3), 0), ((500, 3), -1)],
)
def test_every_reduction_in_every_mapping(shape, axis, rng, either_schedule):
    a = 1 + rng.integers(-3, 4, shape) / 64
    a.flat[5] = np.nan
    check([lambda xp, x, name=name: getattr(xp, name)(x, axis) for name in REDUCTIONS], a)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "f4", "c8"])
def test_result_types_and_values_are_numpys(dtype, rng):
    a = rng.integers(0, 3, (6, 50)).astype(dtype)
    names = ["sum", "min", "mean", "var", "argmax", "any", "cumsum"]
    check([lambda xp, x, name=name: getattr(xp, name)(x, 1) for name in names], a, ulps=8)


def test_axes_keepdims_dtype_where_and_initial(rng, either_schedule):
    a = rng.integers(-50, 50, (5, 40, 6, 7))
    calls = [
        lambda xp, x: x.sum((0, 2), keepdims=True),
        lambda xp, x: x.T.max((1, -1)),
        lambda xp, x: x.sum(1, dtype="i1"),
        lambda xp, x: x.sum(()),
        lambda xp, x: x.min(1, where=x > 45, initial=47),
        lambda xp, x: x.mean(where=x[0] > 0),
        lambda xp, x: x.std((1, 2), ddof=1),
        lambda xp, x: x[::-1, ::3].T.argmax(keepdims=True),
        lambda xp, x: xp.bitwise_xor.reduce(x, (1, 3)),
        lambda xp, x: x.sum(0, out=xp.zeros((40, 6, 7))),
        lambda xp, x: x[x[..., 0] > 0].mean(0),
    ]
    check(calls, a)


def test_ties_go_to_the_first_and_nan_wins(either_schedule):
    a = np.zeros((3, 40_000))
    a[1, [39_000, 77]] = np.nan
    a[2] = np.inf
    check([lambda xp, x: x.argmin(1), lambda xp, x: x.argmax(), lambda xp, x: x.sum(1)], a)


@pytest.mark.parametrize(
    ("shape", "axis"), [((3001,), 0), ((5, 300), 1), ((300, 70), 0), ((50, 4), 1)]
)
def test_scans(shape, axis, rng, either_schedule):
    a = rng.integers(-3, 4, shape).astype(float)
    a.flat[-2] = np.nan
    calls = [
        lambda xp, x: (x * 2).cumsum(axis),
        lambda xp, x: xp.cumprod(xp.sign(x + 0.5), axis),
        lambda xp, x: xp.minimum.accumulate(x, axis),
        lambda xp, x: xp.maximum.accumulate(x[::-1], axis),
    ]
    check(calls, a, ulps=0)


def test_a_long_float32_sum_is_as_accurate_as_numpys(either_schedule):
    a = np.random.default_rng(1).random(10**8, "f4")
    exact = a.sum(dtype="f8")
    error = abs(float(afjit.asarray(a, copy=False).sum()) - exact)
    assert error <= max(abs(float(a.sum()) - exact), np.spacing(np.float32(exact)))


def test_float_sums_repeat_exactly(rng):
    x = afjit.array(rng.standard_normal(1_000_000))
    assert len({float(x.sum()) for _ in range(10)}) == 1


def test_a_reduction_of_a_selection_needs_no_gather(rng):
    a = rng.integers(-300, 300, 500)
    x, before = afjit.array(a), afjit.stats().library_calls
    for name in ("sum", "mean", "max", "std"):
        assert_matches(getattr(x[x > 5] * 2, name)(), getattr(a[a > 5] * 2, name)())
    assert afjit.stats().library_calls == before
    assert_identical(
        afjit.maximum.reduce(x[x > 5], dtype="i1"), np.maximum.reduce(a[a > 5], dtype="i1")
    )


def test_a_short_reduction_to_one_element_compiles():
    assert afjit.all(abs(afjit.array([1j, 1j], "c8")) >= 0.5)


def test_empty_axes_behave_as_in_numpy():
    x = afjit.array(np.ones((0, 3)))
    assert_identical(x.prod(0), np.ones(3))
    assert_identical(x.max(1), np.ones(0))
    assert_identical(x.max(0, initial=2), np.full(3, 2.0))
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        with pytest.warns(RuntimeWarning, match="empty slice"):
            assert np.isnan(x.mean())
    for call in (x.max, x.argmin, lambda: afjit.ones(5)[afjit.zeros(5, bool)].min()):
        with pytest.raises(ValueError, match="zero-size|empty"):
            call()
    with pytest.raises(np.exceptions.AxisError):
        x.sum(2)


def test_positions_of_extremes_are_in_c_order(rng):
    a = np.asfortranarray(rng.random((3, 4, 5)))
    result = afjit.array(a).argmin(1)
    assert_identical(result, a.argmin(1))
    assert result.strides == a.argmin(1).strides


@pytest.mark.parametrize(("shape", "axis"), [((300, 301), 0), ((3000, 4), 1), ((4, 3001), 0)])
def test_a_summary_that_a_scan_reads_is_stored_too(shape, axis, rng, either_schedule):
    def both(a):
        top = a.max(axis, keepdims=True)
        return top, (a - top).cumsum(axis)

    a = rng.integers(0, 99, shape)
    results = both(afjit.array(a))
    afjit.eval(*results)
    for got, want in zip(results, both(a)):
        assert_identical(got, want)


@pytest.mark.parametrize("shape", [(96,), (100,), (32, 40)])
@pytest.mark.parametrize("dtype", ["bool", "int64"])
def test_a_reduction_that_needs_no_loop_counts_every_lane(shape, dtype):
    def reductions(xp):
        constant = xp.full(shape, 3, dtype)
        rows = xp.broadcast_to(xp.array(np.arange(3).astype(dtype))[:, None], (3, constant.size))
        return constant.min(keepdims=True) + 0, constant.sum(), rows.sum(1), rows.all(1)

    for got, want in zip(reductions(afjit), reductions(np)):
        afjit.eval(got)
        assert_identical(got, want)


@pytest.mark.parametrize("length", [20, 1000, 200_000])
def test_the_first_of_equal_extremes_is_picked(length, rng):
    a = rng.integers(0, 3, length).astype(float)
    x = afjit.array(a)
    assert (x.argmin(), x.argmax()) == (a.argmin(), a.argmax())


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(
    "product",
    [
        lambda x: x.prod(),
        lambda x: x.reshape(4, -1).prod(1),
        lambda x: x.repeat(3).reshape(-1, 3).prod(0),
        lambda x: x.repeat(20).reshape(-1, 20).prod(0),
        lambda x: np.nanprod(x.reshape(200, -1)),
        lambda x: x.cumprod(),
        lambda x: (x[:1000] * 1.1).prod(initial=2.0**-100),
    ],
)
def test_a_product_stays_in_range_where_numpys_does(
    product, dtype, either_schedule, count_launches
):
    x = np.tile([2, 0.5], 30_000).astype(dtype)
    with count_launches() as counted:
        assert_matches(product(afjit.array(x)), product(x))
    assert counted.launches


def test_a_product_leaves_the_range_where_numpys_does(either_schedule):
    x = np.repeat([2, 0.5], 30_000)
    with np.errstate(all="ignore"):
        assert_identical(afjit.array(x).prod(), x.prod())
        assert_identical(afjit.array(x[::-1]).cumprod(), x[::-1].cumprod())


@pytest.mark.parametrize("rows", [1024, 1031])
def test_long_wide_columns_are_reduced_in_bands(rows, rng, count_launches):
    a = rng.integers(-999, 999, (2, rows, 600)).astype("f4")
    a[1, -1, 7] = np.nan
    x = afjit.array(a)
    with count_launches() as counted:
        assert_identical((x * 2).sum(1) - x.max(1), (a * 2).sum(1) - a.max(1))
    assert 2 <= counted.launches <= 4
