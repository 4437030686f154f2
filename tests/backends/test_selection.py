"""Which backend and device get chosen, and what is said when there is none."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hand_made import add_constant, run_elementwise, run_python, selected_backend

from afjit import backends
from afjit.backends import list_devices, open_backend
from afjit.backends.choice import Candidate, choose, describe
from afjit.base.settings import settings
from afjit.ir.backend import DeviceError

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


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        ("iris xeon", "xeon"),
        ("gen9 xeon", "xeon"),
        ("iris gen9", "gen9"),
        ("iris", "iris"),
        ("new-pocl xeon", "xeon"),
        ("iris new-pocl", "new-pocl"),
    ],
)
def test_the_default_is_a_gpu_only_if_it_has_float64_and_its_own_memory(present, chosen):
    devices = [
        Candidate("gen9", "opencl", "gpu", "UHD 630", "Intel(R) Graphics", True, 24, None, True),
        Candidate("new-pocl", "opencl", "cpu", "cpu-haswell", "PoCL", True, 8, None),
        *MACHINE,
    ]
    devices = [device for device in devices if device.handle in present.split()]
    assert choose(devices, None, "SYCL", "Install").handle == chosen


@pytest.mark.parametrize("reachable", [True, False])
def test_a_card_that_sycl_does_not_list_is_used_or_pointed_out(reachable, monkeypatch):
    card = Candidate("h100", "opencl", "gpu", "H100", "NVIDIA CUDA", True, 132, None)
    monkeypatch.setattr(backends, "_CARDS", {__file__: "NVIDIA"})
    monkeypatch.setattr("afjit.backends.opencl.candidates", lambda: [card] * reachable)
    assert backends._automatic(None)[0] == ("opencl" if reachable else "sycl")
    assert ("NVIDIA GPU that afjit cannot reach" in list_devices()[-1]) != reachable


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
    assert binary is None and "no kernel cache" in backend.notices[0]
    assert run_elementwise(backend, kernel, np.ones(1, np.float32)) == 2


@sycl_only
def test_binaries_load_under_either_name_of_dpctls_capsule(monkeypatch):
    from dpctl.program import _program

    (name,) = {"SyclProgram_Make", "SyclKernelBundle_Make"} & _program.__pyx_capi__.keys()
    capsule = _program.__pyx_capi__[name]
    for name in ("SyclProgram_Make", "SyclKernelBundle_Make"):
        monkeypatch.setattr(_program, "__pyx_capi__", {name: capsule})
        backend = open_backend("sycl", None)
        kernel = backend.load(
            backend.build([add_constant(1)], False)[1], backend.label(add_constant(1))
        )
        assert run_elementwise(backend, kernel, np.ones(1, np.float32)) == 2
        assert backend.device.sub_group and not backend.notices


@sycl_only
def test_a_dpctl_that_leaks_is_refused(monkeypatch):
    monkeypatch.setattr("dpctl.__version__", "0.22.0+3.gabc")
    with pytest.raises(DeviceError, match="needs dpctl 0.22.1 or later, and this is 0.22.0"):
        open_backend("sycl", None)


@sycl_only
def test_a_cpu_is_known_to_share_the_hosts_memory():
    from afjit.backends.sycl.native import shares_host_memory

    assert shares_host_memory(selected_backend().queue.sycl_device)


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
