"""`afjit compare`: one script under NumPy and under afjit."""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from afjit.cli import program
from afjit.cli.run import words_of

#: A child's peak of memory starts at its parent's, so a bare Python stands between.
_MEASURE = """
import os, signal, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.executable, [sys.executable, *sys.argv[2:]], os.environ)
signal.signal(signal.SIGINT, signal.SIG_IGN)
_, status, usage = os.wait4(child, 0)
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as file:
    print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""
_BYTES_OF_MAXRSS = 1 if sys.platform == "darwin" else 1024
_SHOWN_DIFFERENCES, _SHOWN_ERRORS, _WIDTH = 3, 8, 88


class Outcome(NamedTuple):
    seconds: float
    peak_bytes: int
    status: int
    output: Path
    errors: Path


def _measure(command: list[str], files: Path) -> Outcome:
    figures, output, errors = [files.with_suffix(end) for end in (".txt", ".out", ".err")]
    # Otherwise the order of a set of strings would differ between any two runs.
    variables = {"PYTHONHASHSEED": "0"} | os.environ
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        launcher = [sys.executable, "-I", "-S", "-c", _MEASURE, str(figures), *command]
        subprocess.run(
            launcher,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=variables,
            check=True,
        )
    seconds, peak, status = figures.read_text().split()
    return Outcome(float(seconds), int(peak) * _BYTES_OF_MAXRSS, int(status), output, errors)


def _excerpt(line: bytes | None, start: int) -> str:
    if line is None:
        return "(no such line)"
    return "..." * bool(start) + repr(line[start : start + _WIDTH].decode(errors="replace"))[1:-1]


def _compare_output(theirs: Path, ours: Path) -> tuple[bool, str]:
    count, differing, shown = 0, 0, []
    with theirs.open("rb") as first, ours.open("rb") as second:
        for count, pair in enumerate(zip_longest(first, second), 1):
            differing += pair[0] != pair[1]
            if pair[0] != pair[1] and differing <= _SHOWN_DIFFERENCES:
                start = len(os.path.commonprefix([line or b"" for line in pair]))
                start = max(start - _WIDTH // 2, 0)
                a, b = [_excerpt(line and line.removesuffix(b"\n"), start) for line in pair]
                shown.append(f"  line {count}\n    NumPy: {a}\n    afjit: {b}")
    if not count:
        return True, "Neither run printed anything, so there was no output to compare."
    if not differing:
        return True, f"The output is the same: {count:,} line{'s' * (count != 1)}, byte for byte."
    heading = f"The output differs in {differing:,} of {count:,} lines."
    note = "Printed times and unseeded random numbers differ between any two runs."
    return False, "\n".join([heading, *shown, note])


def _report(theirs: Outcome, ours: Outcome) -> bool:
    print(f"\n{'':6}{'time':>10}{'peak memory':>15}")
    for name, outcome in (("NumPy", theirs), ("afjit", ours)):
        print(f"{name:6}{outcome.seconds:8.2f} s{outcome.peak_bytes / 1e6:12,.0f} MB")
    speed, memory = theirs.seconds / ours.seconds, ours.peak_bytes / theirs.peak_bytes
    print(f"\nafjit ran at {speed:.2f}x NumPy's speed, with {memory:.2f}x its memory.")
    same, verdict = _compare_output(theirs.output, ours.output)
    print(verdict)
    for name, outcome in (("NumPy", theirs), ("afjit", ours)):
        lines = outcome.errors.read_text(errors="replace").splitlines()
        if outcome.status:
            print(f"Under {name} the script ended with status {outcome.status}:")
            print(*[f"  {line}" for line in lines[-_SHOWN_ERRORS:]], sep="\n")
        elif outcome is ours and lines and lines[-1].startswith("afjit: "):
            print(lines[-1])
    return same and not theirs.status and not ours.status


def compare(arguments: argparse.Namespace) -> int:
    words = words_of(arguments)
    path = list(sys.path)
    try:
        program.enter(words[0], arguments.is_module, arguments.fuse)
    finally:
        sys.path[:] = path
    module = ["-m"] * arguments.is_module
    options = ["--fast-math"] * arguments.fast_math + [f"--fuse={name}" for name in arguments.fuse]
    print(f"{words[0]} runs twice, with NumPy and then with afjit.")
    print("Whatever it writes or sends, it does so twice.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        try:
            theirs = _measure([*module, *words], Path(folder, "numpy"))
            ours = _measure(
                ["-m", "afjit", "run", *options, *module, *words], Path(folder, "afjit")
            )
        except KeyboardInterrupt:
            return 130
        return 0 if _report(theirs, ours) else 1
