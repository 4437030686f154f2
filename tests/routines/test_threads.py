"""Threads that use routines at the same time get what they would get from NumPy."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_identical

import afjit


@pytest.fixture(autouse=True)
def switching_often(default_settings):
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def in_threads(work, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_each_updates_its_own_array_through_masks():
    def work(_):
        own = afjit.zeros(60_000)
        for _ in range(150):
            own[own >= 0] += 1
        return own.min()

    assert in_threads(work, 12) == [150] * 12


def test_each_selects_by_its_own_mask():
    table = np.arange(120_000).reshape(4, -1)
    shared = afjit.array(table)

    def work(number):
        mask = shared[0] % (number + 2) == 0
        return all(np.array_equal(shared[:, mask], table[:, :: number + 2]) for _ in range(20))

    assert all(in_threads(work, 6))


def test_draws_from_one_random_state_are_whole_runs_of_its_stream():
    size, threads, rounds = 20_001, 4, 25
    state = afjit.random.RandomState(0)
    drawn = in_threads(lambda _: [np.array(state.randn(size)) for _ in range(rounds)], threads)
    expected = np.random.RandomState(0).randn(threads * rounds, size)
    actual = np.concatenate(drawn)
    assert_identical(actual[actual[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_threads_that_write_parts_of_one_array_lose_nothing(default_settings):
    def count(part):
        for _ in range(150):
            part[part >= 0] += 1
            part[:1] += 1
            part[[0]] -= 1
            part[-1:] = part[-1:] * 1

    x = afjit.zeros((9001, 4)) + 0
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, [x[:1], x[1:400], x[400:]]))
    assert (x.min(), x.max()) == (150, 150)
