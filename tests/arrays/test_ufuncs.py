"""Every op on every type that it takes, on the device, against NumPy."""

from collections import defaultdict

import numpy as np
import pytest
from op_cases import DTYPES, SPECIAL, assert_right, loops, operands_for
from oracle import assert_identical

import afjit
from afjit.arrays import maps
from afjit.ir.ops import BY_UFUNC, OPS

# Ops that are not called as the ufunc of their name. Each takes the result's dtype first.
SPELLINGS = {
    "frexp_mantissa": lambda _, x: afjit.frexp(x)[0],
    "frexp_exponent": lambda _, x: afjit.frexp(x)[1],
    "modf_fraction": lambda _, x: afjit.modf(x)[0],
    "where": lambda _, *arrays: afjit.where(*arrays),
    "clip": lambda _, *arrays: afjit.clip(*arrays),
    # A part of an array in memory is a view. Only that of a pending value is an op.
    "real": lambda _, x: pending(x).real,
    "imag": lambda _, x: pending(x).imag,
    "bitcast": lambda dtype, x: pending(x).view(dtype),
    "cast": lambda dtype, x: x.astype(dtype),
    "saturate": lambda dtype, x: x.astype(dtype, saturate=True),
}
# Ops that NumPy's namespace has no name for.
BUILT_DIRECTLY = {*SPECIAL, "xlogy", "complex", "whole_power", "inexact_power"}
UFUNCS = {op.name for op in BY_UFUNC.values()}

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values to real")


def pending(x):
    return afjit.where(afjit.arange(x.size) >= 0, x, x[::-1])


def call(typed, arrays):
    name = typed.op.name
    if name in BUILT_DIRECTLY:
        return maps.compute(typed, arrays)
    if name in SPELLINGS:
        return SPELLINGS[name](typed.output, *arrays)
    return getattr(afjit, name)(*arrays)


def by_operand_types():
    """Ops on the same types share kernels, which keeps the number of compiles down."""
    groups = defaultdict(list)
    for name in sorted({*UFUNCS, *SPELLINGS, *BUILT_DIRECTLY}):
        for typed in loops(name):
            groups[typed.inputs].append(typed)
    return groups


GROUPS = by_operand_types()


def test_every_op_has_cases():
    assert {typed.op.name for group in GROUPS.values() for typed in group} == set(OPS)


@pytest.mark.parametrize("dtypes", GROUPS, ids=lambda dtypes: "-".join(map(str, dtypes)))
def test_ops_agree_with_numpy(dtypes, count_launches):
    inputs = {typed: operands_for(typed) for typed in GROUPS[dtypes]}
    lazy = {id(array): afjit.array(array) for arrays in inputs.values() for array in arrays}
    with count_launches() as counted:
        results = [
            call(typed, [lazy[id(array)] for array in arrays]) for typed, arrays in inputs.items()
        ]
        afjit.eval(*results)
    assert counted.launches and not counted.host_runs
    for (typed, arrays), result in zip(inputs.items(), results):
        assert_right(typed, arrays, np.asarray(result))


@pytest.mark.parametrize("dtype", [t for t in DTYPES if t.kind in "iuf"], ids=str)
def test_a_scalar_divisor_gives_what_an_array_does(dtype):
    """The compiler hoists work on a scalar out of the loop, so this is different machine code."""
    names = ("floor_divide", "remainder", "fmod")
    signatures = [typed for typed in GROUPS[dtype, dtype] if typed.op.name in names]
    host = operands_for(signatures[0])[0]
    x = afjit.array(host)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    for divisor in [*np.array([0, 1, -1, 7, -7]).astype(dtype), dtype.type(limits.min)]:
        results = [call(typed, [x, divisor]) for typed in signatures]
        afjit.eval(*results)
        for typed, result in zip(signatures, results):
            assert_right(typed, [host, np.full_like(host, divisor)], np.asarray(result))


def test_float16_is_rounded_after_every_op(rng):
    a, b, c = rng.standard_normal((3, 5000)).astype(np.float16)
    fused = (afjit.array(a) * b + c) / b - a
    np.testing.assert_array_equal(np.asarray(fused), (a * b + c) / b - a)


@pytest.mark.parametrize("dtype", [t for t in DTYPES if t.kind == "i"], ids=str)
def test_the_optimiser_cannot_assume_that_integers_never_wrap(dtype):
    host = np.array([np.iinfo(dtype).min, -1, 0, np.iinfo(dtype).max], dtype)

    def tests(x):
        return [x + 1 > x, x - 1 < x, abs(x) >= 0, (-x < 0) == (x > 0), (x + x) // 2 == x]

    results = tests(afjit.array(host))
    afjit.eval(*results)
    np.testing.assert_array_equal([np.asarray(result) for result in results], tests(host))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "log", "tanh"])
def test_the_commonest_transcendentals_are_accurate_over_the_whole_range(name, dtype, rng):
    every_exponent = np.frombuffer(rng.bytes(800_000), dtype)
    to_the_limits = rng.uniform(-1.2, 1.2, 100_000) * np.log(np.finfo(dtype).max)
    x = np.concatenate([every_exponent, to_the_limits, rng.uniform(-2, 2, 200_000)], dtype=dtype)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded, got = exact.astype(dtype), np.asarray(getattr(afjit, name)(afjit.array(x)))
        finite = np.isfinite(rounded)
        assert_identical(got[~finite], rounded[~finite])
        assert (abs(got - exact) / np.spacing(abs(rounded)))[finite].max() <= 4


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_32_bit_division_is_exact_beside_every_multiple(dtype, fast_math, rng):
    a, b = (
        np.frombuffer(rng.bytes(400_000), dtype) >> rng.integers(0, 32, 100_000, dtype)
        for _ in "ab"
    )
    with np.errstate(all="ignore"), afjit.options(fast_math=fast_math):
        a = a // b * b + rng.integers(-1, 2, a.size).astype(dtype)
        for got, want in zip(divmod(afjit.array(a), afjit.array(b)), divmod(a, b)):
            assert_identical(got, want)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sines_keep_their_digits_beside_every_quarter_turn(dtype, rng, count_launches):
    quarters = np.concatenate([np.arange(6000), 2 ** rng.uniform(0, 32, 30_000) // 1])
    near = (quarters * np.arccos(np.longdouble(0))).astype(dtype)
    angles = np.concatenate(
        [near, -np.nextafter(near, 0), rng.uniform(-7, 7, 50_000).astype(dtype)]
    )
    with count_launches() as counted:
        for name in ("sin", "cos"):
            actual = np.asarray(getattr(afjit, name)(afjit.array(angles)))
            exact = getattr(np, name)(angles.astype(np.longdouble))
            assert (abs(actual - exact) <= 4 * np.spacing(abs(exact).astype(dtype))).all()
            assert abs(actual).max() == 1
    assert counted.launches == 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_power_of_two_divides_by_multiplying_with_the_same_bits(dtype, rng):
    host = np.frombuffer(rng.bytes(80_000), dtype)
    x = afjit.array(host)
    assert "multiply" in str(afjit.explain(x / 8)) and "divide" in str(afjit.explain(x / 6))
    for divisor in (2, -0.25, 1, 6, 2.0**98, 2.0**-98, 2.0**127, 2.0**-149):
        with np.errstate(all="ignore"):
            assert_identical(x / divisor, host / divisor)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_power_that_can_be_exact_is(dtype, count_launches):
    limit, limits = 2 ** (np.finfo(dtype).nmant + 1), np.finfo(dtype)
    cases = [
        (base**root, power / root, base**power)
        for root in (1, 2, 4, 8)
        for base in range(2, 1000)
        for power in range(54)
        if base ** max(power, root) < limit
    ]
    cases += [(2, k, 2.0**k) for k in range(limits.minexp - limits.nmant, limits.maxexp)]
    cases += [(-13, 4, 28561), (-7, 7, -823543), (0.75, 5, 243 / 1024), (256, -0.375, 0.125)]
    a, b, exact = (np.array(column, dtype) for column in zip(*cases))
    with count_launches() as counted:
        assert_identical(afjit.array(a) ** afjit.array(b), exact)
        assert_identical(afjit.float_power(a, afjit.array(b)), exact.astype(float))
        assert_identical(13.0 ** afjit.arange(7, dtype=dtype), (13 ** np.arange(7)).astype(dtype))
        for exponent in (4, 5, 7, 14, -3, 0.25, 1.5, 2.5):
            chosen = b == exponent
            assert_identical(afjit.array(a[chosen]) ** exponent, exact[chosen])
    assert counted.launches and not counted.host_runs


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_are_accurate_up_to_overflow(dtype, rng):
    a = np.concatenate([rng.uniform(0.7, 1.42, 50_000), rng.uniform(0, 99, 50_000)], dtype=dtype)
    b = (rng.uniform(-0.99, 0.99, a.size) * np.log(np.finfo(dtype).max) / np.log(a)).astype(dtype)
    for base, exponent in [(a, b), (a[:50_000], 63), (a[:50_000], -50), (a, 1.3)]:
        exact = base.astype(np.longdouble) ** np.asarray(exponent, dtype)
        error = abs(np.asarray(afjit.array(base) ** exponent) - exact)
        assert (error / np.spacing(exact.astype(dtype))).max() <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_roots_and_logarithms_that_can_be_exact_are(dtype):
    k, n = np.arange(-120, 120, dtype=dtype), np.arange(1, 250, dtype=dtype)
    tens = np.arange(11 if dtype == "float32" else 23)
    p, q = np.mgrid[1:60, 1:60].astype(dtype)
    assert_identical(afjit.exp2(afjit.array(k)), np.ldexp(k * 0 + 1, k.astype(int)))
    assert_identical(afjit.log2(afjit.exp2(afjit.array(k))), k)
    powers = afjit.array([float(10 ** int(power)) for power in tens], dtype)
    assert_identical(afjit.log10(powers), tens.astype(dtype))
    assert_identical(afjit.cbrt(afjit.array(n * n * n)), n)
    assert_identical(afjit.hypot(afjit.array(p * p - q * q), 2 * p * q), p * p + q * q)
