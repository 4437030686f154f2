"""A profile of a process and of its workers, which leave theirs in a folder."""

import atexit
import json
import os
import shutil
import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn

from afjit._profile.findings import Findings
from afjit._profile.rows import ELSEWHERE, Row
from afjit._profile.sampling import SampledProfile
from afjit.base.counters import totals
from afjit.base.observers import watching

_running: list["Recording"] = []


class Recording:
    """It starts at once. A worker is given its parent's `folder`."""

    def __init__(self, folder: str | None, start_up: float = 0.0, is_traced: bool = False) -> None:
        self.folder = folder or tempfile.mkdtemp(prefix="afjit-profile-")
        self._start_up = start_up
        self._begin(folder is not None, is_traced)
        _running.append(self)
        atexit.register(self._clear_up)

    def _begin(self, is_worker: bool, is_traced: bool = False) -> None:
        self._launches, self._is_worker = totals.launches, is_worker
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self.profile = SampledProfile(self._save if is_worker else None, is_traced)
        watching.append(self.profile._observe)
        self.profile.resume()
        if is_worker:
            self._save_at_the_end()

    def _save_at_the_end(self) -> None:
        """A pool ends its workers by a signal, and a forked one leaves by `os._exit`."""
        leave = os._exit

        def save_and_leave(status: int) -> NoReturn:
            self._save()
            leave(status)

        def save_and_end(number: int, frame: FrameType | None) -> None:
            self._save()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        os._exit = save_and_leave
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, save_and_end)

    def _save(self) -> None:
        part = Path(self.folder, f"{self._name}-{threading.get_ident()}.part")
        # The parent may have ended, and removed the folder.
        with suppress(OSError):
            part.write_text(json.dumps([totals.launches - self._launches, self.profile.rows]))
            part.replace(Path(self.folder, f"{self._name}.json"))

    def _stop(self) -> None:
        if self in _running:
            _running.remove(self)
            self.profile.pause()
            watching.remove(self.profile._observe)

    def _clear_up(self) -> None:
        self._stop()
        if self._is_worker:
            self._save()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)

    def finish(self) -> Findings:
        self._stop()
        rows, total = self.profile.rows, self.profile.total + self._start_up
        if self._start_up:
            rows.append(Row(ELSEWHERE, 0, "import", "", 0, self._start_up))
        launches, workers = totals.launches - self._launches, 0
        for file in Path(self.folder).glob("*.json"):
            launched, theirs = json.loads(file.read_text())
            # Waiting for a task is no cost of the program's.
            busy = [
                row for row in map(Row._make, theirs) if (row.file, row.kind) != (ELSEWHERE, "idle")
            ]
            if any([row.file != ELSEWHERE for row in busy]):
                rows, launches, workers = rows + busy, launches + launched, workers + 1
        self._clear_up()
        atexit.unregister(self._clear_up)
        return Findings(rows, total, workers, launches)


def _pause() -> None:
    """So that no lock is held in the child, and Python has no thread of ours to warn of."""
    for recording in _running:
        recording.profile.pause()


def _resume() -> None:
    for recording in _running:
        recording.profile.resume()


def _become_a_worker() -> None:
    for recording in _running:
        watching.remove(recording.profile._observe)
        recording._begin(True)


os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_become_a_worker)
