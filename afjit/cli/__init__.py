"""The `afjit` command."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from afjit.base.version import VERSION
from afjit.cli import run
from afjit.cli.project import NotFound
from afjit.ir.backend import DeviceError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="afjit", description="NumPy, fused.")
    parser.add_argument("--version", action="version", version=f"afjit {VERSION}")
    add = parser.add_subparsers(required=True, metavar="COMMAND", dest="command").add_parser
    run.add_arguments(add("run", help="run a script with afjit as its numpy"))
    run.add_program_arguments(add("compare", help="run a script with NumPy, then with afjit"))
    demo = add("demo", help="run a time step and a formula beside NumPy")
    demo.add_argument("--source", action="store_true", help="print the formula's kernel too")
    add("info", help="list devices and settings")
    cache = add("cache", help="show or clear the kernel cache")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    name = arguments.command
    # Only now, since a script should not wait for what the other commands import.
    module = import_module(f"afjit.cli.{'commands' if name in ('info', 'cache') else name}")
    if argv is None:
        # What has been imported lives to the end, so no collection need go through it.
        gc.freeze()
    try:
        return getattr(module, name)(arguments)
    except (DeviceError, NotFound) as error:
        print(f"afjit: {error}", file=sys.stderr)
        return 2 if isinstance(error, NotFound) else 1
