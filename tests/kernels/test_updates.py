"""Writes to the components of an array are one pass, in both tiers."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.runtime.queue import current


def add_to_each(xp, f):
    for i in range(9):
        f[:, :, i] += i


def add_to_some(xp, f):
    f[1:, :, 0] -= f[1:, :, 4] * 2
    f[1:, :, 2] += f[1:, :, 0]
    f[1:, :, 0] *= 3


def stream(xp, f):
    for i in range(9):
        f[:, :, i] = xp.roll(f[:, :, i], i % 3 - 1, 1)
        f[:, :, i] = xp.roll(f[:, :, i], i // 3 - 1, 0)


def swap(xp, f):
    f[..., 0], f[..., 1] = f[..., 1].copy(), f[..., 0].copy()


def read_between(xp, f):
    f[..., 0] = 1
    seen = f + 0
    f[..., 1] = f.sum(2)
    f[..., 2] = f[::-1, :, 1]
    f += seen


def overlap(xp, f):
    g = f * 2
    f[1:] = g[1:]
    f[:-1] = g[1:] + 1
    f[1:] = g[:-1] - 1


@pytest.mark.parametrize("tier", ["always", "never"])
@pytest.mark.parametrize("writes", [add_to_each, add_to_some, stream, swap, read_between, overlap])
def test_values_are_numpys(writes, tier, rng):
    a = rng.integers(0, 99, (40, 70, 9)).astype(float)
    x = afjit.array(a)
    with afjit.options(compile=tier):
        for xp, f in ((afjit, x), (np, a)):
            writes(xp, f)
        assert_identical(x, a)


@pytest.mark.parametrize("writes", [add_to_each, add_to_some, stream])
def test_a_loop_over_a_short_axis_is_one_launch(writes, rng, count_launches):
    x = afjit.array(rng.random((40, 70, 9)))
    with count_launches() as counted:
        writes(afjit, x)
        afjit.eval(x)
    assert counted.launches == 1 or current().device.max_parameter_bytes < 2048


def test_a_device_with_few_arguments_takes_the_regions_in_turns(rng, monkeypatch, count_launches):
    monkeypatch.setattr(current(), "device", current().device._replace(max_parameter_bytes=1024))
    a = rng.random((32, 5, 6, 7))
    x, parts = afjit.array(a), [afjit.array(part) for part in a]
    with count_launches() as counted:
        for i in range(32):
            x[i] = parts[-1 - i] + x[i]
        assert_identical(x, a[::-1] + a)
    assert counted.launches > 1


@pytest.mark.parametrize("tier", ["always", "never"])
def test_what_a_write_leaves_alone_is_kept_as_its_region_moves(tier):
    def shift(x):
        for start in (0, 300, 100, 700):
            x[start : start + 9000] = x[start + 1 : start + 9001] * 2
            yield np.array(x)

    a = np.arange(10_000.0)
    with afjit.options(compile=tier):
        assert_identical(np.stack([*shift(afjit.array(a))]), np.stack([*shift(a)]))
