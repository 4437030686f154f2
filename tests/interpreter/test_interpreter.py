"""The block interpreter gives NumPy's bits, with no launch."""

from types import SimpleNamespace

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.base import observers
from afjit.interpreter import blocks
from afjit.plan import plans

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
    "column scan": lambda xp, a, b: (a * b).cumsum(0) + xp.cumprod(1 + a / 99, 1),
    "short scans": lambda xp, a, b: (a[:, :999] > 0).reshape(-1, 9, 3).cumsum(1),
    "nearest": lambda xp, a, b: xp.where(a > 2, np.nan, b)[:, :1000].reshape(-1, 5).argmin(1),
    "greatest": lambda xp, a, b: xp.where(a > 3, np.nan, xp.floor(b)).argmax(0),
    "rolled both ways": lambda xp, a, b: xp.roll(a, (3, -2), (0, 1)) + xp.pad(b[2:, 2:], 1),
    "stacked": lambda xp, a, b: xp.stack([a, b * 2, a - b], -1) * xp.array([1, 2, 3], a.dtype),
    "repeated work": lambda xp, a, b: xp.sin(a[1:] + 1) * xp.sin(a[1:] + 1) - xp.sin(a[:-1] + 1),
    "centred": lambda xp, a, b: a - a.mean(1, keepdims=True),
}


@pytest.fixture(autouse=True, params=[None, (129, 1)], ids=["usual blocks", "short blocks"])
def interpreted(request, on_device, count_launches):
    plans.forget()
    before = request.param and blocks.tune(*request.param)
    with afjit.options(host_below=25_000, compile="never"), count_launches() as counted:
        yield
    plans.forget()
    if before:
        blocks.tune(*before)
    assert counted.interpreted and not counted.launches and not counted.compiles


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", WORK)
def test_results_have_numpys_bits(name, dtype, rng):
    a, b = rng.standard_normal((2, 701, 1003)).astype(dtype)
    actual = WORK[name](afjit, afjit.array(a), afjit.array(b))
    assert_identical(actual, WORK[name](np, a, b))


@pytest.mark.parametrize("size", [25_000, 32_769, 131_079, 1_000_003])
def test_a_long_sum_is_taken_in_numpys_order(size, rng):
    a = rng.standard_normal(size).astype("f4") * 1000
    assert_identical((afjit.array(a) * 3).sum(), (a * 3).sum())


def test_writes_into_views_that_overlap_what_they_read(rng):
    def steps(u):
        for _ in range(5):
            before = u[5:200] * 2
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            u[:, ::2] += u[:, 1::2]
            u[4:199] -= before
        return u

    a = rng.random((400, 300))
    assert_identical(steps(afjit.array(a)), steps(a))


def test_temporaries_take_no_memory():
    x = afjit.array(np.arange(1_000_000.0))
    before = afjit.stats().live_bytes
    total = ((x * 2 + 1) ** 2 - x / 3).sum()
    assert float(total) > 0 and afjit.stats().live_bytes - before < 1000


def arithmetic(xp, u, v):
    t = (3 - u) / (v * v + 0.5) - 1 / v + abs(u) / 4
    u[1:] += xp.sqrt(abs(t[1:])) * -(t[:-1] ** 2) + (v[1:] - u[1:] * v[:-1]) / 3
    return u, t + t


@pytest.mark.parametrize("vector", [16, 32, 64])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [1, 63, 64, 65, 129, 1025])
def test_chains_have_numpys_bits_at_any_width(width, dtype, vector, rng):
    a = rng.standard_normal((2, 30_000 // width + 2, width + 1)).astype(dtype)
    a.flat[:6] = np.nan, np.inf, -np.inf, 0, -0.0, np.finfo(dtype).smallest_subnormal
    ours = afjit.array(a)
    plans.forget()
    before = blocks.tune(4096, 1, vector)
    try:
        with np.errstate(all="ignore"):
            results = arithmetic(afjit, *ours[..., 1:]), arithmetic(np, *a[..., 1:])
        for got, want in zip(*results):
            assert_identical(got, want)
    finally:
        blocks.tune(*before)


CHOICES = """np.maximum(u * 2, v) - 0; np.minimum(u, v * 2) * 1; np.maximum(0, u * v) * 1
    np.minimum(-u, 0) * v; np.clip(u * v, 0, 1) * 1; np.clip(-u, -1, 0); np.clip(u * 1, v, 1) * 1
    np.clip(u + v, 1, -1); np.where(u > v, u * v, u - v) + 1; np.where(1 <= u + v, 3, v) * u
    np.where((u < 1) & ~(v >= u) | (u == v), u, -v); np.where(u != v * 1, 1, 0) * u
    np.where(flags, u * 2, v) * v; np.where(flags & (u > 0), u, v * 2); (u * 2 > v) * u
    np.where(v[:, :1] > u, u, v[:, :1]) * 2; np.maximum(v[:, :1], u * 2) * 1
    np.where(w := u * 2 > v, u, v * 2) * w; np.where(w := u > v, u, v) - np.where(w, v, u * u)
    np.where(u > 0, np.floor(u), v * 2); np.where(u * 2 > 0, u, v).sum(); (u * 2 < v).sum()"""


@pytest.mark.parametrize("vector", [16, 32, 64])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u8"])
@pytest.mark.parametrize("width", [5, 37, 300, 30_000])
def test_choices_in_chains_have_numpys_bits(width, dtype, vector, rng):
    special = [0.0, -0.0, 1, -1, 0.5, 3, np.nan, np.inf] if dtype[0] == "f" else [0, 1, -1, 99, -99]
    a = rng.choice(special, (2, 30_000 // width, width + 1)).astype(dtype)
    flags = rng.choice(np.array([0, 0, 1, 2], "u1"), a[0, :, 1:].shape).view(bool)
    plans.forget()
    before = blocks.tune(4096, 1, vector)
    try:
        for line in CHOICES.replace("\n", ";").split(";"):
            if dtype[0] == "u" and "-1" in line:
                continue
            with np.errstate(all="ignore"):
                got, want = (
                    eval(line.strip(), {"np": xp, "u": u, "v": v, "flags": xp.array(flags)})
                    for xp in (afjit, np)
                    for u, v in [xp.array(a)[..., 1:]]
                )
            assert_identical(got, want)
    finally:
        blocks.tune(*before)


@pytest.mark.parametrize("length", [2, 3, 4, 7, 8, 9, 17, 127, 128, 129])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_short_rows_are_summed_in_numpys_order(length, dtype, rng):
    a = (rng.standard_normal((30_000 // length, length)) * 1000).astype(dtype)
    a[0] = -0.0
    assert_identical((afjit.array(a) * 3).sum(1), (a * 3).sum(1))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("divisor", [1, 0.1, 3, 2 * np.pi, 400, 2**40 + 1, -7, 0])
def test_remainders_are_exact(divisor, dtype, rng):
    divisor = np.array(divisor).astype(dtype)[()]
    near = rng.integers(-999, 999, 20_000) * divisor
    far = rng.standard_normal(20_000) * np.logspace(-30, 18, 20_000)
    with np.errstate(all="ignore"):
        a = np.concatenate([near, np.nextafter(near, 0), far, [-0.0, np.inf, np.nan]]).astype(dtype)
        assert_identical(afjit.array(a) % divisor, a % divisor)
        assert_identical((afjit.array(a) + 0) % divisor, (a + 0) % divisor)


def test_a_dead_input_is_overwritten_only_after_its_last_read():
    a, dead = afjit.array(np.arange(60_000.0)), afjit.array(np.ones(60_000))
    first, second = a + 1, dead * 2
    reshaped, later = first.reshape(300, 200).copy(), second + 5
    del dead, first, second
    afjit.eval(reshaped, later)
    assert_identical(later, np.full(60_000, 7.0))


def test_borrowed_memory_is_never_dead():
    a = np.ones(60_000)
    doubled, copy = afjit.asarray(a, copy=False) * 2, afjit.asarray(a, copy=False).copy()
    assert doubled[0] == 2
    copy[0] = 5
    assert (copy[0], a.min(), a.max()) == (5, 1, 1)


@pytest.mark.parametrize("write", [False, True], ids=["dropped", "written"])
def test_memory_that_a_library_keeps_is_not_reused(write):
    x = afjit.array(np.ones(60_000))
    kept = np.asarray(SimpleNamespace(__array_interface__=x.__array_interface__))
    if write:
        x[0] = 2
    else:
        x = x * 2
    assert (x.max(), kept.max()) == (2, 2 if write else 1)


def test_a_loop_stops_storing_the_names_that_it_never_reads(rng):
    a = rng.random(100_000)
    x = afjit.array(a)
    before = afjit.stats().live_bytes
    for _ in range(5):
        shifted = x + 0.125
        scaled = shifted * shifted * 3
        assert (scaled - shifted).max() > 0
    assert afjit.stats().live_bytes - before < a.nbytes
    assert_identical(scaled, (a + 0.125) * (a + 0.125) * 3)


def test_sums_that_wait_for_one_formula_do_not_all_stay_in_memory(rng):
    a = rng.random((1 << 21, 2), "f4")
    x, held, total = afjit.array(a), [], 0
    for n in range(24):
        total = total + (x * n).sum(1)

    def watch(*_):
        held.append(afjit.stats().live_bytes)

    before = afjit.stats().live_bytes
    observers.watching.append(watch)
    try:
        assert_identical(total, sum((a * n).sum(1) for n in range(24)))
    finally:
        observers.watching.remove(watch)
    assert max(held) - before < 10 * total.nbytes


def test_a_running_total_does_not_keep_the_arrays_of_every_turn(rng):
    def steps(x):
        total, most = x * 0, 0
        for _ in range(20):
            x = x * 0.5 + x.max().item()
            total += x
            most = max(most, afjit.stats().live_bytes)
        return total, most

    a = rng.random(100_000)
    before = afjit.stats().live_bytes
    with afjit.options(compile="auto"):
        total, most = steps(afjit.array(a))
        assert_identical(total, steps(a)[0])
    assert most - before <= 5 * a.nbytes
