"""Integers that a very hot graph never changes become literals, and the results stay the same."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.kernels import background, builder
from afjit.plan import plans
from afjit.runtime import variants

BUILT = []


@pytest.fixture(autouse=True)
def soon_hot(monkeypatch):
    def build(graph, *args, original=builder.build):
        built = original(graph, *args)
        assert not isinstance(built, str)
        BUILT.append(graph)
        return built

    plans.forget()
    monkeypatch.setattr(builder, "build", build)
    monkeypatch.setattr(variants, "WORTH_BUILDING", 0)


def literals():
    """Wait for the latest variant, and give its literals."""
    background.wait()
    return [value for _, value in BUILT[-1].literals] or None


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "int8"])
def test_a_changed_integer_goes_back_to_being_an_argument(dtype, rng, count_launches):
    a = rng.integers(-(2**63), 2**63, 70_000).astype(dtype)
    x = afjit.array(a)

    def check(divisor):
        assert_identical((x * 77 >> 2) // divisor % 7, (a * 77 >> 2) // divisor % 7)

    check(3)
    assert literals() == [77, 2, 3, 7]
    with count_launches() as counted:
        check(3)
    assert (counted.launches, counted.compiles) == (1, 0)
    check(5)
    assert literals() == [77, 2, 7]
    check(6)
    check(3)


@pytest.mark.parametrize("divisor", [0, -1, 1, -(2**63)])
def test_literals_at_the_edges_of_division(divisor):
    a = np.resize([0, 1, -1, 7, -7, 2**63 - 1, -(2**63)], 70_000)
    x = afjit.array(a)
    for _ in range(2):
        with np.errstate(all="ignore"):
            actual = x // divisor ^ x % divisor ^ x << divisor
            assert_identical(actual, a // divisor ^ a % divisor ^ a << divisor)
        assert literals() == [divisor] * 3


def test_floats_stay_arguments():
    x = afjit.array(np.ones(70_000))
    afjit.eval(x * 2 + 1)
    assert literals() is None
