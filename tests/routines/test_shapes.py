import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical

import afjit


@cases("""
    np.swapaxes(cube, 0, -1), np.moveaxis(cube, [0, 1], [-1, 0]), np.rollaxis(cube, 2)
    np.matrix_transpose(cube), np.squeeze(cube[:1, :, 1:2]), np.squeeze(cube[:1], 0), np.squeeze(m)
    np.expand_dims(m[::2, ::-1], (0, 2)), np.expand_dims(fortran, -1), np.expand_dims(empty, 1)
    np.atleast_1d(v[0], m) + np.atleast_2d(v, 3) + np.atleast_3d(v, fortran, m[0, 0, ...])
    np.flip(cube), np.flip(cube[1:], (0, 2)), np.fliplr(z.imag), np.flipud(m), np.flip(empty)
    np.flip(m[1, 2, ...])
    [np.rot90(cube, turns, (2, 0)) for turns in range(-1, 4)]
    np.diagonal(m), np.diagonal(cube, 1, 2, 0), np.diagonal(m[::-1], -2), np.diagonal(m, 9)
    np.broadcast_arrays(m, v, 2.0)
    np.split(m, 3) + np.array_split(m, 3, 1) + np.split(v, np.array([2, 5, 9]))
    np.hsplit(v, [3]) + np.vsplit(m, 2) + np.dsplit(cube, 3)
    np.unstack(cube, axis=1) + np.unstack(v)
    np.shape(m), np.ndim(m), np.size(m), np.size(m, -1), np.shape([v, v]), np.ndim(3)
""")
def test_views(expression):
    assert_agrees(expression, launches=False)


@cases("""
    np.swapaxes(m, 0, 2)
    np.moveaxis(m, [0, 0], [0, 1])
    np.squeeze(m, 0)
    np.expand_dims(m, 3)
    np.fliplr(v)
    np.rot90(m, 1, (0, 0))
    np.diagonal(v)
    np.diagonal(m).fill(0)
    np.split(m, 4)
    np.dsplit(m, 1)
    np.broadcast_arrays(m, w)
    np.unstack(m[0, 0, ...])
""")
def test_errors(expression):
    assert_refused_alike(expression)


def test_a_sliding_window_fuses_into_its_reduction(rng, count_launches):
    x = rng.integers(0, 99, (40, 50))
    slide = np.lib.stride_tricks.sliding_window_view
    windows = slide(afjit.array(x), (3, 4))
    with count_launches() as counted:
        assert_identical(windows.sum((2, 3)), slide(x, (3, 4)).sum((2, 3)))
    assert counted.launches == 1
    with pytest.raises(ValueError, match="read-only"):
        windows[0] = 0


def test_a_write_through_a_view_shows_in_its_base():
    a = afjit.zeros((3, 4))
    afjit.rot90(a)[0] = 1
    assert_identical(a, np.array([[0.0, 0, 0, 1]] * 3))


def test_questions_evaluate_nothing(count_launches):
    a = afjit.arange(12.0) * 2
    total = a.sum()
    with count_launches() as counted:
        assert (np.shape(a), np.ndim(a), np.size(a), np.size(a, 0)) == ((12,), 1, 12, 12)
        assert np.result_type(a, 1j) == np.complex128
        assert not np.can_cast(a, np.float32)
        assert np.isrealobj(a) and np.iscomplexobj(a * 1j)
        assert afjit.isscalar(total) and not afjit.isscalar(a) and not afjit.isscalar(total[...])
        assert np.may_share_memory(a[::2], a[1::2]) and not np.shares_memory(a[::2], a[1::2])
        assert np.shares_memory(a, a.view(np.uint8)[-1:])
        assert not np.shares_memory(a, a.copy()) and not np.shares_memory(a, np.ones(3))
    assert counted.launches == counted.host_runs == 0


def test_a_masked_array_keeps_its_mask(default_settings):
    flipped = afjit.flip(np.ma.array([1, 2], mask=[True, False]))
    assert flipped.mask.tolist() == [False, True]


@cases("""
    np.broadcast_to(v, (5, 7)).ravel("K"), np.broadcast_to(m.T, (3, 7, 6)).flatten("K")
    m[:: 2**63 - 1], (m + 1)[:: -(2**62)]
""")
def test_odd_strides(expression):
    assert_agrees(expression)


@cases("""
    np.broadcast_to(m[0], m.shape).__setitem__((5, 0), 7)
    np.diagonal(m[:3, :3]).__setitem__(0, 7)
    np.lib.stride_tricks.sliding_window_view(m[0], 2).__setitem__(0, 7)
""")
def test_read_only_views_of_small_parts_refuse_writes(expression):
    assert_refused_alike(expression)
