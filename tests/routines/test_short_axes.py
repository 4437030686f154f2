"""Arrays whose last axis is shorter than a vector, or no multiple of one."""

import numpy as np
import pytest
from oracle import assert_identical

import afjit


def everything(xp, a, weights):
    b = a.copy()
    b[1:] += b[:-1] * weights
    return (
        (a - weights) * a[:, :1],
        a - a.max(1, keepdims=True),
        a[::-1, ::-1] + 1,
        a.sum(0),
        (a * a[:, :1]).sum(),
        a.argmax(0),
        a.argmin(1),
        a.cumsum(0),
        xp.roll(a.reshape(50, -1, a.shape[1]), (1, -2), (0, 1)),
        b,
    )


@pytest.mark.parametrize(
    ("width", "dtype"),
    [(2, "f8"), (3, "u1"), (3, "f4"), (4, "i2"), (7, "f8"), (12, "i8"), (20, "f4"), (100, "f8")],
)
def test_against_numpy(width, dtype, rng):
    a, weights = (rng.integers(0, 5, shape).astype(dtype) for shape in ((23_050, width), width))
    results = everything(afjit, afjit.array(a), afjit.array(weights))
    afjit.eval(*results)
    for got, want in zip(results, everything(np, a, weights)):
        assert_identical(got, want)


def test_one_kernel_serves_every_count_of_points(count_launches):
    afjit.eval(afjit.array(np.ones((5000, 3))) - np.arange(3.0))
    with count_launches() as counted:
        afjit.eval(afjit.array(np.ones((70_001, 3))) - np.arange(3.0))
    assert (counted.launches, counted.compiles) == (1, 0)


@pytest.mark.parametrize(("a", "b"), [((900, 3, 4), (4, 2)), ((2, 2), (30, 30, 2, 2))])
def test_a_stack_of_tiny_matrices_is_multiplied_in_a_kernel(a, b, rng, count_launches):
    a, b = (rng.integers(-9, 9, shape).astype(float) for shape in (a, b))
    with count_launches() as counted:
        assert_identical(afjit.array(a) @ afjit.array(b) + 1, a @ b + 1)
    assert counted.launches == 1


def test_a_mask_with_a_column_or_a_row_of_factors_needs_no_gather(rng):
    def bounce(a):
        hit = a[:, 2] < 0
        a[hit, 2] *= -1
        a[hit, :2] = 7
        a[~hit] *= np.array([1.0, 0.5, -2.0])
        return a

    a = rng.standard_normal((500, 3))
    before = afjit.stats().library_calls
    assert_identical(bounce(afjit.array(a)), bounce(a))
    assert afjit.stats().library_calls == before


def test_adding_at_repeated_rows_keeps_numpys_order(rng):
    target, rows = rng.random((40, 3)), rng.integers(-40, 40, (100, 2), "int8")
    more, x = rng.random((100, 2, 3)), afjit.array(target)
    afjit.add.at(x, afjit.array(rows), afjit.array(more))
    np.add.at(target, rows, more)
    with pytest.raises(IndexError):
        afjit.add.at(x, afjit.array(rows + 20), afjit.array(more))
    with pytest.raises(ValueError), afjit.options(strict=False):
        afjit.add.at(afjit.broadcast_to(x, x.shape), afjit.array(rows), afjit.array(more))
    assert_identical(x, target)
