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
