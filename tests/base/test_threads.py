"""How many threads afjit uses, and how its workers behave."""

import os
import platform
import sys

import pytest
from hand_made import run_python

import afjit
from afjit.base import threads
from afjit.base.settings import settings

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, or calls glibc")

SWEEPS = """
import os, time, numpy, afjit
def tasks():
    return set(os.listdir("/proc/self/task"))
def sweep(size=1_000_000):
    return float(afjit.exp(afjit.arange(size) / size).sum())
"""


def run(script, **variables):
    unset = dict.fromkeys(["AFJIT_THREADS", *threads._VARIABLES])
    variables = unset | {"AFJIT_COMPILE": "never", "OPENBLAS_NUM_THREADS": 1} | variables
    return run_python(SWEEPS + script, **variables)


@pytest.fixture
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(threads, "container_quota", lambda: None)
    monkeypatch.setattr(settings, "threads", None)
    for name in threads._VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("sixteen_cores")
class TestCount:
    def test_follows_the_affinity_at_that_moment(self, monkeypatch):
        assert threads.cores() == 16
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 5, 7})
        assert threads.cores() == 3

    def test_is_the_number_of_cores_on_a_system_with_no_affinity(self, monkeypatch):
        monkeypatch.delattr(os, "sched_getaffinity")
        monkeypatch.setattr(os, "cpu_count", lambda: 10)
        assert threads.cores() == 10

    @pytest.mark.parametrize(
        "text, count", [("3", 3), (" 4,2", 4), ("99", 16), ("0", 16), ("", 16), ("many", 16)]
    )
    def test_is_limited_by_omp_num_threads(self, text, count, monkeypatch):
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert threads.cores() == count

    def test_is_limited_by_the_container(self, monkeypatch):
        monkeypatch.setattr(threads, "container_quota", lambda: 2)
        assert threads.cores() == 2

    def test_is_what_options_say_inside_their_block(self, monkeypatch):
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        with afjit.options(threads=5):
            assert threads.cores() == 5
        assert threads.cores() == 2

    def test_is_limited_by_threadpoolctl_until_its_block_ends(self, monkeypatch):
        threadpoolctl = pytest.importorskip("threadpoolctl")
        with threadpoolctl.threadpool_limits(1):
            assert threads.cores() == 1
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
        pools = {pool["user_api"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        assert pools["afjit"] == 3


@pytest.mark.parametrize("count", [0, -1, 1.5, "all"])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="1 or more"), afjit.options(threads=count):
        pass


def version_1(group, quota):
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


GROUPS = {
    "v2": ("0::/", {"cpu.max": "200000 100000"}, 2),
    "v2, part of a core": ("0::/", {"cpu.max": "150000 100000"}, 2),
    "v2, no limit": ("0::/", {"cpu.max": "max 100000"}, None),
    "v2, a stricter parent": ("0::/a/b", {"a/cpu.max": "300 100", "a/b/cpu.max": "800 100"}, 3),
    "v1": ("5:memory:/a\n4:cpu,cpuacct:/a", version_1("a", 400_000), 4),
    "v1, no limit": ("4:cpu,cpuacct:/a", version_1("a", -1), None),
    "v1, mounted at its own group": ("4:cpu,cpuacct:/docker/a", version_1(".", 50_000), 1),
    "no files": ("0::/a", {}, None),
}


@pytest.mark.parametrize("name", GROUPS)
def test_container_quota(name, tmp_path):
    membership, limits, expected = GROUPS[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in limits.items()}
    for path, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert threads.container_quota(str(tmp_path)) == expected


def test_a_system_with_no_control_groups_has_no_quota(tmp_path):
    assert threads.container_quota(str(tmp_path)) is None


@on_linux
@pytest.mark.parametrize(
    "variables, helpers",
    [
        ({"AFJIT_THREADS": 1}, "0"),
        ({"OMP_NUM_THREADS": 1}, "0"),
        ({"AFJIT_THREADS": 3, "OMP_NUM_THREADS": 1}, "2"),
    ],
)
def test_a_sweep_starts_the_threads_that_the_variables_allow(variables, helpers):
    assert run("before = tasks()\nsweep()\nprint(len(tasks() - before))", **variables) == helpers


@on_linux
def test_a_sweep_wakes_only_the_threads_that_it_uses():
    script = """
def sleeps(task):
    with open(f"/proc/self/task/{task}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("voluntary"))
before = tasks()
sweep(4_000_000)
helpers, x = tasks() - before, afjit.array(numpy.arange(40_000.0))
time.sleep(0.1)
start = {task: sleeps(task) for task in helpers}
for _ in range(100):
    float((x * 2 + 1).sum())
    time.sleep(0.001)
print(len(helpers), sum(sleeps(task) - start[task] > 5 for task in helpers))
"""
    started, woken = map(int, run(script, AFJIT_THREADS=32).split())
    assert started == 31 and woken < 8


@on_linux
def test_workers_round_as_their_caller_does():
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    script = f"""
import ctypes
set_rounding, x = ctypes.CDLL("libm.so.6").fesetround, numpy.arange(2_000_000.0)
results = []
for mode in ({upward}, 0, {upward}):
    set_rounding(mode)
    results.append(x / 3 + 0.1)
    for _ in range(3):
        assert (numpy.array(afjit.array(x) / 3 + 0.1) == results[-1]).all(), mode
set_rounding(0)
print((results[0] != results[1]).any(), len(tasks()) >= 4)
"""
    assert run(script, AFJIT_THREADS=4) == "True True"


@on_linux
def test_a_fork_finds_no_thread_to_warn_of():
    script = """
import warnings
expected = sweep()
# So much idle memory starts the thread that gives it back.
numpy.ones(8_000_000)
assert len(tasks()) >= 4
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(5):
        child = os.fork()
        if not child:
            os._exit(sweep() != expected)
        assert os.waitpid(child, 0)[1] == 0 and len(tasks()) == 1
        assert sweep() == expected
print([str(warning.message) for warning in caught])
"""
    assert run(script, AFJIT_THREADS=4) == "[]"


@on_linux
@pytest.mark.skipif(os.environ.get("AFJIT_BACKEND") == "numpy", reason="it needs a device")
def test_a_cpu_device_has_the_threads_that_the_variables_allow():
    pytest.importorskip("dpctl")
    script = """
def work():
    files = [open(f"/proc/self/task/{task}/schedstat") for task in sorted(tasks())]
    return [int(file.read().split()[0]) for file in files]
# A thread that waits spins for a few milliseconds, which is nothing beside a kernel this long.
sweep(400_000_000)
before = work()
sweep(400_000_000)
shares = [after - start for after, start in zip(work(), before)]
print(max(shares) > sum(shares) * 2 / 3)
"""
    assert run(script, AFJIT_THREADS=1, AFJIT_COMPILE="always") == "True"
