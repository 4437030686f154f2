"""Asking for kernels to be built, through files in the disk cache, and loading them once they are.

One compiler serves a cache at a time. It runs only on time that no other process wants, and ends
when nothing is requested, which may be shortly after the program has.
"""

import marshal
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec

import numpy as np

from afjit.base.settings import settings
from afjit.base.version import VERSION
from afjit.interpreter.groups import Image
from afjit.kernels import disk_cache
from afjit.kernels.forms import Form

#: Raise this when the kernel for a form, or its recipe, changes.
_EDITION = "sweeps 2"
_CHILD = """
import os, resource, sys
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.path[:] = sys.argv[1:]
from afjit.kernels.compiler import serve
serve()
os._exit(0)
"""
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "CL_CONFIG_CPU_TBB_NUM_WORKERS"), "1")


@cache
def _machine() -> str:
    """All that decides a kernel besides its form. Machines may share a home folder."""
    with open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
    disabled = os.environ.get("NPY_DISABLE_CPU_FEATURES")
    return f"{_EDITION} {VERSION} {np.__version__} {marshal.version} {flags} {disabled}"


@cache
def can_build() -> bool:
    """In a frozen or embedded program, the executable is not Python."""
    is_python = os.path.basename(sys.executable or "").startswith("python")
    has_modules = all(map(_can_import, ("dpctl", "elftools")))
    return is_python and has_modules and os.path.exists("/proc/cpuinfo")


def _can_import(name: str) -> bool:
    return sys.modules[name] is not None if name in sys.modules else find_spec(name) is not None


def key_of(packed_form: bytes) -> str:
    return disk_cache.key(packed_form.hex(), False, _machine())


def size_of(form: Form) -> int:
    return sum(len(code) for code, _ in form[3])


def find(key: str) -> tuple[Image, tuple[object, ...]] | str | None:
    """A kernel's code and recipe, or why there can be none. None if it has not been built."""
    binary = disk_cache.read([key]).get(key)
    if binary is None:
        return None
    image, entries = _loaded(binary)
    entry = entries[key]
    return entry if isinstance(entry, str) else (image, entry)


@lru_cache(maxsize=16)
def _loaded(binary: bytes) -> tuple[Image, dict[str, tuple[object, ...] | str]]:
    content, relocations, entries = marshal.loads(binary)
    return Image(content, relocations), entries


def submit(forms: Mapping[str, Form]) -> None:
    """These are built in this order."""
    disk_cache.write_request(marshal.dumps(list(forms.items())), _machine())


def take() -> list[tuple[str, Form]]:
    """Remove the requests for this machine, and give those that have not been built."""
    found = [
        each for content in disk_cache.take_requests(_machine()) for each in marshal.loads(content)
    ]
    built = disk_cache.read([key for key, _ in found])
    return [(key, form) for key, form in dict(found).items() if key not in built]


def start_compiler() -> bool:
    """False if one is running already, or none can be started."""
    import subprocess

    with suppress(OSError), disk_cache.locked(wait=False) as lock:
        variables = {k: v for k, v in os.environ.items() if not k.startswith("AFJIT_")}
        paths = [os.path.abspath(path) for path in sys.path if isinstance(path, str)]
        # Through a shell that ends at once, so that the program has no child to wait for.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "afjit", sys.executable, "-c", _CHILD, *paths],
            env=variables | _ONE_THREAD | {"AFJIT_CACHE_DIR": str(settings.cache_dir)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            pass_fds=[lock],
        )
        return True
    return False


def is_building() -> bool:
    try:
        with disk_cache.locked(wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def wait() -> None:
    """Return when no compiler is running."""
    with suppress(OSError), disk_cache.locked(wait=True):
        pass
