"""Every test runs on the real device, with the small-work path off and fallbacks forbidden."""

import os
import signal
from contextlib import contextmanager
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import afjit
from afjit.runtime.policy import policy
from afjit.runtime.queue import current

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--schedule", choices=["cpu", "gpu"], help="force a schedule on the device")
    parser.addoption("--programs", type=int, default=160, help="random programs on the device")


@contextmanager
def forced_schedule(name):
    queue = current()
    device = queue.device
    if name is not None:
        queue.device = device._replace(gpu=name == "gpu")
    try:
        yield
    finally:
        queue.device = device


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Kernels on disk are shared by this run alone. Subprocesses use them, and use them at once."""
    folder = tmp_path_factory.mktemp("kernels")
    with pytest.MonkeyPatch.context() as patch, afjit.options(cache_dir=folder):
        patch.setenv("AFJIT_CACHE_DIR", str(folder))
        patch.setenv("AFJIT_COMPILE", "always")
        yield folder


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def on_device(request):
    # Or what earlier tests did would decide whether small work is lazy.
    policy.pause, policy.credit = 0, inf
    with afjit.options(host_below=0, strict=True):
        if os.environ.get("AFJIT_BACKEND") == "numpy":
            yield
            return
        assert current() is not None, "the tests need a device; `afjit info` says what is missing"
        assert current().backend.name == os.environ.get("AFJIT_BACKEND", current().backend.name)
        with forced_schedule(request.config.getoption("--schedule")):
            yield


@pytest.fixture(params=["cpu", "gpu"])
def either_schedule(request, on_device):
    with forced_schedule(request.param):
        yield


@pytest.fixture
def default_settings(on_device):
    """What a user gets: small work in NumPy, and fallbacks allowed."""
    with afjit.options(host_below=None, strict=False):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def count_launches():
    """A context manager whose value has the `launches` and `compiles` of its block afterwards."""

    @contextmanager
    def counting():
        before, counted = afjit.stats(), SimpleNamespace()
        yield counted
        after = afjit.stats()
        counted.launches = after.launches - before.launches
        counted.compiles = after.compiles + after.disk_hits - before.compiles - before.disk_hits
        counted.host_runs = after.host_runs - before.host_runs
        counted.interpreted = after.interpreted - before.interpreted

    return counting
