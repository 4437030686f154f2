"""When work moves from the interpreter to kernels. Each test is a process with default settings."""

from functools import partial
from textwrap import dedent

import pytest
from hand_made import run_python

#: A loop that is hot after a few turns, since a build is made to look cheap.
LOOP = """
import ctypes, os, random, signal, sys, threading, time, warnings
import afjit, numpy
from afjit.kernels import requests
from afjit.runtime import step_kernels
from afjit.runtime.policy import policy

step_kernels.START, step_kernels.PATIENCE = 1e-3, 0

def states():
    return {choice.obstacle or choice.state for choice in policy.choices.values()}

def in_the_compiler(code):
    requests._CHILD = requests._CHILD.replace("serve()", code + "\\nserve()")

def turn(xp, x):
    x = 3.9 * x * (1 - x) / (1 + 1e-9 * xp.sqrt(xp.roll(x, 1) + 1))
    return x, float(xp.exp(x[:2000]).sum())

def loop(xp, turns=60):
    x, totals = xp.linspace(0, 1, 300_000), []
    for _ in range(turns):
        x, total = turn(xp, x)
        totals.append(total)
    return totals

def until(done):
    expected = loop(numpy)
    while not done():
        assert loop(afjit) == expected
        requests.wait()
"""


@pytest.fixture
def run(tmp_path):
    def with_loop(script, **variables):
        return run_python(LOOP + dedent(script), **variables)

    return partial(with_loop, AFJIT_COMPILE=None, AFJIT_CACHE_DIR=tmp_path / "cache")


def test_a_hot_loop_reaches_a_kernel_and_never_opens_the_driver(run):
    script = """
    until(lambda: afjit.stats().launches)
    print(0 < afjit.stats().compiles < 9, loop(afjit) == loop(numpy), "dpctl" in sys.modules)
    """
    assert run(script) == "True True False"


def test_a_kernel_that_is_slower_is_not_used(run):
    slow = (
        "from afjit.backends.sycl.backend import SyclBackend as B; original = B._compile; "
        "B._compile = lambda self, source, options: original(self, source.replace("
        "'#pragma clang loop vectorize(assume_safety)', 'for (volatile int n = 0; n < 50; n++)'"
        "), options)"
    )
    script = f"""
    in_the_compiler({slow!r})
    until(lambda: "no faster" in states())
    print(loop(afjit) == loop(numpy), "faster" in states())
    """
    assert run(script) == "True False"


def test_a_second_run_has_its_kernels_at_once(run, tmp_path):
    first = """
    step_kernels.START = 1e9
    loop(afjit, 200)
    step_kernels.START = 0
    print(afjit.stats().launches)
    """
    second = """
    step_kernels.START = 1e9
    requests.wait()
    same = loop(afjit, 100) == loop(numpy, 100)
    print(same, afjit.stats().compiles, afjit.stats().disk_hits > 0, afjit.stats().launches > 0)
    """
    assert (run(first), run(second)) == ("0", "True 0 True True")
    for path in (tmp_path / "cache").rglob("*"):
        path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert run(second) == "True 0 False False"


def test_one_kernel_serves_every_length(run):
    script = """
    until(lambda: afjit.stats().launches)
    before = afjit.stats()
    for size in range(400_000, 400_020):
        ours, theirs = (turn(xp, xp.array(numpy.linspace(0, 1, size))) for xp in (afjit, numpy))
        assert numpy.array_equal(ours[0], theirs[0])
    print(afjit.stats().launches - before.launches >= 20)
    """
    assert run(script) == "True"


@pytest.mark.parametrize("failure", ["raise MemoryError", "os.abort()"])
def test_a_compiler_that_fails_costs_only_speed_and_is_given_up(run, failure):
    script = f"""
    warnings.simplefilter("error")
    in_the_compiler({failure!r})
    until(lambda: step_kernels._unanswered == step_kernels._ATTEMPTS)
    print(loop(afjit) == loop(numpy), afjit.stats().launches)
    """
    assert run(script) == "True 0"


def test_a_machine_with_no_device_stays_in_the_interpreter(run):
    script = """
    sys.modules["dpctl"] = sys.modules["pyopencl"] = None
    warnings.simplefilter("error")
    until(lambda: any("no SYCL device" in state for state in states()))
    print(afjit.stats().launches)
    """
    assert run(script, AFJIT_BACKEND=None, AFJIT_DEVICE=None) == "0"


def test_a_cache_that_cannot_be_written_leaves_the_work_in_the_interpreter(run, tmp_path):
    (tmp_path / "file").touch()
    script = "print(loop(afjit, 300) == loop(numpy, 300), afjit.stats().launches)"
    assert run(script, AFJIT_CACHE_DIR=tmp_path / "file" / "cache") == "True 0"


def test_a_kernel_with_other_bits_is_found_out_before_its_first_run(run):
    wrong = (
        "from afjit.backends.sycl.backend import SyclBackend as B; original = B._compile; "
        "B._compile = lambda self, source, options: "
        "original(self, source.replace('= sqrt(', '= fabs('), options)"
    )
    script = f"""
    in_the_compiler({wrong!r})
    until(lambda: "other bits" in states())
    print(loop(afjit) == loop(numpy))
    """
    assert run(script) == "True"


def test_the_program_neither_waits_for_the_compiler_nor_has_it_as_a_child(run, tmp_path):
    stalling = f"import time\nwhile os.path.exists({str(tmp_path / 'busy')!r}): time.sleep(0.1)"
    script = f"""
    in_the_compiler({stalling!r})
    while not requests.is_building():
        loop(afjit)
    try:
        os.wait()
    except ChildProcessError:
        print("end")
    """
    (tmp_path / "busy").touch()
    try:
        assert run(script) == "end"
    finally:
        (tmp_path / "busy").unlink()


def test_fork_while_kernels_are_built(run):
    script = """
    while not requests.is_building():
        loop(afjit)
    child = os.fork()
    until(lambda: afjit.stats().launches)
    if not child:
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(script) == "0"


@pytest.mark.parametrize("megabytes", [550, 700, 1500])
def test_a_loop_that_gets_hot_under_a_memory_cap_goes_on(run, megabytes):
    script = f"""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, ({megabytes} << 20,) * 2)
    until(lambda: any(choice.is_requested for choice in policy.choices.values()))
    print(loop(afjit) == loop(numpy))
    """
    assert run(script, OPENBLAS_NUM_THREADS=1, AFJIT_THREADS=2) == "True"


def test_threads_compute_and_write_while_their_kernels_build(run):
    script = """
    from concurrent.futures import ThreadPoolExecutor

    sys.setswitchinterval(1e-5)

    def solve(xp):
        grid = xp.arange(1_200_000).reshape(4, -1) % 1009

        def step(row):
            totals = []
            for turn in range(40):
                grid[row] = (grid[row] * (row + 2) + turn) % 1009
                totals.append(int(grid[row].sum()))
            return totals

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(step, range(4))), grid.tolist()

    # How the threads interleave decides the graphs, and so how soon one of them is hot.
    expected = solve(numpy)
    while not afjit.stats().launches:
        assert solve(afjit) == expected
        requests.wait()
    print(afjit.stats().interpreted > 0)
    """
    assert run(script, AFJIT_HOST_BELOW=25_000) == "True"


@pytest.mark.parametrize("compile", ["never", "auto", "always"])
def test_a_write_that_a_signal_interrupts_happens_whole_or_not_at_all(run, compile):
    script = """
    policy.force = __import__("itertools").cycle([True, False, True]).__next__

    class Interrupt(BaseException):
        pass

    def interrupt(*_):
        if armed:
            raise Interrupt

    def step(x):
        x[1:] = (x[1:] * 3 + (x[:-1] if turn % 2 else 1)) % 1009
        return int(x[-1])

    signal.signal(signal.SIGALRM, interrupt)
    sys.unraisablehook = lambda _: None
    random.seed(0)
    model, interrupts, armed = numpy.arange(60_000), 0, False
    x = afjit.array(model)
    for turn in range(1500):
        before = model.copy()
        step(model)
        try:
            armed = True
            signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-6, -3))
            step(x)
            armed = False
        except Interrupt:
            armed, interrupts = False, interrupts + 1
            if numpy.array_equal(numpy.array(x), before):
                model = before
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert numpy.array_equal(numpy.array(x), model)
    print(interrupts > 100)
    """
    assert run(script, AFJIT_COMPILE=compile) == "True"


def test_the_interpreter_runs_out_of_memory_and_loses_nothing(run):
    script = """
    import resource

    def record(xp):
        grid = xp.arange(6e6).reshape(2000, 3000) % 1009
        old = grid * 2
        grid[1:] += grid[:-1]
        grid[:, ::2] *= 3
        joined = xp.concatenate([grid, old])
        return grid, old, joined.cumsum(1), joined.max(0)

    expected, results = record(numpy), record(afjit)
    limits, failures = resource.getrlimit(resource.RLIMIT_AS), 0
    while True:
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 20_000_000 * (failures + 1), limits[1]))
        try:
            afjit.eval(*results)
            break
        except MemoryError:
            failures += 1
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
    print(failures > 1, all(map(numpy.array_equal, map(numpy.array, results), expected)))
    """
    assert run(script, AFJIT_COMPILE="never") == "True True"


@pytest.mark.parametrize("size", [100, 1_000_000])
def test_a_short_program_never_opens_the_driver(size):
    script = f"""
    import sys, afjit
    x = afjit.arange({size}.0)
    float((afjit.sin(x) * x + 1).sum())
    print({{"dpctl", "pyopencl", "afjit.kernels.plan"}} & set(sys.modules))
    """
    assert run_python(script, AFJIT_COMPILE=None, AFJIT_BACKEND=None, AFJIT_DEVICE=None) == "set()"


def test_ctrl_c_ends_a_long_sweep_at_once_and_loses_nothing(run):
    script = """
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    x = afjit.arange(10**13) < 0
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        x.any()
    except KeyboardInterrupt:
        print(x[5:9].tolist() == [False] * 4, loop(afjit, 3) == loop(numpy, 3))
    """
    assert run(script) == "True True"
