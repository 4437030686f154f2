"""Sparse work runs in few kernels, over the stored entries only."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import assert_matches

import afjit
from afjit.sparse import csr_array
from afjit.sparse._structure import PIECE


@pytest.fixture
def matrix(rng):
    return sp.random_array((300, 200), density=0.02, rng=rng, format="csr")


def chain(x, row, column):
    return (3 * abs(x).sqrt().expm1() * row * column).tanh() ** 2


@pytest.mark.parametrize(
    "finish",
    [
        lambda x: x.data,
        lambda x: x.sum(),
        lambda x: x.sum(axis=0),
        lambda x: x.sum(axis=1),
        lambda x: x @ np.arange(200.0),
    ],
)
def test_a_chain_and_its_aggregate_are_one_kernel(matrix, rng, count_launches, finish):
    row, column = rng.random(200), rng.random((300, 1))
    with count_launches() as counted:
        result = np.asarray(finish(chain(csr_array(matrix), row, column)))
    assert counted.launches == 1
    assert_matches(result, finish(chain(matrix, row, column).tocsr()))


def test_a_new_matrix_compiles_nothing(matrix, count_launches):
    afjit.eval(csr_array(matrix).sin().sum(axis=1))
    with count_launches() as counted:
        assert_matches(csr_array(matrix[9:]).sin().sum(axis=1), matrix[9:].sin().sum(axis=1))
    assert counted.compiles == 0


@pytest.mark.parametrize("name", ["sum", "max"])
def test_a_very_long_row_is_reduced_in_pieces(rng, either_schedule, name):
    lengths = np.array([0, 3, 5 * PIECE + 1, 0, PIECE, 1, 2 * PIECE, 0])
    indices = np.concatenate([np.arange(length) for length in lengths])
    parts = rng.standard_normal(len(indices)) - 9, indices, np.append(0, lengths.cumsum())
    x, expected = csr_array(parts), getattr(sp.csr_array(parts), name)(axis=1)
    assert_matches(getattr(x, name)(axis=1), expected if name == "sum" else expected.toarray())
    pieces, _ = x._entries.structure.stages
    assert np.diff(pieces.data.on_host().view(np.int64)).max() == PIECE


@pytest.mark.parametrize("rank", [1, 4, 40])
def test_the_outer_pattern_never_forms_the_product(rng, either_schedule, rank):
    # The product would take 320 GB.
    n, count = 200_000, 3000
    rows, columns, data = rng.integers(0, n, count), rng.integers(0, n, count), rng.random(count)
    u, v = rng.random((n, rank)), rng.random((n, rank))
    x = csr_array((data, (rows, columns)), shape=(n, n))
    before = afjit.stats().library_calls
    result = (x * afjit.log(afjit.array(u) @ afjit.array(v).T + 1e-15)).sum()
    assert_matches(result, (data * np.log((u[rows] * v[columns]).sum(1) + 1e-15)).sum())
    assert afjit.stats().library_calls == before


@pytest.mark.parametrize(
    "dense",
    [
        lambda xp, u, v: (v @ u.T).T,
        lambda xp, u, v: xp.exp(u) @ xp.ascontiguousarray(v.T) + v[:, 0] - u[:, 1:2],
        lambda xp, u, v: (u @ v.T)[::-1, ::-1] * (u @ v.T)[5],
        lambda xp, u, v: (u.astype(np.float32) @ v.T).T.reshape(300, 200),
        lambda xp, u, v: xp.sqrt(((u[:, None] - v[None]) ** 2).sum(axis=-1)),
        lambda xp, u, v: xp.where(xp.arange(300)[:, None] > xp.arange(200), u[7, 1], 2),
        lambda xp, u, v: (u @ v.T) / (u @ v.T).sum(axis=1, keepdims=True),
        lambda xp, u, v: xp.cumsum(u @ v.T, axis=1),
        lambda xp, u, v: ((u @ v.T) * (1 + 2j)).imag,
        lambda xp, u, v: xp.full((300, 200), 2.0),
    ],
)
def test_any_pending_dense_operand_is_sampled(matrix, rng, dense):
    u, v = rng.random((300, 3)), rng.random((200, 3))
    result = dense(afjit, afjit.array(u), afjit.array(v)) * csr_array(matrix)
    assert_matches(result.toarray(), matrix.toarray() * dense(np, u, v))


def test_the_gradient_of_a_factorisation(matrix, rng):
    u, v = rng.random((300, 3)), rng.random((200, 3))
    x, a, b = csr_array(matrix), afjit.array(u), afjit.array(v)
    assert_matches((x / (a @ b.T)) @ b, (matrix / (u @ v.T)) @ v)
    assert_matches((x / (a @ b.T)).T @ a, (matrix / (u @ v.T)).T @ u)


def test_a_dense_operand_is_read_before_later_writes(matrix):
    dense = afjit.array(np.ones((300, 200)))
    result = csr_array(matrix) * dense
    dense[...] = 0
    assert_matches(result.data, matrix.data)


def test_a_loop_settles_on_the_same_kernels(matrix, count_launches):
    def balance(x, steps):
        for _ in range(steps):
            x = x / (x.sum(axis=0) + 1)
            x = x / (x.sum(axis=1)[:, None] + 1)
        return x

    def run(x):
        for _ in range(3):
            x = balance(x, 1)
            afjit.eval(x.data)
        return x

    x = run(csr_array(matrix))
    with count_launches() as counted:
        x = run(x)
    assert counted.compiles == 0
    assert_matches(x.toarray(), balance(matrix, 6).toarray())
