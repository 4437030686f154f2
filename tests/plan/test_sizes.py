"""Graphs that differ only in the lengths of their first axes share a plan."""

import random

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.plan import plans
from afjit.runtime.policy import policy

pytestmark = pytest.mark.usefixtures("default_settings")

#: `a` and `b` have `n` elements, `m` has `n` rows of 3, and `k` changes apart from `n`.
LINES = """a = a * 2 + b; b = np.where(a > b, a - 1, b); a = np.exp(-abs(a)) + b; b = b - a.mean()
    m = m * a[:, None]; a = a + m.sum(1); m = m - m.max(0); b = b + m[:, 1]; a = a + m.argmin(1)
    a = np.cumsum(a) / n; b = b + np.arange(n); a = a[::-1] + b; b = b[order] * 0.5 + a
    a[:k] = b[:k] * 3; a[:k] += a[n // 2 : n // 2 + k]; b[1 : k + 1] = b[:k] - a[:k]
    a[20 : 20 + 2 * k : 2] = a[:k] + 1; m[:k] *= 0.5; m[:, 0] += a; a[a > 0.7] = 0.1
    m = (m.reshape(-1) + 1).reshape(n, 3) * m; c = a[:k] * 2; c = c + c.sum(); b = b + c.max()
    c = (a[:k] > 0.5).sum() + c; a = a.astype('f4') + b; b = b + np.broadcast_to(a[:1], n)
    b = b + (a > b).any(); c = np.sqrt(abs(a))[:k] + 1; c = wide[:n] * a
    c = wide[:k] + wide[n - k : n]; b = np.roll(b, 1) + a; m = np.cumsum(m, 0) / n; c = m.T.sum(1)
    c = (m * m)[:k].mean(0)"""
LINES = [line.strip() for line in LINES.replace("\n", ";").split(";")]


def results(xp, lines, n, k):
    rng = np.random.default_rng(n)
    given = {"a": rng.random(n), "b": rng.random(n), "m": rng.random((n, 3)), "c": rng.random(k)}
    given |= {"order": rng.permutation(n), "wide": np.arange(4096.0)}
    scope = {name: xp.array(value) for name, value in given.items()}
    scope |= {"np": xp, "n": n, "k": k}
    exec("\n".join(lines), scope)
    return [np.array(scope[name]) for name in "abmc"]


@pytest.mark.parametrize("kernels", [False, True])
def test_programs_whose_sizes_change(kernels, monkeypatch, request):
    chance = random.Random(kernels)
    before = plans.forget(0)
    request.addfinalizer(lambda: plans.forget(before))
    monkeypatch.setattr(policy, "force", (lambda: True) if kernels else None)
    with afjit.options(host_below=2, compile="auto" if kernels else "never"):
        for _ in range(12 if kernels else 400):
            lines = chance.choices(LINES, k=chance.randint(1, 5))
            for _ in range(8):
                n = chance.choice([256, 300, 1024, 1025, 2047, chance.randrange(256, 2048)])
                k = chance.choice([4, 10, 19, 20, 21, 31, n // 64, n // 8, n // 4])
                for got, want in zip(results(afjit, lines, n, k), results(np, lines, n, k)):
                    assert_identical(got, want)


@pytest.mark.parametrize(
    "formula",
    [
        "(x[1:] + x[:-1]) * 0.5",
        "np.where(x > 0.5, x, -x).sum()",
        "(points - points.mean(0)) * x[:, None]",
        "np.cumsum(x * x)",
    ],
)
def test_a_loop_whose_sizes_shrink_has_one_plan_for_each_evaluation(formula, rng, count_launches):
    plans.forget()
    with count_launches() as counted:
        for n in range(30_000, 20_000, -100):
            given = {"x": rng.random(n), "points": rng.random((n, 3))}
            ours = {name: afjit.array(value) for name, value in given.items()}
            got = eval(formula, ours | {"np": afjit})
            assert_identical(got, eval(formula, given | {"np": np}))
    assert counted.interpreted >= 100 and plans.count() <= 2


def test_a_write_that_comes_to_overlap_its_source_is_planned_again(rng):
    a = rng.random(200_000)
    x = afjit.array(a)
    for count in (20_000, 21_000, 22_000, 30_000, 21_000):
        for array in (x, a):
            array[25_000 : 25_000 + count] = array[:count] * 0.5 + 1
        assert_identical(x, a)


def test_plans_that_never_come_again_are_dropped(rng):
    x = afjit.array(rng.random(30_000))
    plans.forget()
    for start in range(700):
        y = x[start : start + 20_000]
        for _ in range(40):
            y = y * 0.5 + 1
        assert y[0] > 1
    assert plans.count() < 250
