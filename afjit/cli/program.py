"""Running the user's main module as Python would."""

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import NamedTuple

from afjit.cli.project import NotFound, Project, project_of
from afjit.interop import rewriting
from afjit.interop.inference import Unit


class Program(NamedTuple):
    #: A script's absolute path, or a module's name.
    target: str
    is_module: bool
    project: Project


def enter(target: str, is_module: bool, packages: Sequence[str]) -> Program:
    """Give `sys.path` the first entry that Python would, and find what is to be fused."""
    if not is_module and not os.path.exists(target):
        raise NotFound(f"cannot run {target}: no such file.")
    real = os.getcwd() if is_module else os.path.realpath(target)
    # Python has put the folder of the command there, unless it was told to put none.
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    sys.path[: not getattr(sys.flags, "safe_path", False)] = [folder]
    project = project_of(packages, target if is_module else None)
    return Program(target if is_module else os.path.abspath(target), is_module, project)


def _spec_of(name: str) -> ModuleSpec:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError as error:
        if not name.startswith(error.name or "?"):
            raise
        spec = None
    if spec is None:
        raise NotFound(f"cannot run {name}: no module named {name}.")
    return spec if spec.submodule_search_locations is None else _spec_of(f"{name}.__main__")


def load(program: Program, name: str) -> tuple[CodeType, dict[str, object]]:
    """The code of the main module, and its globals. It is `__main__` from now on."""
    module, path = ModuleType(name), program.target
    scope = vars(module)
    loader: object
    if program.is_module:
        spec = _spec_of(program.target)
        loader, path = spec.loader, spec.origin or ""
        scope.update(__spec__=spec, __package__=spec.parent)
        code = spec.loader.get_code(spec.name)  # type: ignore[union-attr]
    elif os.path.isdir(path) or path.endswith((".pyc", ".pyz", ".zip")):
        text = f"__import__('runpy').run_path({path!r}, run_name={name!r})"
        loader, code = None, compile(text, "<afjit run>", "exec")
    else:
        loader = SourceFileLoader(name, path)
        code = rewriting.compiled(loader.get_data(path), path, Unit.SCRIPT)
    scope.update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    # A tool such as `-m unittest` is part of Python, and is not rewritten.
    if loader is None or not program.is_module or program.project.includes(path):
        rewriting.mark(scope)
    sys.modules[name] = sys.modules["__main__"] = module
    return code, scope
