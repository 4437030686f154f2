import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases

import afjit


@cases("""
    np.add.at(m, (k, k[::-1]), n)
    np.add.at(m, (k[0], k[:, :1]), 1)
    np.subtract.at(cube, (slice(None), k % 5, k % 3), m)
    np.maximum.at(cube, (k % 4, 2), v[:3])
    np.multiply.at(v, k, i)
    np.add.at(single, (k, k), single[0])
""")
def test_at_on_several_axes(expression):
    assert_agrees(expression)


@cases("""
    np.add.at(single, (k, k), 0.1)
    np.add.at(i, (k, k), m)
    np.add.at(fortran, (k, k), 1)
    np.add.at(cube, (k % 4, slice(None), k % 3), 1)
    np.add.at(m, mask, 1)
    np.negative.at(m, (k, k))
""")
def test_corners_that_numpy_handles(expression):
    assert_agrees(expression, launches=None)


@cases("""
    np.add.at(m, (k, k[:2]), 1)
    np.add.at(m, (k, k), w)
    np.add.at(m, (k, k, k), 1)
    np.add.at(m, (k, m), 1)
""")
def test_errors(expression):
    assert_refused_alike(expression)


def test_a_bad_index_changes_nothing():
    x = afjit.zeros((4, 5))
    with pytest.raises(IndexError, match="axis 1"):
        afjit.add.at(x, (afjit.array([0, 1]), afjit.array([0, 5])), 1)
    assert not np.asarray(x).any()
