"""Compiling the user's code so that its calls and returns pass through `foreign`."""

import ast
import builtins
import linecache
from collections.abc import Iterator
from types import CodeType
from typing import Any

from afjit.interop.foreign import HOOKS

_CALLEE, _RETURNED, _PLAIN = HOOKS
_NO_ARRAY = (ast.Constant, ast.JoinedStr, ast.Lambda, ast.GeneratorExp, type(None))
#: By file name, since the file may be edited while it runs.
_sources: dict[str, bytes | str] = {}


def _through(hook: str, value: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(hook, ast.Load()), value)
    return ast.copy_location(ast.Call(name, [value], []), value)


def _builtins_left_alone(nodes: list[Any]) -> set[str]:
    bound = set()
    for node in nodes:
        kind = type(node)
        if kind is ast.Name and type(node.ctx) is not ast.Load:
            bound.add(node.id)
        elif kind is ast.arg:
            bound.add(node.arg)
        elif kind is ast.alias:
            bound.add(node.asname or node.name)
    # `callee` must see `map`, which calls its first argument.
    return set() if "*" in bound else set(vars(builtins)) - bound - {"map"}


def rewrite(tree: Any) -> Any:
    """Change a syntax tree in place."""
    nodes: list[Any] = list(ast.walk(tree))
    safe = _builtins_left_alone(nodes)
    for node in nodes:
        kind = type(node)
        if kind is ast.Call:
            given = [*node.args, *[keyword.value for keyword in node.keywords]]
            known = type(node.func) is ast.Name and node.func.id in safe
            if not known and not all([isinstance(item, _NO_ARRAY) for item in given]):
                node.func = _through(_CALLEE, node.func)
        elif kind is ast.Lambda and not isinstance(node.body, _NO_ARRAY):
            node.body = _through(_RETURNED, node.body)
        elif kind in (ast.Return, ast.Yield) and not isinstance(
            node.value, (*_NO_ARRAY, type(None))
        ):
            node.value = _through(_RETURNED, node.value)
        elif kind is ast.FunctionDef and node.name == "__array__":
            # NumPy calls it from C, so its caller's frame says nothing.
            for inner in ast.walk(node):
                if type(inner) is ast.Return and inner.value:
                    inner.value = _through(_PLAIN, inner.value)
    return tree


def compiled(source: bytes | str, filename: str) -> CodeType:
    _sources[filename] = source
    tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    return compile(rewrite(tree), filename, "exec", dont_inherit=True)


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _outline(code: CodeType) -> tuple[Any, ...]:
    return code.co_name, code.co_firstlineno, code.co_varnames, code.co_code


def as_written(code: CodeType) -> CodeType:
    """A function's code as Python would have compiled it, for those that read bytecode."""
    if all([HOOKS.keys().isdisjoint(part.co_names) for part in _within(code)]):
        return code
    filename = code.co_filename
    source = _sources.get(filename) or "".join(linecache.getlines(filename))
    plain = compile(source, filename, "exec", dont_inherit=True)
    pairs = list(zip(_within(compiled(source, filename)), _within(plain)))
    equal = [old for new, old in pairs if new == code]
    return [*equal, *[old for new, old in pairs if _outline(new) == _outline(code)], code][0]
