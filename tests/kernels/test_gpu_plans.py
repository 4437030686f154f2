"""Plans for a large GPU keep it busy, and a few elements move without the rest of their array."""

from math import prod

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit
from afjit._control import roots_of
from afjit.ir.device import Device
from afjit.ir.flatten import flatten
from afjit.kernels.plan import make_plan
from afjit.runtime import queue as queues

LARGE_GPU = Device("gpu", True, True, 132, 1024, (1024, 1024, 64), 4096, 2**40, 0)


def work_items(array):
    plan = make_plan(flatten(roots_of([array])).described(), frozenset(), LARGE_GPU)
    return [sum(prod(grid.extent) for grid in step.launch.grids) for step in plan.steps]


def given(*shape):
    return afjit.array(np.zeros(shape, "f4"))


@pytest.mark.parametrize(
    ("shape", "axis"), [((4_000_000,), 0), ((4_000_037,), 0), ((250_000, 16), 0), ((3, 10**6), 1)]
)
def test_a_long_scan_is_spread_over_the_device(shape, axis):
    first, _, *rest = work_items(given(*shape).cumsum(axis))
    assert first >= 8192 and len(rest) <= 3


def test_a_scan_of_many_rows_is_one_launch():
    assert work_items(given(4000, 1000).cumsum(1)) == [4000 * 256]


def test_short_rows_get_no_more_work_items_than_elements():
    x = given(100_000, 40)
    for result in (x.sum(1), x.argmax(1), x - x.max(1, keepdims=True), x.cumsum(1)):
        (count,) = work_items(result)
        assert 100_000 <= count <= x.size


@pytest.fixture
def as_large_gpu(monkeypatch):
    queue = queues.current()
    monkeypatch.setattr(queue, "device", queue.device._replace(gpu=True, compute_units=132))


@pytest.mark.parametrize(
    ("shape", "axis"), [((16_384,), 0), ((20_011,), 0), ((1031, 17), 0), ((2, 9001, 2), 1)]
)
def test_a_scan_in_pieces_has_numpys_values(shape, axis, as_large_gpu, rng, count_launches):
    a = rng.standard_normal(shape)
    whole, x = (a * 99).astype(int), afjit.array(a)
    with count_launches() as counted:
        assert_identical((x * 99).astype(int).cumsum(axis) + 1, whole.cumsum(axis) + 1)
    assert counted.launches >= 3
    assert_identical(afjit.maximum.accumulate(x, axis), np.maximum.accumulate(a, axis))
    assert_matches(x.cumsum(axis), a.cumsum(axis), 1000)


def test_short_rows_have_numpys_values(as_large_gpu, rng):
    a = rng.integers(-99, 99, (2100, 40))
    x = afjit.array(a)
    assert_identical((x - x.max(1, keepdims=True)).cumsum(1), (a - a.max(1)[:, None]).cumsum(1))
    assert_identical(x.argmin(1) + x.sum(1), a.argmin(1) + a.sum(1))


@pytest.fixture
def moved(monkeypatch):
    """The bytes of each transfer, on a device with memory of its own."""
    backend, sizes = queues.current().backend, []
    if backend.name != "opencl":
        backend = type(backend)(backend.queue, "", _device_memory=True)
    for name in ("upload", "download"):

        def counted(memory, host, start=0, move=getattr(backend, name)):  # noqa: B008
            sizes.append(host.nbytes)
            move(memory, host, start)

        monkeypatch.setattr(backend, name, counted)
    monkeypatch.setitem(queues._queues, (backend.name, "apart"), queues.Queue(backend))
    with afjit.options(backend=backend.name, device="apart", host_below=25_000, compile="always"):
        yield sizes


def test_single_elements_and_rows_move_alone(moved):
    def steps(x):
        seen = []
        for step in range(100):
            x = x * 0.5 + 1
            x[3, 4] = step
            x[-1, ::-1] = np.arange(500)
            seen += [x[3, 4], x[-1, 2], x[7, 7]]
        return x, np.array(seen)

    x, seen = steps(afjit.arange(250_000.0).reshape(500, 500))
    assert max(moved) == 4000
    for got, want in zip((x, seen), steps(np.arange(250_000.0).reshape(500, 500))):
        assert_identical(got, want)


def test_a_walk_over_the_elements_fetches_the_array_once(moved):
    x = afjit.arange(100_000.0) * 2
    assert sum(x[i] for i in range(1000)) == 999_000
    assert len(moved) < 100 and max(moved) == x.nbytes


def test_a_write_in_place_leaves_an_earlier_reader_its_values(moved):
    x = afjit.arange(100_000.0) * 2
    afjit.eval(x)
    before = x + 1
    x[5] = -1
    assert (before[5], x[5], np.asarray(x)[5]) == (11, -1, -1)
    x[6] = -2
    assert np.asarray(x)[6] == (x + 0)[6] == -2
