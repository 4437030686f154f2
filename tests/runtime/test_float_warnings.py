"""Lazy work warns as NumPy does: the same words, at the same line, under that line's settings."""

import warnings

import numpy as np
import pytest

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")


def overwritten(xp, x):
    y = 1 / x
    y[:2000] = 0
    return y


def in_place(xp, x):
    x *= 1e300
    x *= 1e300
    x -= x
    return x


def twice(xp, x):
    first = xp.log(x)
    return first + xp.log(x)


def read_again(xp, x):
    for _ in range(5):
        y = xp.log(x) * 2
        top = (y + 1).max()
    return y + top


def narrowed(xp, x):
    total = xp.zeros(x.shape, "f4")
    total += x * 1e300
    return total


WORK = [
    narrowed,
    overwritten,
    in_place,
    twice,
    read_again,
    lambda xp, x: xp.sqrt(x - 5) + xp.exp(x),
    lambda xp, x: (xp.log(x) > 3).any(),
    lambda xp, x: xp.where(x > 0, 1 / x, 0),
    lambda xp, x: x.astype(int) // x.astype(int),
    lambda xp, x: (x * 1e300).astype("f4"),
    lambda xp, x: (x * 1e300).astype(int),
    lambda xp, x: x.astype("f2") ** 2 * x.astype("f4"),
    lambda xp, x: (x + 1e308) / 0.25,
    lambda xp, x: 1 / xp.zeros(x.shape),
    lambda xp, x: (x + 0j) / x,
    lambda xp, x: xp.concatenate([1 / (x + 1), xp.log(x), x / (x + 2)]),
    lambda xp, x: (1 / x.reshape(-1, 100)).max(1),
]
#: An error in an element that nothing reads, and in totals.
BEYOND_KERNELS = [
    lambda xp, x: xp.log(x)[1:] * 2,
    lambda xp, x: (x + 1e305).sum(),
    lambda xp, x: (x + 2).cumprod(),
]


def warned(xp, work, size):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        np.array(work(xp, xp.arange(float(size))))
    lines = [each.lineno if each.filename == __file__ else None for each in caught]
    return [(each.category, str(each.message), line) for each, line in zip(caught, lines)]


@pytest.mark.parametrize("size", [3000, 200_000])
@pytest.mark.parametrize("work", WORK + BEYOND_KERNELS)
def test_warnings_are_numpys(work, size):
    actual, expected = warned(afjit, work, size), warned(np, work, size)
    assert expected and [each[:2] for each in actual] == [each[:2] for each in expected]
    # NumPy gives a line of its own for the functions that it has written in Python.
    assert all(ours[2] == theirs[2] for ours, theirs in zip(actual, expected) if theirs[2])


@pytest.mark.parametrize("work", WORK)
def test_kernels_that_were_asked_for_warn_too(work, either_schedule, count_launches):
    with afjit.options(compile="always"), count_launches() as counted:
        actual = warned(afjit, work, 200_000)
    assert set(actual) == set(warned(np, work, 200_000))
    assert counted.launches or "zeros" in work.__code__.co_names


def test_work_items_that_only_pad_a_group_do_not_warn(either_schedule):
    def work(xp, x):
        return xp.log((x.reshape(5, -1) + 1).sum(1))

    with afjit.options(compile="always"):
        assert not warned(afjit, work, 200_000)


def test_a_block_that_records_gets_the_warnings_of_work_that_nobody_reads(count_launches):
    x = afjit.arange(200_000.0)
    with pytest.warns(RuntimeWarning) as caught:
        with count_launches() as counted:
            afjit.log(x) > 0  # noqa: B015
            kept = 1 / x
    assert [str(each.message).split()[-1] for each in caught] == ["log", "divide"]
    assert counted.interpreted == 0 and kept[1] == 1


@pytest.mark.parametrize("write", ["x[...] = 1", "x.fill(0)", "afjit.add(y, 1, out=x)"])
def test_a_block_that_records_gets_the_warnings_of_what_is_overwritten(write):
    x, y = afjit.arange(200_000.0), afjit.ones(200_000)
    with pytest.warns(RuntimeWarning, match="overflow encountered in multiply"):
        x *= 1e308
        exec(write, {"afjit": afjit, "x": x, "y": y})


def test_an_underflow_warns_only_when_asked():
    def work(xp, x):
        return xp.exp(-x) / 4 * 1e-300

    assert not warned(afjit, work, 30_000)
    with np.errstate(all="warn"):
        assert warned(afjit, work, 30_000) == warned(np, work, 30_000) != []


def test_data_that_holds_nan_does_not_warn(count_launches):
    def work(xp, x):
        x[7::9] = np.nan
        return xp.where(x > 3, xp.sqrt(x) * x - xp.sin(x), xp.maximum(x, 1) % 3).sum()

    assert not warned(afjit, work, 200_000)
    with afjit.options(compile="always"), count_launches() as counted:
        assert not warned(afjit, work, 200_000)
    assert counted.launches


@pytest.mark.parametrize("quiet", [lambda: np.errstate(all="ignore"), warnings.catch_warnings])
def test_the_settings_are_those_of_the_line(quiet):
    x = afjit.arange(30_000.0)
    with quiet():
        if quiet is warnings.catch_warnings:
            warnings.filterwarnings("ignore", "divide by zero")
        silent = 1 / x
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loud = afjit.log(x)
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        assert (silent[0], loud[0]) == (np.inf, -np.inf)
    assert [str(each.message) for each in caught] == ["divide by zero encountered in log"]


def test_a_filter_or_an_errstate_that_raises_does_so_at_the_line():
    x = afjit.arange(30_000.0) * 2
    with warnings.catch_warnings(), pytest.raises(RuntimeWarning, match="in log"):
        warnings.simplefilter("error")
        afjit.log(x)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        1 / x


def test_the_default_filter_shows_a_line_once():
    x = afjit.arange(30_000.0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            afjit.log(x)[0]
    assert len(caught) == 1


def test_integer_scalars_overflow_inside_jit_as_they_do_outside():
    with pytest.warns(RuntimeWarning, match="overflow encountered in scalar multiply"):
        afjit.jit(lambda x: x.sum() * 2**62)(np.arange(50_000))


def test_a_filter_that_is_added_between_two_operations_holds_for_the_second():
    x = afjit.arange(30_000.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quiet = afjit.log(x)
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning, match="in divide"):
            1 / x
        assert quiet[0] == -np.inf
