"""The `afjit run` command."""

import argparse
import atexit
import os
import sys
from contextlib import ExitStack, suppress
from typing import Any

import afjit
from afjit.cli import main


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", action="store_true", help="print time by source line")
    add("--trace", metavar="FILE", help="write a trace that Perfetto opens")
    add("--fuse", action="append", default=[], metavar="PACKAGE", help="an installed package too")
    add("-m", dest="is_module", action="store_true", help="the script is a module's name")
    add("words", nargs=argparse.REMAINDER, metavar="script [args]")


def _report(process: int, stack: ExitStack, profile: Any, arguments: argparse.Namespace) -> None:
    if os.getpid() != process:
        return
    stack.close()
    stats = afjit.stats()
    named = ", ".join(f"{name} x{count}" for name, count in stats.fallbacks.most_common())
    # The script may have closed either stream.
    with suppress(ValueError, OSError, AttributeError):
        sys.stdout.flush()
    with suppress(ValueError, OSError):
        print(
            f"afjit: {stats.interpreted} evaluations in the interpreter, "
            f"{stats.launches} launches, {stats.compiles} compiles, "
            f"{stats.disk_hits} kernels from disk, {stats.library_calls.total()} library calls, "
            f"{stats.fallbacks.total()} fallbacks{f' ({named})' if named else ''}",
            *[profile] * arguments.profile,
            sep="\n",
            file=sys.stderr,
        )
    if arguments.trace:
        profile.write_trace(arguments.trace)


def _is_ours(frame: Any) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("afjit.cli", "afjit.interop.rew"))


def run(arguments: argparse.Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    try:
        if not words:
            raise main.NotFound("name a script, or a module after -m")
        program = main.program_of(words[0], arguments.is_module, arguments.fuse)
        sys.argv = list(words)
        # Python has put the folder of the command there, unless it was told to put none.
        sys.path[: not getattr(sys.flags, "safe_path", False)] = [program.folder]
        main.prepare(program)
        code, scope = main.load(program, "__main__")
        if program.is_module:
            sys.argv[0] = scope["__file__"]
        stack = ExitStack()
        watched = arguments.profile or arguments.trace
        profile = stack.enter_context(afjit.profile()) if watched else None
        arguments.trace = arguments.trace and os.path.abspath(arguments.trace)
        atexit.register(_report, os.getpid(), stack, profile, arguments)
        exec(code, scope)
    except main.NotFound as error:
        print(f"afjit: cannot run {words[0] if words else 'anything'}: {error}.", file=sys.stderr)
        return 2
    except Exception as error:
        trace = error.__traceback__
        while trace is not None and _is_ours(trace.tb_frame):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0
