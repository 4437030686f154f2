"""The `Backend` protocol, on whichever backend the settings select."""

import numpy as np
import pytest
from hand_made import (
    INDEX,
    add_constant,
    apply,
    assert_lanes_swap,
    block,
    elementwise,
    run_elementwise,
    selected_backend,
    swapping,
    to_device,
    to_host,
    user_program,
)
from numpy.testing import assert_array_equal

from afjit.ir.backend import CompileError, DeviceError, LaunchFailure
from afjit.ir.program import Let, Program, Store, WorkItem

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
LANES = 16

MULTIPLY_ADD = elementwise(
    F64,
    Let("product", F64, apply("multiply", F64, "x", "s0")),
    Let("y", F64, apply("add", F64, "product", "s1")),
    scalars=(F64, F64),
)
DIVIDE_ROOT = elementwise(
    F32,
    Let("root", F32, apply("sqrt", F32, "x")),
    Let("y", F32, apply("divide", F32, "s0", "root")),
    scalars=(F32,),
)
SCALARS = (np.int8(-3), np.float64(0.1), np.int16(-300), np.float32(2.5), np.uint8(200))
STORE_SCALARS = Program(
    len(SCALARS),
    1,
    tuple(scalar.dtype for scalar in SCALARS),
    0,
    tuple(Store(i, scalar.dtype, "p0", f"s{i}") for i, scalar in enumerate(SCALARS)),
)
POSITIONS = Program(
    1,
    2,
    (),
    0,
    (
        *(Let(f"i{dimension}", INDEX, WorkItem(dimension)) for dimension in range(3)),
        Let("at", INDEX, "(i2 * p1 + i1) * p0 + i0"),
        Store(0, INDEX, "at", "at"),
    ),
)
SWAP_LANES = swapping([F32], LANES, shuffles=False)
ADD_ONE = add_constant(1)
PROGRAMS = [MULTIPLY_ADD, DIVIDE_ROOT, STORE_SCALARS, POSITIONS, SWAP_LANES, ADD_ONE]


@pytest.fixture(scope="module", params=["as opened", "device memory"])
def backend(request):
    backend = selected_backend()
    if request.param == "device memory" and backend.name == "sycl":
        return type(backend)(backend.queue, backend.selector, _device_memory=True)
    return backend


@pytest.fixture(scope="module")
def built(backend):
    return backend.build(PROGRAMS, False)


@pytest.fixture(scope="module")
def kernels(built):
    return dict(zip(PROGRAMS, built[0]))


@pytest.fixture
def x():
    return np.random.default_rng(0).random(1009)


def test_the_device_states_its_limits(backend):
    device = backend.device
    assert device.compute_units >= 1
    assert device.max_group >= LANES
    assert len(device.max_group_shape) == 3
    assert device.max_parameter_bytes >= 1024
    assert device.name in backend.fingerprint


@pytest.mark.parametrize("nbytes", [0, 1, 1000, 40_001, (3 << 20) + 1])
def test_bytes_survive_a_round_trip(backend, nbytes):
    data = np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)
    data.flags.writeable = False
    memory = to_device(backend, data)
    assert memory.nbytes == nbytes
    assert_array_equal(to_host(backend, memory, data), data)
    assert_array_equal(to_host(backend, memory, data[:5]), data[:5])


@pytest.mark.parametrize("nbytes", [1 << 50, 1 << 70])
def test_too_much_memory_is_a_memory_error(backend, nbytes):
    with pytest.raises(MemoryError, match=f"{nbytes:,} bytes"):
        backend.allocate(nbytes)


def test_a_product_is_rounded_before_it_is_added(backend, kernels, x):
    a, b = np.float64(1 / 3), np.float64(-0.1)
    assert_array_equal(run_elementwise(backend, kernels[MULTIPLY_ADD], x, (a, b)), x * a + b)


def test_float32_division_and_root_are_exact(backend, kernels, x):
    x, a = x.astype(F32), np.float32(0.7)
    assert_array_equal(run_elementwise(backend, kernels[DIVIDE_ROOT], x, (a,)), a / np.sqrt(x))


def test_scalars_of_every_width_arrive(backend, kernels):
    outputs = [backend.allocate(scalar.itemsize) for scalar in SCALARS]
    handles = [memory.handle for memory in outputs]
    backend.launch(kernels[STORE_SCALARS], handles, block(0, scalars=SCALARS), [1], [1])
    for memory, scalar in zip(outputs, SCALARS):
        assert to_host(backend, memory, np.array(scalar)) == scalar


def test_the_last_extent_is_dimension_zero(backend, kernels):
    expected = np.arange(3 * 10 * 8)
    memory = to_device(backend, np.full_like(expected, -1))
    backend.launch(kernels[POSITIONS], [memory.handle], block(8, 10), [3, 10, 8], [1, 5, 4])
    assert_array_equal(to_host(backend, memory, expected), expected)


def test_lanes_exchange_values(backend):
    assert_lanes_swap(backend, [np.arange(4 * LANES, dtype=F32)], LANES)


def test_launches_and_transfers_run_in_order(backend, kernels):
    x = np.zeros(4096, F32)
    memory = to_device(backend, x)
    for start in (0, 1000):
        for _ in range(50):
            backend.launch(kernels[ADD_ONE], [memory.handle] * 2, block(x.size), [x.size], [64])
        assert_array_equal(to_host(backend, memory, x), x + start + 50)
        backend.launch(kernels[ADD_ONE], [memory.handle] * 2, block(x.size), [x.size], [64])
        backend.upload(memory, (x + 1000).view(np.uint8))


def test_host_memory_is_shared_or_refused(backend, kernels):
    x = np.arange(33, dtype=F32)[1:]
    wrapped, allocated = backend.wrap(x.view(np.uint8)), backend.allocate(x.nbytes)
    assert (wrapped is None) == (allocated.host is None)
    if wrapped is not None:
        backend.launch(kernels[ADD_ONE], [wrapped.handle, allocated.handle], block(32), [32], [16])
        backend.wait()
        view = allocated.host.view(F32)
        del allocated
        backend.allocate(x.nbytes).host[:] = 0
        assert_array_equal(view, x + 1)


def test_large_shared_blocks_are_aligned_and_staggered(backend):
    blocks = [backend.allocate(4 << 20) for _ in range(8)]
    offsets = [memory.host.ctypes.data % 4096 for memory in blocks if memory.host is not None]
    assert len(set(offsets)) == len(offsets)
    assert all(offset % 64 == 0 for offset in offsets)


def test_a_binary_gives_back_each_of_its_kernels(backend, built, x):
    x, binary = x.astype(F32), built[1]
    assert_array_equal(
        run_elementwise(backend, backend.load(binary, backend.label(ADD_ONE)), x), x + 1
    )
    assert backend.load(binary, backend.label(SWAP_LANES)) is not None
    assert backend.load(binary, backend.label(add_constant(2))) is None


def test_what_is_no_binary_does_not_load(backend):
    assert backend.load(b"no binary" * 100, backend.label(ADD_ONE)) is None


def test_a_failed_build_shows_the_log_and_harms_nothing(backend, kernels, x):
    with pytest.raises(CompileError, match="no_such_name"):
        backend.build([user_program("return v + no_such_name;")], False)
    x = x.astype(F32)
    assert_array_equal(run_elementwise(backend, kernels[ADD_ONE], x), x + 1)


def test_a_bad_launch_is_refused_and_harms_nothing(backend, kernels, x):
    handle = (memory := backend.allocate(64)).handle
    with pytest.raises(ValueError, match="2 buffers and 8 parameter bytes"):
        backend.launch(kernels[ADD_ONE], [handle], block(0), [16], [16])
    with pytest.raises(ValueError, match="2 buffers and 8 parameter bytes"):
        backend.launch(kernels[ADD_ONE], [handle, handle], b"", [16], [16])
    too_wide = [2 * backend.device.max_group]
    with pytest.raises(DeviceError, match="launch"):
        backend.launch(kernels[ADD_ONE], [handle, handle], block(0), too_wide, too_wide)
    backend.wait()
    del memory
    x = x.astype(F32)
    assert_array_equal(run_elementwise(backend, kernels[ADD_ONE], x), x + 1)


class Lost:
    """The event of a launch on a device that has gone."""

    command_execution_status, execution_status = -5, None

    def wait(self):
        pass


def test_a_wait_says_once_how_many_launches_were_lost(backend, kernels, monkeypatch):
    memory = to_device(backend, np.zeros(16, F32))
    for _ in range(3):
        backend.launch(kernels[ADD_ONE], [memory.handle] * 2, block(16), [16], [16])
    backend._waiter.wait()
    backend._events[1:] = Lost(), Lost()
    monkeypatch.setattr(backend, "_native", None, raising=False)
    with pytest.raises(LaunchFailure, match="failed to run a kernel") as failure:
        backend.wait()
    assert failure.value.lost == 2
    backend.wait()


def test_fast_math_keeps_infinities(backend):
    x = np.array([np.inf, -np.inf, 1], F32)
    (kernel,), _ = backend.build([ADD_ONE], True)
    assert_array_equal(run_elementwise(backend, kernel, x), x + 1)


def test_a_device_without_float64_supports_no_float64_work(backend, monkeypatch):
    assert backend.supports(MULTIPLY_ADD)
    monkeypatch.setattr(backend, "dialect", backend.dialect._replace(float64=False))
    assert not backend.supports(MULTIPLY_ADD)
    assert backend.supports(DIVIDE_ROOT)
