"""Memory that afjit shares with NumPy."""

import ctypes
import hashlib
import json

import numpy as np
import pandas
import pytest
from hand_made import run_python
from oracle import assert_identical
from scipy import ndimage

import afjit
from afjit.arrays import values

sizes = pytest.mark.parametrize("side", [6, 300], ids=["small", "large"])


@pytest.fixture(autouse=True)
def as_a_user(default_settings):
    pass


def grid(xp, side):
    return xp.arange(side * side * 1.0).reshape(side, side) * 2


@sizes
@pytest.mark.parametrize("cut", [lambda x: x, lambda x: x.T[1:, ::2], lambda x: x[2].view("i4")])
def test_a_write_through_asarray_shows_in_every_view_and_in_no_earlier_work(side, cut):
    def program(xp):
        x = grid(xp, side)
        row, before = x[2], x + 1
        outside = np.asarray(cut(x))
        during = x * 3
        outside[...] = 5
        return x, row, before, during, x - 1

    for actual, expected in zip(program(afjit), program(np)):
        assert_identical(actual, expected)


WRITES = [
    lambda x: x.__setitem__((1, 1), -1),
    lambda x: x.__setitem__(..., -1),
    lambda x: x[1].__iadd__(1),
    lambda x: x.__imul__(x),
    lambda x: x.__setitem__(x > 5, 0),
    lambda x: x[::-1].sort(0),
    lambda x: np.fill_diagonal(x, 9),
]


@sizes
@pytest.mark.parametrize("write", WRITES)
def test_a_copy_keeps_its_values_when_afjit_writes(side, write):
    x, a = grid(afjit, side), grid(np, side)
    view = x[:, 1]
    kept, also = np.array(x), np.array(x[1:])
    write(x), write(a)
    assert_identical(kept, grid(np, side))
    assert_identical(also, grid(np, side)[1:])
    assert_identical(x, a)
    assert_identical(view, a[:, 1])


@sizes
@pytest.mark.parametrize("write", WRITES)
def test_asarray_aliases_both_ways(side, write):
    ours, theirs, expected = grid(afjit, side), grid(np, side), grid(np, side)
    outside, inside = np.asarray(ours), afjit.asarray(theirs)
    earlier = ours + inside
    write(ours), write(inside), write(expected)
    assert_identical(outside, expected)
    assert_identical(theirs, expected)
    assert_identical(earlier, grid(np, side) * 2)


@sizes
def test_reading_does_not_end_a_hand_over(side):
    x = grid(afjit, side)
    outside = np.asarray(x)
    afjit.median(x), afjit.trim_zeros(x[0]), float(x.sum()), repr(x)
    outside[0, 0] = 7
    assert x[0, 0] == 7


def test_views_that_are_not_whole_elements_apart_stay_aliases():
    x = afjit.zeros(17, "u1")
    odd = x[1:].view("f8")
    np.asarray(x)
    x[1:] = np.array([1.5, 2.5]).view("u1")
    assert odd.tolist() == [1.5, 2.5]


def test_work_on_shared_memory_takes_no_copy_of_it():
    theirs = grid(np, 300)
    x, before = afjit.asarray(theirs), afjit.stats().live_bytes
    result = x + x[::-1]
    theirs[...] = 0
    assert afjit.stats().live_bytes - before == result.nbytes
    assert_identical(result, grid(np, 300) + grid(np, 300)[::-1])


def test_a_loop_that_saves_its_state_stays_fused(count_launches):
    u = afjit.array(grid(np, 300))
    with afjit.options(compile="always"), count_launches() as counted:
        for _ in range(10):
            u[1:] = u[1:] * 0.5 + afjit.sqrt(u[1:]) - 1
            np.asarray(u).tobytes()
    assert (counted.launches, counted.host_runs) == (10, 0)


@sizes
def test_the_buffer_protocol(side):
    x, a = grid(afjit, side), grid(np, side)
    assert hashlib.sha256(x).digest() == hashlib.sha256(a).digest()
    view = memoryview(x.T)
    assert (view.format, view.shape, view.strides) == ("d", a.shape, a.T.strides)
    view[1, 2] = -3.0
    assert x[2, 1] == -3
    x.flags.writeable = False
    assert memoryview(x).readonly


def test_ctrl_c_during_asarray_is_not_lost(monkeypatch):
    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    x = afjit.cumsum(afjit.ones(100_000, "c16")).real + 0
    monkeypatch.setattr("afjit.runtime.library.computed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        np.asarray(x)
    assert values.storage_of(x).is_pending() and np.asarray(x)[-1] == 100_000


@sizes
def test_libraries_write_to_their_outputs(side):
    x, widest = grid(afjit, side), afjit.zeros((side, side))
    ndimage.maximum_filter(x, size=3, output=widest)
    assert_identical(widest, ndimage.maximum_filter(grid(np, side), size=3))
    fill = ctypes.CDLL(None).memset
    fill.argtypes = [afjit.ctypeslib.ndpointer("f8"), ctypes.c_int, ctypes.c_size_t]
    fill(x, 0, x.nbytes)
    assert not x.any()


def test_a_mapped_file_is_written_through(tmp_path):
    mapped = np.memmap(tmp_path / "samples", "f8", "w+", shape=100_000)
    afjit.asarray(mapped)[10:] += 5
    mapped.flush()
    assert np.fromfile(tmp_path / "samples").sum() == 5 * 99_990


def test_types_are_numpys():
    x = grid(afjit, 300)
    assert type(x.mean()) is np.float64 and type(x.argmax()) is np.intp
    assert json.dumps([x[x > 5].min(), afjit.linalg.norm(x), x[0] @ x[1], x.std()])
    assert isinstance(np.ones(3), afjit.ndarray) and not isinstance(x, np.ndarray)


def test_a_pickle_needs_no_afjit():
    script = """
import pickle, afjit
items = afjit.ones(90_000), afjit.sin, afjit.linalg.solve, afjit.random.default_rng(0)
print(b"afjit" in pickle.dumps([*items, afjit.asarray, afjit.ndarray]))
"""
    assert run_python(script) == "False"


def test_centring_stays_fused(count_launches):
    x = grid(afjit, 300)
    with afjit.options(compile="always"), count_launches() as counted:
        for _ in range(10):
            x = (x - x.mean()) * 0.5 + 1
    assert counted.launches <= 30 and not counted.host_runs


def test_functions_are_found_in_tables_keyed_by_numpys():
    table = {np.add: 1, np.concatenate: 2, np.linalg.norm: 3}
    assert [table[f] for f in (afjit.add, afjit.concatenate, afjit.linalg.norm)] == [1, 2, 3]
    assert np.add == afjit.add != afjit.subtract and isinstance(afjit.sqrt, np.ufunc)
    before = afjit.stats().host_runs
    pandas.Series(np.arange(1000.0)).apply(afjit.sqrt)
    assert afjit.stats().host_runs - before <= 1


@pytest.mark.parametrize(
    "name", ["sort", "median", "sum", "zeros_like", "copy", "transpose", "exp"]
)
def test_other_array_types_take_over_a_call(name):
    class Labelled(np.ndarray):
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__

        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return ufunc.__name__

    assert getattr(afjit, name)(grid(np, 300).view(Labelled)) == name


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd", "nanmin", "nanmax"])
def test_a_reduction_warns_of_a_slice_that_is_all_nan(name, count_launches):
    a = np.array([[1.0, np.nan], [np.nan, np.nan]])
    with pytest.warns(RuntimeWarning) as theirs:
        expected = getattr(np, name)(a, axis=1)
    with afjit.options(host_below=0), count_launches() as counted:
        with pytest.warns(RuntimeWarning) as ours:
            result = getattr(afjit, name)(afjit.array(a), axis=1)
    assert [str(w.message) for w in ours] == [str(w.message) for w in theirs]
    assert np.array_equal(result, expected, equal_nan=True) and counted.launches
