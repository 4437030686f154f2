"""The kernels that afjit chooses by itself have NumPy's bits, and lose no warning."""

import warnings

import numpy as np
import pytest
import steps
from oracle import assert_identical

import afjit
from afjit.kernels import sweeps
from afjit.plan import plans
from afjit.runtime.policy import policy


@pytest.fixture(autouse=True)
def every_step_as_a_kernel(default_settings, count_launches):
    before, policy.force = plans.forget(0), lambda: True
    try:
        with count_launches() as counted:
            yield
    finally:
        policy.force = None
        plans.forget(before)
    assert counted.launches


def both(step, arrays, turns=4):
    """The fields after some turns and the warnings on the way, from afjit and from NumPy."""
    for xp in (afjit, np):
        fields = [xp.array(a) for a in arrays]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(turns):
                step(xp, *fields)
                results = [np.array(field) for field in fields]
        yield results, [(str(each.message), each.lineno) for each in caught]


def assert_same(step, arrays, turns=4):
    (ours, said), (theirs, wanted) = both(step, arrays, turns)
    for actual, expected in zip(ours, theirs):
        assert_identical(actual, expected)
    assert said == wanted
    return said


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("step", steps.STEPS)
def test_time_steps(step, dtype, threads, rng):
    with afjit.options(threads=threads):
        assert not assert_same(step, rng.random((2, 31, 1203)).astype(dtype))


def in_place(xp, a, b):
    a += a * b


def hidden_by_a_comparison(xp, a, b):
    a[...] = xp.where(a * b > 0, a, b)


def hidden_by_a_division(xp, a, b):
    a += 1 / (a * b)


def converted(xp, a, b):
    a += (b * 2).astype(np.int32)


@pytest.mark.parametrize("place", [0, 20_000, -1])
@pytest.mark.parametrize(
    "step", [in_place, hidden_by_a_comparison, hidden_by_a_division, converted]
)
def test_an_overflow_is_left_to_the_interpreter_which_warns(step, place, rng):
    arrays = rng.random((2, 40_001)) + 1
    arrays[:, place] = 1e200
    assert assert_same(step, arrays)


def test_data_with_nan_gives_no_warning(rng):
    arrays = rng.random((2, 200, 201))
    arrays[0, 150, 3] = np.nan
    assert not assert_same(steps.reaction, arrays)


def test_an_integer_division_by_zero_warns(rng):
    def step(xp, a, b):
        a += a // b

    arrays = rng.integers(1, 99, (2, 40_000))
    arrays[1, 777] = 0
    assert assert_same(step, arrays)


def test_the_extreme_of_two_zeros_is_numpys(rng):
    def step(xp, a, b):
        a[...] = -xp.minimum(xp.maximum(a, b), -b)

    assert_same(step, rng.choice([0.0, -0.0, 1.0, -1.0, np.nan], (2, 40_000)))


FORMULAS = {
    "a sum": "xp.sum((a - b) ** 2, keepdims=True) * a",
    "sums of rows": "(a * b + 1).sum(-1, keepdims=True) - a",
    "sums down columns": "(a / b - 1).sum(0) + a",
    "a count": "a + (a * 2 > b).sum()",
    "running totals": "xp.cumsum(a * b - 0.25, -1)",
    "transcendentals between": "xp.exp(-a * b) * xp.sin(a + 1) + xp.log(b + xp.cos(a) ** 3 + 1)",
    "a transcendental last": "xp.tanh(a * 2 - b)",
    "of a view": "xp.exp(a[..., ::-1]) * b[..., :1] + 1",
    "a remainder": "(a * 9) % 0.7 + (b * 99).astype(int) // 7",
    "bounds": "xp.clip(a - b, 0, 0.5) + xp.clip(a, b, 0.9) * xp.sign(b - 0.5)",
    "complex": "((a + 1j * b) * (b - 1j * a).conj() * xp.exp(1j * a)).real",
    "beyond int32": "(a * 1e12).astype(int) * 1e-12 + b",
}


@pytest.mark.parametrize("shape", [(40_003,), (9001, 3), (2003, 19), (7, 41, 131)], ids=str)
@pytest.mark.parametrize("name", FORMULAS)
def test_formulas(name, shape, rng):
    def step(xp, a, b):
        a[...] = eval(FORMULAS[name]) % 1

    with afjit.options(threads=3):
        assert not assert_same(step, rng.random((2, *shape)) + 0.01)


def test_an_error_of_a_loop_between_two_stages_is_put_down_to_it(rng):
    def step(xp, a, b):
        a += xp.minimum(xp.exp(b * 800), 1) * 2

    assert assert_same(step, rng.random((2, 40_000)))


@pytest.mark.parametrize("trouble", [None, 0.0, -1e300])
def test_a_long_run_of_waits_is_cut_into_stages(trouble, rng, monkeypatch, tmp_path):
    def newton(xp, a, b):
        for _ in range(6):
            a += 0.5 * (b / a - a)
            b *= xp.sqrt(a / (a + 0.01))

    recipes, lower = [], sweeps.lower
    monkeypatch.setattr(sweeps, "lower", lambda group: recipes.append(lower(group)) or recipes[-1])
    arrays = 1 + rng.random((2, 40_003))
    if trouble is not None:
        arrays[0, 30_000] = trouble
    with afjit.options(cache_dir=tmp_path):
        policy.choices.clear()
        assert_same(newton, arrays, turns=1)
    assert max(len(recipe.stages) for recipe in recipes) >= 4
