"""Fast math alone chooses between kernels and the default tiers by the amount of work."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit


@pytest.mark.parametrize(("size", "launches"), [(30_011, 0), (2_000_003, 1)])
def test_the_first_evaluation_is_like_the_later_ones(default_settings, rng, size, launches):
    x, results = afjit.array(rng.random(size)), []
    with afjit.options(fast_math=True):
        for _ in range(2):
            before = afjit.stats().launches
            results.append(np.array(afjit.sin(x) * x))
            assert afjit.stats().launches - before == launches
    assert_identical(*results)


@pytest.mark.parametrize(("shape", "launches"), [((2_000_000,), 0), ((500_000, 4), 1)])
def test_only_short_sums_are_worth_other_bits(
    default_settings, rng, shape, launches, count_launches
):
    a = rng.random(shape)
    with afjit.options(fast_math=True), count_launches() as counted:
        total = np.array((afjit.array(a) ** 2).sum(-1))
    assert counted.launches == launches
    np.testing.assert_allclose(total, (a**2).sum(-1), rtol=1e-15 * launches)
