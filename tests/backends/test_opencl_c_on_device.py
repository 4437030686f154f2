"""What printed kernels do on each driver that is installed, with no planner in between."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hand_made import INDEX, assert_lanes_swap, block, to_device, to_host
from op_cases import DTYPES, assert_right, loops, operands

from afjit.backends import open_backend
from afjit.ir.backend import CompileError, DeviceError
from afjit.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64
from afjit.ir.ops import OPS, Op, signature
from afjit.ir.program import (
    Apply,
    Assign,
    Exit,
    If,
    Let,
    Literal,
    Load,
    Loop,
    Program,
    Quotient,
    Store,
    WorkItem,
)

# The simulator's launcher sets this, and puts its own device in the place of all others.
DRIVERS = ["oclgrind"] if "OCLGRIND_DATA_RACES" in os.environ else ["sycl", "pocl"]
START = (Let("i", INDEX, WorkItem(0)), Exit("i >= p0"))


@pytest.fixture(scope="module", params=DRIVERS)
def backend(request):
    try:
        if request.param == "sycl":
            return open_backend("sycl", None)
        return open_backend("opencl", request.param)
    except DeviceError as error:
        pytest.skip(str(error))


def run(backend, body, arrays, count, *, scalars=()):
    """Launch `body` on `count` work-items, and give what the arrays hold afterwards."""
    program = Program(len(arrays), 1, tuple(s.dtype for s in scalars), 0, tuple(body))
    (kernel,), _ = backend.build([program], False)
    memories = [to_device(backend, array) for array in arrays]
    group = 16
    handles = [memory.handle for memory in memories]
    backend.launch(
        kernel, handles, block(count, scalars=scalars), [count + -count % group], [group]
    )
    return [to_host(backend, memory, array) for memory, array in zip(memories, arrays)]


def any_bits(dtype, count):
    raw = np.random.default_rng(dtype.num).integers(0, 256, count * dtype.itemsize, np.uint8)
    return raw % 2 == 1 if dtype == BOOL else raw.view(dtype)


def apply_all(backend, signatures, arrays):
    """Several ops on the same operands, in one kernel."""
    names = tuple(f"v{i}" for i in range(len(arrays)))
    body = [*START]
    body += [Let(names[i], a.dtype, Load(i, a.dtype, "i")) for i, a in enumerate(arrays)]
    for i, typed in enumerate(signatures, start=len(arrays)):
        body += [
            Let(f"v{i}", typed.output, Apply(typed, names)),
            Store(i, typed.output, "i", f"v{i}"),
        ]
    outputs = [np.empty(len(arrays[0]), typed.output) for typed in signatures]
    return run(backend, body, [*arrays, *outputs], len(arrays[0]))[len(arrays) :]


def test_scalars_of_every_type_arrive_whole(backend):
    scalars = [any_bits(dtype, 1)[0] for dtype in DTYPES]
    scalars.sort(key=lambda scalar: -scalar.itemsize)
    body = [*START, *(Store(i, s.dtype, "i", f"s{i}") for i, s in enumerate(scalars))]
    results = run(backend, body, [np.zeros(1, s.dtype) for s in scalars], 1, scalars=scalars)
    assert [result.tobytes() for result in results] == [scalar.tobytes() for scalar in scalars]


def test_literals_keep_every_bit(backend):
    wanted = [np.concatenate([operands((t,), 60)[0], any_bits(t, 20)]) for t in DTYPES]
    wanted.append(np.array([0x7F800001, 0xFFC12345], np.uint32).view(FLOAT32))
    wanted += [np.array([np.iinfo(t).min, np.iinfo(t).max], t) for t in DTYPES if t.kind in "iu"]
    body = [*START]
    for buffer, array in enumerate(wanted):
        for i in range(len(array)):
            name, constant = f"v{buffer}_{i}", Literal(array.dtype, array[i : i + 1].tobytes())
            body += [Let(name, array.dtype, constant), Store(buffer, array.dtype, str(i), name)]
    results = run(backend, body, [np.zeros_like(array) for array in wanted], 1)
    assert [result.tobytes() for result in results] == [array.tobytes() for array in wanted]


def test_a_false_guard_gives_zero_and_reads_nothing(backend):
    body = [*START, Let("near", BOOL, "i < 5"), Let("at", INDEX, "i + max(i, 4) * 1000000000")]
    for i, dtype in enumerate(DTYPES):
        body += [
            Let(f"v{i}", dtype, Load(i, dtype, "at - 4000000000", "near")),
            Store(i, dtype, "i", f"v{i}"),
        ]
    results = run(backend, body, [np.ones(20, dtype) for dtype in DTYPES], 20)
    for result in results:
        np.testing.assert_array_equal(result, np.arange(20) < 5)


def test_any_nonzero_byte_loads_as_true(backend):
    body = [*START, Let("v", BOOL, Load(0, BOOL, "i")), Store(0, BOOL, "i", "v")]
    (result,) = run(backend, body, [np.arange(256, dtype=np.uint8)], 256)
    np.testing.assert_array_equal(result, np.arange(256) > 0)


def test_complex_numbers_need_only_the_alignment_of_their_parts(backend):
    dtype = np.dtype("complex128")
    parts = np.arange(65.0)
    memory = backend.wrap(parts[1:].view(np.uint8))
    if memory is None:
        pytest.skip("the device cannot reach host memory")
    doubled = Apply(signature(OPS["add"], (dtype, dtype), dtype), ("v", "v"))
    steps = (Let("v", dtype, Load(0, dtype, "i")), Let("w", dtype, doubled))
    program = Program(1, 1, (), 0, (*START, *steps, Store(0, dtype, "i", "w")))
    (kernel,), _ = backend.build([program], False)
    backend.launch(kernel, [memory.handle], block(32), [32], [16])
    backend.wait()
    np.testing.assert_array_equal(parts, 2 * np.arange(65.0))


def test_loops_conditions_and_quotients(backend):
    add_step = (Let("more", INDEX, "total + third"), Assign("total", "more"))
    step = (Let("third", INDEX, Quotient("j + 1", "1 + 2")), If("(j & 1) == 0", add_step))
    body = [
        *START,
        Let("total", INDEX, "0"),
        Loop("j", "2", "i ^ 1", "3", step),
        Loop("k", "0", "4", "1", (Let("next", INDEX, "total + k"), Assign("total", "next")), True),
        Store(0, INDEX, "i", "total"),
    ]
    (result,) = run(backend, body, [np.zeros(40, INDEX)], 40)
    wanted = [6 + sum((j + 1) // 3 for j in range(2, i ^ 1, 3) if j % 2 == 0) for i in range(40)]
    assert result.tolist() == wanted


@pytest.mark.parametrize("lanes", [16, 64])
def test_lanes_exchange_values_of_every_type(backend, lanes):
    assert_lanes_swap(backend, [any_bits(dtype, 128) for dtype in DTYPES], lanes)


def test_every_float16_converts_and_rounds_to_even(backend):
    halves = np.arange(2**16, dtype=np.uint16).view(FLOAT16)
    widen = signature(OPS["cast"], (FLOAT16,), FLOAT32)
    assert_right(widen, [halves], *apply_all(backend, [widen], [halves]))
    finite = halves[:0x7C00].astype(FLOAT64)
    for dtype in (FLOAT32, FLOAT64):
        ties = ((finite + np.append(finite[1:], 65536)) / 2).astype(dtype)
        near = np.concatenate([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        narrow = signature(OPS["cast"], (dtype,), FLOAT16)
        assert_right(narrow, [near], *apply_all(backend, [narrow], [near]))


@pytest.mark.parametrize("code", ["i1", "u1", "i2", "u2"])
def test_narrow_division_is_exact_around_every_multiple(backend, code):
    dtype = np.dtype(code)
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    if dtype.itemsize == 1:
        pairs = [axis.ravel() for axis in np.meshgrid(every, every)]
    else:
        multiples = [end - np.fmod(end, np.where(every, every, 1)) for end in every[[0, -1]]]
        near = [multiple + step for multiple in multiples for step in (-1, 0, 1)]
        pairs = [np.concatenate(near), np.tile(every, len(near))]
    arrays = [array.astype(dtype) for array in pairs]
    names = ("floor_divide", "remainder", "fmod")
    signatures = [signature(OPS[name], (dtype, dtype), dtype) for name in names]
    for typed, result in zip(signatures, apply_all(backend, signatures, arrays)):
        assert_right(typed, arrays, result)


@pytest.mark.parametrize("codes", ["f2", "f2 f2", "f8", "c8", "i8 u8"])
def test_ops_agree_with_numpy_on_this_driver(backend, codes):
    dtypes = tuple(map(np.dtype, codes.split()))
    names = [name for name in OPS if name != "whole_power"]
    signatures = [typed for name in names for typed in loops(name) if typed.inputs == dtypes]
    arrays = operands(dtypes)
    for typed, result in zip(signatures, apply_all(backend, signatures, arrays)):
        assert_right(typed, arrays, result)


def test_a_users_op_sees_float_for_float16_and_vectors_for_complex(backend):
    complex64 = np.dtype("complex64")
    scale = Op("my op", None, source="return z * (h / 3); // {0}", parameters=("z", "h"))
    parts = Op("my op", None, source="return z.y + h;", parameters=("z", "h"))
    signatures = [
        signature(scale, (complex64, FLOAT16), complex64),
        signature(parts, (complex64, FLOAT16), FLOAT16),
        signature(parts, (complex64, FLOAT16), BOOL),
    ]
    z, h = np.array([1 + 2j, 3 - 4j], complex64), np.array([1, 4], FLOAT16)
    scaled, summed, nonzero = apply_all(backend, signatures, [z, h])
    np.testing.assert_array_equal(scaled, z * (h.astype(FLOAT32) / 3))
    assert summed.tolist() == [3, 0] and nonzero.view(np.uint8).tolist() == [1, 0]


def test_an_error_in_a_users_op_names_its_line(backend):
    op = Op("mine", None, source="float w = v;\nreturn missing;", parameters=("v",))
    with pytest.raises(CompileError, match="mine:2"):
        apply_all(backend, [signature(op, (FLOAT32,), FLOAT32)], [np.ones(1, FLOAT32)])


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_the_simulator_finds_no_race_and_no_stray_access(tmp_path):
    pytest.importorskip("pyopencl")
    log = tmp_path / "log"
    chosen = "exchange or guard or scalars or loops"
    tests = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, "-k", chosen]
    command = ["oclgrind", "--data-races", "--log", str(log), *tests]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert "5 passed" in finished.stdout, finished.stdout + finished.stderr
    assert log.read_text() == ""
