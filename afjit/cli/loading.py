"""Rewriting the user's modules as they are loaded, by Python or by pytest, and caching the code."""

import ast
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from types import CodeType

import numpy

from afjit.base.version import VERSION
from afjit.cli.project import Project
from afjit.interop import inference, ownership, rewriting, scopes
from afjit.interop.after_import import after_import
from afjit.interop.inference import Unit

_PYTESTS = "_pytest.assertion.rewrite"


@cache
def _rewriter() -> bytes:
    """All that rewritten code depends on besides its source."""
    files = [module.__file__ or "" for module in (inference, ownership, rewriting, scopes)]
    changed = [os.stat(file).st_mtime_ns for file in files]
    return repr((VERSION, numpy.__version__, MAGIC_NUMBER, sys.flags.optimize, changed)).encode()


def code_of(path: str, source: bytes) -> CodeType:
    """A module's rewritten code. It is kept beside Python's own, under another name."""
    cached = cache_from_source(path, optimization="afjit")
    key = source_hash(_rewriter() + os.fsencode(path) + source)
    with suppress(OSError, EOFError, ValueError, TypeError), open(cached, "rb") as file:
        stored, body = file.read(2 * len(key)), file.read()
        if stored == key + source_hash(body):
            rewriting.sources[path] = source, Unit.MODULE
            return marshal.loads(body)
    code = rewriting.compiled(source, path, Unit.MODULE)
    if not sys.dont_write_bytecode:
        body = marshal.dumps(code)
        # This makes the folder, replaces the file in one step, and minds no failure.
        SourceFileLoader("", path).set_data(
            cached, key + source_hash(body) + body, _mode=os.stat(path).st_mode | 0o200
        )
    return code


def install(project: Project) -> Callable[[], None]:
    """Rewrite the project's modules from now on. Gives the function that ends that."""
    original, active = SourceFileLoader.get_code, [project]

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        # A loader that compiles in its own way is left to do so.
        plain = type(self).source_to_code is SourceFileLoader.source_to_code
        if active and plain and project.includes(self.path, fullname or ""):
            return code_of(self.path, self.get_data(self.path))
        return original(self, fullname)

    rewriting.provide_hooks()
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    after_import(_PYTESTS, lambda: _follow_pytest(active))
    return active.clear


def _follow_pytest(active: list[Project]) -> None:
    """pytest compiles test modules itself. Ours comes second, so its messages show no hook."""
    theirs = vars(sys.modules[_PYTESTS])
    original = theirs["rewrite_asserts"]

    def rewrite_asserts(
        tree: ast.Module, source: bytes, path: str | None = None, *rest: object, **named: object
    ) -> None:
        original(tree, source, path, *rest, **named)
        if path and active and active[0].includes(path):
            rewriting.rewrite(tree, Unit.MODULE)

    if active:
        theirs["rewrite_asserts"] = rewrite_asserts
        # Plain pytest must never load this code from its cache, nor we its.
        tag = source_hash(_rewriter() + repr(active).encode()).hex()[:8]
        theirs["PYC_TAIL"] = f".afjit-{tag}{theirs['PYC_TAIL']}"
