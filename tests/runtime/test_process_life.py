"""Threads, forks, signals, exit and other libraries, each in a process of its own where needed."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from hand_made import run_python
from oracle import assert_identical

import afjit

LONG_WORK = """
import afjit, numpy
x = afjit.asarray(numpy.ones(4_000_000), copy=False)
def long_work():
    y = x
    for _ in range(20):
        y = afjit.sin(y)
    afjit.eval(y)
    return y
"""


def test_threads_share_pending_arrays(rng):
    a = rng.integers(0, 9, (40, 500))
    for _ in range(5):
        shared = (afjit.array(a) * 3).cumsum(0) + 1

        def work(k, shared=shared):
            own = shared - k
            for _ in range(5):
                own[1:] += shared[:-1]
            return np.array(own.sum(0))

        with ThreadPoolExecutor(8) as pool:
            for k, result in enumerate(pool.map(work, range(16))):
                assert_identical(result, work(k, (a * 3).cumsum(0) + 1))


def test_pending_arrays_go_to_a_spawned_process_and_back():
    pending = afjit.arange(100_000) + 1
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply(afjit.negative, (pending,))
    assert_identical(result, -np.arange(1, 100_001))


def test_a_child_forked_with_work_in_flight_can_read_it():
    script = """
import os
y = long_work()
if os.fork() == 0:
    os._exit(int(not 0.3 < y[0] < 0.4))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(LONG_WORK + script) == "0"


def test_exit_with_kernels_running_and_their_memory_dropped():
    assert run_python(LONG_WORK + "long_work(); long_work(); del x; print('end')") == "end"


def test_ctrl_c_ends_a_long_evaluation_and_loses_nothing():
    script = """
import os, signal, threading
expected = long_work()[0]
results = [long_work() for _ in range(3)]
try:
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    for _ in range(2000):
        results[0] = long_work()
        afjit.sync()
except KeyboardInterrupt:
    print(all(y[-1] == expected for y in results), long_work()[0] == expected)
"""
    assert run_python(LONG_WORK + script) == "True True"


def test_importing_touches_no_device_and_leaves_the_environment_alone():
    script = """
    import os, sys
    before = dict(os.environ)
    import afjit
    afjit.ones(5).sum()
    print(before == dict(os.environ), {"dpctl", "pyopencl", "scipy"} & set(sys.modules))
    """
    assert run_python(script) == "True set()"


@pytest.mark.parametrize("library", ["torch", "numba", "dpnp"])
@pytest.mark.parametrize("first", [True, False])
def test_importing_before_and_after_other_runtimes(library, first):
    if find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    script = f"""
    {f"import {library}" * first}
    import afjit
    before = int(afjit.arange(10**5).sum())
    import {library}
    print(before, int((afjit.arange(10**5) * 2).max()), afjit.stats().launches)
    """
    assert run_python(script) == "4999950000 199998 4"
