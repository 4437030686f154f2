"""The NumPy forms of the ops that NumPy lacks, against SciPy."""

import numpy as np
import pytest
from op_cases import SPECIAL, assert_right, loops, operands

from afjit.ir import host_math

CASES = [typed for name in [*SPECIAL, "xlogy"] for typed in loops(name)]


@pytest.mark.parametrize("typed", CASES, ids=repr)
def test_special_functions_agree_with_scipy(typed):
    arrays = operands(typed.inputs)
    with np.errstate(all="ignore"):
        assert_right(typed, arrays, typed.on_host(*arrays))


@pytest.mark.parametrize("typed", CASES, ids=repr)
def test_scalars_and_empty_arrays_keep_their_shape_and_type(typed):
    for shape in [(), (0, 2)]:
        for number in (0.25, -0.25):
            with np.errstate(all="ignore"):
                result = typed.on_host(*(np.full(shape, number, t)[()] for t in typed.inputs))
            assert (result.shape, result.dtype) == (shape, typed.output)


def test_gammaln_keeps_its_digits_beside_its_zeros():
    step = 2.0**-40
    slopes = host_math.gammaln(np.array([1 + step, 2 + step])) / step
    np.testing.assert_allclose(slopes, [-np.euler_gamma, 1 - np.euler_gamma], rtol=1e-11)


def test_saturate_clamps_and_sends_nan_to_zero():
    x = np.array([np.nan, -np.inf, -1.9, 1.9, 300, np.inf])
    assert host_math.saturate(x, np.dtype("uint8")).tolist() == [0, 0, 0, 1, 255, 255]
    assert host_math.saturate(x, np.dtype("int64"))[[1, -1]].tolist() == [-(2**63), 2**63 - 1]
    assert host_math.saturate(x, np.dtype("float16"))[[1, -1]].tolist() == [-65504, 65504]
