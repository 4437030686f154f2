"""The `afjit` command."""

import argparse
import sys
from collections.abc import Sequence

from afjit.base.version import VERSION
from afjit.cli import run
from afjit.ir.backend import DeviceError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="afjit", description="NumPy, fused.")
    parser.add_argument("--version", action="version", version=f"afjit {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    commands.add_parser("info", help="list devices and settings")
    commands.add_parser("demo", help="run a formula beside NumPy")
    run.add_arguments(commands.add_parser("run", help="run a script with afjit as its numpy"))
    cache = commands.add_parser("cache", help="show or clear the kernel cache")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    arguments = parser.parse_args(argv)
    if arguments.command == "run":
        return run.run(arguments)
    # Only now, since a script should not wait for the backends to be imported.
    from afjit.cli import commands as others

    try:
        return getattr(others, arguments.command)(arguments)
    except DeviceError as error:
        print(f"afjit: {error}", file=sys.stderr)
        return 1
