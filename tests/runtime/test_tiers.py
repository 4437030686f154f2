"""When work moves from the interpreter to kernels. Each test is a process with default settings."""

from functools import partial
from textwrap import dedent

import pytest
from hand_made import run_python

#: A loop that is hot after a few turns, since a build is made to look cheap.
LOOP = """
import ctypes, os, random, signal, sys, threading, time, warnings
import afjit, numpy
from afjit.kernels import background
from afjit.runtime import step_kernels
from afjit.runtime.policy import policy

costs = {name: getattr(step_kernels, name) for name in ("DRIVER", "LOAD", "START", "KERNEL")}
vars(step_kernels).update(dict.fromkeys(costs, 1e-3))
building = threading.Event()

def before_each_build(action):
    original = step_kernels._kernels

    def opened(device):
        building.set()
        action()
        return original(device)
    opened.cache_info, step_kernels._kernels = original.cache_info, opened

def with_each_launch(action):
    # `action` takes the place of the driver's call, which it is given.
    backend = step_kernels._kernels(None).backend
    kind = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 9)

    def entry(kernel, original=backend.entry):
        found = original(kernel)
        kept.append(kind(lambda *given: action(lambda: kind(found.enqueue)(*given))))
        return found._replace(enqueue=ctypes.cast(kept[-1], ctypes.c_void_p).value)
    kept, backend.entry = [], entry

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
"""


@pytest.fixture
def run(tmp_path):
    def with_loop(script, **variables):
        return run_python(LOOP + dedent(script), **variables)

    return partial(with_loop, AFJIT_COMPILE=None, AFJIT_CACHE_DIR=tmp_path / "cache")


def test_a_hot_loop_reaches_a_kernel_and_keeps_numpys_bits(run):
    script = """
    until(lambda: any(choice.saving >= 0 for choice in policy.choices.values()))
    print(afjit.stats().launches > 0, afjit.stats().compiles < 5, loop(afjit) == loop(numpy))
    """
    assert run(script) == "True True True"


@pytest.mark.parametrize("delay", [0, 0.02])
def test_the_faster_tier_gets_the_step(run, delay):
    script = f"""
    from afjit.interpreter import blocks

    if {delay}:
        with_each_launch(lambda launch: time.sleep({delay}) or launch())
    else:
        blocks.tune(129, 10**9, 16)
    until(lambda: any(choice.saving >= 0 for choice in policy.choices.values()))
    print(any(choice.uses_kernel for choice in policy.choices.values()))
    """
    assert run(script) == str(not delay)


def test_a_second_run_loads_what_was_hot_as_soon_as_it_sees_it(run, tmp_path):
    first = """
    until(lambda: afjit.stats().launches)
    step_kernels._seen = {
        name: type("Measured", (), dict(name=name, obstacle=None, saving=0.5, spent=9))
        for name in policy.choices
    }
    background.wait()
    print(afjit.stats().compiles > 0)
    """
    second = """
    vars(step_kernels).update(costs)
    until(lambda: any(choice.spent for choice in policy.choices.values()))
    background.wait()
    print(afjit.stats().compiles, afjit.stats().disk_hits > 0)
    """
    assert (run(first), run(second)) == ("True", "0 True")
    for path in (tmp_path / "cache").rglob("*"):
        path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert run(second) == "0 False"


@pytest.mark.parametrize("error", ["ValueError", "MemoryError"])
def test_a_failed_build_leaves_the_program_in_the_interpreter_with_one_warning(run, error):
    script = f"""
    def fail():
        raise {error}("no kernel today")

    before_each_build(fail)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        until(lambda: caught)
        assert loop(afjit) == loop(numpy)
    print(afjit.stats().launches, *[warning.message for warning in caught])
    """
    printed = run(script)
    assert printed.startswith("0 afjit goes on") and printed.count("no kernel today") == 1


def test_a_machine_with_no_device_stays_in_the_interpreter(run):
    script = """
    sys.modules["dpctl"] = sys.modules["pyopencl"] = None
    warnings.simplefilter("error")
    until(lambda: any("no CPU" in (choice.obstacle or "") for choice in policy.choices.values()))
    print(afjit.stats().launches)
    """
    assert run(script, AFJIT_BACKEND=None, AFJIT_DEVICE=None) == "0"


def test_a_launch_that_the_device_refuses_runs_in_the_interpreter(run):
    script = """
    launches = []
    with_each_launch(lambda launch: launches.append(1) or (-5 if len(launches) % 3 else launch()))
    policy.force = lambda: True
    until(lambda: len(launches) > 30)
    print(loop(afjit) == loop(numpy))
    """
    assert run(script) == "True"


def test_a_kernel_with_other_bits_is_found_out_at_its_first_run(run):
    script = """
    from afjit.backends.sycl.backend import SyclBackend

    def miscompiled(self, source, options, original=SyclBackend._compile):
        return original(self, source.replace("_sqrt(", "_abs("), options)

    SyclBackend._compile = miscompiled
    until(lambda: any("other bits" in (each.obstacle or "") for each in policy.choices.values()))
    print(loop(afjit) == loop(numpy))
    """
    assert run(script) == "True"


def test_exit_during_a_build(run):
    assert run("before_each_build(list); until(building.is_set); print('end')") == "end"


@pytest.mark.parametrize("delay", [0, 0.05, 0.3])
def test_fork_while_the_driver_opens(run, delay):
    script = f"""
    before_each_build(list)
    x = afjit.linspace(0, 1, 300_000)
    while not building.is_set():
        x, _ = turn(afjit, x)
    time.sleep({delay})
    warnings.simplefilter("ignore")
    child = os.fork()
    right = loop(afjit, 200) == loop(numpy, 200)
    if not child:
        os._exit(not right)
    print(right, os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(script) == "True 0"


@pytest.mark.parametrize("megabytes", [550, 700, 1500])
def test_a_loop_that_gets_hot_under_a_memory_cap_never_opens_the_driver(run, megabytes):
    script = f"""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, ({megabytes} << 20,) * 2)
    until(lambda: any(choice.is_requested for choice in policy.choices.values()))
    background.wait()
    print("dpctl" in sys.modules)
    """
    assert run(script, OPENBLAS_NUM_THREADS=1, AFJIT_THREADS=2) == "False"


def test_threads_compute_and_write_while_their_kernels_build(run):
    script = """
    from concurrent.futures import ThreadPoolExecutor

    before_each_build(lambda: time.sleep(random.random() * 0.1))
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
