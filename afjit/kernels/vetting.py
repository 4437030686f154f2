"""Whether a driver can be trusted, and with which features. The verdict is kept on disk.

`afjit._self_check` runs in a process of its own, since a faulty driver may crash or hang.
"""

import json
import os
import signal
import subprocess
import sys
from typing import NamedTuple

from afjit.ir.backend import Backend, DeviceError
from afjit.kernels import disk_cache

#: Raise this when the checks, or the forms of kernel that they stand for, change.
_EDITION = "self-check 1"
_PATIENCE = 180
_CHILD = (
    "import json, sys; sys.path[:], *task = json.loads(sys.argv[1]); "
    "from afjit._self_check import main; main(*task)"
)


class Verdict(NamedTuple):
    #: The features that are turned off, each with how it failed.
    faulty: dict[str, str]
    #: How the driver fails with every feature off, if it does.
    refusal: str | None = None


class _CannotCheck(Exception):
    """The check came to no result, through no fault of the driver."""


def vet(backend: Backend) -> str:
    """Turn off what the driver gets wrong, and say how it did. Raises DeviceError to refuse it."""
    key = disk_cache.key(_EDITION, False, backend.fingerprint)
    note = disk_cache.read_note(key)
    try:
        verdict = _examine(backend) if note is None else Verdict(*json.loads(note))
    except _CannotCheck as reason:
        backend.notices.append(f"its driver is unchecked, because {reason}")
        return "not run"
    if note is None:
        disk_cache.write_note(key, json.dumps(verdict).encode())
    if verdict.refusal is not None:
        raise DeviceError(f"its driver, {backend.driver}, failed the self-check: {verdict.refusal}")
    backend.turn_off(verdict.faulty)
    for feature, how in verdict.faulty.items():
        backend.notices.append(f"it does without {feature}, with which {how}")
    return f"passed without {', '.join(verdict.faulty)}" if verdict.faulty else "passed"


def _examine(backend: Backend) -> Verdict:
    if _failure(backend, []) is None:
        return Verdict({})
    features = backend.features()
    if refusal := _failure(backend, features):
        return Verdict({}, refusal)
    faulty: dict[str, str] = {}
    for place, feature in enumerate(features):
        if how := _failure(backend, [*faulty, *features[place + 1 :]]):
            faulty[feature] = how
    return Verdict(faulty)


def _failure(backend: Backend, off: list[str]) -> str | None:
    """What goes wrong with these features off, or None."""
    # In a frozen or embedded program, the executable is that program.
    if not os.path.basename(sys.executable or "").startswith("python"):
        raise _CannotCheck("there is no Python to run the check in")
    task = [list(map(str, sys.path)), backend.name, backend.selector, backend.fingerprint, off]
    try:
        child = subprocess.Popen(
            [sys.executable, "-c", _CHILD, json.dumps(task)],
            env={name: text for name, text in os.environ.items() if not name.startswith("AFJIT_")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            # Ctrl-C at the terminal must not look like a crash.
            start_new_session=True,
        )
    except OSError as error:
        raise _CannotCheck(f"no process could be started ({error})") from error
    with child:
        try:
            output, errors = child.communicate(timeout=_PATIENCE)
        except subprocess.TimeoutExpired:
            return f"the kernels did not end in {_PATIENCE} s"
        finally:
            child.kill()
    said = [line[7:] for line in output.splitlines() if line.startswith("afjit: ")]
    if not said or child.returncode in (-signal.SIGKILL, -signal.SIGTERM):
        last = errors.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise _CannotCheck(f"the check could not run ({last})")
    return {"passed": None, "opened": "the process crashed"}.get(said[-1], said[-1])
