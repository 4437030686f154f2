"""Constants, scalars, printing, and crossing to and from NumPy."""

import numbers
import struct

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit


def test_a_python_number_out_of_range_raises_at_its_line():
    x = afjit.array(np.zeros(4, "int8"))
    with pytest.raises(OverflowError, match="300.*int8"):
        x + 300
    with pytest.raises(OverflowError, match="-1.*uint8"):
        x.view("uint8")[1:] = -1
    assert_identical(x < 300, np.ones(4, bool))


def test_constants_fold_with_no_kernel(count_launches):
    with count_launches() as counted:
        assert_identical(afjit.full(50, 2.0) * 3, np.full(50, 6.0))
        assert_identical(afjit.zeros(50).astype(int), np.zeros(50, int))
        assert_identical(
            (afjit.ones((4, 1), "f4") / afjit.zeros(3, "i1")).T, np.full((3, 4), np.inf, "f4")
        )
    assert counted.launches == 0


def test_constants_and_ranges_take_no_memory():
    before = afjit.stats().live_bytes
    n = 10**11
    arrays = [afjit.ones(n), afjit.arange(n), afjit.linspace(0, 1, n), afjit.eye(10**5)]
    assert [x[-1] for x in arrays[:3]] == [1, n - 1, 1]
    assert afjit.stats().live_bytes <= before + 64


def test_every_bit_of_a_constant_survives():
    (payload,) = struct.unpack("d", struct.pack("Q", 0x7FF8_0000_DEAD_BEEF))
    chosen = afjit.array(np.array([True, False]))
    for value in (payload, -0.0, 5e-324, -np.inf, 0.1):
        expected = np.where([True, False], value, 1.0)
        assert np.asarray(afjit.where(chosen, value, 1.0)).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.arange(7),
        lambda xp: xp.arange(0.1, 33.3, 0.3),
        lambda xp: xp.arange(90, -90, -7, dtype="i1"),
        lambda xp: xp.arange(-1, 5, 0.013, dtype="f4"),
        lambda xp: xp.linspace(-0.3, 7.1, 101),
        lambda xp: xp.linspace(5, -40, 17, endpoint=False, dtype=int),
        lambda xp: xp.eye(4, 6, -1, dtype="u1"),
        lambda xp: xp.full((2, 3), [1, 2, 3], order="F"),
        lambda xp: xp.ones_like(xp.zeros((2, 3, 4), "c8").transpose(1, 2, 0)),
        lambda xp: xp.broadcast_to(xp.arange(5), (2, 5)).astype(bool),
        lambda xp: xp.array([[1, 2.5]], ndmin=3),
    ],
)
def test_creation_is_exactly_numpys(make):
    actual, expected = make(afjit), make(np)
    assert_identical(actual, expected)
    assert actual.flags.c_contiguous == expected.flags.c_contiguous


@pytest.mark.parametrize("exponent", [2, 3, 4, 0.5, -0.5, 1.5, -1.5, -1, 2.5])
def test_special_powers_keep_numpys_edge_values(exponent):
    a = np.array([0.0, -0.0, 1e-200, 0.3, -2.0, 7.0, 1e200, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(afjit.array(a) ** exponent, a**exponent, rtol=1e-15)


def test_a_negative_integer_power_raises():
    x = afjit.array(np.array([2, -1]))
    for call in (lambda: x**-1, lambda: 2**x):
        with pytest.raises(ValueError, match="negative integer powers"):
            call()
    with afjit.options(strict=False):
        assert afjit.power(x, x, out=afjit.zeros(2, int), where=x > 0).tolist() == [4, 0]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x + x.T, ValueError),
        (lambda x: x[2], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x[:, [0, 3]], IndexError),
        (lambda x: x[:, afjit.arange(5) - 4], IndexError),
        (lambda x: x[x.T > 0], IndexError),
        (lambda x: x.reshape(4, -1), ValueError),
        (lambda x: x << 1, TypeError),
        (lambda x: x.astype(int).__iadd__(0.5), TypeError),
        (lambda x: x[0].__iadd__(x), ValueError),
        (lambda x: x.__setitem__(0, x), ValueError),
        (lambda x: afjit.broadcast_to(x, (2, 2, 3)).__setitem__(0, 1), ValueError),
        (lambda x: bool(x), ValueError),
        (lambda x: x[afjit.arange(2), 2**70], IndexError),
        (lambda x: x.astype(int).__setitem__(..., (x * np.nan).sum()), ValueError),
        (lambda x: setattr(x.sum(), "shape", (1,)), AttributeError),
        (
            lambda x: np.errstate(all="raise")(lambda: (x * 1e300).astype("f4"))(),
            FloatingPointError,
        ),
    ],
)
def test_errors_are_numpys_and_come_at_once(call, error):
    with afjit.options(strict=False), pytest.raises(error):
        call(afjit.array(np.ones((2, 3))) * 2)


def test_asarray_drops_a_subclass_and_asanyarray_keeps_it():
    matrix, masked = np.ones((1, 3)).view(np.matrix), np.ma.array([1, 2], mask=[0, 1])
    assert afjit.asarray(matrix).ravel().shape == (3,)
    assert afjit.asarray(masked).sum() == afjit.array(masked).sum() == 3
    assert afjit.asanyarray(matrix) is matrix and afjit.asanyarray(masked).sum() == 1


def test_a_0d_output_wraps():
    out = afjit.array(np.int32(-5))
    afjit.add(out, out.view("u4"), out=out)
    assert_identical(out, np.int32(-10))


def test_printing_is_numpys(rng):
    a = rng.standard_normal((40, 50)).astype("f4")
    x = afjit.array(a) + 0
    assert (repr(x), str(x), f"{x}") == (repr(a), str(a), f"{a}")


def test_a_scalar_is_an_immutable_snapshot():
    x = afjit.array(np.arange(6))
    element, total = x[3], x.sum()
    x += 10
    same = total
    total += 1
    assert (element, same, total) == (3, 15, 16)
    assert (repr(same), f"{same:04d}", hash(same)) == (repr(np.int64(15)), "0015", hash(15))
    assert list(range(20))[same] == 15 and isinstance(same, numbers.Integral)
    with pytest.raises(TypeError):
        same[...] = 0
    array = afjit.array(same)
    array[...] = 0
    assert (array, same) == (0, 15)


@pytest.mark.parametrize("size", [10, 100_000])
@pytest.mark.parametrize("host_below", [0, 25_000])
def test_array_copies_in_both_directions(size, host_below):
    with afjit.options(host_below=host_below):
        source = np.ones(size)
        x, pending = afjit.array(source), afjit.ones(size) + source
        source[:] = 5
        snapshot, copy = np.array(x), np.array(x)
        copy[:] = 7
        x += 1
        x[0] = 9
        del x
        for _ in range(3):
            afjit.eval(afjit.arange(size) * 3.0)
        assert_identical(snapshot, np.ones(size))
        assert_identical(pending, np.full(size, 2.0))


def test_borrowed_memory_shows_writes_and_earlier_reads_keep_their_values():
    memory = np.arange(12.0).reshape(3, 4)
    x = afjit.asarray(memory[:, ::-1], copy=False)
    earlier, copy = x * 2, x.copy()
    x[1:] += x[:-1]
    expected = np.arange(12.0).reshape(3, 4)
    assert_identical(earlier, expected[:, ::-1] * 2)
    assert_identical(copy, expected[:, ::-1])
    expected[1:] += expected[:-1]
    assert_identical(memory, expected)


def test_a_write_to_borrowed_memory_waits_for_the_kernels_that_read_it():
    x = afjit.asarray(np.zeros(4_000_000), copy=False)
    running = afjit.cos(x)
    afjit.eval(running)
    x[-1] = 1
    assert running[-1] == 1


def test_a_view_that_no_layout_can_express_still_aliases():
    def work(xp):
        raw = xp.array(np.arange(20, dtype="u1")) + 1
        tail, odd = raw[4:], raw[1:17].view("u4")
        earlier = raw * 1
        odd += 256
        return earlier, raw * 1, tail * 1

    for actual, expected in zip(work(afjit), work(np)):
        assert_identical(actual, expected)


def test_an_array_that_a_loop_has_walked_goes_back_to_fused_kernels(
    default_settings, count_launches
):
    def fill(xp):
        a = xp.zeros((300, 300))
        for i in range(300):
            row = a[i]
            row[i] = a[i - 1, i - 1] + 1
        return a, row

    (x, row), (a, expected_row) = fill(afjit), fill(np)
    with afjit.options(compile="always"), count_launches() as counted:
        x[1:] += x[:-1] * 2
        x *= 3
        assert afjit.explain(x).kernels
        row[0] = -1
    assert counted.launches
    a[1:] += a[:-1] * 2
    a *= 3
    expected_row[0] = -1
    assert_identical(x, a)
    assert_identical(row, expected_row)


def test_small_work_runs_in_numpy(default_settings, rng, count_launches):
    a = rng.random((30, 30))
    x, large = afjit.array(a), afjit.zeros((300, 300))
    with count_launches() as counted:
        assert_matches((afjit.exp(x) @ x - x.mean(0)).max(), (np.exp(a) @ a - a.mean(0)).max())
        for i in range(1, 50):
            large[i, i] = large[i - 1, i - 1] + 1
            large[i, :i] += large[i, i]
    assert (counted.launches, counted.compiles) == (0, 0) and counted.host_runs
    assert large[49, 0] == 49


@pytest.mark.parametrize("exponent", [2, 0.5, -1, 3, np.float64(2)])
@pytest.mark.parametrize("value", [19724.0, -0.0, -np.inf, 0.3])
def test_a_lazy_scalar_has_the_power_of_a_numpy_scalar(value, exponent):
    x = np.array([value, -np.inf], "float32")
    with np.errstate(all="ignore"):
        assert_identical(afjit.array(x).max() ** exponent, x.max() ** exponent)
