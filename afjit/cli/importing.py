"""What the user's modules get when they import NumPy."""

import builtins
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from threading import get_ident, main_thread
from time import perf_counter
from types import ModuleType

import afjit
from afjit.arrays import records
from afjit.cli import loading
from afjit.cli.project import Project
from afjit.interop import foreign, patches
from afjit.interop.after_import import after_import
from afjit.interop.ownership import MARK, users_modules

Scope = Mapping[str, object] | None


class Redirection:
    """Takes the place of `__import__`."""

    def __init__(self) -> None:
        self.original, self.active = builtins.__import__, True
        #: The main thread's time in importing libraries for the user's code.
        self.seconds = 0.0

    def __call__(
        self,
        name: str,
        globals: Scope = None,
        locals: Scope = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not globals or not (MARK in globals or globals.get("__name__") == "__main__"):
            return self.original(name, globals, locals, fromlist, level)
        start, loaded, before = perf_counter(), len(sys.modules), self.seconds
        module = self.original(name, globals, locals, fromlist, level)
        if len(sys.modules) != loaded and name not in users_modules:
            if get_ident() == main_thread().ident:
                self.seconds = before + perf_counter() - start
        # C code imports with an empty list, and in the name of whoever called it.
        if name.partition(".")[0] != "numpy" or fromlist == [] or not self.active:
            return module
        found = afjit
        for part in name.split(".")[1:] if fromlist else ():
            found = getattr(found, part, None)  # type: ignore[assignment]
        complete = found and all(n == "*" or hasattr(found, n) for n in fromlist or ())
        return found if complete else module


@cache
def _adapt_compilers() -> None:
    after_import("torch._dynamo", lambda: import_module("afjit.interop.bytecode").adapt_dynamo())


def install(project: Project) -> tuple[Redirection, Callable[[], None]]:
    """From now on the user's modules get afjit for NumPy. Also gives the function that ends it."""
    redirection, stop_rewriting = Redirection(), loading.install(project)
    # Unlike the object's, a bound method's call is one that Python makes quickly.
    builtins.__import__ = replacement = redirection.__call__
    records.policy.wanted = True
    foreign.watch_modules(patches.mirror)
    _adapt_compilers()

    def uninstall() -> None:
        stop_rewriting()
        foreign.watch_modules(None)
        redirection.active = records.policy.wanted = False
        if builtins.__import__ is replacement:
            builtins.__import__ = redirection.original

    return redirection, uninstall
