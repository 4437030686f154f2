"""The vector loops for libm's functions give the bits and the flags of NumPy's loops."""

import ctypes
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from afjit.interpreter import libm

UNARY = [np.exp, np.log, np.sin, np.cos]
UFUNCS = [*UNARY, np.power]
SHORT_CUTS = [-1, 0, 0.5, 1, 2]
EXPONENTS = [3, 4, 5, -2, -3, 6, 7, 12, -31, 1024, -1023, 1025, 1.5, -0.5, 1 / 3, 2.2, -77.7]

TINY, HUGE = np.finfo("f8").tiny, np.finfo("f8").max
NANS = np.array([0x7FF8 << 48, (0x7FF8 << 48) + 123, (0x7FF0 << 48) + 1], "u8").view("f8")
EDGES = [0, 5e-324, TINY / 2, TINY, 1e-300, 1e-160, 1e-103, 2**-54, 0.125, 0.5, 1 - 2**-53, 1]
EDGES += [1 + 2**-52, np.pi / 2, 2, 3, np.pi, 707.9, 708.3, 708.5, 709.7, 709.8, 745, 746, 1025]
EDGES += [1e8, 2**53, 1e22, 1e103, 1e160, HUGE, np.inf]
SPECIAL = np.concatenate([EDGES, NANS, np.negative(EDGES), np.negative(NANS)])


def machine_allows(ufunc):
    library, version = platform.libc_ver()
    if platform.machine() != "x86_64" or library != "glibc":
        return False
    features = set(Path("/proc/cpuinfo").read_text().split())
    if "avx512f" in features and ufunc not in (np.sin, np.cos):
        return False
    release = tuple(map(int, version.split(".")[:2]))
    return {"avx2", "fma", "bmi1"} <= features and (2, 29) <= release <= (2, 43)


def is_offered(ufunc):
    """Where this is false, a test has only the refusal to check."""
    offered = libm.is_offered(ufunc.__name__, ufunc)
    assert offered == machine_allows(ufunc)
    return offered


def assert_as_numpy(ufunc, *operands):
    """A number stands for an operand with a step of zero. Gives the share left to NumPy's loop."""
    arrays = [np.broadcast_to(np.asarray(a, "f8"), np.broadcast(*operands).shape) for a in operands]
    raised = [0]
    with np.errstate(all="call", call=lambda kind, flags: raised.append(flags)):
        expected = ufunc(*arrays)
    fenced = np.full(len(expected) + 8, 42.0)
    out = fenced[4:-4]
    flags = libm.apply(ufunc, *arrays, out)
    wrong = out.view("u8") != expected.view("u8")
    assert not wrong.any(), [array[wrong][:3].tolist() for array in arrays]
    assert flags == raised[-1], operands
    assert (fenced[:4] == 42).all() and (fenced[-4:] == 42).all()
    return libm.count_deferred(ufunc, *arrays, out) / len(out)


def any_bits(rng, count):
    return rng.integers(0, 2**64, count, "u8").view("f8")


def spread(rng, count, least, greatest):
    """Of either sign, with a logarithm to base 2 that is uniform."""
    return 2 ** rng.uniform(least, greatest, count) * rng.choice([-1, 1], count)


def arguments(ufunc, rng, count):
    """Samples that cover the whole range, and dwell on where the method is weakest."""
    yield any_bits(rng, count)
    if ufunc is np.exp:
        yield rng.uniform(-750, 715, count)
        yield spread(rng, count, -60, 10)
    elif ufunc is np.log:
        yield abs(any_bits(rng, count))
        yield rng.uniform(0, 4, count)
        yield 1 + spread(rng, count, -53, -1)
        yield rng.uniform(0.9, 1.1, count)
    else:
        yield rng.uniform(-7, 7, count)
        yield spread(rng, count, -30, 28)
        yield rng.uniform(-1.1e8, 1.1e8, count)
        yield np.rint(spread(rng, count, -2, 26)) * (np.pi / 2) + spread(rng, count, -45, 0)


def bases(rng, count, exponent):
    """Their powers run from underflow to overflow, or are of ordinary size."""
    for reach in (1100, 8):
        limit = min(reach / abs(exponent), 1023)
        sample = spread(rng, count, -limit, limit)
        yield sample if exponent % 1 == 0 and abs(exponent) <= 1024 else abs(sample)


def pairs(rng, count):
    yield any_bits(rng, count), any_bits(rng, count)
    yield rng.uniform(-1, 10, count), rng.uniform(-5, 5, count)
    yield rng.uniform(-3, 10, count), np.rint(rng.uniform(-5, 5, count))
    for x in (abs(spread(rng, count, -1070, 1023)), 1 + spread(rng, count, -50, -1)):
        yield x, rng.uniform(-750, 715, count) / np.log(x)
        yield x, spread(rng, count, -70, 10) / np.log(x)


@pytest.mark.parametrize("ufunc", UNARY)
def test_bits_over_the_whole_range(ufunc, rng):
    if is_offered(ufunc):
        for x in arguments(ufunc, rng, 500_000):
            assert_as_numpy(ufunc, x)


@pytest.mark.parametrize("exponent", EXPONENTS + SHORT_CUTS)
def test_bits_of_one_exponent(exponent, rng):
    if is_offered(np.power):
        for x in (*bases(rng, 100_000, exponent or 1), any_bits(rng, 1000)):
            assert_as_numpy(np.power, x, exponent)


@pytest.mark.parametrize("base", [2, 10, 0.3, np.e, 1.0001, 1e-200, -2])
def test_bits_of_one_base(base, rng):
    if is_offered(np.power):
        y = rng.uniform(-750, 715, 100_000) / np.log(abs(base))
        for exponents in (y, y / 100, np.rint(y)):
            assert_as_numpy(np.power, base, exponents)


def test_bits_of_two_arrays(rng):
    if is_offered(np.power):
        for x, y in pairs(rng, 200_000):
            assert_as_numpy(np.power, x, y)


def test_powers_of_whole_numbers_which_are_often_exact_or_ties():
    if is_offered(np.power):
        x = np.arange(-1000.0, 300_000)
        for exponent in (3, 4, 5, -2, 1.5):
            assert_as_numpy(np.power, x, exponent)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_positive_powers_of_zero_stay_in_the_vector_loop(exponent, rng):
    if is_offered(np.power):
        x = rng.uniform(0.9, 1.1, 10_001) * rng.choice([0.0, 1.0], 10_001)
        x[::7] *= np.where(x[::7] == 0, -1, 1)
        deferred = assert_as_numpy(np.power, x, exponent)
        assert (deferred < 0.08) == (0 < exponent <= 1024)


def among_plain(value, place):
    """Too few special values for the whole block to go to NumPy's loop."""
    items = np.linspace(0.9, 1.1, 16)
    items[place % 16] = value
    return items


@pytest.mark.parametrize("ufunc", UNARY)
def test_each_special_value_raises_numpys_flags(ufunc):
    if is_offered(ufunc):
        for place, value in enumerate(SPECIAL):
            assert_as_numpy(ufunc, among_plain(value, place))
            assert_as_numpy(ufunc, np.full(300, value))


def test_each_special_pair_raises_numpys_flags():
    if is_offered(np.power):
        for place, base in enumerate(SPECIAL):
            x = among_plain(base, place)
            for exponent in SPECIAL:
                y = among_plain(exponent, place)
                for operands in ((x, y), (x, exponent), (base, y)):
                    assert_as_numpy(np.power, *operands)


@pytest.mark.parametrize("ufunc", UFUNCS)
def test_any_count(ufunc, rng):
    if is_offered(ufunc):
        for count in [*range(1, 140), 255, 1023, 1024, 1025, 1031, 2051]:
            operands = rng.uniform(0, 5, (ufunc.nin, count))
            operands[0, rng.random(count) < rng.random()] = np.nan
            assert_as_numpy(ufunc, *operands)


@pytest.mark.parametrize("ufunc", UFUNCS)
def test_ordinary_data_seldom_reaches_numpys_loop(ufunc, rng):
    if is_offered(ufunc):
        assert assert_as_numpy(ufunc, *rng.uniform(0, 10, (ufunc.nin, 10_000))) < 0.08


def test_only_numpys_short_cuts_are_left_to_it(rng):
    if is_offered(np.power):
        x = rng.uniform(0.9, 1.1, 10_000)
        assert all(assert_as_numpy(np.power, x, y) == 1 for y in SHORT_CUTS)
        assert all(assert_as_numpy(np.power, x, y) < 0.08 for y in EXPONENTS)
        assert assert_as_numpy(np.power, -x, 3) < 0.08
        assert assert_as_numpy(np.power, 10, x) < 0.08


@pytest.mark.parametrize("ufunc", UFUNCS)
def test_other_layouts_are_left_to_numpy(ufunc, rng):
    if is_offered(ufunc):
        x = rng.uniform(0, 5, 400)
        for view in (x[::2], x[::-1], np.broadcast_to(x[0], 400)):
            assert assert_as_numpy(ufunc, *[view] * ufunc.nin) == 1
        expected = ufunc(*[x] * ufunc.nin)
        for out in (np.empty(800)[::2], x):
            libm.apply(ufunc, *[x] * ufunc.nin, out)
            assert (out == expected).all()


@pytest.mark.parametrize("ufunc", UFUNCS)
@pytest.mark.parametrize("mode", [0x400, 0x800, 0xC00], ids=["down", "up", "to zero"])
def test_other_rounding_modes_are_left_to_numpy(ufunc, mode, rng):
    if is_offered(ufunc):
        operands = rng.uniform(0, 5, (ufunc.nin, 1000))
        set_rounding = ctypes.CDLL("libm.so.6").fesetround
        assert set_rounding(mode) == 0
        try:
            assert assert_as_numpy(ufunc, *operands) == 1
        finally:
            set_rounding(0)


@pytest.mark.parametrize("ufunc", UFUNCS)
def test_threads_share_a_loop(ufunc, rng):
    if is_offered(ufunc):
        work = rng.uniform(-1, 5, (4, ufunc.nin, 50_000))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda operands: assert_as_numpy(ufunc, *operands), work))


@pytest.mark.parametrize(
    ("name", "ufunc"),
    [("exp", np.expm1), ("log", np.log2), ("sin", np.cos), ("power", np.hypot), ("tan", np.tan)],
)
def test_no_loop_stands_in_for_another_function(name, ufunc):
    assert not libm.is_offered(name, ufunc)


def test_complex_exp(rng):
    if not libm.is_offered("cexp", np.exp):
        assert not machine_allows(np.sin)
        return
    count = 200_000
    angles = [rng.uniform(-9, 9, count), spread(rng, count, -1070, 40), any_bits(rng, count)]
    sizes = [np.zeros(count), rng.uniform(-3, 3, count), rng.uniform(-750, 715, count)]
    pairs = [np.stack([x, y], 1) for x in sizes for y in angles]
    for parts in [*pairs, np.stack(np.meshgrid(SPECIAL, SPECIAL), 2)]:
        given, raised = parts.ravel().view(complex), [0]
        with np.errstate(all="call", call=lambda kind, flags, into=raised: into.append(flags)):
            expected = np.exp(given)
        out = np.empty_like(given)
        assert libm.apply(np.exp, given, out) == raised[-1]
        assert out.tobytes() == expected.tobytes()
    assert libm.count_deferred(np.exp, 1j * angles[0], np.empty(count, complex)) < count / 4
