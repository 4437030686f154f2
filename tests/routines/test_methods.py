"""The attributes and methods of `numpy.ndarray`."""

import copy
import ctypes
import pickle
import pickletools

import numpy as np
import pytest
from scenarios import assert_same_outcome, assert_same_results, on_both_paths, programs

import afjit


def _table(xp):
    return xp.array(np.array([[3.0, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]])) * 1.5


def products(xp):
    a = _table(xp)
    before, view = a + 0, a[:, :2]
    view @= xp.array([[0.0, 1], [2, 0]])
    return a, before, a @ a.T, a[0] @ a[1], [1, 2, 3] @ a, np.ones(3) @ a, a.dot(a[0]), a.mT


def reordering_in_place(xp):
    a = _table(xp)
    before = a + 0
    a[0].sort()
    a[1].partition(1)
    a.T.put([2], -1)
    a[:, 3].byteswap(inplace=True)
    return a.tobytes(), before


def functions_as_methods(xp):
    a = _table(xp)
    picks = xp.array([1, 0, 1, 0])
    return (
        a.argsort(axis=1, kind="stable"),
        a[1].argpartition(1)[1],
        picks.choose([a[0], a[1]]),
        picks.choose(a[0], a[1]),
        a.compress([True, False, True], axis=0),
        a.diagonal(1),
        a.repeat(2, axis=0),
        a.round(),
        a[:1].squeeze(),
        a.swapaxes(0, 1),
        a.take([1, 3], 1),
        a.trace(),
        a.nonzero(),
        xp.arange(5.0).searchsorted(a),
        a.sum(0),
        a.max(axis=(0, 1), keepdims=True),
        a.std(1, ddof=1),
        a.sum(1, out=xp.zeros(3)),
        a.astype("i2"),
        a.flatten("F"),
        a.reshape((2, 6), order="F"),
        a.transpose(1, 0).copy().strides,
        a.T.tobytes("A"),
        bytes(picks),
    )


def fields(xp):
    a = _table(xp) * 1j
    a.setfield(2, "f8")
    a.getfield("f8", 8)[0] = 0
    return a


def flat(xp):
    a = _table(xp)
    before, part = a + 0, a.flat[1:6]
    a.flat[::5] += 1
    a.flat[1] = -1
    a.T.flat[[2, 3]] = -2
    a.flat[6:9] = [7, 8]
    a[2, 2:].flat = 0
    walker = a.T.flat
    head = next(walker), next(walker), walker.index, walker.coords, walker.base.shape
    return a, before, part, head, list(walker), a.flat[-3], a.flat > 5, xp.asarray(a.T.flat)


def bases(xp):
    a = _table(xp)
    return a.base is None, a[1:].base is a, a[1:].T[0].base is a, a.copy().base is None


def flags(xp):
    a = _table(xp)
    a.setflags(write=False)
    return [(x.flags.num, x.flags["CA"], x.flags.behaved) for x in (a, a.T, a[:, 1], a + 1)]


def memory_aliases(xp):
    a = _table(xp)
    row, before = a[1], a + 0
    pointer = a.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    between = a + 0
    pointer[4] = -1
    row.data[1] = -2
    a += 1
    return a, row, before, between, pointer[0]


def resizing(xp):
    a, b, c = _table(xp), _table(xp), xp.asfortranarray(_table(xp))
    before = a + 0
    a.resize(4, 4, refcheck=False)
    b.resize((2, 6))
    c.resize((2, 2), refcheck=False)
    return a, b, c, before


def setting_the_dtype(xp):
    a = _table(xp)
    row, other = a[1], a[2]
    a.dtype = "i4"
    row[0] = 0
    other.dtype = "c16"
    return a + 0, row, other


def copies(xp):
    a = _table(xp).T
    made = [copy.copy(a), copy.deepcopy([a])[0], xp.asarray(pickle.loads(pickle.dumps(a)))]
    a[0] = 0
    made[2][1] = 1
    return made, [x.strides for x in made], pickle.loads(pickle.dumps(a.sum()))


@on_both_paths
@pytest.mark.parametrize("program", programs(globals()))
def test_matches_numpy(program, host_below):
    assert_same_results(program, host_below)


@on_both_paths
@pytest.mark.parametrize(
    "statement",
    [
        "a @ a",
        "a @ 2",
        "a @= a.T",
        "a @= a[0]",
        "a @= xp.eye(4) * 1j",
        "a[0].mT",
        "a.reshape()",
        "del a[0]",
        "a.flat[12]",
        "a.flat[12] = 0",
        "a.flags['C'] = False",
        "a[1].resize(9)",
        "view = a[1]; a.resize(99)",
        "a.setflags(write=False); a.sort()",
        "a.setflags(write=False); a.flat[0] = 1",
        "a.to_device('elsewhere')",
        "a.__array_namespace__(api_version='1999.12')",
    ],
)
def test_raises_as_numpy_does(statement, host_below):
    def program(xp):
        exec(statement, {"xp": xp, "a": _table(xp)})

    assert assert_same_outcome(program, host_below) is not None


def test_every_attribute_of_ndarray_is_there():
    # These serve subclasses and NumPy's own pickles, and afjit has neither.
    needless = {"__array_finalize__", "__array_wrap__", "__setstate__", "__buffer__"}
    needless |= {"tostring", "newbyteorder", "itemset", "ptp"}  # NumPy 2.0 lists what it removed.
    public = {name for name in dir(np.ndarray) if name.endswith("__") or name[0] != "_"}
    assert public - set(dir(afjit.Array)) <= needless


def test_views_outlive_an_unchecked_resize():
    a = _table(afjit)
    row = a[2]
    a.resize(2, refcheck=False)
    assert (row + 0).tolist() == _table(np)[2].tolist()


def test_a_pickle_names_no_part_of_afjit():
    words = [str(word) for _, word, _ in pickletools.genops(pickle.dumps(_table(afjit)[1:]))]
    assert [word for word in words if "afjit" in word] == []


def test_tofile(tmp_path):
    _table(afjit).T.tofile(tmp_path / "raw")
    assert afjit.fromfile(tmp_path / "raw").tolist() == _table(np).T.ravel().tolist()
