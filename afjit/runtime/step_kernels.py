"""When a hot step gets its kernel built, and what the next run of the program remembers of that."""

import atexit
import json
import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Protocol
from weakref import WeakValueDictionary
from zlib import crc32

from afjit.base.observers import observed
from afjit.base.settings import settings
from afjit.base.threads import building
from afjit.ir.backend import Backend, DeviceError
from afjit.kernels import background, disk_cache
from afjit.plan.description import Step
from afjit.runtime.launcher import Launcher

if TYPE_CHECKING:
    from afjit.kernels.cache import KernelCache

#: The seconds that each run loses while the driver opens, and while one kernel is loaded.
DRIVER, LOAD = 0.15, 0.01
#: Those that one run loses to the compiler: for its start, a kernel, and each instruction.
START, KERNEL, INSTRUCTION = 0.05, 0.03, 1.5e-4
#: The share of a step's time that its kernel is expected to save, before it has been measured.
_GUESS = 0.4
_NO_DEVICE = "no CPU device runs kernels on afjit's own threads"


class Choice(Protocol):
    """What this module needs of `policy.Choice`."""

    step: Step
    name: str
    launcher: Launcher | None
    obstacle: str | None
    spent: float
    saving: float
    is_requested: bool


_requested: list[Choice] = []
#: By name: each step that has been considered.
_seen: WeakValueDictionary[str, Choice] = WeakValueDictionary()


def consider(choice: Choice, at_once: bool) -> bool:
    """Have a step's kernel built, if the time seen so far, or in the last run, would pay for it."""
    _seen[choice.name] = choice
    if not (at_once or _paid_last_time(choice) or _would_have_paid(choice)):
        return False
    _requested.append(choice)
    if at_once:
        _build_requested()
    else:
        background.submit(_build_requested)
    return True


def _paid_last_time(choice: Choice) -> bool:
    gains = _last_run()
    return gains.get(_short(choice), 0) > LOAD and sum(gains.values()) > DRIVER


def _would_have_paid(choice: Choice) -> bool:
    if not _guessed_gain(choice):
        return False
    is_open = _kernels.cache_info().currsize
    return bool(is_open) or sum(map(_guessed_gain, list(_seen.values()))) > DRIVER + START


def _guessed_gain(choice: Choice) -> float:
    """Nothing, unless that would pay for compiling it. The last run may know better."""
    gain = _GUESS * choice.spent
    if _last_run().get(_short(choice), gain) <= LOAD and gain < 10 * DRIVER:
        return 0
    instructions = sum(len(piece.code) for piece in choice.step.pieces)
    return gain if gain > KERNEL + INSTRUCTION * instructions else 0


@cache
def _kernels(device: Hashable) -> "KernelCache | None":
    """Those of a SYCL CPU. Each kernel is checked at its first run, so a driver need not be,
    unless it may crash."""
    from afjit.backends import open_backend
    from afjit.kernels.cache import KernelCache

    with suppress(DeviceError), observed("driver", ""):
        backend = open_backend("sycl", device or "cpu", _vet_if_unfamiliar)
        return None if backend is None else KernelCache(backend)
    return None


def _vet_if_unfamiliar(backend: Backend) -> None:
    if not backend.is_familiar:
        from afjit.kernels.vetting import vet

        vet(backend)


def _build_requested() -> None:
    """Steps that get hot while the driver opens share one program."""
    from afjit.kernels import sweeps

    with building:
        kernels = _kernels(settings.device) if settings.backend in (None, "sycl") else None
        choices, _requested[:] = _requested[:], []
        lowered = []
        for choice in choices if not background.is_stopping() else ():
            kernel = None if kernels is None else sweeps.lower(choice.step)
            if kernels is None:
                choice.obstacle = _NO_DEVICE
            elif kernel is None or not kernels.backend.supports(kernel.program):
                choice.obstacle = "no kernel would give NumPy's bits"
            else:
                lowered.append((choice, kernel))
        if kernels is not None and lowered:
            built = kernels.get([kernel.program for _, kernel in lowered], False)
            for (choice, kernel), compiled in zip(lowered, built):
                if entry := kernels.backend.entry(compiled):
                    choice.launcher = Launcher(entry, compiled, kernel)
                else:
                    choice.obstacle = _NO_DEVICE


def _short(choice: Choice) -> str:
    return f"{crc32(choice.name.encode()):08x}"


def _program() -> str:
    return disk_cache.key(f"hot steps of {os.path.abspath([*sys.argv, ''][0])}", False, "")


@cache
def _last_run() -> dict[str, float]:
    """By step: the seconds that a kernel saved, or was expected to, when this program last ran."""
    name = _program()
    atexit.register(_remember, name, os.getpid())
    return json.loads(disk_cache.read_note(name) or "{}")


def _remember(name: str, process: int) -> None:
    if os.getpid() != process:
        return
    gains = {}
    for choice in list(_seen.values()):
        if choice.obstacle is None and choice.saving >= 0:
            gains[_short(choice)] = choice.saving * choice.spent
        elif choice.obstacle is None and choice.is_requested:
            # What an earlier run has measured is better than a guess.
            gains[_short(choice)] = _last_run().get(_short(choice), _GUESS * choice.spent)
    if (gains or _last_run()) and not settings.rules_out_kernels():
        disk_cache.write_note(name, json.dumps(gains).encode())
