"""Which modules are the user's, and what they get when they import NumPy."""

import builtins
import os
import sys
from collections.abc import Callable, Collection, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

import afjit
from afjit.arrays import records
from afjit.interop import rewriting
from afjit.interop.foreign import HOOKS, MARK


class Loader(SourceFileLoader):
    """Rewrites a module, and so neither reads nor writes its cached bytecode."""

    def get_code(self, name: str) -> CodeType:
        return rewriting.compiled(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(HOOKS)
        super().exec_module(module)


class Users:
    """The modules in one folder, and these installed packages. Also the finder for them."""

    def __init__(self, folder: str, packages: Collection[str]) -> None:
        self.folder, self.packages = folder, packages

    def include(self, name: str, file: str | None) -> bool:
        top = name.partition(".")[0]
        if top in ("afjit", "numpy") or file is None:
            return False
        if top in self.packages:
            return True
        own = os.path.join(self.folder, top)
        return self._may_include(top) and (
            os.path.realpath(file) == f"{own}.py" or os.path.realpath(file).startswith(own + os.sep)
        )

    def _may_include(self, top: str) -> bool:
        own = os.path.join(self.folder, top)
        return top in self.packages or os.path.exists(f"{own}.py") or os.path.isdir(own)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not self._may_include(name.partition(".")[0]):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if type(spec.loader) is SourceFileLoader and self.include(name, spec.origin):
                    spec.loader = Loader(name, spec.loader.path)
                return spec
        return None


def _redirecting(users: Users) -> Callable[..., Any]:
    original, known = builtins.__import__, {}

    def is_the_users(scope: dict[str, Any]) -> bool:
        key = scope.get("__name__") or "", scope.get("__file__")
        if key not in known:
            known[key] = key[0] == "__main__" or users.include(*key)
        return MARK in scope or known[key]

    def redirected(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = original(name, globals, locals, fromlist, level)
        # C code imports with an empty list, and in the name of whoever called it.
        if level or name.partition(".")[0] != "numpy" or fromlist == []:
            return module
        if not is_the_users(globals or {}):
            return module
        found: Any = afjit
        for part in name.split(".")[1:] if fromlist else ():
            found = getattr(found, part, None)
        complete = found and all(n == "*" or hasattr(found, n) for n in fromlist or ())
        return found if complete else module

    return redirected


def install(folder: str, packages: Sequence[str]) -> None:
    """From now on the user's modules get afjit when they import NumPy."""
    users = Users(folder, packages)
    records.policy.wanted = True
    sys.meta_path.insert(0, users)
    builtins.__import__ = _redirecting(users)
