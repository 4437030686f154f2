"""Hiding the hooks from compilers that read a function's bytecode."""

import ast
import linecache
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TypeVar

from afjit.interop import rewriting
from afjit.interop.foreign import HOOKS
from afjit.interop.inference import Unit

Item = TypeVar("Item")


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _heading(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


def as_written(code: CodeType) -> CodeType:
    """A function's code as Python would have compiled it."""
    if all([HOOKS.keys().isdisjoint(part.co_names) for part in _within(code)]):
        return code
    filename = code.co_filename
    source, unit = rewriting.sources.get(filename) or (
        "".join(linecache.getlines(filename)),
        Unit.CELL,
    )
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    plain = compile(source, filename, "exec", flags, dont_inherit=True)
    alike = [old for old in _within(plain) if _heading(old) == _heading(code)]
    if len(alike) > 1:
        # Lambdas on one line.
        again = _within(rewriting.compiled(source, filename, unit))
        pairs = list(zip([new for new in again if _heading(new) == _heading(code)], alike))
        alike = [old for new, old in pairs if new == code]
        alike += [old for new, old in pairs if new.co_code == code.co_code]
    return alike[0] if alike else code


def _identity() -> Callable[[Item], Item]:
    def unchanged(item: Item, /) -> Item:
        return item

    return unchanged


def adapt_dynamo() -> None:
    """Call this once `torch._dynamo` is imported. It traces a stand-in for each hook."""
    from torch._dynamo import decorators

    for hook in HOOKS.values() if hasattr(decorators, "substitute_in_graph") else ():
        decorators.substitute_in_graph(hook, skip_signature_check=True)(_identity())
