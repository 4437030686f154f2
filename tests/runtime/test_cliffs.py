"""What keeps ordinary idioms from being slow, as counts. Each test has the default settings."""

import numpy as np
import pytest

import afjit
from afjit.base.settings import HOST_BELOW, settings
from afjit.runtime import evaluation

N = 60_000


@pytest.fixture(autouse=True)
def adapting(on_device, monkeypatch):
    threshold.account().__init__()
    with afjit.options(host_below=HOST_BELOW, strict=False, compile="auto"):
        settings.adapts = True
        monkeypatch.setattr(evaluation, "_entries", {})
        yield
    threshold.account().__init__()


def growing_slices(xp, a):
    return [float((a[i:] * 2).max()) for i in range(300)]


def long_formula(xp, a):
    for _ in range(600):
        a = xp.sqrt(a * a + 1) - a * 0.5 + 1 / (2 + a * a)
    return a.tolist()


def test_work_that_laziness_slows_goes_to_numpy_and_makes_few_graphs(rng, count_launches):
    a = rng.random(N)
    with count_launches() as counted:
        assert growing_slices(afjit, afjit.asarray(a)) == growing_slices(np, a)
    assert settings.host_below > N
    assert 0 < counted.interpreted < 50 and len(evaluation._entries) < 50
    assert counted.compiles == 0


def test_work_that_laziness_speeds_up_is_fused_again_afterwards(rng, count_launches):
    a = rng.random(N)
    growing_slices(afjit, afjit.asarray(a))
    with count_launches() as counted:
        assert long_formula(afjit, afjit.asarray(a)) == long_formula(np, a)
    assert settings.host_below <= HOST_BELOW
    assert counted.interpreted + counted.launches > 0


def test_a_threshold_that_the_user_set_stays(rng):
    with afjit.options(host_below=30_000):
        growing_slices(afjit, afjit.asarray(rng.random(N)))
        assert settings.host_below == 30_000


def test_the_type_of_a_reduction_does_not_show_where_the_threshold_is(rng):
    a = afjit.asarray(rng.random(N))
    before = [type(result) for result in (a.sum(), afjit.max(a), (a > 0.5).argmax())]
    growing_slices(afjit, a)
    assert settings.host_below > N
    assert [type(result) for result in (a.sum(), afjit.max(a), (a > 0.5).argmax())] == before


def test_a_search_that_decides_early_launches_nothing(rng, count_launches):
    def first_free(free):
        for _ in range(500):
            free[free.argmax()] = False
        return free.tolist()

    free = rng.random(N) > 0.5
    with count_launches() as counted:
        assert first_free(afjit.asarray(free)) == first_free(free)
    assert counted.launches == 0 and counted.interpreted < 50


def test_writes_beside_a_pending_selection_copy_once(rng):
    a = rng.random(N)
    x = afjit.asarray(a)
    chosen = x[x > 0.1]
    places = set()
    for i in range(50):
        x[i] = -1
        places.add(x.__array_interface__["data"][0])
    assert len(places) == 1
    assert np.array_equal(chosen, a[a > 0.1])


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.97, 1])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_a_mask_of_any_density_selects_and_places(rng, share, dtype):
    a, mask = (rng.random(N + 7) * 100).astype(dtype), rng.random(N + 7) < share
    x = afjit.asarray(a)
    assert np.array_equal(x[afjit.asarray(mask)], a[mask])
    x[mask] = a[mask] = a[mask][::-1].copy()
    assert np.array_equal(x, a)


def test_converting_large_inputs_leaves_their_work_fused(rng, count_launches):
    inputs = rng.random((3, 2_000_000))
    with count_launches() as counted:
        a, b, c = map(afjit.asarray, inputs)
        assert np.array_equal(a * b + c, inputs[0] * inputs[1] + inputs[2])
    assert counted.interpreted + counted.launches == 1
