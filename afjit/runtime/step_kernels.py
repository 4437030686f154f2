"""Finding the kernel of a hot group in the disk cache, and deciding when to have it built."""

import atexit
import os
from functools import cache
from time import monotonic

from afjit.base import threads
from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.base.settings import settings
from afjit.kernels import requests
from afjit.kernels.forms import Group
from afjit.runtime.choices import Choice

#: The seconds that groups must have taken: all together for a compiler to start, and each for its
#: own kernel, with more for each instruction. A kernel is built once and serves every later run.
START, KERNEL, INSTRUCTION = 0.05, 1e-3, 3e-5
#: A compiler that leaves requests unanswered so often in a row has no device, or crashes.
_ATTEMPTS, _PAUSE = 2, 0.05
#: A compiler takes a core for about a second, which a short program would not win back. It starts
#: when work has been hot for so many seconds of all cores together, or else at the program's end.
PATIENCE = 1.8
#: A form with more instructions takes long to examine, which is left to the compiler.
_SHORT_FORM = 32
_NO_DEVICE = "no SYCL device of this processor builds kernels"

#: By key: those that are worth a kernel, and have not been requested.
_wanted: dict[str, Choice] = {}
_unanswered, _asked_at, _hot_since = 0, 0.0, 0.0


def consider(choice: Choice, at_once: bool) -> None:
    """Load a kernel if it has been built, and otherwise ask for it once that would pay."""
    if choice.key is None:
        has_device = settings.backend in (None, "sycl") and requests.can_build()
        choice.obstacle = None if has_device else _NO_DEVICE
        if has_device and choice.size < _SHORT_FORM:
            choice.obstacle = Group(choice.form).obstacle()
        if choice.obstacle is not None:
            return
        choice.key = requests.key_of(choice.packed)
    if _load(choice, choice.key):
        return
    if at_once:
        from afjit.kernels.compiler import build_now

        build_now({choice.key: choice.form})
        _load(choice, choice.key)
    elif choice.is_requested or choice.spent > KERNEL + INSTRUCTION * choice.size:
        if not choice.is_requested:
            _wanted[choice.key] = choice
        _request_at_exit()
        if monotonic() > _asked_at + _PAUSE:
            _request()


def _load(choice: Choice, key: str) -> bool:
    global _unanswered
    try:
        with observed("load", ""):
            found = requests.find(key)
    except PermissionError as error:
        found = str(error)
    if found is None:
        return False
    if isinstance(found, str):
        choice.obstacle = found
    else:
        choice.load(*found)
        totals.compiles += choice.is_requested
        totals.disk_hits += not choice.is_requested
    _wanted.pop(key, None)
    _unanswered = 0
    return True


def _request(at_exit: bool = False) -> None:
    global _unanswered, _asked_at, _hot_since
    if not _hot_since and sum(choice.spent for choice in _wanted.values()) < START:
        return
    _hot_since = _hot_since or monotonic()
    if not at_exit and (monotonic() - _hot_since) * threads.available() < PATIENCE:
        _asked_at = monotonic()
        return
    if _unanswered >= _ATTEMPTS and not requests.is_building():
        return
    _asked_at = monotonic()
    if _wanted:
        hottest = sorted(_wanted.items(), key=lambda item: -item[1].spent)
        requests.submit({key: choice.form for key, choice in hottest})
        for choice in _wanted.values():
            choice.is_requested = True
        _wanted.clear()
        _unanswered = min(_unanswered, _ATTEMPTS - 1)
    _unanswered += requests.start_compiler()
    if requests.is_building():
        threads.spare_a_core(4 * _PAUSE)


@cache
def _request_at_exit() -> None:
    atexit.register(_request_the_rest, os.getpid())


def _request_the_rest(process: int) -> None:
    if _wanted and os.getpid() == process:
        _request(at_exit=True)
