"""Making code that is timed do its work, though nobody reads the result."""

import ast
import builtins
import sys
from typing import TypeVar

from afjit.arrays import values
from afjit.arrays.values import Value

Result = TypeVar("Result")
_FINISHED = "__afjit_finished__"
_MAX_DEPTH, _MAX_ITEMS = 3, 64


def _arrays_in(items: object, depth: int) -> list[Value]:
    if isinstance(items, Value):
        return [items]
    if not depth or not isinstance(items, tuple | list | dict) or len(items) > _MAX_ITEMS:
        return []
    parts = items.values() if isinstance(items, dict) else items
    return [array for part in parts for array in _arrays_in(part, depth - 1)]


def finished(result: Result, names: tuple[str, ...] = (), /) -> Result:
    """`result`, once the arrays in it and in the caller's variables of these names are computed."""
    frame = sys._getframe(1)
    local = frame.f_locals if names else {}
    changed = [local.get(name, frame.f_globals.get(name)) for name in names]
    arrays = [array for item in (result, *changed) for array in _arrays_in(item, _MAX_DEPTH)]
    if arrays:
        values.realise(arrays)
        for array in arrays:
            values.read(array)
    return result


def _names_changed(statement: ast.stmt) -> set[str]:
    """Those that it assigns to or into, calls a method of, or passes to its call."""
    if isinstance(statement, ast.Assign):
        found = list(statement.targets)
    else:
        found = [statement.target] if isinstance(statement, ast.AugAssign) else []
    call = getattr(statement, "value", None)
    if isinstance(call, ast.Call):
        found += [call.func, *call.args, *[keyword.value for keyword in call.keywords]]
    names = set()
    while found:
        node = found.pop()
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Tuple | ast.List):
            found += node.elts
        elif isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
            found.append(node.value)
    return names


def _finishing(arguments: list[ast.expr]) -> ast.Call:
    return ast.Call(ast.Name(_FINISHED, ast.Load()), arguments, [])


def finish_each_statement(tree: ast.Module) -> None:
    """Change the tree to compute what it drops, and at its end what it has changed."""
    vars(builtins)[_FINISHED] = finished
    pending: list[ast.AST] = list(tree.body)
    changed: set[str] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign):
            changed |= _names_changed(node)
            if isinstance(node, ast.Expr):
                node.value = ast.copy_location(_finishing([node.value]), node)
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            pending += ast.iter_child_nodes(node)
    if changed:
        last = tree.body[-1]
        names = ast.Tuple([ast.Constant(name) for name in sorted(changed)], ast.Load())
        # `%time` gives the value of a last expression.
        if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
            last.value.args.append(names)
        else:
            ending = ast.Expr(_finishing([ast.Constant(None), names]))
            tree.body.append(ast.copy_location(ending, last))
    ast.fix_missing_locations(tree)
