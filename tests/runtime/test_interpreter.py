"""The block interpreter gives NumPy's bits, with no plan and no launch."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.runtime import blocks

WORK = {
    "formula": lambda xp, a, b: xp.exp(-a) * xp.sin(b) + xp.sqrt(abs(a)) / (b * b + 1),
    "transposed": lambda xp, a, b: a[:300, :300].T * b[:300, :300] - a[:300, 0],
    "reversed": lambda xp, a, b: a[::-1, ::2] + b[:, ::-2],
    "mixed types": lambda xp, a, b: (a * 100).astype("i2") // 3 + (b > 0) * xp.float32(0.1),
    "choice": lambda xp, a, b: xp.where(a > b, a, xp.maximum(b, 0.25)),
    "rolled": lambda xp, a, b: xp.roll(a, 1, 0) + xp.roll(b, -1, 1),
    "gathered": lambda xp, a, b: a.ravel()[(abs(b) * 1000).astype(int)] * 2,
    "sum": lambda xp, a, b: (a * b).sum(),
    "row sums": lambda xp, a, b: (a * b).sum(1),
    "column sums": lambda xp, a, b: (a * b).sum(0),
    "counts": lambda xp, a, b: (a > b).sum() + xp.count_nonzero(a > 1, axis=1) + (b > -9).sum(),
    "extremes": lambda xp, a, b: (a + b).max(1) - (a - b).min(),
    "position": lambda xp, a, b: (a + b).argmax(0),
    "scan": lambda xp, a, b: (a + b).cumsum(1),
    "centred": lambda xp, a, b: a - a.mean(1, keepdims=True),
}


@pytest.fixture(autouse=True, params=[None, (128, 1)], ids=["usual blocks", "short blocks"])
def interpreted(request, on_device, count_launches):
    before = request.param and blocks.tune(*request.param)
    with afjit.options(host_below=25_000, compile="never"), count_launches() as counted:
        yield
    if before:
        blocks.tune(*before)
    assert counted.interpreted and not counted.launches and not counted.compiles


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", WORK)
def test_results_have_numpys_bits(name, dtype, rng):
    a, b = rng.standard_normal((2, 701, 1003)).astype(dtype)
    actual = WORK[name](afjit, afjit.asarray(a), afjit.asarray(b))
    assert_identical(actual, WORK[name](np, a, b))


@pytest.mark.parametrize("size", [25_000, 32_769, 131_079, 1_000_003])
def test_a_long_sum_is_taken_in_numpys_order(size, rng):
    a = rng.standard_normal(size).astype("f4") * 1000
    assert_identical((afjit.asarray(a) * 3).sum(), (a * 3).sum())


def test_writes_into_views_that_overlap_what_they_read(rng):
    def steps(u):
        for _ in range(5):
            before = u[5:200] * 2
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            u[:, ::2] += u[:, 1::2]
            u[4:199] -= before
        return u

    a = rng.random((400, 300))
    assert_identical(steps(afjit.asarray(a)), steps(a))


def test_temporaries_take_no_memory():
    x = afjit.asarray(np.arange(1_000_000.0))
    before = afjit.stats().live_bytes
    total = ((x * 2 + 1) ** 2 - x / 3).sum()
    assert float(total) > 0 and afjit.stats().live_bytes - before < 1000
