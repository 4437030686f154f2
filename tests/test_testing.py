"""`afjit.testing` says of afjit arrays what `numpy.testing` says of ndarrays."""

import numpy as np
import pytest

import afjit
import afjit.testing

pytestmark = pytest.mark.usefixtures("default_settings")


def verdict(xp, call, side, change):
    a = xp.arange(side * side * 1.0).reshape(side, side) + 1
    try:
        return repr(eval(f"xp.testing.{call}", {"xp": xp, "a": a, "b": a + change}))
    except (AssertionError, ValueError, TypeError) as error:
        return type(error), str(error)


@pytest.mark.parametrize("change", [0, 1], ids=["same", "different"])
@pytest.mark.parametrize("side", [3, 200])
@pytest.mark.parametrize(
    "call",
    [
        "assert_((a == b).all())",
        "assert_equal(a, b)",
        "assert_equal({'k': [a, (a[0], 1)]}, {'k': [b, (b[0], 1)]})",
        "assert_equal(actual=a, desired=b, strict=True)",
        "assert_almost_equal(a, b)",
        "assert_almost_equal(a * 1j, b * 1j)",
        "assert_approx_equal(a[0, 0, ...], b[0, 0, ...])",
        "assert_allclose(a, b, atol=a * 1e-9)",
        "assert_array_equal(a, b)",
        "assert_array_less(a, b)",
        "assert_array_almost_equal(a, b)",
        "assert_array_almost_equal_nulp(a, b)",
        "assert_array_max_ulp(a, b)",
        "assert_array_compare(xp.equal, a, b)",
        "build_err_msg([a, b], 'told')",
        "print_assert_equal('told', a[0, :1], b[0, :1])",
        "assert_raises(ValueError, xp.reshape, a, 7)",
        "assert_no_warnings(xp.sqrt, a)",
    ],
)
def test_the_verdict_and_its_message_are_numpys(call, side, change):
    assert verdict(afjit, call, side, change) == verdict(np, call, side, change)


def test_it_has_all_of_numpys_names():
    assert afjit.testing.__all__ == np.testing.__all__
    assert all(hasattr(afjit.testing, name) for name in np.testing.__all__)
