"""Properties: each operation gives SciPy's result on matrices of every awkward kind."""

import operator
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings, strategies as st
from oracle import assert_matches

import afjit
from afjit.sparse import csr_array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@st.composite
def matrices(draw, shape, dtypes=(np.float64,)):
    """With empty rows, explicit zeros, and unsorted and repeated indices of either width."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    lengths = rng.integers(0, draw(st.sampled_from([4, 1, 40])), shape[0]) * bool(shape[1])
    index = draw(st.sampled_from([np.int32, np.int64]))
    indptr = np.concatenate([[0], lengths.cumsum()]).astype(index)
    indices = rng.integers(0, max(shape[1], 1), indptr[-1]).astype(index)
    # Quarters add exactly, so the order in which repeats are summed does not matter.
    data = rng.integers(draw(st.sampled_from([-8, 1])), 9, indptr[-1]) / 4
    dtype = draw(st.sampled_from(dtypes))
    data = data + 1j * data[::-1] if dtype is np.complex128 else data
    return sp.csr_array((data.astype(dtype), indices, indptr), shape=shape)


def both(matrix):
    ours = csr_array(matrix)
    matrix.sum_duplicates()
    return ours, matrix


def assert_agrees(actual, expected):
    if isinstance(actual, csr_array):
        assert sp.issparse(expected)
        assert_matches(actual.toarray(), expected.toarray())
        assert actual.nnz == expected.nnz
        assert_matches(actual.to_scipy().toarray(), expected.toarray())
    else:
        assert_matches(actual, expected.toarray() if sp.issparse(expected) else expected)


shapes = st.sampled_from([(7, 5), (7, 5), (7, 5), (1, 5), (7, 1)])
ALL_DTYPES = (np.float64, np.float32, np.int32, np.bool_, np.complex128)

#: Each takes the matrix, another of its shape, and a function that makes a dense operand.
STEPS = {
    "abs": lambda x, y, dense: abs(x),
    "sqrt": lambda x, y, dense: abs(x).sqrt(),
    "square": lambda x, y, dense: x**2,
    "sign": lambda x, y, dense: x.sign(),
    "tanh": lambda x, y, dense: np.tanh(x),
    "rint": lambda x, y, dense: x.rint(),
    "log1p": lambda x, y, dense: np.log1p(abs(x)),
    "scale": lambda x, y, dense: -2.5 * x / 4,
    "infinite scale": lambda x, y, dense: x * np.inf,
    "threshold": lambda x, y, dense: x * (x > 0.5),
    "relu": lambda x, y, dense: x.maximum(0),
    "add": lambda x, y, dense: x + y,
    "subtract": lambda x, y, dense: y - x,
    "multiply": lambda x, y, dense: x * y,
    "minimum": lambda x, y, dense: x.minimum(y),
    "dense": lambda x, y, dense: dense(x.shape) * x,
    "row": lambda x, y, dense: x * dense(x.shape[1:]),
    "column": lambda x, y, dense: x / dense((x.shape[0], 1)),
    "transpose": lambda x, y, dense: (x.T * dense(x.shape[::-1])).T,
}


def numbers(shape):
    return np.arange(1.0, 1 + np.prod(shape)).reshape(shape) / 8


@settings(max_examples=35)
@given(st.data(), shapes, st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=4))
def test_chains(data, shape, steps):
    (x, expected), (y, other) = both(data.draw(matrices(shape))), both(data.draw(matrices(shape)))
    for step in steps:
        x = STEPS[step](x, y, lambda shape: afjit.array(numbers(shape)))
        expected = STEPS[step](expected, other, numbers).tocsr()
    axis = data.draw(st.sampled_from([1, 0, None]))
    assert_matches(x.sum(axis), expected.sum(axis), ulps=1000)
    assert_agrees(x, expected)


@pytest.mark.parametrize("axis", [None, 0, -1])
@settings(max_examples=8)
@given(data=st.data())
def test_aggregates(axis, data):
    x, expected = both(data.draw(matrices((7, 5), ALL_DTYPES)))
    names = ["sum", "mean", "count_nonzero", *([] if x.dtype.kind == "c" else ["min", "max"])]
    results = [getattr(x, name)(axis) for name in names]
    afjit.eval(*results)
    for name, result in zip(names, results):
        wanted = getattr(expected, name)(axis)
        assert_agrees(result, np.int64(wanted) if name == "count_nonzero" else wanted)


@settings(max_examples=12)
@given(st.data(), shapes, st.sampled_from([(), (3,), (0,)]))
def test_products_with_dense_arrays(data, shape, width):
    x, expected = both(data.draw(matrices(shape, (np.float64, np.int32))))
    right, left = numbers((shape[1], *width)), numbers((*width, shape[0]))
    assert_agrees(x @ afjit.array(right), expected @ right)
    assert_agrees(afjit.array(left) @ x, left @ expected)


@pytest.fixture
def pair():
    return both(sp.csr_array([[0, 1.5, 0, 2], [0, 0, 0, 0], [-3, -1, -2, -4.0]]))


def test_a_product_with_a_wide_matrix(pair):
    x, expected = pair
    assert_agrees(x @ numbers((4, 33)), expected @ numbers((4, 33)))


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x + numbers((3, 4)),
        lambda x: numbers(4) - x,
        lambda x: x.maximum(1),
        lambda x: x < 1,
        lambda x: x < -1,
        lambda x: x != x * 2,
        lambda x: x == x * 2,
        lambda x: x / (x * 2),
        lambda x: x**-1,
        lambda x: 0 - x,
        lambda x: x @ x.T,
        lambda x: x * sp.csr_array(np.eye(3, 4)),
        lambda x: sp.csr_array(np.eye(3, 4)) - x,
        lambda x: x * sp.csr_array([[0, 2.0, 0, 1]]),
        lambda x: x * sp.csr_array([[2.0], [1], [0]]),
        lambda x: x * np.full((3, 4), np.nan),
        lambda x: x * [1, 2, 3, 4],
        lambda x: x / x.sum(),
        lambda x: x.astype(np.float32) / 3,
        lambda x: x.astype(np.int8) * 2,
        lambda x: (x * 1j).conj().imag,
        lambda x: round(x),
        lambda x: np.sum(x, axis=1),
        lambda x: x.sum(axis=(0, 1), dtype=np.float32),
        lambda x: x.max(axis=1),
        lambda x: (-x).min(axis=1),
    ],
)
def test_other_operations(pair, operation):
    x, expected = pair
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sp.SparseEfficiencyWarning)
        assert_agrees(operation(x), operation(expected))


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x + 1,
        lambda x: 1 - x,
        lambda x: 1 / x,
        lambda x: x / 0,
        lambda x: x**0,
        lambda x: x**x,
        lambda x: x + x.T,
        lambda x: x * np.ones(3),
        lambda x: x @ np.ones(3),
        lambda x: x @ 2,
        lambda x: x.sum(axis=2),
        lambda x: x * object(),
        bool,
    ],
)
def test_what_scipy_refuses_is_refused(pair, operation):
    x, expected = pair
    with pytest.raises(Exception) as refusal:
        operation(expected)
    with pytest.raises(refusal.type):
        operation(x)


@pytest.mark.parametrize("function", [np.exp, afjit.cos, afjit.special.expit])
def test_a_function_that_moves_zero_gives_the_dense_result(pair, function):
    x, expected = pair
    assert_matches(function(x), function(expected.toarray()))


@pytest.mark.parametrize("name", ["sprop", "log_nz", "erf"])
def test_special_functions_stay_sparse(pair, name):
    x, expected = pair
    function = getattr(afjit.special, name)
    assert_matches(function(abs(x)).toarray(), function(abs(expected).toarray()))


def test_scans_along_rows_are_dense(pair):
    x, dense = pair[0], pair[1].toarray()
    assert_matches(x.cumsum(axis=1), dense.cumsum(axis=1))
    assert_matches(x.cummin(axis=1), np.minimum.accumulate(dense, axis=1))
    assert_matches(x.cummax(axis=1), np.maximum.accumulate(dense, axis=1))
    assert_matches(afjit.maximum.accumulate(x, axis=1), np.maximum.accumulate(dense, axis=1))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3, 3)])
def test_arrays_with_no_entries(shape):
    x, expected = both(sp.csr_array(shape))
    assert_agrees((x + x.T.T).sqrt() * np.ones(shape), expected)
    assert_agrees(x @ np.ones(shape[1]), np.zeros(shape[0]))
    for axis in (None, 0, 1):
        assert_agrees(x.sum(axis), expected.sum(axis))
        if 0 in (shape if axis is None else [shape[axis]]):
            with pytest.raises(ValueError, match="zero-size"):
                x.max(axis)
        else:
            assert_agrees(x.max(axis), expected.max(axis))


@pytest.mark.parametrize("apply", [operator.mul, np.multiply, afjit.multiply])
@pytest.mark.parametrize("convert", [np.asarray, afjit.array])
def test_a_dense_operand_on_either_side_leaves_the_product_sparse(pair, apply, convert):
    (x, expected), dense = pair, convert(numbers((3, 4)))
    for product in (apply(x, dense), apply(dense, x)):
        assert isinstance(product, csr_array)
        assert_agrees(product, expected * numbers((3, 4)))


def test_adding_in_place_to_a_dense_array(pair):
    (x, expected), dense = pair, afjit.ones((3, 4))
    view = dense[:]
    dense += x
    assert_matches(view, 1 + expected.toarray())


def test_small_work_needs_no_kernel(pair, default_settings, count_launches):
    x, expected = pair
    with count_launches() as counted:
        for axis in (None, 0, 1):
            assert_agrees(*[((m + m * m).sin() * numbers((3, 4))).max(axis) for m in pair])
        assert_agrees(x @ numbers((4, 2)), expected @ numbers((4, 2)))
    assert counted.launches == 0
