"""Functions with no kernel run in NumPy, with their aliasing and their writes intact."""

import io
from collections import deque

import numpy as np
import pytest
from oracle import assert_identical, assert_matches
from scenarios import assert_same_results, on_both_paths, programs

import afjit
from afjit.base.counters import FallbackError


def _table(xp):
    return xp.arange(12.0).reshape(3, 4) * 2


def writers_change_the_base_and_not_earlier_readers(xp):
    a = _table(xp)
    before, row = a + 0, a[1]
    xp.put(row, [0, 2], [-1, -2])
    xp.place(a, a > 18, [7, 8])
    xp.putmask(a, a == 2, 50)
    xp.put_along_axis(arr=a, indices=xp.array([[3], [1], [0]]), values=99, axis=1)
    xp.copyto(a[0, :1], 5)
    xp.fill_diagonal(a[1:], 3)
    return a, row, before


def nan_to_num_in_place(xp):
    a = xp.array([1.0, np.nan, np.inf]) * 2
    return xp.nan_to_num(a, copy=False) is a, a


def out_by_position(xp):
    out = xp.zeros(4)
    return xp.median(_table(xp), 0, out) is out, out


def overwriting_the_input(xp):
    return xp.median(_table(xp)[::-1], overwrite_input=True)


def a_callback_that_writes(xp):
    a = -_table(xp)
    xp.apply_along_axis(lambda row: row.sort() or 0, 1, a)
    return a


def a_callback_is_called_once_for_each_row(xp):
    a, calls = -_table(xp), []
    before = a + 0

    def visit(row):
        calls.append(float(row[0]))
        row.sort()
        return 0

    xp.apply_along_axis(visit, 1, a)
    xp.vectorize(lambda _, row: visit(row), [int], excluded=[1])([0, 1], a[0, ::-1])
    return calls, a, before


def a_callbacks_own_error_is_not_tried_again(xp):
    calls = []

    def refuse(part):
        calls.append(len(part))
        raise ValueError("the database is read-only")

    a = _table(xp)
    with pytest.raises(ValueError, match="database"):
        xp.piecewise(a, [a > 5], [refuse])
    return calls


def an_argument_that_is_returned_is_itself(xp):
    items = [1, 2, 4]
    return xp.diff(items, n=0) is items


def callbacks(xp):
    a = _table(xp)
    return (
        xp.apply_along_axis(lambda row: xp.cumsum(row) - row.min(), 1, a),
        xp.vectorize(lambda x, y: x if x > y else y)(a, 5.0),
        xp.frompyfunc(abs, 1, 1)(a),
        xp.piecewise(a, [a < 5, a >= 5], [lambda x: -x, 1]),
    )


def views_that_numpy_returns(xp):
    a = _table(xp)
    b = a.copy()
    xp.trim_zeros(a[0])[0] = -1
    _, second = xp.atleast_3d(a, b)
    second[1] = -2
    return a, b


def nditer_writes_through(xp):
    a = _table(xp)
    before = a + 0
    with xp.nditer([a[1:], before[1:]], op_flags=[["readwrite"], ["readonly"]]) as pairs:
        for x, y in pairs:
            x[...] = x + y
    return a, before, [float(x) for x in xp.nditer(a.T)]


def index_helpers(xp):
    a = _table(xp)
    for index, value in xp.ndenumerate(a):
        a[index] = value + sum(index)
    return (
        xp.r_[a[0], 1:3, 7],
        xp.c_[a, a[:, 0]],
        a[xp.ix_([0, 2], [1, 3])],
        a[xp.s_[::2]],
        [a[index] for index in xp.ndindex(2, 2)],
    )


def as_strided_aliases(xp):
    a = xp.arange(10.0) + 1
    pairs = xp.lib.stride_tricks.as_strided(a[2:3], (3, 2), (16, 8))
    pairs[1] = 0
    frozen = xp.lib.stride_tricks.as_strided(a, (2,), writeable=False)
    unaligned = xp.lib.stride_tricks.as_strided(a.view("u2"), (3,), (7,))
    return a, pairs + 1, frozen.flags.writeable, unaligned + 0


def frombuffer_aliases(xp):
    raw = bytearray(16)
    a = xp.frombuffer(raw, "i4")
    before = a + 1
    raw[0] = 5
    a[1] = 7
    return a, before, bytes(raw)


def files(xp):
    binary, text = io.BytesIO(), io.StringIO()
    xp.save(binary, _table(xp).T)
    xp.savetxt(text, _table(xp))
    binary.seek(0), text.seek(0)
    return xp.load(binary), xp.loadtxt(text)


def conversions(xp):
    a = _table(xp)
    return (
        xp.asanyarray(a) is a,
        xp.ascontiguousarray(a) is a,
        xp.ascontiguousarray(a.T).strides,
        xp.ascontiguousarray(3.0),
        xp.astype(a, "i2"),
        xp.astype(a, "f8", copy=False) is a,
        xp.asfortranarray(a).strides,
        xp.require(a.T, "f4", ["C", "W"]).strides,
        xp.require(xp.broadcast_to(a, (2, 3, 4)), requirements="W").flags.writeable,
        xp.require(a[1], requirements=["OWNDATA"]).flags.owndata,
    )


def arrays_in_other_containers(xp):
    return xp.concatenate(deque([_table(xp), _table(xp)])), xp.lexsort(deque(_table(xp)))


def data_that_kernels_cannot_hold(xp):
    words = xp.array(["b", "a", "c"])
    days = xp.arange("2020-01-01", "2020-01-04", dtype="M8[D]")
    records = xp.zeros(2, [("x", "f8"), ("n", "i4")])
    records["x"] = xp.arange(2.0) + 1
    return (
        xp.sort(words),
        xp.argsort(words),
        xp.where(xp.arange(3) > 0, words, "z"),
        days + xp.arange(3),
        records,
        _table(xp).astype(object),
        _table(xp).astype("U4"),
    )


def masked_arrays_and_matrices(xp):
    masked = np.ma.masked_greater(np.arange(4.0), 1)
    a, matrix = _table(xp), np.matrix([[1.0, 2.0], [3.0, 4.0]])
    xp.asmatrix(a)[0, 0] = -1
    return (
        (a + masked).filled(0).tolist(),
        masked * a,
        xp.sqrt(masked),
        xp.mean(masked),
        xp.asanyarray(masked),
        xp.ma.masked_where(a > 4, a),
        a[:2, :2] @ matrix,
        xp.linalg.inv(matrix),
        xp.bmat("a; a"),
        xp.bmat([[a, a]]),
    )


def libraries(xp):
    a = xp.array([[4.0, 1.0], [1.0, 3.0]]) * 2
    spectrum = xp.zeros((2, 2), complex)
    xp.fft.fft(a, out=spectrum)
    return xp.linalg.solve(a, a[0]), xp.linalg.eigh(a).eigenvalues, xp.fft.irfft(a), spectrum


@on_both_paths
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("program", programs(globals()))
def test_matches_numpy(program, host_below):
    assert_same_results(program, host_below)


def _unaligned(clean, folder):
    result = np.zeros(clean.nbytes + 1, "u1")[1:].view(clean.dtype).reshape(clean.shape)
    result[...] = clean
    return result


def _mapped(clean, folder):
    np.save(folder / "x.npy", clean)
    return afjit.load(folder / "x.npy", mmap_mode="r")


ODD_INPUTS = {
    "swapped": lambda clean, folder: clean.astype(clean.dtype.newbyteorder()),
    "fortran": lambda clean, folder: np.asfortranarray(clean),
    "read-only": lambda clean, folder: np.broadcast_to(clean, clean.shape),
    "unaligned": _unaligned,
    "mapped": _mapped,
}


@on_both_paths
@pytest.mark.parametrize("kind", ODD_INPUTS)
def test_odd_inputs_give_what_clean_ones_do(kind, host_below, rng, tmp_path):
    clean = rng.standard_normal((5, 5))
    odd = ODD_INPUTS[kind](clean, tmp_path)
    with afjit.options(host_below=host_below, strict=False):
        for x in (odd, afjit.array(odd), afjit.asarray(odd, copy=False)):
            assert_identical(afjit.multiply(x, 2) + x, clean * 3)
            assert_matches(afjit.sum(x, axis=0), clean.sum(axis=0))
            assert_matches(afjit.linalg.inv(x), np.linalg.inv(clean))
            assert_identical(afjit.median(x, axis=1), np.median(clean, axis=1))


@on_both_paths
def test_errstate_raises(host_below):
    with afjit.options(host_below=host_below, strict=False), afjit.errstate(all="raise"):
        x = afjit.arange(4.0)
        for bad in (lambda: 1 / x, lambda: afjit.log(x), lambda: afjit.full(4, 1e308).sum()):
            with pytest.raises(FloatingPointError):
                bad()


def test_a_fallback_is_counted_by_name_and_strict_refuses_it():
    x = afjit.arange(9.0)
    with pytest.raises(FallbackError, match="unwrap"):
        afjit.unwrap(x)
    before = afjit.stats().fallbacks
    with afjit.options(strict=False):
        afjit.unwrap(x), np.unwrap(x)
    assert afjit.stats().fallbacks - before == {"unwrap": 2}


def test_a_large_result_of_small_arguments_is_counted(default_settings):
    before = afjit.stats().fallbacks
    afjit.kaiser(10, 2.0), afjit.kaiser(30_000, 2.0)
    assert afjit.stats().fallbacks - before == {"kaiser": 1}


def test_libraries_are_not_fallbacks():
    before = afjit.stats().library_calls
    afjit.linalg.inv(afjit.eye(3)), np.linalg.inv(afjit.eye(3)), afjit.fft.fft(afjit.ones(4))
    assert afjit.stats().library_calls - before == {"linalg.inv": 2, "fft.fft": 1}


def test_a_result_is_adopted_not_copied():
    addresses = []

    def make():
        addresses.append((made := np.ones(100)).ctypes.data)
        return made

    from afjit.arrays import fallback

    assert np.asarray(fallback.run(make, (), {}, library=True)).ctypes.data == addresses[0]


def test_an_ndarray_that_someone_keeps_is_not_adopted():
    kept = np.ones(5)

    class Holder:
        def __array__(self, dtype=None, copy=None):
            return kept

    with afjit.options(strict=False):
        result = afjit.real_if_close(Holder())
    result += 1
    assert result.tolist() == [2] * 5 and kept.tolist() == [1] * 5


def test_a_write_to_borrowed_memory_spares_pending_work():
    x = afjit.asarray(np.zeros(4), copy=False)
    before = x + 1
    with afjit.options(strict=False):
        afjit.put(x, [0], 5)
    assert before.tolist() == [1] * 4 and x[0] == 5
