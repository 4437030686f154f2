"""Importing numba-dpex and the 2024 releases of Intel's libraries, which alone it works with."""

import os
import warnings
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from afjit.backends.dpex.linking import load_together
from afjit.backends.process_state import environment_kept, signals_kept
from afjit.ir.backend import DeviceError

#: The `dpex` extra pins these exactly, and the rest of Intel's packages to match.
RELEASES = {
    "numba-dpex": "0.23",
    "numba": "0.59",
    "dpctl": "0.17",
    "dpnp": "0.15",
    "numpy": "1.26",
}
_ADVICE = (
    "In an environment of its own, with Python 3.10 or 3.11 on x86-64 Linux, run: "
    "pip install 'afjit[dpex]'"
)

# The wheels do not tell the loader where these are, so they are loaded beforehand.
_FOR_DPCTL = "libintlc.so.5 libimf.so libsvml.so libirng.so libOpenCL.so.1 libsycl.so.7"
_FOR_DPNP = """libtbb.so.12 libmkl_core.so.2 libmkl_tbb_thread.so.2 libmkl_intel_ilp64.so.2
    libmkl_sycl_blas.so.4 libmkl_sycl_lapack.so.4 libmkl_sycl_dft.so.4 libmkl_sycl_vm.so.4
    libmkl_sycl_rng.so.4 libmkl_sycl_stats.so.4"""


def import_dpctl() -> None:
    """Make dpctl importable, having checked that the compiler can follow."""
    for package, release in RELEASES.items():
        try:
            found = metadata.version(package)
        except metadata.PackageNotFoundError:
            raise _unusable(f"needs {package}, which is not installed") from None
        if not f"{found}.".startswith(f"{release}."):
            raise _unusable(f"needs {package} {release}, and {found} is installed")
    _import("dpctl", _FOR_DPCTL)


def import_numba_dpex() -> None:
    _import("numba_dpex", _FOR_DPNP)


def _import(module: str, libraries: str) -> None:
    variables = dict(os.environ)
    try:
        with signals_kept(), environment_kept(), warnings.catch_warnings():
            # About their own source, and nothing that a user could act on.
            warnings.simplefilter("ignore")
            _preload(libraries)
            import_module(module)
    except (ImportError, OSError) as error:
        raise _unusable(f"needs {module}, which cannot be imported ({error})") from error
    finally:
        # dpnp sets variables, which child processes would inherit.
        for name in {name for name, _ in os.environ.items() - variables.items()}:
            if name in variables:
                os.environ[name] = variables[name]
            else:
                del os.environ[name]


@cache
def _preload(names: str) -> None:
    try:
        files = metadata.files("intel-sycl-rt") or []
    except metadata.PackageNotFoundError:
        return  # conda's builds and Intel's own installer need no help.
    folder = next((Path(str(f.locate())).parent for f in files if f.name == "libsycl.so.7"), None)
    if folder:
        load_together([folder / name for name in names.split()])


def _unusable(reason: str) -> DeviceError:
    return DeviceError(f"the dpex backend {reason}.\n{_ADVICE}")
