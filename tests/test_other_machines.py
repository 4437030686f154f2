"""Releases of NumPy, builds of Python and systems other than the one that runs the tests."""

import sysconfig
from pathlib import Path

import pytest
from hand_made import run_python

import afjit
from afjit import _numpy_check

SETUP = Path(__file__).parents[1] / "setup.py"

NEW_NUMPY = """
import contextvars, sys, warnings
import numpy as np
np.__version__ = sys.argv[1]
exec(sys.argv[2])
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    import afjit
    assert afjit.stats().host_runs == afjit.stats().interpreted == 0

    def work(xp):
        x = xp.random.default_rng(0).random((400, 500))
        x[1:] += xp.exp(x[:-1]) * xp.arange(500)
        return x.sum(0) + xp.cumsum(xp.where(x > 9, x, 0.5), 1).mean()

    assert np.asarray(work(afjit)).tobytes() == work(np).tobytes()
    with afjit.options(host_below=None):
        interpreted = afjit.stats().interpreted
        assert np.asarray(work(afjit)).tobytes() == work(np).tobytes()
from numpy._core.multiarray import get_handler_name
print(interpreted > 0, get_handler_name(np.ones(3)), *[w.message for w in caught])
if caught:
    x = afjit.zeros(100_000)
    try:
        with afjit.options(host_below=None), np.errstate(divide="raise"):
            1 / x
    except FloatingPointError:
        print("raised")
"""
CHANGES = {
    "errstate": "np._core.umath._extobj_contextvar = contextvars.ContextVar('unused')",
    "a sum": "np.sum = lambda a, axis=None: np.add.reduce(a[::-1].copy(), axis)",
}


def with_numpy(version, change="pass"):
    # A free-threaded Python has a warning of its own when it turns the GIL on.
    return run_python(NEW_NUMPY, version, change, AFJIT_COMPILE="never", PYTHON_GIL=1)


def test_the_installed_numpy_passes_the_check_of_new_releases(count_launches):
    with count_launches() as counted:
        assert _numpy_check.first_failure(afjit) is None
    assert counted.interpreted and counted.host_runs and not counted.launches


@pytest.mark.skipif(_numpy_check.NUMPY < (2, 3), reason="it cannot pose as a later release")
class TestNewNumpy:
    def test_one_that_passes_is_fused_in_silence(self):
        assert with_numpy("2.99.0") == "True afjit"

    @pytest.mark.parametrize("name", CHANGES)
    def test_one_that_fails_gets_plain_calls_and_one_warning(self, name):
        printed = with_numpy("2.99.0rc1", CHANGES[name])
        assert printed.startswith("False default_allocator") and printed.endswith("raised")
        assert printed.count("not been tested with NumPy 2.99.0rc1") == 1 and name in printed

    def test_a_tested_one_is_not_checked(self):
        assert with_numpy("2.6.9", CHANGES["a sum"]) == "True afjit"


def test_import_is_refused_while_the_gil_is_off():
    script = """
        import sys, sysconfig
        if not sysconfig.get_config_var("Py_GIL_DISABLED"):
            sys._is_gil_enabled = lambda: False
        try:
            import afjit
        except ImportError as error:
            print(error)
    """
    gil = 0 if sysconfig.get_config_var("Py_GIL_DISABLED") else None
    assert "needs the GIL" in run_python(script, PYTHON_GIL=gil)


def test_info_says_that_dpctl_is_missing():
    script = """
        import sys
        sys.modules["dpctl"] = None
        sys.argv[1:] = ["info"]
        from afjit.cli import main
        assert main() == 0
    """
    assert "dpctl is not installed" in run_python(script, AFJIT_BACKEND="numpy")


def from_setup(pretence):
    """What setup.py requires, or why it refuses, with its build tools replaced."""
    script = f"""
        import multiprocessing, os, platform, runpy, shutil, sys, sysconfig
        from unittest.mock import MagicMock
        tools = "numpy Cython Cython.Build Cython.Compiler.Options setuptools setuptools.errors"
        sys.modules.update({{name: MagicMock() for name in tools.split()}})
        sys.modules["setuptools.command.build_ext"] = MagicMock(build_ext=object)
        sys.platform, sys.version_info, platform.machine = "linux", (3, 14), lambda: "x86_64"
        sysconfig.get_config_var = lambda name: 0
        os.chdir({str(SETUP.parent)!r})
        {pretence}
        try:
            runpy.run_path("setup.py")
            print(*sys.modules["setuptools"].setup.call_args.kwargs["install_requires"])
        except SystemExit as refusal:
            print(refusal)
    """
    return run_python(script)


@pytest.mark.parametrize(
    "pretence",
    [
        "sys.version_info = (3, 15)",
        "sysconfig.get_config_var = lambda name: name == 'Py_GIL_DISABLED'",
        "platform.machine = lambda: 'aarch64'",
        "sys.platform = 'darwin'",
    ],
)
def test_dpctl_is_not_required_where_it_has_no_wheel(pretence):
    assert from_setup(pretence) == "numpy>=1.26"


def test_dpctl_is_required_where_it_has_one():
    assert "dpctl>=0.22.1" in from_setup("pass")


def test_windows_is_told_to_use_wsl():
    assert "Install WSL" in from_setup("sys.platform = 'win32'")
