"""`afjit.random` draws NumPy's streams."""

import copy
import pickle

import numpy as np
import pytest
from oracle import assert_identical
from scenarios import assert_same_results, on_both_paths, programs

import afjit


def global_functions(xp):
    xp.random.seed(3)
    state = xp.random.get_state()
    first = xp.random.rand(2, 3), xp.random.randn(), xp.random.randint(0, 9, 4)
    xp.random.set_state(state)
    return first, xp.random.normal(xp.arange(3.0) * 2), xp.random.choice(xp.arange(9), 3, False)


def generators(xp):
    rng = xp.random.default_rng(xp.arange(3))
    return (
        rng.random(4, "f4"),
        rng.integers(5),
        rng.choice(20, 5, replace=False, p=xp.ones(20) / 20),
        rng.permutation(xp.arange(6) * 2),
        rng.multivariate_normal(xp.zeros(2), xp.eye(2), 3),
        rng.spawn(1)[0].random(2),
        xp.random.Generator(xp.random.Philox(1)).normal(size=3),
        xp.random.default_rng(rng) is rng,
    )


def legacy_generators(xp):
    state = xp.random.RandomState(5)
    return state.randn(3), state.permutation(5), state.rand(2), state.choice(5, 2, replace=False)


def writes(xp):
    rng = xp.random.default_rng(1)
    xp.random.seed(1)
    a = xp.arange(12.0).reshape(4, 3) + 1
    before, rows = a + 0, [a[0], a[1], a[2]]
    rng.shuffle(a)
    xp.random.shuffle(a[0])
    rng.shuffle(rows)
    rng.random(out=a[1])
    rng.standard_normal(None, "f8", a[2])
    return rng.permuted(a, axis=1, out=a) is a, a, before, rows


def copies_go_on_from_the_same_place(xp):
    drawn = []
    for source in (xp.random.default_rng(2), xp.random.RandomState(2)):
        source.standard_normal()
        loaded = pickle.loads(pickle.dumps(source))
        drawn += [twin.standard_normal(2) for twin in (source, copy.deepcopy(source))]
        drawn.append(xp.asarray(loaded.standard_normal(2)))
    return drawn


@on_both_paths
@pytest.mark.parametrize("program", programs(globals()))
def test_matches_numpy(program, host_below):
    assert_same_results(program, host_below)


def test_the_global_state_is_numpys():
    np.random.seed(0)
    expected = np.random.rand(4)
    np.random.seed(0)
    assert_identical(afjit.random.rand(2), expected[:2])
    assert_identical(np.random.rand(2), expected[2:])


def test_a_draw_is_one_library_call():
    before = afjit.stats().library_calls
    afjit.random.default_rng(0).permutation(9)
    assert afjit.stats().library_calls - before == {"random.permutation": 1}
