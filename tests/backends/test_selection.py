"""Which backend and device get chosen, and what is said when there is none."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hand_made import add_constant, run_elementwise, run_python, selected_backend

from afjit.backends import list_devices, open_backend
from afjit.backends.choice import Candidate, choose, describe
from afjit.runtime.backend import DeviceError
from afjit.runtime.settings import settings

sycl_only = pytest.mark.skipif(settings.backend not in (None, "sycl"), reason="about dpctl")

MACHINE = [
    Candidate("pocl", "opencl", "cpu", "pthread", "PoCL", True, 64, "it has no USM"),
    Candidate("xeon", "opencl", "cpu", "Xeon", "Intel(R) OpenCL", True, 8, None),
    Candidate("zero", "level_zero", "gpu", "Max 1100", "Level Zero", True, 448, "no OpenCL C"),
    Candidate("iris", "opencl", "gpu", "Iris Xe", "Intel(R) Graphics", False, 96, None),
    Candidate("max", "opencl", "gpu", "Max 1100", "Intel(R) Graphics", True, 448, None),
]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (None, "max"),
        ("gpu", "max"),
        ("cpu", "xeon"),
        ("opencl", "max"),
        ("opencl:gpu:0", "iris"),
        ("cpu:1", "xeon"),
        ("IRIS", "iris"),
        ("cuda:gpu,cpu", "xeon"),
    ],
)
def test_a_filter_picks_the_best_usable_match(wanted, chosen):
    assert choose(MACHINE, wanted, "SYCL", "Install").handle == chosen


@pytest.mark.parametrize("wanted", ["level_zero:gpu", "pocl", "opencl:gpu:2", "cuda", "gpu:x", "9"])
def test_a_filter_with_no_usable_match_lists_what_there_is(wanted):
    with pytest.raises(DeviceError, match=f"AFJIT_DEVICE='{wanted}'.*Xeon.*no OpenCL C"):
        choose(MACHINE, wanted, "SYCL", "Install")


def test_each_listed_filter_selects_its_device():
    for device, line in zip(MACHINE, describe(MACHINE)):
        assert device.obstacle or choose(MACHINE, line.split()[0], "SYCL", "") is device


def test_numpy_is_no_backend():
    assert open_backend("numpy", None) is None


def test_the_device_in_use_is_listed():
    assert any(selected_backend().device.name in line for line in list_devices())


@pytest.mark.parametrize("name", [None, settings.backend or "sycl"])
def test_a_missing_device_is_an_error(name):
    with pytest.raises(DeviceError, match="AFJIT_DEVICE='no such device'"):
        open_backend(name, "no such device")


@pytest.fixture
def no_drivers(monkeypatch):
    for module in ("dpctl", "pyopencl"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "afjit.backends.opencl.devices", raising=False)


def test_with_nothing_usable_one_warning_says_what_to_install(no_drivers):
    with pytest.warns(RuntimeWarning, match=r"(?s)intel-opencl-rt.*afjit\[opencl\]") as caught:
        assert open_backend(None, None) is None
    assert len(caught) == 1
    assert all("pip install" in line for line in list_devices())


@pytest.mark.parametrize("name", ["sycl", "opencl"])
def test_a_missing_backend_is_an_error(no_drivers, name):
    with pytest.raises(DeviceError, match="pip install"):
        open_backend(name, None)


def test_only_sycl_takes_a_queue():
    with pytest.raises(DeviceError, match="sycl backend"):
        open_backend("opencl", SimpleNamespace(sycl_device=None))


@sycl_only
def test_the_users_queue_is_used_or_its_context():
    import dpctl

    ordered = selected_backend().queue
    assert open_backend(None, ordered).queue is ordered

    context = dpctl.SyclContext(ordered.sycl_device)
    backend = open_backend(None, dpctl.SyclQueue(context, ordered.sycl_device))
    assert backend.queue.is_in_order
    assert backend.queue.sycl_context == context


@sycl_only
def test_kernels_build_without_the_unstable_symbols(monkeypatch):
    queue = selected_backend().queue
    monkeypatch.setattr("afjit.backends.sycl.native._MAKE_BUNDLE", "renamed")
    backend = open_backend("sycl", queue)
    (kernel,), binary = backend.build([add_constant(1)], False)
    assert binary is None
    assert run_elementwise(backend, kernel, np.ones(1, np.float32)) == 2


@sycl_only
def test_after_an_early_dpctl_query_the_advice_works():
    script = """
        import re, dpctl
        dpctl.get_devices()
        from afjit.backends import open_backend
        try:
            print(open_backend("sycl", "cpu").name)
        except RuntimeError as error:
            print(re.search(r"OCL_ICD_FILENAMES=(\\S+)", str(error))[1])
    """
    answer = run_python(script, OCL_ICD_FILENAMES=None)
    # With a system-wide driver there is nothing to mend.
    assert answer == "sycl" or run_python(script, OCL_ICD_FILENAMES=answer) == "sycl"


@pytest.mark.skipif(settings.backend != "opencl", reason="about pyopencl")
def test_opencl_is_chosen_when_dpctl_is_absent():
    script = """
        import sys
        sys.modules["dpctl"] = None
        from afjit.backends import open_backend
        print(open_backend(None, None).name)
    """
    assert run_python(script) == "opencl"
