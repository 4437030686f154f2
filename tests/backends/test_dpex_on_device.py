"""The conformance suite of the dpex backend, for its own environment, under AFJIT_BACKEND=dpex.

A compile is slow there, so one kernel holds all the ops that take the same operands.
"""

from collections import defaultdict

import fuzz
import numpy as np
import pytest
from hand_made import INDEX, assert_lanes_swap, block, run_python, to_device, to_host
from op_cases import DTYPES, assert_right, loops, operands, operands_for
from oracle import assert_identical, assert_matches

import afjit
from afjit.base.settings import settings
from afjit.ir.dtypes import BOOL, FLOAT16, FLOAT32
from afjit.ir.ops import OPS
from afjit.ir.program import Apply, Exit, Let, Literal, Load, Program, Store, WorkItem
from afjit.runtime.queue import current

pytestmark = pytest.mark.skipif(settings.backend != "dpex", reason="needs AFJIT_BACKEND=dpex")

TYPES = [dtype for dtype in DTYPES if dtype != FLOAT16]
START = (Let("i", INDEX, WorkItem(0)), Exit("i >= p0"))


def _by_operands():
    groups = defaultdict(list)
    for name in OPS:
        for typed in loops(name):
            complex_sign = name == "sign" and typed.output.kind == "c"
            if FLOAT16 not in (*typed.inputs, typed.output) and not complex_sign:
                groups["-".join(map(str, typed.inputs))].append(typed)
    return groups


SIGNATURES = _by_operands()


@pytest.fixture
def backend():
    assert current().backend.name == "dpex"
    return current().backend


@pytest.fixture
def launches_kernels(backend, count_launches):
    with count_launches() as counted:
        yield
    assert counted.launches and not counted.host_runs


def run(backend, body, arrays, count, *, scalars=()):
    """Launch `body` on `count` work-items, and give what the arrays hold afterwards."""
    program = Program(len(arrays), 1, tuple(s.dtype for s in scalars), 0, tuple(body))
    (kernel,), _ = backend.build([program], False)
    memories = [to_device(backend, array) for array in arrays]
    handles, group = [memory.handle for memory in memories], 16
    parameters = block(count, scalars=scalars)
    backend.launch(kernel, handles, parameters, [count + -count % group], [group])
    return [to_host(backend, memory, array) for memory, array in zip(memories, arrays)]


def any_bits(dtype, count):
    raw = np.random.default_rng(dtype.num).integers(0, 256, count * dtype.itemsize, np.uint8)
    return raw % 2 == 1 if dtype == BOOL else raw.view(dtype)


@pytest.mark.parametrize("types", SIGNATURES)
def test_every_op_agrees_with_numpy(backend, types):
    arrays, body, results = [], [*START], []

    def loaded(array):
        if not any(array is seen for seen in arrays):
            body.append(Let(f"v{len(arrays)}", array.dtype, Load(len(arrays), array.dtype, "i")))
            arrays.append(array)
        return next(f"v{i}" for i, seen in enumerate(arrays) if array is seen)

    for typed in SIGNATURES[types]:
        inputs = operands_for(typed)
        applied, place = Apply(typed, tuple(map(loaded, inputs))), len(arrays)
        body += [
            Let(f"v{place}", typed.output, applied),
            Store(place, typed.output, "i", f"v{place}"),
        ]
        arrays.append(np.empty(len(inputs[0]), typed.output))
        results.append((typed, inputs, place))
    after = run(backend, body, arrays, len(arrays[0]))
    for typed, inputs, place in results:
        # At a complex NaN, NumPy 1's wheels differ from NumPy 2's, which kernels follow.
        differs = typed.op.name in ("arcsin", "arcsinh", "arccosh") and typed.output.kind == "c"
        kept = ~(np.isnan(inputs[0]) & differs)
        assert_right(typed, [array[kept] for array in inputs], after[place][kept])


def test_scalars_and_literals_keep_every_bit(backend):
    scalars = sorted((any_bits(t, 1)[0] for t in TYPES), key=lambda scalar: -scalar.itemsize)
    body = [*START, *(Store(i, s.dtype, "i", f"s{i}") for i, s in enumerate(scalars))]
    literals = [operands((t,), 12)[0] for t in TYPES]
    literals += [np.array([np.iinfo(t).min, np.iinfo(t).max], t) for t in TYPES if t.kind in "iu"]
    literals += [np.array([np.nan, -np.inf, -0.0, 0.1, 1e-45], t) for t in TYPES if t.kind == "f"]
    literals.append(np.array([0xFFC12345], np.uint32).view(FLOAT32))
    for buffer, array in enumerate(literals, start=len(scalars)):
        for i in range(len(array)):
            name, constant = f"v{buffer}_{i}", Literal(array.dtype, array[i : i + 1].tobytes())
            body += [Let(name, array.dtype, constant), Store(buffer, array.dtype, str(i), name)]
    wanted = [*map(np.atleast_1d, scalars), *literals]
    results = run(backend, body, [np.zeros_like(array) for array in wanted], 1, scalars=scalars)
    assert [result.tobytes() for result in results] == [array.tobytes() for array in wanted]


def test_a_false_guard_gives_zero_and_reads_nothing(backend):
    body = [*START, Let("near", BOOL, "i < 5"), Let("at", INDEX, "i + max(i, 4) * 1000000000")]
    for i, dtype in enumerate(TYPES):
        guarded = Load(i, dtype, "at - 4000000000", "near")
        body += [Let(f"v{i}", dtype, guarded), Store(i, dtype, "i", f"v{i}")]
    for result in run(backend, body, [np.ones(20, dtype) for dtype in TYPES], 20):
        np.testing.assert_array_equal(result, np.arange(20) < 5)


@pytest.mark.parametrize("lanes", [16, 64])
def test_lanes_exchange_values_of_every_type(backend, lanes):
    assert_lanes_swap(backend, [any_bits(dtype, 128) for dtype in TYPES], lanes)


def test_a_device_with_its_own_memory_takes_pointers(backend):
    apart = type(backend)(backend.queue, backend.selector, _device_memory=True)
    assert apart.fingerprint != backend.fingerprint
    dtype = np.dtype("complex64")
    body = [*START, Let("v", dtype, Load(0, dtype, "i")), Store(1, dtype, "p0 - 1 - i", "v")]
    x = any_bits(dtype, 37)
    assert run(apart, body, [x, np.zeros_like(x)], 37)[1].tobytes() == x[::-1].tobytes()


def stencil(xp, u):
    u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def masked_write(xp, x):
    x[x > 0.5] *= 3
    x[::2, ::-3] += x[1::2, ::3]
    return x


EXACT = {
    "stencil": stencil,
    "masked write": masked_write,
    "views": lambda xp, x: x.T[::-1, 3:] * x[3:, None, 0].T + x.reshape(x.shape[::-1])[:, 3:],
    "gather": lambda xp, x: x[xp.array([5, -1, 5, 0])] + 1,
    "float32 stays float32": lambda xp, x: x.astype("float32") * 0.1 + np.float32(3) / 7,
    "narrow integers wrap": lambda xp, x: (x * 40).astype("int8") * 77 // 3,
    "extremes": lambda xp, x: xp.where(x > 3, np.nan, x).max(1) - x.min(),
    "positions": lambda xp, x: x.argmax(1) + x.argmin(),
    "counts": lambda xp, x: (x > 0).sum(0),
    "integer scans": lambda xp, x: (x > 0).cumsum(1) + (x < 0).cumsum(0),
}
ROUNDED = {
    "sum": lambda xp, x: (x * x).sum(),
    "complex sum": lambda xp, x: (x + 1j * x[::-1]).sum(1),
    "softmax": lambda xp, x: (e := xp.exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True),
}


@pytest.mark.parametrize("name", [*EXACT, *ROUNDED])
def test_programs_match_numpy(launches_kernels, either_schedule, rng, name):
    program, compare = (
        (EXACT[name], assert_identical) if name in EXACT else (ROUNDED[name], assert_matches)
    )
    x = rng.standard_normal((70, 1031))
    compare(program(afjit, afjit.array(x)), program(np, x.copy()))


@pytest.mark.parametrize("first", range(0, 30, 10))
def test_random_programs_match_numpy(backend, count_launches, first):
    with count_launches() as counted:
        for seed in range(first, first + 10):
            report = fuzz.check(seed, 12, on_device=True)
            assert report is None, report
    assert counted.launches > 10


def test_numpy_promotes_as_version_2_does(launches_kernels):
    x = np.arange(3, dtype=FLOAT32)
    for xp, a in ((np, x), (afjit, afjit.array(x))):
        assert np.asarray(a + np.float64(1)).dtype == np.float64
        assert_identical(xp.where(a > 1, 0, a), np.array([0, 1, 0], FLOAT32))
    assert isinstance(np.where(a > 1, 0, a), afjit.Array)


def test_float16_is_a_counted_fallback(backend, count_launches):
    x = np.arange(9, dtype=FLOAT16)
    before = afjit.stats().fallbacks.get("float16", 0)
    with afjit.options(strict=False), count_launches() as counted:
        assert_identical(afjit.array(x) / 3, x / 3)
    assert (counted.launches, afjit.stats().fallbacks["float16"]) == (0, before + 1)


def test_it_needs_no_variable_and_a_second_run_needs_no_numba(tmp_path):
    script = """
        import sys, warnings
        warnings.simplefilter("error")
        import afjit
        from afjit.runtime.queue import current
        total = (afjit.ones(100_000, "float32") * afjit.arange(100_000, dtype="int8") + 0.5).max()
        print(current().backend.name, total.dtype, float(total), "numba" in sys.modules)
    """
    unset = dict.fromkeys(["AFJIT_BACKEND", "LD_LIBRARY_PATH", "OCL_ICD_FILENAMES"])
    for compiles in (True, False):
        printed = run_python(script, AFJIT_CACHE_DIR=tmp_path, NPY_PROMOTION_STATE=None, **unset)
        assert printed == f"dpex float32 127.5 {compiles}"


@pytest.mark.parametrize("length", [96, 100])
def test_a_sum_that_needs_no_loop_counts_every_lane(backend, length):
    assert afjit.full(length, 3).sum() == 3 * length
    rows = afjit.broadcast_to(afjit.array(np.arange(3))[:, None], (3, length))
    assert rows.sum(1, "int32").tolist() == [0, length, 2 * length]
