import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical

import afjit


@cases("""
    np.concatenate([m, empty, i, single]), np.concat((m, n[:, ::-2]), axis=-1)
    np.concatenate([fortran, fortran]), np.concatenate([m.T, v], axis=None), np.concatenate([m])
    np.concatenate(cube), np.concatenate([empty, empty], 1), np.concatenate([v, [1, 2]])
    np.concatenate([m, i], dtype="f4"), np.concatenate([m[:2], i[:4]], out=n)
    np.concatenate([m * c for c in range(10)], axis=1)
    np.stack([m, n]), np.stack([m, n, i], -1), np.stack([fortran, fortran], 1)
    np.stack([v[0], v[1]]), np.stack([v] * 11, 1)
    np.vstack([v, m]), np.hstack([v, 1.5, w]), np.hstack([m, mask]), np.dstack([m, n])
    np.column_stack([v, square]), np.append(m, 3), np.append(m, n, 0), np.append(single, 1.0)
    np.roll(m, 2), np.roll(m, -1, 1), np.roll(m, 6, 0), np.roll(fortran, 1, 0), np.roll(empty, 1, 0)
    np.roll(cube, (1, -7, 2), (0, 2, 0)), np.roll(bytes, 1, (0, 1)), np.roll(mask, (1, 2), 1)
    np.pad(m, 1), np.pad(fortran, (0, 2), constant_values=3), np.pad(m, 0), np.pad(empty, 1)
    np.pad(i, ((1, 2), (3, 0)), constant_values=((1, 2.5), (3, 4))), np.pad(mask, [[1], [2]])
    [np.pad(m, ((0, 5), (2, 1)), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
    np.pad(v, 9, "edge"), np.pad(m[:1], 2, "reflect"), np.pad(v, 7, "symmetric")
    np.tile(v, 3), np.tile(m, (2, 1, 2)), np.tile(cube, 2), np.tile(m, 1), np.tile(m, (0, 2))
    np.repeat(m, 2), np.repeat(fortran, 3, 0), np.repeat(m, [2], -1), np.repeat(2.5, 40)
    np.repeat(m, np.arange(6), 0), np.repeat(m, 0, 1), np.repeat(m, 1, 1)
""")
def test_against_numpy(expression):
    assert_agrees(expression)


@cases("""
    np.concatenate([])
    np.concatenate([m, v])
    np.concatenate([m, square], 1)
    np.concatenate([m, n], 2)
    np.concatenate([m[0, 0, ...]] * 2)
    np.concatenate([m, n], dtype=int)
    np.stack([m, square])
    np.roll(m, 1, 2)
    np.roll(m, (1, 2, 3), (0, 1))
    np.pad(m, -1)
    np.pad(m, 1.5)
    np.pad(m, [[1, 1]] * 3)
    np.tile(m, -1)
    np.repeat(m, -1)
    np.repeat(m, 2, 2)
""")
def test_errors(expression):
    assert_refused_alike(expression)


@cases("""
    np.pad(v, 20, "reflect"), np.pad(m, 1, "mean"), np.pad(m, 1, "reflect", reflect_type="odd")
    np.concatenate([single, 1.5], axis=None)
""")
def test_corners_that_numpy_handles(expression):
    with afjit.options(strict=False):
        assert_agrees(expression, launches=None)


@pytest.mark.parametrize("shift", [np.fft.fftshift, np.fft.ifftshift])
def test_fft_shifts(shift, rng):
    x = rng.standard_normal((5, 6))
    for axes in (None, 0, (-1,)):
        assert_identical(shift(afjit.array(x), axes), shift(x, axes))


def _periodic(xp, a):
    return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1) - 4 * a


def _padded(xp, a):
    p = xp.pad(a * 2, 1)
    return p[2:, 1:-1] + p[1:-1, :-2]


def _joined(xp, a):
    return xp.concatenate([a + 1, a * a], axis=1) * 3


@pytest.mark.parametrize("program", [_periodic, _padded, _joined])
def test_fuses_both_ways(program, rng, count_launches):
    x = rng.standard_normal((50, 60))
    with count_launches() as counted:
        assert_identical(program(afjit, afjit.array(x)), program(np, x))
    assert counted.launches == 1


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, a: xp.pad(a + 1, ((1, 2), (3, 4)), constant_values=7),
        lambda xp, a: xp.pad(a, 2, constant_values=(0, 9)),
        lambda xp, a: xp.pad(a, 2, "wrap"),
        lambda xp, a: xp.roll(a, (1, 2), (0, 1)),
        lambda xp, a: xp.hstack([xp.empty_like(a), a, xp.zeros_like(a)])[:, 300:],
    ],
)
def test_large_narrow_arrays(program, rng):
    x = rng.integers(0, 256, (300, 300), dtype=np.uint8)
    assert_identical(program(afjit, afjit.array(x)), program(np, x))


def test_small_parts_with_a_large_total_are_no_fallback(count_launches):
    with afjit.options(host_below=100), count_launches() as counted:
        assert_identical(afjit.stack([afjit.arange(50)] * 4), np.stack([np.arange(50)] * 4))
    assert counted.launches == 0


def test_a_result_does_not_follow_later_writes():
    a = afjit.arange(5)
    results = afjit.roll(a, 0), afjit.concatenate([a]), afjit.tile(a, 1), afjit.pad(a, 0)
    a[:] = 9
    for result in results:
        assert_identical(result, np.arange(5))
