"""Buffers are reused, and pending work stays bounded."""

import tracemalloc

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.arrays import values
from afjit.plan import plans
from afjit.runtime import queue

MB = 2**20


def handle(array):
    return values.storage_of(array).node.data.memory


def test_a_dead_input_is_overwritten_and_a_live_one_is_not():
    x = afjit.arange(1000.0) * 1
    afjit.eval(x)
    block = handle(x)
    x += 1
    x[10:20] *= 2
    afjit.eval(x)
    assert handle(x) is block
    copy = x.copy()
    x += 1
    afjit.eval(x)
    assert handle(x) is not block
    assert_identical(x - copy, np.ones(1000))


def test_two_results_that_share_a_buffer_do_not_share_writes():
    x = afjit.array(np.arange(9.0))
    a, b = -x, -x
    afjit.eval(a, b)
    a += 1
    a[0] = 5
    afjit.eval(a)
    assert_identical(b, -np.arange(9.0))


def test_a_write_to_a_row_copies_a_pending_reader_and_not_the_array():
    a = afjit.array(np.ones((50, 1000)))
    afjit.eval(a[:1].sum())
    block = handle(a)
    row = a[3] + 1
    a[3] = 7
    a[4] = row * 2
    afjit.eval(a)
    assert handle(a) is block
    assert_identical(row + a[3] + a[4], np.full(1000, 13.0))


def test_the_pool_reuses_blocks_and_keeps_no_more_than_its_cap(monkeypatch):
    monkeypatch.setattr(queue, "POOL_BYTES", 20 * MB)
    queue.current().empty_pool()
    arrays = [afjit.arange(MB) + n for n in range(5)]
    afjit.eval(*arrays)
    blocks = list(map(handle, arrays))
    del arrays
    assert queue.current()._pooled == 16 * MB
    again = afjit.arange(MB) * 2
    afjit.eval(again)
    assert handle(again) in blocks


@pytest.mark.parametrize("summaries", [False, True])
def test_pending_work_does_not_pin_dropped_inputs(summaries):
    start = peak = afjit.stats().live_bytes
    total, sums = afjit.zeros(MB), []
    for n in range(80):
        fresh = afjit.array(np.full(MB, float(n)))
        if summaries:
            sums.append(fresh.max(keepdims=True))
        else:
            total = total + fresh
        peak = max(peak, afjit.stats().live_bytes)
    assert peak - start < 10 * fresh.nbytes
    assert sum(sums) + total[5] == sum(range(80))


def test_selections_do_not_pin_their_sources():
    x, kept = afjit.arange(MB), []
    start = afjit.stats().live_bytes
    for _ in range(40):
        x = x + 1
        afjit.eval(x)
        kept.append(x[x < 42])
    assert afjit.stats().live_bytes - start < 12 * x.nbytes
    assert [selected.size for selected in kept] == list(range(41, 1, -1))


@pytest.mark.filterwarnings("ignore")
def test_a_long_loop_holds_no_more_than_a_short_one():
    def peak(steps):
        x = afjit.array(np.ones(16))
        tracemalloc.start()
        for _ in range(steps):
            x = x * 0.5 + 1
        assert x[0] == 2
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    for steps in (1000, 20_000, 1000):
        peak(steps)
    assert peak(20_000) < 1.1 * peak(1000) + 200_000


def test_the_queue_and_the_plan_cache_are_bounded():
    x = afjit.array(np.ones(2000))
    for n in range(2, 1200):
        afjit.eval(x[:n] * 2)
        assert queue.current().submitted - queue.current().completed <= queue.MAX_IN_FLIGHT
    assert plans.count() <= 1024


@pytest.mark.parametrize("size", [2**31 + 77, 2**32 + 77])
def test_arrays_past_32_bit_sizes(size):
    if size > queue.current().device.max_allocation:
        with pytest.raises(MemoryError, match=f"{size:,} bytes"):
            afjit.eval(afjit.arange(size).astype("u1"))
        return
    x = afjit.arange(size).astype("u1") >> 1
    x[-3:] = 255
    afjit.eval(x)
    assert x[size - 4] == (size - 4) % 256 >> 1
    assert (x == 255).sum() == 3 and x[-10_000:].argmax() == 9997


def test_values_that_two_running_totals_share_are_not_all_stored(default_settings):
    x = afjit.arange(4.0 * MB)
    first, second = x.copy(), x.copy()
    for turn in range(20):
        distance = (x - turn) ** 2 + 1
        first -= 1 / distance
        second += 2 / distance
    before = afjit.stats().live_bytes
    assert first[0] == sum(-1 / (turn**2 + 1) for turn in range(20))
    assert afjit.stats().live_bytes - before < 8 * x.nbytes


def test_large_arrays_of_changing_sizes_keep_their_contents(default_settings, rng):
    """The pool moves the pages of one size to a block of another."""
    kept = {}
    for turn, size in enumerate(rng.integers(MB // 4, 5 * MB, 60)):
        kept[turn % 3] = None
        kept[turn % 3] = np.full(size, float(turn))
        assert not np.zeros(size).any()
        for array in kept.values():
            assert array[0] == array[-1] == array[::512].min() == array[::512].max()
