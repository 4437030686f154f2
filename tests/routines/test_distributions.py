"""Large draws have NumPy's bits, and leave the generator where NumPy would."""

import time
from unittest import mock

import numpy as np
import pytest
from hand_made import run_python
from oracle import assert_identical

import afjit
from afjit.interpreter import streams
from afjit.routines import distributions

MODERN = """random(n) random(n,"f4") uniform(-2,3,(n,1)) standard_normal(n) normal(1,2,size=n)
    integers(-5,100,n) integers(3<<30,size=n,dtype="i8") integers(0,7,n,"i4") choice([-1.5,1],n)"""
LEGACY = """rand(n,1) random(n) uniform(1,2,n) randn(n) normal(1,2,[n]) standard_normal(n)
    randint(0,100,n) randint(-9,1<<30,n,"i4") exponential(2,n) choice(5,n) choice(("a","b"),n)"""
OTHERS = """uniform(3,1,n) normal(0,0,n) normal([0,1],1,(n,2)) choice(3,n,p=[0,0.5,0.5])
    uniform([0,2],1,(n,2)) uniform([[0],[1]],2,(2,n)) uniform([1],2,(n,2))"""


def follow(kind, call, size):
    """The draws, between small ones that leave half a word or half a pair over."""
    both = []
    for xp in (afjit, np):
        generator, drawn = getattr(xp.random, kind)(5), []
        for _ in range(3):
            drawn.append(eval(f"generator.{call}", {"generator": generator, "n": size}))
            drawn += [generator.standard_normal(1), generator.choice(9, 1)]
        both.append(drawn)
    for got, want in zip(*both):
        assert_identical(got, want)


@pytest.mark.parametrize("size", [20_000, 300_001])
@pytest.mark.parametrize(
    ("kind", "call"),
    [*[("default_rng", c) for c in MODERN.split()], *[("RandomState", c) for c in LEGACY.split()]],
)
def test_bulk_draws_follow_numpys_stream(kind, call, size):
    with mock.patch.object(distributions, "_filled", wraps=distributions._filled) as filled:
        follow(kind, call, size)
    ours = [given for given in filled.call_args_list if given.args[2].size > 10_000]
    assert len(ours) == 3


@pytest.mark.parametrize("kind", ["default_rng", "RandomState"])
@pytest.mark.parametrize("bounds", ["[0,-1.5],[1,7]", "-3,(1,2)", "[0.1,0.2],0.3"])
def test_uniform_draws_with_bounds_for_each_column(kind, bounds):
    with mock.patch.object(distributions, "_filled", wraps=distributions._filled) as filled:
        follow(kind, f"uniform({bounds},(n,2))", 15_000)
    assert sum(given.args[2].size == 30_000 for given in filled.call_args_list) == 3


@pytest.mark.parametrize("call", OTHERS.split())
def test_numpy_draws_the_rest(call):
    follow("RandomState", call, 30_000)


def test_the_global_stream_is_shared_with_numpy():
    np.random.seed(1)
    expected = np.random.randn(30_001), np.random.randn(3), np.random.rand(30_000)
    afjit.random.seed(1)
    actual = afjit.random.randn(30_001), np.random.randn(3), afjit.random.rand(30_000)
    for got, want in zip(actual, expected):
        assert_identical(got, want)


def test_another_bit_generator_keeps_its_own_stream():
    ours, theirs = (xp.random.Generator(np.random.Philox(1)) for xp in (afjit, np))
    assert_identical(ours.random(30_000), theirs.random(30_000))


def test_a_numpy_that_draws_otherwise_is_left_to_do_so(monkeypatch):
    monkeypatch.setitem(distributions._MODERN, "random", (lambda _, size: np.zeros(size), ()))
    monkeypatch.setattr(distributions, "_agrees", distributions._agrees.__wrapped__)
    follow("default_rng", "random(n)", 30_000)


@pytest.mark.parametrize("call", ["integers(5,5,n)", "normal(0,-1,n)", "random((-1,-n))"])
def test_errors_are_numpys(call):
    with pytest.raises(ValueError):
        eval(f"g.{call}", {"g": afjit.random.default_rng(0), "n": 30_000})


@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        (
            "default_rng",
            "standard_normal(n) normal(0.0,1,n) integers(0,7,(n,2),'i4') random(n,'f4')",
        ),
        ("RandomState", "rand(n) randn(n) randint(0,100,n) exponential(2,n)"),
        ("RandomState", "randn(n+1)"),
    ],
)
def test_draws_that_are_made_ahead_follow_the_stream_whatever_the_program_does(kind, calls):
    def drawn(xp):
        generator, found = getattr(xp.random, kind)(5), []
        for turn in range(24):
            for call in calls.split():
                size = 30_000 + 2 * (turn == 15)
                found.append(eval(f"generator.{call}", {"generator": generator, "n": size}))
                # This gives the helper time to begin.
                time.sleep(0.002 * (xp is afjit and turn % 2))
            if turn in (6, 18):
                found.append(generator.random(1))
            if turn == 10:
                generator = getattr(xp.random, kind)(5)
        return found

    before = streams.hits
    with afjit.options(threads=2):
        for got, want in zip(drawn(afjit), drawn(np), strict=True):
            assert_identical(got, want)
    assert streams.hits > before or "+1" in calls


def test_a_fork_may_come_while_a_draw_is_made_ahead():
    script = """
import os, afjit, numpy
ours, theirs = afjit.random.default_rng(1), numpy.random.default_rng(1)
def same():
    return numpy.array_equal(ours.standard_normal(500_000), theirs.standard_normal(500_000))
for _ in range(8):
    assert same()
    child = os.fork()
    if not child:
        os._exit(not (same() and same()))
    assert os.waitpid(child, 0)[1] == 0
print("done")
"""
    assert run_python(script, AFJIT_THREADS=2) == "done"
