"""Running the user's main module as Python would, in this process and in those that it spawns."""

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

from afjit.cli import importing
from afjit.interop.after_import import after_import
from afjit.interop.foreign import HOOKS


class NotFound(Exception):
    """There is nothing to run."""


class Program(NamedTuple):
    """A script's absolute path, or a module's name, and the installed packages to fuse."""

    target: str
    is_module: bool
    folder: str
    packages: Sequence[str]


def program_of(target: str, is_module: bool, packages: Sequence[str]) -> Program:
    if is_module:
        return Program(target, True, os.getcwd(), [*packages, target.partition(".")[0]])
    if not os.path.exists(target):
        raise NotFound("no such file")
    real = os.path.realpath(target)
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    return Program(os.path.abspath(target), False, folder, packages)


def prepare(program: Program) -> None:
    importing.install(program.folder, program.packages)
    after_import("multiprocessing.spawn", lambda: _reach_workers(program))


def _spec_of(name: str) -> ModuleSpec:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError as error:
        if not name.startswith(error.name or "?"):
            raise
        spec = None
    if spec is None:
        raise NotFound(f"no module named {name}")
    return spec if spec.submodule_search_locations is None else _spec_of(f"{name}.__main__")


def load(program: Program, name: str) -> tuple[Any, dict[str, Any]]:
    """The code of the main module, and its globals. It is `__main__` from now on."""
    module, path = ModuleType(name), program.target
    scope = vars(module)
    if program.is_module:
        spec: Any = _spec_of(program.target)
        loader, path = spec.loader, spec.origin
        scope.update(__spec__=spec, __package__=spec.parent)
        code = loader.get_code(spec.name)
    elif os.path.isdir(path) or path.endswith((".pyc", ".pyz", ".zip")):
        text = f"__import__('runpy').run_path({path!r}, run_name={name!r})"
        loader, code = None, compile(text, "<afjit run>", "exec")
    else:
        loader = importing.Loader(name, path)
        code = loader.get_code(name)
    scope.update(HOOKS, __file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    sys.modules[name] = sys.modules["__main__"] = module
    return code, scope


class _Preparation(dict[str, Any]):
    """What a new worker is sent first. Unpickling it starts the worker as `afjit run` would."""

    program: Program

    def __reduce__(self) -> tuple[Any, ...]:
        return _start_worker, (self.program, dict(self))


def _reach_workers(program: Program) -> None:
    spawn: Any = sys.modules["multiprocessing.spawn"]
    original = spawn.get_preparation_data

    def get_preparation_data(name: str) -> _Preparation:
        data = _Preparation(original(name))
        data.program = program
        return data

    spawn.get_preparation_data = get_preparation_data


def _start_worker(program: Program, data: dict[str, Any]) -> dict[str, Any]:
    from multiprocessing import spawn

    name, path = data.pop("init_main_from_name", ""), data.pop("init_main_from_path", "")
    spawn.prepare(data)
    prepare(program)
    # As in Python, the `__main__` of a package runs once only.
    if path or (name and not name.endswith("__main__")):
        exec(*load(program, "__mp_main__"))
    return {}
