"""Which files are the user's."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from typing import NamedTuple

import afjit
from afjit.interop.ownership import is_installed

_NEVER = ("afjit", "numpy")


class NotFound(Exception):
    """Something that the command line names does not exist."""


class Project(NamedTuple):
    """All that is not installed, and these files and folders even if they are."""

    fused: tuple[str, ...] = ()

    def includes(self, file: str, module: str = "") -> bool:
        if module.partition(".")[0] in _NEVER:
            return False
        file = os.path.abspath(file)
        if any([file == path or file.startswith(path + os.sep) for path in self.fused]):
            return True
        return not is_installed(file) and not file.startswith(afjit.__path__[0] + os.sep)


def _locate(name: str) -> ModuleSpec | None:
    """With no package imported, since that would be too early for it to be fused."""
    top, *parts = name.split(".")
    try:
        spec = find_spec(top) if top else None
    except ValueError:
        return None
    for part in parts:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return spec


def _paths(spec: ModuleSpec) -> list[str]:
    found = spec.submodule_search_locations or [spec.origin or ""]
    return [os.path.abspath(path) for path in found]


def _refusal(name: str, spec: ModuleSpec | None) -> str | None:
    top = name.partition(".")[0]
    if top in _NEVER:
        return "afjit itself is built on it"
    if spec is None:
        from difflib import get_close_matches
        from pkgutil import iter_modules

        close = get_close_matches(name, [module.name for module in iter_modules()], 1)
        hint = f"Did you mean {close[0]}?" if close else "Give the name that `import` takes."
        return f"there is no such package. {hint}"
    if top in sys.stdlib_module_names and (
        not spec.has_location or is_installed(spec.origin or "")
    ):
        return "it is part of Python"
    if spec.submodule_search_locations is None and not str(spec.origin).endswith(".py"):
        return "it is not written in Python"
    return None


def project_of(packages: Sequence[str], main_module: str | None) -> Project:
    """`packages` were named by `--fuse`. The package of a module that is run is fused unasked."""
    paths: list[str] = []
    for name in packages:
        spec = _locate(name)
        reason = _refusal(name, spec)
        if reason or spec is None:
            raise NotFound(f"cannot fuse {name}: {reason}")
        paths += _paths(spec)
    top = (main_module or "").partition(".")[0]
    spec = None if top in sys.stdlib_module_names else _locate(top)
    return Project((*paths, *(_paths(spec) if spec else ())))
