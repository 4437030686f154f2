"""What keeps ordinary idioms from being slow, as counts. Each test has the default settings."""

import numpy as np
import pytest

import afjit
from afjit.arrays import crossing, values
from afjit.runtime.policy import policy

N = 60_000
pytestmark = pytest.mark.usefixtures("default_settings")


def test_sizes_that_change_on_every_turn_compile_nothing(rng, count_launches):
    def growing_slices(a):
        return [(a[i:] * 2).max() for i in range(300)]

    a = rng.random(N)
    with count_launches() as counted:
        assert growing_slices(afjit.array(a)) == growing_slices(a)
    assert (counted.interpreted, counted.compiles) == (300, 0)


@pytest.mark.parametrize(("threshold", "fuses"), [(None, True), (25_000, False)])
def test_a_small_grid_fuses_unless_the_user_set_a_threshold(threshold, fuses, rng, count_launches):
    a = rng.random((50, 50))
    with afjit.options(host_below=threshold), count_launches() as counted:
        x = afjit.array(a)
        assert np.array_equal(afjit.roll(x, 1, 0) * 2 + x, np.roll(a, 1, 0) * 2 + a)
    assert counted.interpreted == fuses


def test_a_search_that_decides_early_launches_nothing(rng, count_launches):
    def first_free(free):
        for _ in range(500):
            free[free.argmax()] = False
        return free.tolist()

    free = rng.random(N) > 0.5
    with count_launches() as counted:
        assert first_free(afjit.array(free)) == first_free(free)
    assert counted.launches == 0 and counted.interpreted < 50


def test_writes_beside_a_pending_selection_copy_once(rng):
    a = rng.random(N)
    x = afjit.array(a)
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
    x = afjit.array(a)
    assert np.array_equal(x[afjit.array(mask)], a[mask])
    x[mask] = a[mask] = a[mask][::-1].copy()
    assert np.array_equal(x, a)


def test_converting_large_inputs_leaves_their_work_fused(rng, count_launches):
    inputs = rng.random((3, 2_000_000))
    with count_launches() as counted:
        a, b, c = map(afjit.array, inputs)
        assert np.array_equal(a * b + c, inputs[0] * inputs[1] + inputs[2])
    assert counted.interpreted + counted.launches == 1


def test_an_empty_write_leaves_its_array_pending(rng, count_launches):
    def curl(xp, field):
        result = xp.zeros(field.shape)
        result[1:, :, 0] += field[1:, :, 1] - field[:-1, :, 1]
        result[:, 1:, 1] -= field[:, 1:, 0] - field[:, :-1, 0]
        return result * 2

    field = rng.random((N, 1, 2))
    with count_launches() as counted:
        result = curl(afjit, afjit.array(field))
    assert counted.interpreted == 0 and crossing.snapshot(result[:0]).shape == (0, 1, 2)
    assert np.array_equal(result, curl(np, field))


@pytest.mark.parametrize(("drift", "stays_lazy"), [(0, True), (1, False)])
def test_small_work_is_lazy_only_while_that_pays(drift, stays_lazy, rng, count_launches):
    def totals(x):
        # Each offset needs a plan of its own, and a length does not.
        parts = (x[drift * turn : 5000 + turn] for turn in range(600))
        return [((part * 2 + 1) * part - 3)[-1] for part in parts]

    a, policy.credit = rng.random(6000), 1000
    with count_launches() as counted:
        assert totals(afjit.array(a)) == totals(a)
    assert counted.interpreted == 600 if stays_lazy else counted.interpreted < 200


@pytest.mark.parametrize("part", ["[5, 7]", "[3].sum()", "[:2, :9].max()"])
def test_a_constant_is_written_out_once_a_part_is_read(part):
    ones = afjit.ones((300, 300))
    assert eval(f"ones{part}") == eval(f"np.ones((300, 300)){part}")
    assert values.at_hand(ones) is not None


def test_old_writes_to_a_constant_let_their_inputs_go():
    start, size = afjit.stats().live_bytes, 1 << 20
    filled = afjit.zeros((size, 2))
    filled[:, 0] = afjit.array(np.ones(size)) + afjit.array(np.ones(size))
    total = afjit.arange(size) * 1.0
    for _ in range(100):
        total += 1
    assert afjit.stats().live_bytes - start < 3.5 * total.nbytes
    assert not values.storage_of(filled).is_pending()
    assert (filled[9].tolist(), total[9]) == ([2, 0], 109)
