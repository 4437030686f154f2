"""The `afjit run` command."""

import argparse
import atexit
import os
import sys
from collections import Counter
from contextlib import suppress
from time import perf_counter, thread_time
from types import FrameType
from typing import TYPE_CHECKING

from afjit.base.counters import totals
from afjit.base.settings import settings
from afjit.cli import program as programs, workers
from afjit.cli.closing import Spent, closing_line
from afjit.cli.project import NotFound
from afjit.interop import foreign

if TYPE_CHECKING:
    from afjit._profile.processes import Recording


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--fast-math", action="store_true", help="allow other last bits than NumPy's, for speed")
    add("--fuse", action="append", default=[], metavar="PACKAGE", help="an installed package too")
    add("-m", dest="is_module", action="store_true", help="the script is a module's name")
    add("words", nargs=argparse.REMAINDER, metavar="script [args]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", action="store_true", help="print the costly lines, and what would help")
    add("--profile-html", metavar="FILE", help="write the same beside the source")
    add("--trace", metavar="FILE", help="write a trace that Perfetto opens")
    add_program_arguments(parser)


def words_of(arguments: argparse.Namespace) -> list[str]:
    """The script or module, and its arguments."""
    words: list[str] = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise NotFound("name a script, or a module after -m.")
    return words


def _output(path: str | None) -> str | None:
    """Checked now, so that a long run is not lost. The script may change the working folder."""
    if path is None:
        return None
    path = os.path.abspath(path)
    if os.path.isdir(path) or not os.access(os.path.dirname(path), os.W_OK):
        raise NotFound(f"cannot write {path}: name a file in a folder that you can write to.")
    return path


def _say(text: str) -> None:
    # The script may have closed either stream.
    with suppress(ValueError, OSError, AttributeError):
        sys.stdout.flush()
    with suppress(ValueError, OSError):
        if sys.stderr is not None:
            print(text, file=sys.stderr)


class _Run:
    def __init__(self, program: programs.Program, arguments: argparse.Namespace) -> None:
        # So far this thread has only been importing.
        self.start_up, self.start, self.process = thread_time(), perf_counter(), os.getpid()
        self.prints_profile = arguments.profile
        self.page, self.trace = _output(arguments.profile_html), _output(arguments.trace)
        self.recording: Recording | None = None
        if self.prints_profile or self.page or self.trace:
            from afjit._profile import processes

            self.recording = processes.Recording(None, self.start_up, bool(self.trace))
        self.imports = workers.prepare(program, self.recording.folder if self.recording else None)

    def report(self) -> None:
        if os.getpid() != self.process:
            return
        spent = Spent(
            self.start_up + perf_counter() - self.start,
            totals.fused_seconds,
            foreign.library_seconds(),
            self.start_up + self.imports.seconds,
            totals.host_runs,
            Counter(totals.library_calls) + Counter(totals.fallbacks),
            bool(workers.started),
            totals.launches,
        )
        if self.recording is not None:
            self._report_profile(self.recording)
        _say(closing_line(spent, self.recording is not None))

    def _report_profile(self, recording: "Recording") -> None:
        findings = recording.finish()
        if self.prints_profile:
            _say(f"{findings}\n")
        try:
            if self.page:
                findings.write_html(self.page)
            if self.trace:
                recording.profile.write_trace(self.trace)
        except OSError as error:
            _say(f"afjit: cannot write the profile: {error}")


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("afjit.cli", "afjit.interop.rew"))


def run(arguments: argparse.Namespace) -> int:
    words = words_of(arguments)
    program = programs.enter(words[0], arguments.is_module, arguments.fuse)
    if arguments.fast_math:
        # Workers read the variable, however they are started.
        settings.fast_math, os.environ["AFJIT_FAST_MATH"] = True, "1"
    sys.argv = list(words)
    current = _Run(program, arguments)
    # Before the user's packages are imported, so that it comes after their own exit functions.
    atexit.register(current.report)
    code = None
    try:
        code, scope = programs.load(program, "__main__")
        if program.is_module:
            sys.argv[0] = str(scope["__file__"])
        exec(code, scope)
    except Exception as error:
        if code is None:
            atexit.unregister(current.report)
            if isinstance(error, NotFound):
                raise
        trace = error.__traceback__
        while trace is not None and _is_ours(trace.tb_frame):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0
