"""After any failure, every array still has its value and later work succeeds."""

import os
import signal
from itertools import count

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.runtime import evaluation
from afjit.runtime.backend import CompileError, DeviceError
from afjit.runtime.queue import current
from afjit.runtime.storage import policy


@pytest.fixture(autouse=True)
def uncut(monkeypatch):
    """Nothing is launched before a test asks for it."""
    monkeypatch.setattr(policy, "suspended", True)


def work(xp):
    """Several kernels, some of which overwrite their inputs."""
    u = xp.asarray(np.arange(600.0).reshape(20, 30))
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


def test_a_failed_build(monkeypatch):
    def refuse(*_):
        monkeypatch.undo()
        raise CompileError("refused")

    evaluation._entries.clear()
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


def test_out_of_memory_names_the_size_and_loses_nothing(monkeypatch):
    def refuse(_):
        raise MemoryError

    current().empty_pool()
    x = afjit.arange(123_456) * 2
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="987,648 bytes"):
        patch.setattr(current().backend, "allocate", refuse)
        afjit.eval(x)
    assert_identical(x, np.arange(123_456) * 2)
    with pytest.raises(MemoryError, match="8,000,000,000,000 bytes"):
        afjit.eval(afjit.arange(10**12) + 1)


def test_a_device_without_float64_says_so_and_never_narrows(monkeypatch, count_launches):
    monkeypatch.setattr(current(), "device", current().device._replace(float64=False))
    a = np.array([1, 1 + 2**-40])
    with pytest.raises(RuntimeError, match="has no float64"):
        afjit.eval(afjit.asarray(a) * 3)
    before = afjit.stats().fallbacks["float64"]
    with afjit.options(strict=False), count_launches() as counted:
        assert_identical(afjit.asarray(a) * 3, a * 3)
        assert_identical(afjit.asarray(a, "f4").mean(), np.float32(1))
    assert (afjit.stats().fallbacks["float64"] - before, counted.launches) == (1, 1)
