"""Making sparse arrays, and getting them back."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import assert_identical

import afjit
from afjit.sparse import csr_array

DENSE = np.array([[0, 1.5, 0, 2], [0, 0, 0, 0], [3, 0, 0, -4]])


def assert_same_storage(actual, expected):
    assert actual.shape == expected.shape
    assert_identical(actual.data, expected.data)
    assert actual.indices.tolist() == expected.indices.tolist()
    assert actual.indptr.tolist() == expected.indptr.tolist()


def test_csr_array_is_the_only_public_name():
    assert [name for name in vars(afjit.sparse) if not name.startswith("_")] == ["csr_array"]


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_scipy_format_makes_the_round_trip(layout, kind):
    x = csr_array(getattr(sp, f"{layout}_{kind}")(DENSE))
    assert type(x.to_scipy()) is sp.csr_array
    assert_same_storage(x.to_scipy(), sp.csr_array(DENSE))
    assert_identical(x.toarray(), DENSE)


@pytest.mark.parametrize(
    "source",
    [DENSE, DENSE.tolist(), DENSE.astype(">f8"), (3, 4), ([1, 2, 3], ([2, 0, 2], [1, 3, 1]))],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_scipys_other_sources(source, dtype):
    assert_same_storage(csr_array(source, dtype=dtype), sp.csr_array(source, dtype=dtype))


@pytest.mark.parametrize("index", [np.int32, np.int64, np.uint8, np.uint64])
@pytest.mark.parametrize("convert", [np.array, afjit.array])
def test_entries_are_sorted_and_summed_and_explicit_zeros_stay(index, convert):
    data, indices, indptr = [1.0, 2, 3, 0, 5], [2, 0, 2, 1, 0], [0, 3, 3, 5]
    x = csr_array((convert(data), convert(indices, index), convert(indptr, index)))
    expected = sp.csr_array((data, indices, indptr))
    expected.sum_duplicates()
    assert_same_storage(x, expected)
    assert x.nnz == 4
    x.eliminate_zeros()
    assert x.nnz == 3


def test_columns_beyond_32_bits():
    x = csr_array(([1.0, 2.0, 4.0], [2**61, 5, 2**61], [0, 2, 2, 2, 2, 3]), shape=(5, 2**62))
    assert x.indices.tolist() == [5, 2**61, 2**61]
    assert_identical((x * afjit.full(2**40, 2.0)[0]).sum(axis=1), [6.0, 0, 0, 0, 8])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (([1.0], [3], [0, 1, 1]), "column index 3 is out of range"),
        (([1.0], [-1], [0, 1, 1]), "column index -1 is out of range"),
        (([1.0], [2**32], [0, 1, 1]), "column index 4294967296 is out of range"),
        (([1.0, 1.0], [7, 0], [0, 2, 2]), "column index 7 is out of range"),
        (([1.0], ([2], [0])), "row index 2 is out of range"),
        (([1.0], [0], [0, 2, 1]), "indptr must"),
        (([1.0], [0], [0, 1, 2]), "indptr must"),
        (([1.0], [0], [1, 1, 1]), "indptr must"),
        (([1.0], [0], [0, 1]), "indptr has 2 elements"),
        (([1.0, 2.0], [0], [0, 1, 1]), "1 indices for 2 values"),
        (([1.0], [0.5], [0, 1, 1]), "must be 1-D integers"),
        ((["a"], [0], [0, 1, 1]), "cannot hold"),
        (np.ones(3), "two axes"),
        (np.ones((3, 3)), "was given for"),
    ],
)
def test_bad_input_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        csr_array(source, shape=(2, 3))


@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array])
def test_a_bad_index_that_scipy_let_through_is_refused(layout):
    with pytest.raises(ValueError, match="index 99 is out of range"):
        csr_array(layout(([1.0], [99], [0, 1, 1]), shape=(2, 2)))


def test_nothing_is_shared_with_scipy():
    source = sp.csr_array(DENSE)
    x = csr_array(source)
    for other in (source, x.to_scipy()):
        other.data[:], other.indices[:], other.indptr[:] = 9, 0, 0
    assert_identical(x.toarray(), DENSE)
    with pytest.raises(ValueError, match="read-only"):
        x.indices[0] = 99


def test_a_write_to_the_data_changes_this_array_alone():
    x = alias = csr_array(DENSE)
    earlier = [x * 1, x.copy(), x.T.T, x.real, x + 0, csr_array(x), x.round(1), x.toarray()]
    x.data[0] = 7
    x.data *= 2
    x /= 4
    assert_identical(alias.data, [3.5, 1, 1.5, -2])
    for other in earlier:
        assert_identical(other.toarray() if isinstance(other, csr_array) else other, DENSE)


def test_pending_work_pickles():
    x = pickle.loads(pickle.dumps(csr_array(DENSE) > 1.7))
    assert_same_storage(x, sp.csr_array(DENSE) > 1.7)


@pytest.mark.parametrize("form", ["coo", "coordinates", "csr", "csc"])
def test_repeated_entries_and_a_dtype_are_handled_in_scipys_order(form):
    data, places, indptr = np.array([0.5, 0.75, 2.5]), np.array([0, 0, 1]), np.array([0, 2, 3])
    source = {
        "coo": sp.coo_array((data, (places, places))),
        "coordinates": (data, (places, places)),
        "csr": sp.csr_array((data, places, indptr)),
        "csc": sp.csc_array((data, places, indptr)),
    }[form]
    actual = afjit.sparse.csr_array(source, dtype=np.int64).toarray()
    np.testing.assert_array_equal(actual, sp.csr_array(source, dtype=np.int64).toarray())
