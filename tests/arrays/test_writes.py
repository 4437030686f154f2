"""Writes through views, where working in place could go wrong."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit

N = 3000


def shift_forward(a):
    a[1:] = a[:-1] * 2


def reverse_a_row(a):
    a[2] = a[2, ::-1] + 1


def from_its_own_transpose(a):
    a[:, :6] += a[:, :6].T


def from_the_whole_array(a):
    a[:, 1:] = (a + 1)[:, :-1]


def from_a_gather(a):
    a[...] = a[:, np.arange(N)[::-1]] + 1


def through_another_type(a):
    a.view("i4")[:, 1:] = a.view("i4")[:, :-1]


def each_row_from_the_one_before(a):
    for row in range(6):
        a[row] = a[row - 1] + 1


def minus_its_row_sums(a):
    a -= a.sum(1, keepdims=True)


def plus_its_column_sums(a):
    a[0] += a.T.copy().T.sum(0)


def swap_two_rows(a):
    a[0], a[5] = a[5].copy(), a[0].copy()


def interleaved(a):
    a[:, ::2] = a[:, 1::2] - 1
    a[::-2, 7] = 0


@pytest.mark.parametrize(
    "write",
    [
        shift_forward,
        reverse_a_row,
        from_its_own_transpose,
        from_the_whole_array,
        from_a_gather,
        through_another_type,
        each_row_from_the_one_before,
        minus_its_row_sums,
        plus_its_column_sums,
        swap_two_rows,
        interleaved,
    ],
)
def test_an_overlapping_write_gives_numpys_result(write, rng):
    original = rng.integers(0, 100, (6, N))
    # The second run has the first one's graph, but an old value that must survive.
    for keep in (False, True):
        expected, x = original.copy(), afjit.array(original)
        earlier = x + 0 if keep else None
        for _ in range(2):
            write(expected)
            write(x)
            assert_identical(x, expected)
        if keep:
            assert_identical(earlier, original)


@pytest.mark.parametrize("keys", ["::2 :30000", ":30000 ::2", "::-2 :29999:-1", "::2 :29999:-1"])
def test_overlapping_vectors_of_different_strides_are_assigned_as_in_numpy(keys, default_settings):
    target, source = keys.split()
    x, expected = afjit.arange(60_000.0) + 1, np.arange(60_000.0) + 1
    for a in (x, expected):
        exec(f"a[{target}] = a[{source}]", {"a": a})
    assert_identical(x, expected)


def test_a_cached_plan_is_not_used_for_offsets_that_overlap(rng):
    expected = rng.integers(0, 100, 4 * N)
    x = afjit.array(expected)
    for source, target in [(0, 2 * N), (N, 3 * N), (5, 5), (5, 6), (N, N - 1), (0, 2 * N)]:
        for a in (x, expected):
            a[target : target + N] = a[source : source + N] + 1
        assert_identical(x, expected)


def test_a_cached_plan_is_not_used_for_another_dtype():
    for dtype in ("i1", "u1", "i2", "f4"):
        a = np.arange(-5, 5).astype(dtype)
        assert_identical(afjit.array(a) + afjit.array(np.ones(10)), a + np.ones(10))


def test_a_host_write_waits_for_the_kernels_that_read_the_array(default_settings):
    x = afjit.array(np.zeros(4_000_000))
    running = afjit.cos(x)
    afjit.eval(running)
    x[-1] = 1
    assert running[-1] == 1


@pytest.mark.parametrize("change", ["element", "kernel", "in place"])
def test_indices_are_checked_again_after_they_change(change, count_launches):
    a, index = afjit.arange(50.0) * 2, afjit.array(np.arange(50))
    afjit.eval(a[index])
    with count_launches() as counted:
        afjit.eval(a[index])
    assert counted.launches == 1
    if change == "element":
        with afjit.options(host_below=10):
            index[3] = 50
    elif change == "kernel":
        index[40:] += 1
    else:
        index += 1
    afjit.eval(index)
    with pytest.raises(IndexError):
        a[index]


@pytest.mark.parametrize("shape", [(40,), (12, 17), (7, 9, 8)])
def test_the_margins_of_a_stencil_take_one_launch(shape, rng, count_launches):
    a = rng.random(shape)
    x, inside = afjit.array(a), (slice(1, -1),) * len(shape)
    for u in a, x:
        u[inside] = u[(slice(2, None),) * len(shape)] * 2
    with count_launches() as counted:
        assert_identical(x, a)
    assert counted.launches == 2


def test_an_empty_axis_of_a_mask_fits_any_length():
    a, mask = np.ones((5, 3)), np.zeros((5, 0), bool)
    x = afjit.array(a)
    x[mask] += 2
    assert_identical(x[mask], a[mask])
    assert_identical(x, a)
