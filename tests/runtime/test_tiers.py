"""When work moves from the interpreter to kernels. Each test is a process with default settings."""

from functools import partial
from textwrap import dedent

import pytest
from hand_made import run_python

#: A loop that is hot after a few turns, since everything is made cheap.
LOOP = """
import os, random, signal, sys, threading, time, warnings
import afjit, numpy
from afjit.runtime import builder, heat
from afjit.kernels import kernels

heat.DRIVER, heat.KERNEL, heat.COMPILE, heat.PLAN = 4e7, 1e6, 1e4, 1e4
building = threading.Event()

def before_each_build(action):
    def build(tasks, original=builder.build):
        building.set()
        action()
        return original(tasks)
    builder.build = build

def turn(xp, x):
    x = xp.sin(x) * 1.5 + xp.exp(-x * x)
    return x, float(x.sum())

def loop(xp, turns=30):
    x, totals = xp.linspace(0, 1, 100_000), []
    for _ in range(turns):
        x, total = turn(xp, x)
        totals.append(total)
    return totals

def until_it_builds():
    x = afjit.linspace(0, 1, 100_000)
    while not building.wait(0.05):
        x, _ = turn(afjit, x)
"""


@pytest.fixture
def run(tmp_path):
    def with_loop(script, **variables):
        return run_python(LOOP + dedent(script), **variables)

    return partial(with_loop, AFJIT_COMPILE=None, AFJIT_CACHE_DIR=tmp_path / "cache")


def test_a_program_repeats_whatever_the_timing_and_the_cache(run):
    script = """
    before_each_build(lambda: time.sleep(random.random() * float(os.environ["DELAY"])))
    totals = loop(afjit)
    assert numpy.allclose(totals, loop(numpy), rtol=1e-9)
    stats = afjit.stats()
    assert stats.launches and stats.interpreted
    print(stats.launches, stats.interpreted, *map(float.hex, totals))
    """
    assert len({run(script, DELAY=delay) for delay in (0.3, 0, 1)}) == 1


def test_a_second_process_neither_plans_nor_prints_source(run, tmp_path):
    script = """
    from afjit.backends import from_source
    if "SECOND" in os.environ:
        builder.make_plan = from_source.render = None
    warnings.simplefilter("error")
    print(loop(afjit)[-1], afjit.stats().launches, afjit.stats().compiles > 0)
    """
    first = run(script)
    assert first.endswith("True") and run(script, SECOND=1) == first.replace("True", "False")
    for path in (tmp_path / "cache").rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert run(script) == first


@pytest.mark.parametrize("error", ["ValueError", "MemoryError"])
def test_a_failed_build_leaves_the_program_in_the_interpreter_with_one_warning(run, error):
    script = f"""
    def fail():
        raise {error}("no kernel today")

    before_each_build(fail)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert loop(afjit, 60) == loop(numpy, 60)
    print(afjit.stats().launches, *[warning.message for warning in caught])
    """
    printed = run(script)
    assert printed.startswith("0 afjit goes on") and printed.count("no kernel today") == 1


def test_a_machine_with_no_device_says_so_once(run):
    script = """
    sys.modules["dpctl"] = sys.modules["pyopencl"] = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert loop(afjit, 60) == loop(numpy, 60)
    print(afjit.stats().launches, len(caught), "device" in str(caught[0].message))
    """
    assert run(script, AFJIT_BACKEND=None, AFJIT_DEVICE=None) == "0 1 True"


def test_exit_during_a_build(run):
    assert run("before_each_build(list); until_it_builds(); print('end')") == "end"


def test_fork_during_a_build(run):
    script = """
    before_each_build(lambda: time.sleep(0.2))
    until_it_builds()
    warnings.simplefilter("ignore")
    child = os.fork()
    right = numpy.allclose(loop(afjit), loop(numpy), rtol=1e-9)
    if not child:
        os._exit(not right)
    print(right, os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(script) == "True 0"


def test_ctrl_c_ends_a_wait_for_a_build_and_loses_nothing(run):
    script = """
    interrupted = threading.Event()

    def interrupt():
        if not interrupted.is_set():
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGINT)
            interrupted.wait()

    before_each_build(interrupt)
    try:
        loop(afjit, 10**6)
    except KeyboardInterrupt:
        interrupted.set()
    print(numpy.allclose(loop(afjit), loop(numpy), rtol=1e-9), afjit.stats().launches > 0)
    """
    assert run(script) == "True True"


def test_threads_compute_and_write_while_their_kernels_build(run):
    script = """
    from concurrent.futures import ThreadPoolExecutor

    before_each_build(lambda: time.sleep(random.random() * 0.1))
    sys.setswitchinterval(1e-5)

    def solve(xp):
        grid = xp.arange(400_000).reshape(4, -1) % 1009

        def step(row):
            totals = []
            for turn in range(150):
                grid[row] = (grid[row] * (row + 2) + turn) % 1009
                totals.append(int(grid[row].sum()))
            return totals

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(step, range(4))), grid.tolist()

    # How the threads interleave decides the graphs, and so how soon one of them is hot.
    expected = solve(numpy)
    while not afjit.stats().launches:
        assert solve(afjit) == expected
    print(afjit.stats().interpreted > 0)
    """
    assert run(script, AFJIT_HOST_BELOW=25_000) == "True"


@pytest.mark.parametrize("compile", ["never", "auto", "always"])
def test_a_write_that_a_signal_interrupts_happens_whole_or_not_at_all(run, compile):
    script = """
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
    x = afjit.asarray(model)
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


@pytest.mark.parametrize("threshold", [None, 25_000])
def test_a_small_grid_that_is_stepped_for_long_fuses_unless_the_user_set_a_threshold(threshold):
    script = """
    import afjit, numpy

    def solve(xp):
        u = xp.ones((128, 128)) * xp.arange(128)
        for _ in range(1500):
            around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
            u = u + 0.1 * (around - 4 * u) + 0.01 * u / (1 + u * u)
            peak = u.max()
        try:
            with xp.errstate(divide="raise"):
                1 / (u - u)
        except FloatingPointError:
            return type(peak), peak, u.tolist()

    assert solve(afjit) == solve(numpy) != None
    print(afjit.stats().interpreted > 100)
    """
    printed = run_python(script, AFJIT_COMPILE=None, AFJIT_HOST_BELOW=threshold)
    assert printed == str(threshold is None)
