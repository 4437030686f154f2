"""Everyday uses of other libraries in which a write or a value could be lost in silence."""

import sqlite3
import warnings

import joblib
import numpy as np
import pandas
import pytest
import scipy.linalg
import xarray
from oracle import assert_identical

import afjit
from afjit.arrays import records

pytestmark = pytest.mark.usefixtures("default_settings")

LARGE = 200_000


def test_array_of_a_masked_array_is_plain():
    values = afjit.array(afjit.ma.masked_equal([1.0, -999.0, 3.0], -999))
    values[values == -999] = 0
    assert values.mean() == 4 / 3


def test_a_mean_is_a_number_to_sqlite_and_pandas():
    mean, base = afjit.full(LARGE, 2.5).mean(), sqlite3.connect(":memory:")
    base.execute("create table t(x real)")
    base.execute("insert into t values(?)", (mean,))
    assert base.execute("select avg(x) from t").fetchone() == (2.5,)
    base.close()
    assert list(pandas.DataFrame({"mean": [mean], "n": [1]}).describe()) == ["mean", "n"]


def test_a_sum_too_large_for_an_element_is_refused():
    with pytest.raises(OverflowError):
        afjit.zeros(5, "int16")[0] = afjit.arange(LARGE).sum()


def test_a_helper_changes_a_scipy_result_in_place():
    solution = scipy.linalg.solve([[2.0, 0], [0, 1]], [2.0, 5])
    a = afjit.asarray(solution)
    a -= a.mean()
    assert solution.tolist() == [-2, 2]


def test_xarrays_values_stay_attached():
    field = xarray.DataArray(afjit.ones(LARGE), dims="t")
    values = field.values
    field += 1
    values[:10] = 0
    assert float(field.sum()) == 2 * (LARGE - 10)


def test_a_joblib_checkpoint_maps_its_file(tmp_path):
    joblib.dump({"u": afjit.ones(LARGE)}, tmp_path / "state")
    joblib.load(tmp_path / "state", mmap_mode="r+")["u"][:] = 0
    assert not joblib.load(tmp_path / "state")["u"].any()


@pytest.mark.parametrize(
    "view",
    """reshape(a,(500,400)) ravel(a) transpose(a) flip(a) split(a,2)[1] moveaxis(a,0,1) real(a)
    expand_dims(a,0) squeeze(a) asarray(a) asarray(a,copy=False) ascontiguousarray(a)""".split(),
)
def test_a_view_in_the_other_byte_order_keeps_it_and_writes_through(view, tmp_path):
    outcomes = []
    for xp in (np, afjit):
        a = xp.memmap(tmp_path / xp.__name__, np.dtype("f4").newbyteorder(), "w+", shape=(400, 500))
        part = eval(f"xp.{view}", {"xp": xp, "a": a})
        part[0] = 1
        a.flush()
        outcomes.append((part.dtype, part.tobytes(), (tmp_path / xp.__name__).read_bytes()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("name", ["transpose", "copy", "array", "zeros_like", "sort"])
def test_a_result_in_the_other_byte_order_has_numpys_bytes(name):
    ours, theirs = (
        getattr(xp, name)(xp.arange(LARGE).reshape(400, 500).astype(">u2")) for xp in (afjit, np)
    )
    assert (ours.dtype, ours.tobytes()) == (theirs.dtype, theirs.tobytes())


SHUFFLERS = pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])


@SHUFFLERS
@pytest.mark.parametrize("rows", [5, 30_000])
def test_numpys_shuffle_refuses_rows_that_it_would_duplicate(make, rows):
    x = afjit.arange(2 * rows).reshape(rows, 2)
    with warnings.catch_warnings(), pytest.raises(TypeError, match=r"numpy\.asarray"):
        warnings.simplefilter("ignore")
        make(0).shuffle(x)
    assert_identical(x.ravel(), np.arange(2 * rows))
    make(0).shuffle(np.asarray(x))
    assert_identical(x, make(0).permutation(np.arange(2 * rows).reshape(rows, 2)))


def test_numpys_shuffle_refuses_lazy_records(monkeypatch):
    monkeypatch.setattr(records.policy, "wanted", True)
    with pytest.raises(TypeError, match="duplicate"):
        np.random.default_rng(0).shuffle(afjit.zeros(LARGE, "f8, f8"))


@SHUFFLERS
@pytest.mark.filterwarnings("error")
def test_numpys_shuffle_takes_a_vector_and_treats_other_types_as_ever(make):
    x, items, expected = afjit.arange(50), list(range(50)), make(0).permutation(50)
    make(0).shuffle(x), make(0).shuffle(items)
    assert x.tolist() == items == expected.tolist()
    with pytest.raises(UserWarning, match="Sequence"):
        make(0).shuffle(dict(enumerate(items)))


@pytest.mark.parametrize("size", [10, LARGE])
@pytest.mark.parametrize(
    "by_address",
    [
        np.frombuffer,
        lambda x: np.ndarray(x.shape, buffer=x),
        lambda x: np.asarray(type("Viewer", (), {"__array_interface__": x.__array_interface__})()),
    ],
)
def test_whoever_keeps_only_the_address_still_shares_the_array(by_address, size):
    x = afjit.arange(float(size)) + 1
    view = by_address(x)
    before = x * 2
    x += 1
    view[1] = 9
    assert (view[0], x[1], before[1]) == (2, 9, 4)


@pytest.mark.parametrize("convert", [afjit.array, afjit.asarray, afjit.from_dlpack])
def test_work_on_memory_taken_without_a_copy_keeps_the_values_of_its_line(convert):
    data = np.zeros(LARGE)
    later = convert(data, copy=False) + 1
    data[0] = 5
    assert later[0] == 1


def test_a_jit_function_cannot_change_its_argument_unseen():
    data = np.zeros(LARGE)

    def meddle(x):
        later = x + 1
        data[:] = 5
        return later

    with pytest.raises(ValueError, match="read-only"):
        afjit.jit(meddle)(data)
    afjit.jit(lambda x: x.fill(3))(data)
    data[0] = 4
    assert data[:2].tolist() == [4, 3]
