import numpy as np
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_identical, assert_matches

import afjit


@cases("""
    np.meshgrid(v, i[0, :5]) + np.meshgrid(v, v[:2], v[:3], indexing="ij") + np.meshgrid(m)
    np.meshgrid(v, v[:5], sparse=True)
    np.indices((6, 7)), np.indices((2, 3, 4), "f4"), np.indices((0, 2))
    np.indices((6, 7), sparse=True)
    np.mgrid[:6, 1:8], np.mgrid[0:1:6j, -1:2:0.4], np.mgrid[2:9:3], np.mgrid[:1:5j]
    np.identity(6), np.identity(6, int), np.tri(6), np.tri(6, 7, -1, bool), np.tri(0)
    np.triu(odd), np.tril(odd, 2), np.triu(cube, -1), np.tril(v), np.tril(mask), np.triu(fortran)
    np.diag(v), np.diag(v, 2), np.diag(i[0], -1), np.diag(m, 1)
    np.fromfunction(lambda r, c, by: r * by + c, (6, 7), by=3)
    np.fromfunction(abs, (4,), dtype=int)
    np.fill_diagonal(m, 5), np.fill_diagonal(square.T, v), np.fill_diagonal(i, 2.5)
    np.fill_diagonal(cube[:3, :3], [4]), np.fill_diagonal(m, w), np.fill_diagonal(z.imag, 0)
    (lambda a: (np.fill_diagonal(a, 0), a))(m * 2)
    np.copyto(m, v), np.copyto(single, 2, where=mask), np.copyto(i, n, "unsafe", mask[0])
    np.putmask(m, mask, 1), np.putmask(fortran, mask.ravel(), n), np.putmask(k, i > 0, [7])
    np.take(m, k), np.take(m, [1, -1], 1), np.take(fortran, 2, 0), np.take(m, 3), np.take(m, [])
    np.take(v, i, mode="wrap"), np.take(v, i, mode="clip"), np.take(v, mask), np.take(v, k, out=n)
    np.take_along_axis(m, k, 1), np.take_along_axis(m[::-1], k[:, :1], 0)
    np.take_along_axis(m, k[0], None), np.take_along_axis(z.real, k, 0)
    np.compress(mask[0], m, 1), np.compress([0, 2, 1], m), np.extract(mask, m), np.extract(k, i)
""")
def test_against_numpy(expression):
    assert_agrees(expression)


def test_logspace():
    assert_agrees("np.logspace(0, 3, 40), np.logspace(1, 2, 40, False, 2, 'f4')", assert_matches)


@cases("""
    np.meshgrid(v, indexing="yx")
    np.indices((-1, 2))
    np.diag(cube)
    np.fill_diagonal(v, 0)
    np.fill_diagonal(cube, 0)
    np.copyto(i, m)
    np.copyto(i, 1.5)
    np.copyto(bytes, 300)
    np.copyto(m, w)
    np.copyto(v, 1, where=mask)
    np.putmask(m, v > 0, 1)
    np.take(m, i)
    np.take(m, 0, 2)
    np.take_along_axis(m, i, 1)
    np.take_along_axis(m, n, 1)
    np.take_along_axis(m, k[0], 1)
    np.take_along_axis(m, k[:2], 1)
    np.compress(mask, m)
""")
def test_errors(expression):
    assert_refused_alike(expression)


@cases("""
    np.fill_diagonal(w.reshape(14, 3), 1, wrap=True), np.fill_diagonal(m, [1, 2])
    np.putmask(m, mask, [1, 2])
""")
def test_corners_that_numpy_handles(expression):
    with afjit.options(strict=False):
        assert_agrees(expression, launches=None)


def test_patterns_take_no_memory(rng, count_launches):
    def program(xp, a):
        rows, columns = xp.indices(a.shape)
        x, y = xp.meshgrid(a[0], a[1])
        pairs = x * y + rows - columns
        xp.fill_diagonal(pairs, 0.0)
        return xp.triu(pairs, -2) + xp.diag(a[2]) + xp.fromfunction(xp.multiply, a.shape)

    x = rng.standard_normal((40, 40))
    with count_launches() as counted:
        assert_identical(program(afjit, afjit.array(x)), program(np, x))
    assert counted.launches == 1


def test_copyto_fills_an_ndarray():
    target = np.zeros(4)
    np.copyto(target, afjit.arange(4) * 2)
    assert target.tolist() == [0, 2, 4, 6]


@cases("""
    tuple(np.meshgrid(v, v[:5], sparse=True, copy=False))
    np.ogrid[:6, 0:1:5j]
""")
def test_what_needs_no_kernel(expression):
    assert_agrees(expression, launches=False)
