"""After any failure, every array still has its value and later work succeeds."""

import os
import pickle
import signal
from itertools import count, product

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.interop import dask as _dask
from afjit.ir.backend import CompileError, DeviceError, LaunchFailure
from afjit.kernels import builder
from afjit.plan import plans
from afjit.runtime.queue import current
from afjit.runtime.storage import policy


@pytest.fixture(autouse=True)
def uncut(monkeypatch):
    """Nothing is launched before a test asks for it."""
    monkeypatch.setattr(policy, "suspended", True)


def work(xp):
    """Several kernels, some of which overwrite their inputs."""
    u = xp.array(np.arange(600.0).reshape(20, 30))
    for _ in range(3):
        u += 1
        u[1:-1, 1:-1] = u[2:, 1:-1] - u[1:-1, :-2]
        u[3] += u[3, ::-1]
        u[5] *= 2
    return u, u.max(0)


def failing_once(monkeypatch, method, nth, failure):
    backend, calls = current().backend, count()
    original = getattr(backend, method)

    def replacement(*args):
        if next(calls) == nth:
            return failure(lambda: original(*args))
        return original(*args)

    monkeypatch.setattr(backend, method, replacement)


def assert_recovers(error):
    results = work(afjit)
    with pytest.raises(error):
        afjit.eval(*results)
    for actual, expected in zip(results, work(np)):
        assert_identical(actual, expected)


@pytest.mark.parametrize("nth", range(15))
def test_a_refused_launch(nth, monkeypatch):
    def refuse(_):
        raise DeviceError("refused")

    failing_once(monkeypatch, "launch", nth, refuse)
    assert_recovers(DeviceError)


@pytest.mark.parametrize("nth", range(15))
def test_an_interrupt_just_after_a_launch(nth, monkeypatch):
    def interrupt(launch):
        launch()
        os.kill(os.getpid(), signal.SIGINT)

    failing_once(monkeypatch, "launch", nth, interrupt)
    assert_recovers(KeyboardInterrupt)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def lose(monkeypatch, lost):
    """The next wait finds that so many of the last launches failed."""

    def fail(wait):
        wait()
        raise LaunchFailure("the device fell off the bus", lost)

    afjit.sync()
    failing_once(monkeypatch, "wait", 0, fail)
    monkeypatch.setattr(current(), "failures", [])
    monkeypatch.setattr(current(), "_reported", 0)


def test_the_outputs_of_a_failed_launch_raise_whenever_they_are_read(monkeypatch):
    a = np.arange(1000.0)
    x, overwritten = afjit.array(a), afjit.array(a)
    lose(monkeypatch, 3)
    afjit.eval(earlier := x + 1)
    afjit.eval(spoilt := x * 2)
    afjit.eval(derived := spoilt - 1)
    overwritten[1:] += 1
    afjit.eval(overwritten)
    assert_identical(earlier, a + 1)
    readers = [np.asarray, str, np.sort, lambda y: str(y[3]), lambda y: float(y.sum())]
    readers += [lambda y: np.asarray(y[2:5] + 1), lambda y: y.__setitem__(0, 1) or str(y[1])]
    for array, read in product([spoilt, derived, overwritten] * 2, readers):
        with pytest.raises(DeviceError, match="fell off the bus"):
            read(array)
    afjit.sync()
    assert_identical(x * 2, a * 2)
    spoilt[...] = x
    assert_identical(spoilt, a)


def test_sync_reports_a_failure_that_nobody_has_heard_of(monkeypatch):
    lose(monkeypatch, None)
    afjit.eval(x := afjit.arange(1000) * 2)
    with pytest.raises(DeviceError, match="fell off the bus"):
        afjit.sync()
    afjit.sync()
    with pytest.raises(DeviceError, match="values of this array are lost"):
        x.tolist()


def test_a_failure_in_a_dask_task_reaches_the_reader(monkeypatch):
    lose(monkeypatch, None)
    x = afjit.arange(1000) * 2
    assert _dask._finished_size(x) == 8000
    with pytest.raises(DeviceError, match="fell off the bus"):
        pickle.dumps(x)


def test_a_failed_build(monkeypatch):
    def refuse(*_):
        monkeypatch.undo()
        raise CompileError("refused")

    plans.forget()
    monkeypatch.setattr("afjit.kernels.stored_plans.read", lambda key: None)
    monkeypatch.setattr(current().kernels, "get", refuse)
    assert_recovers(CompileError)


def test_out_of_memory_empties_the_pool_and_tries_again(monkeypatch):
    def refuse(_):
        raise MemoryError

    afjit.eval(afjit.arange(50_000) + 1)
    held = afjit.stats().pool_bytes
    failing_once(monkeypatch, "allocate", 0, refuse)
    x = afjit.arange(7_654_321) + 1
    afjit.eval(x)
    assert afjit.stats().pool_bytes < held and x[-1] == 7_654_321


def test_work_that_the_device_has_no_room_for_runs_in_the_interpreter(monkeypatch, count_launches):
    def refuse(_):
        raise MemoryError

    current().empty_pool()
    monkeypatch.setattr(current().backend, "allocate", refuse)
    with count_launches() as counted:
        assert_identical(afjit.arange(123_456) * 2, np.arange(123_456) * 2)
    assert (counted.launches, counted.interpreted) == (0, 1)


def test_work_that_is_too_large_for_the_device_runs_in_the_interpreter(monkeypatch):
    monkeypatch.setattr(current(), "device", current().device._replace(max_allocation=3000))
    for actual, expected in zip(work(afjit), work(np)):
        assert_identical(actual, expected)


def test_work_that_is_too_large_for_the_host_too_names_its_size():
    with pytest.raises(MemoryError, match="7.28 TiB"):
        afjit.eval(afjit.arange(10**12) + 1)


def test_a_device_without_float64_says_so_and_never_narrows(monkeypatch, count_launches):
    monkeypatch.setattr(current(), "device", current().device._replace(float64=False))
    a = np.array([1, 1 + 2**-40])
    builder._say_that_it_lacks_float64.cache_clear()
    with pytest.raises(RuntimeError, match="has no float64"), pytest.warns(match="afjit info"):
        afjit.eval(afjit.array(a) * 3)
    before = afjit.stats().fallbacks["float64"]
    with afjit.options(strict=False), count_launches() as counted:
        assert_identical(afjit.array(a) * 3, a * 3)
        assert_identical(afjit.array(a, "f4").mean(), np.float32(1))
    assert (afjit.stats().fallbacks["float64"] - before, counted.launches) == (1, 1)
