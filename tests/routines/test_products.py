import pickle

import numpy as np
import pytest
from expressions import SAMPLES, assert_agrees, assert_refused_alike, cases
from oracle import assert_identical, assert_matches

import afjit


@cases("""
    np.outer(v, i), np.outer(v[:6], v, out=n), np.outer([1, 2], v), np.subtract.outer(v, m)
    np.add.outer(single, 1.0), np.add.outer(v, v, dtype="f4")
    np.multiply.outer(3.0, single), np.add.outer(bytes, 3), np.add.outer(single, 1j)
    np.less.outer(bytes, 300), np.add.outer([1, 2], 0.5), np.outer(single, 3.0)
    np.cross(cube, cube[::-1]), np.cross(i[:3], m[:3], axis=0), np.cross(v[:3], [1, 2, 3])
    np.kron(m, i[:2, :3]), np.kron(v, m), np.kron(m, 2)
    np.matmul(i, k.T), np.matmul(mask, mask.T), np.dot(bytes[0], bytes[1]), np.dot(mask[0], mask[1])
    np.dot(m, 2), np.dot(2.0, single), np.vecdot(i, k), np.vdot(i, k), np.matmul(empty.T, empty)
""")
def test_exact(expression):
    assert_agrees(expression)


@cases("""
    np.matmul(m, square), np.matmul(m * 2, v), np.matmul(v, m.T), np.matmul(cube, single[:3])
    np.matmul(w, w), np.matmul(w + 1, w), np.dot(z[0], z[1] * 2), np.dot(half[0], half[1])
    np.dot(m, [1.0] * 7), np.inner(m, n), np.inner(w, w), np.inner(cube, cube), np.inner(m, 2)
    np.vdot(z, z), np.vdot(z * 2, fortran), np.vecdot(z, v), np.vecdot(m, n, axis=0)
    np.tensordot(m, n), np.tensordot(cube, m[:3, :4], ([2, 0], [0, 1])), np.tensordot(v, m, 0)
""")
def test_close(expression):
    assert_agrees(expression, assert_matches)


@cases("""
    np.einsum("ij,ij->i", m, n), np.einsum("ij,j", i, v), np.einsum("i,j->ji", v, v)
    np.einsum("ii", square), np.einsum("ii->i", square), np.einsum("ji", m), np.einsum("ij->", i)
    np.einsum("...k,...k->...", cube, cube[0]), np.einsum("i...,i", cube, v[:4])
    np.einsum("ij,jk,k->i", m, square, v), np.einsum("aB,aB", mask, mask), np.einsum(",i", 2, v)
    np.einsum("ij,ij->j", m[:1], n), np.einsum("ij,kj", empty, m), np.einsum("ij,ij", half, half)
""")
def test_einsum(expression):
    assert_agrees(expression, assert_matches, order=False)


@cases("""
    np.matmul(m, n)
    np.matmul(m, 2)
    np.matmul(v, w)
    np.matmul(cube, cube[:2].transpose(0, 2, 1))
    np.dot(m, n)
    np.vdot(v, w)
    np.vecdot(m, v[:1])
    np.vecdot(m, n, axis=2)
    np.tensordot(m, n, 1)
    np.cross(m, n)
    np.sin.outer(v, v)
    np.einsum("ij,jk", m, n)
    np.einsum("ii", m)
    np.einsum("i->j", v)
    np.einsum("i", m)
""")
def test_errors(expression):
    assert_refused_alike(expression)


@pytest.mark.parametrize("name", ["m", "z", "i", "single", "half"])
def test_norms(name):
    x = SAMPLES[name]
    calls = [(np.linalg.norm, {}), (np.linalg.vector_norm, {"keepdims": True})]
    if name in ("m", "z"):
        vector_orders = None, 0, 1, 3, np.inf, -np.inf
        calls += [(np.linalg.norm, {"ord": order, "axis": 1}) for order in vector_orders]
        calls += [(np.linalg.norm, {"ord": order}) for order in ("fro", 1, -np.inf, 2, "nuc")]
    array = afjit.array(x)
    results = [norm(array, **options) for norm, options in calls]
    afjit.eval(*[result for result in results if isinstance(result, afjit.Array)])
    for result, (norm, options) in zip(results, calls):
        assert_matches(result, norm(x, **options))


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, a: xp.dot(a.ravel() + 1, a.ravel() * 2),
        lambda xp, a: xp.vecdot(a - 1, a),
        lambda xp, a: np.linalg.norm(a[:, None] - a, axis=2),
        lambda xp, a: xp.einsum("ij,ijk->ik", xp.outer(a[:, 0], a[:, 1]), a[:, None] - a),
        lambda xp, a: xp.cross(a * 2, a[::-1]).sum(-1),
    ],
)
def test_fuses_with_its_operands(program, rng, count_launches):
    x = rng.standard_normal((60, 3))
    before = afjit.stats().library_calls
    with count_launches() as counted:
        assert_matches(program(afjit, afjit.array(x)), program(np, x))
    assert counted.launches == 1
    assert afjit.stats().library_calls == before


def test_matrix_products_are_counted_library_calls(rng, count_launches):
    x = rng.standard_normal((200, 200))
    a, before = afjit.array(x), afjit.stats().library_calls
    with count_launches() as counted:
        assert_identical(afjit.matmul(a, a), x @ x)
        assert_matches(afjit.einsum("ij,jk", a, a), x @ x)
    assert counted.launches == 0
    assert afjit.stats().library_calls - before == {"matmul": 1, "einsum": 1}


def test_a_product_that_grows_waits_and_keeps_its_operands_values(rng):
    x = rng.standard_normal((100, 2))
    a, before = afjit.array(x), afjit.stats().library_calls
    product = afjit.matmul(a, a.T)
    assert afjit.stats().library_calls == before
    a[:] = 0
    assert_matches(product, x @ x.T)
    assert afjit.stats().library_calls - before == {"matmul": 1}


def test_small_products_stay_on_the_host(default_settings, rng, count_launches):
    x = rng.standard_normal((200, 200))
    a = afjit.array(x)
    with count_launches() as counted:
        for j in range(5):
            assert afjit.matmul(a[3, :j], a[:j, 4]) == x[3, :j] @ x[:j, 4]
    assert (counted.launches, counted.host_runs) == (0, 5)


def test_products_are_traced(rng):
    def program(a, v):
        return afjit.dot(a @ v, v) + afjit.vecdot(a @ a, v)

    traced = afjit.jit(program)
    for _ in range(2):
        x, y = rng.standard_normal((5, 5)), rng.standard_normal(5)
        assert_matches(traced(x, y), (x @ y) @ y + x @ x @ y)


def test_matmul_is_a_ufunc():
    assert afjit.matmul.signature == np.matmul.signature
    assert pickle.loads(pickle.dumps(afjit.matmul)) is np.matmul
    assert type(np.ones((2, 2)) @ afjit.ones(2)) is afjit.Array


@cases("""
    np.matmul(np.ones((5, 6)), m), np.matmul(w[:, None], w[None]), np.matmul(m, square, out=n)
    np.dot(m, square), np.dot(cube, m[:3]), np.dot(m[:, :5], cube), np.dot(m, square, out=n)
    np.vecdot(z[0], z[1]), np.vecdot(m, n, keepdims=True), np.matvec(m, v), np.vecmat(v, z.T)
    np.tensordot(m, square, (1, -1))
    np.einsum(m, [0, 1], v, [1]), np.einsum("ij,ij->ij", m, n, out=fortran)
""")
def test_what_a_library_computes(expression):
    assert_agrees(expression, assert_matches, launches=False)
