"""The warm path calls no Python function, and memory that nobody else holds fuses with no copy."""

import sys

import numpy as np
import pytest
import steps
from oracle import assert_identical

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")


def descent(xp, x, b):
    r = xp.zeros_like(x)
    r[1:-1] = xp.clip(b[1:-1] - x[2:], -1, 1)
    x += 1e-9 * xp.sum(r * r) * (r - r.mean(1, keepdims=True))


@pytest.mark.parametrize("step", [steps.poisson, steps.reaction, steps.upwind, steps.life, descent])
def test_a_warm_step_calls_no_python_function_of_ours(step, rng):
    arrays, called = rng.random((2, 40, 40)) / 9, []
    fields = [afjit.array(a) for a in arrays]

    def note(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith(("afjit", "numpy")):
            called.append(frame.f_code.co_name)

    for turn in range(8):
        step(np, *arrays)
        sys.setprofile(note if turn == 7 else None)
        step(afjit, *fields)
        corners = [field[0, 0] for field in fields]
        sys.setprofile(None)
    assert not called and corners == list(arrays[:, 0, 0])
    assert_identical(fields[0], arrays[0])


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.reshape(300, -1), lambda a: a[::2]])
def test_an_ndarray_that_nobody_else_holds_is_ours(view, rng):
    a = rng.random(60_000)
    address, expected = a.ctypes.data, view(a) * 2 + 1
    x = afjit.asarray(view(a))
    assert not afjit.explain(x * 2).steps
    del a
    assert [step.ops for step in afjit.explain(x * 2 + 1).steps] == [("multiply", "add")]
    assert_identical(x * 2 + 1, expected)
    assert np.asarray(x).ctypes.data == address


@pytest.mark.parametrize(
    "holder", [lambda a: a[5:], memoryview, lambda a: np.asarray(afjit.asarray(a))]
)
def test_an_ndarray_that_someone_can_still_write_to_is_not(holder):
    a = np.zeros(60_000)
    x, other = afjit.asarray(a), holder(a)
    del a
    before = x + 1
    other[-1] = 5.0
    assert (before[-1], (x + 1)[-1]) == (1, 6)


def test_a_loop_that_subtracts_a_mean_stays_fused(rng, count_launches):
    a = rng.random(100_000)
    x = afjit.array(a)
    with count_launches() as counted:
        for _ in range(5):
            x, a = (x - x.mean()) * 2 + 1, (a - a.mean()) * 2 + 1
    assert counted.interpreted == 5 and not counted.host_runs
    assert_identical(x, a)


def test_aggregates_inside_jit_share_one_kernel_and_come_out_as_numbers(count_launches):
    @afjit.jit
    def summary(x):
        return x.min(), x.max(), (x > 5).sum()

    for x in (np.arange(100_000), afjit.array(np.arange(100_000))):
        with afjit.options(compile="always"), count_launches() as counted:
            results = summary(x)
        assert results == (0, 99_999, 99_994) and {*map(type, results)} == {np.int64}
        assert counted.launches <= 2
