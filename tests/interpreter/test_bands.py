"""Chains of steps on large arrays run band by band, with NumPy's bits and warnings."""

import warnings

import numpy as np
import pytest
import steps
from oracle import assert_identical

import afjit
from afjit.base import observers
from afjit.interpreter import blocks
from afjit.plan import plans
from afjit.runtime.policy import policy


@pytest.fixture(autouse=True)
def modest_arrays_in_bands(default_settings):
    before = blocks.tune_bands(256, 20_000), plans.forget(0)
    yield
    blocks.tune_bands(*before[0])
    plans.forget(before[1])


def jacobi(xp, a, b):
    b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
    a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def periodic(xp, a, b):
    a += 0.1 * (xp.roll(a, 2, 0) + xp.roll(a, -3, 0) + xp.roll(b, 1, 1) - 3 * a)


def far_apart(xp, a, b):
    a += 0.1 * (xp.roll(a, 400, 0) - a[::-1])
    b[...] = xp.roll(a, 1, 0) * 0.5


def slopes(xp, a, b):
    down, across = xp.gradient(a * b, 0.5)
    a[...] = xp.diff(xp.pad(down - across, ((1, 0), (0, 0)), "edge"), axis=0) * 0.1 + a


def blowing_up(xp, a, b):
    a[1:] = (a[:-1] + 1) * 1e90
    b[:-1] = a[1:] - a[:-1]


def run(xp, step, arrays, turns=12):
    fields = [xp.array(array) for array in arrays]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(turns):
            step(xp, *fields)
        return [np.array(field) for field in fields], {(str(w.message), w.lineno) for w in caught}


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("step", [jacobi, periodic, far_apart, slopes, blowing_up, *steps.STEPS])
def test_time_steps(step, threads, kernels, rng, monkeypatch):
    monkeypatch.setattr(policy, "force", lambda: kernels)
    arrays = rng.random((2, 2003, 72))
    with afjit.options(threads=threads, compile="auto" if kernels else "never"):
        (ours, said), (theirs, wanted) = (run(xp, step, arrays) for xp in (afjit, np))
    for actual, expected in zip(ours, theirs):
        assert_identical(actual, expected)
    assert said == wanted


def test_several_steps_take_one_pass(rng):
    a, b = map(afjit.array, rng.random((2, 2003, 72)))
    for _ in range(3):
        a = a[:] * 0.5 + b[::-1]
        a = afjit.roll(a, 2, 0) + afjit.roll(a, -3, 1)
    count, passes = len(afjit.explain(a).steps), []
    observers.watching.append(lambda kind, *_: passes.append(kind))
    try:
        np.array(a)
    finally:
        observers.watching.pop()
    assert count >= 3 and sum(kind in ("interpreter", "launch") for kind in passes) == 1
