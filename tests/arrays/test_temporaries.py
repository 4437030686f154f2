"""What shows of NumPy's reuse of large temporaries: their memory order, and swapped factors."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")


@pytest.mark.parametrize("side", [100, 150, 400])
@pytest.mark.parametrize(
    "formula",
    ["(f + 1) * c", "c * (f + 1)", "c - (f + 1)", "(f + 1) / c", "(f + 1) + (c + 1)", "f * c"],
)
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_order_and_bits_are_numpys(formula, side, dtype, rng):
    a = rng.random((side, side * (1 + (dtype == "c16")))).view(dtype)
    ours, theirs = (eval(formula, {"c": xp.array(a), "f": xp.array(a.T)}) for xp in (afjit, np))
    assert ours.strides == theirs.strides
    assert_identical(ours, theirs)


@pytest.mark.parametrize("factor", [0.3 + 0.7j, np.complex128(0.3 + 0.7j)])
def test_a_complex_number_times_a_temporary(factor, rng):
    a = rng.random(100_000).view("c16")
    assert_identical(factor * (afjit.array(a) + 1), factor * (a + 1))


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_lent_ndarray_can_be_made_writeable_again(size):
    lent = np.asarray(afjit.arange(size) + 1)
    lent.flags.writeable = False
    lent.flags.writeable = True
    assert lent[-1] == size
