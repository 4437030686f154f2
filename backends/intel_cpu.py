"""Tells Intel's CPU driver what to compile for, on a processor that it may not know.

There it picks vector routines by the processor's features, compiles them for a generic x86-64,
and aborts the process with "Do not know how to split the result of this operator".
"""

import os
import re
from contextlib import suppress
from math import inf
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

_VARIABLE = "CL_CONFIG_CPU_TARGET_ARCH"
#: The versions of that driver begin with a year.
_YEAR = re.compile(r"(20\d\d)\.")
#: Processor families, each with the year of the first driver known to cope with it.
_KNOWN_SINCE = {6: 2024, 23: 2024, 25: 2024, 26: 2026}
#: NumPy's name for a set of instructions, and the driver's.
_TARGETS = {
    "AVX512_ICL": "icelake-client",
    "AVX512_SKX": "skx",
    "AVX2": "core-avx2",
    "AVX": "corei7-avx",
    "SSE42": "corei7",
}


def is_known(driver_version: str) -> bool:
    year = _YEAR.match(driver_version)
    return year is not None and _KNOWN_SINCE.get(_family(), inf) <= int(year[1])


def target_variables(driver_version: str) -> dict[str, str]:
    """The environment in which to make a context."""
    if not _YEAR.match(driver_version) or _VARIABLE in os.environ or is_known(driver_version):
        return {}
    targets = [target for name, target in _TARGETS.items() if __cpu_features__.get(name)]
    return {_VARIABLE: targets[0]} if targets else {}


def _family() -> int:
    with suppress(OSError):
        if found := re.search(r"cpu family\s*: (\d+)", Path("/proc/cpuinfo").read_text()):
            return int(found[1])
    return 0
