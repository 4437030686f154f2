"""Compiling the user's code so that whatever may reach foreign code passes through `foreign`.

| Written | Runs as |
|---|---|
| `f(x)` | `callee(f)(x)` |
| `a[k]`, `a[k] = x` | `items(a)[k]` |
| `a.name = x` | `attributes(a).name = x` |
| `return x`, `yield x` | `return returned(x)` |
| `f()`, `a[:]`, `a @ b` | `adopted(f())` |

A hook is left out wherever `inference` shows that it would do nothing. Operators need none: the
array's own methods see to them. A function's variable that is bound once passes through `items`
once, however often it is subscripted.
"""

import ast
import builtins
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType

from afjit.interop import ownership
from afjit.interop.foreign import HOOKS
from afjit.interop.inference import OWN, PLAIN, Inference, Unit
from afjit.interop.scopes import Place, Scope, Survey

_CALLEE, _ITEMS, _ATTRIBUTES, _RETURNED, _ADOPTED, _PLAIN = HOOKS
_BEGIN = "__afjit_begin__"
#: The text of each file and what it was compiled as, since the file may be edited while it runs.
sources: dict[str, tuple[bytes | str, Unit]] = {}

#: A hook, and the list or the fields of a node in which an expression is to pass through it.
Change = tuple[str, "dict[str | int, ast.expr]", str | int]


def mark(scope: dict[str, object]) -> None:
    """Make these the globals of a module of the user's.

    The hooks are among them, so that a function that is pickled by value takes its hooks along.
    """
    scope.update(HOOKS)
    ownership.users_modules.add(str(scope.get("__name__")))


def _begin() -> None:
    mark(sys._getframe(1).f_globals)


def provide_hooks() -> None:
    """Let rewritten code run, whatever globals it is given."""
    vars(builtins).update(HOOKS, **{_BEGIN: _begin})


class _Hooks:
    """Chooses the changes. The tree must stay as it is meanwhile."""

    def __init__(self, tree: ast.AST, unit: Unit) -> None:
        self.survey = Survey(tree)
        self.known = Inference(self.survey, unit)
        #: Adopting only gains speed, so a module that names no library does not pay for it.
        self.adopts = unit is Unit.CELL or any(
            [top != "numpy" and ownership.is_foreign(top) for top in self.survey.imports]
        )

        #: The subscripts that need `items`, of each variable that a function binds once.
        self.subscripts: dict[tuple[Scope, str], list[ast.Subscript]] = {}

    def changes(self) -> Iterator[Change]:
        for place in self.survey.places:
            node = place.node
            if type(node) is ast.Call:
                hook, field = self._for_a_call(place), "func"
            elif type(node) is ast.Subscript:
                hook, field = self._for_a_subscript(place), "value"
            elif type(node) is ast.Attribute:
                hook, field = self._for_an_attribute(place), "value"
            elif type(node) is ast.BinOp:
                hook, field = _ADOPTED if self.adopts else None, ""
            else:
                field = "body" if type(node) is ast.Lambda else "value"
                hook = self._for_a_result(place, getattr(node, field))
            if hook is _ADOPTED:
                if place.key != "func" and type(place.parent) not in (ast.Expr, ast.Attribute):
                    yield hook, place.holder, place.key
            elif hook is _ITEMS and self._is_bound_once(node.value, place.scope):
                self.subscripts.setdefault((place.scope, node.value.id), []).append(node)
            elif hook is not None:
                yield hook, node.__dict__, field

    def _is_bound_once(self, node: ast.expr, scope: Scope) -> bool:
        if not isinstance(node, ast.Name) or not isinstance(scope.node, ast.FunctionDef):
            return False
        variable = scope.variables.get(node.id)
        if variable is None or variable is not self.survey.variable_of[node]:
            return False
        # `locals()` would show the name that the hook's result is given.
        return variable.bindings == 1 and not self.known.is_reflective

    def _for_a_call(self, place: Place) -> str | None:
        call: ast.Call = place.node
        if self.known.runs_no_foreign_code(call):
            return None
        if not self.known.are_plain([*call.args, *[keyword.value for keyword in call.keywords]]):
            return _CALLEE
        # A profile names what is called through the hook, and a library is seldom called cheaply.
        origin = self.known.origin(call.func)
        if origin is not None:
            return _CALLEE if ownership.is_foreign(origin) else None
        if isinstance(call.func, ast.Attribute) and call.func.attr == "__array__":
            return None
        return _CALLEE if place.once else _ADOPTED if self.adopts else None

    def _is_plain_key(self, key: ast.expr) -> bool:
        if isinstance(key, ast.Tuple):
            return all(map(self._is_plain_key, key.elts))
        return isinstance(key, ast.Slice) or bool(self.known.kind(key) & PLAIN)

    def _stores_an_array(self, place: Place) -> bool:
        if type(place.node.ctx) is not ast.Store or type(place.parent) is ast.AugAssign:
            return False
        return not self.known.kind(self.survey.given.get(place.node)) & PLAIN

    def _for_a_subscript(self, place: Place) -> str | None:
        node: ast.Subscript = place.node
        if self.known.kind(node.value) & OWN:
            return None
        if not self._is_plain_key(node.slice) or self._stores_an_array(place):
            return _ITEMS
        if type(node.ctx) is not ast.Load:
            return None
        return _ITEMS if place.once or (self.adopts and _reads_a_block(node.slice)) else None

    def _for_an_attribute(self, place: Place) -> str | None:
        node: ast.Attribute = place.node
        if type(node.ctx) is ast.Load:
            # Most attributes are held by their owner, and so stay ndarrays. A table's are views.
            return _ADOPTED if node.attr == "values" else None
        if not self._stores_an_array(place) or self.known.is_self(node.value):
            return None
        return _ATTRIBUTES

    def _for_a_result(self, place: Place, value: ast.expr | None) -> str | None:
        if value is None or type(value) in (ast.Lambda, ast.GeneratorExp):
            return None
        if self.known.kind(value) & PLAIN:
            return None
        if type(place.node) is not ast.Return:
            return _RETURNED
        if getattr(place.scope.node, "name", "") == "__array__":
            # NumPy calls it from C, so its caller's frame says nothing.
            return _PLAIN
        return None if place.scope.node in self.known.private else _RETURNED


def _reads_a_block(key: ast.expr) -> bool:
    """Whether a key is one by which a file is read: `[:]`, `[()]`, `[...]` or `[i:j]`."""
    if isinstance(key, ast.Tuple):
        return all(map(_reads_a_block, key.elts))
    if isinstance(key, ast.Slice):
        return key.lower is key.upper is None or isinstance(key.lower, ast.Name)
    return isinstance(key, ast.Constant) and key.value is ...


def _call(name: str, arguments: list[ast.expr], where: ast.AST) -> ast.Call:
    function = ast.copy_location(ast.Name(name, ast.Load()), where)
    return ast.copy_location(ast.Call(function, arguments, []), where)


def rewrite(tree: ast.Module, unit: Unit) -> ast.Module:
    """Change a syntax tree in place."""
    hooks = _Hooks(tree, unit)
    # Where two hooks meet at one expression, the parent's must be the outer.
    for hook, holder, key in reversed(list(hooks.changes())):
        holder[key] = _call(hook, [holder[key]], holder[key])
    for (scope, name), subscripts in hooks.subscripts.items():
        _hook_subscripts(scope, name, subscripts)
    if unit is Unit.MODULE:
        _mark_when_run(tree)
    return tree


def _after_binding(function: ast.FunctionDef, name: str) -> int | None:
    """The place in its body from which this variable is sure to be bound."""
    parameters = function.args
    if name in [
        each.arg for each in parameters.posonlyargs + parameters.args + parameters.kwonlyargs
    ]:
        return int(ast.get_docstring(function, clean=False) is not None)
    for place, statement in enumerate(function.body, 1):
        if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
            target = statement.targets[0]
            parts = target.elts if isinstance(target, ast.Tuple) else [target]
            names = [part.id for part in parts if isinstance(part, ast.Name)]
            # Another kind of target could subscript it in this very statement.
            if name in names and len(names) == len(parts):
                return place
    return None


def _hook_subscripts(scope: Scope, name: str, subscripts: list[ast.Subscript]) -> None:
    function, alias = scope.node, f"__afjit_items_{name}__"
    assert isinstance(function, ast.FunctionDef)
    place = _after_binding(function, name) if scope.has_loop or len(subscripts) > 1 else None
    if place is None or place == len(function.body):
        for node in subscripts:
            node.value = _call(_ITEMS, [node.value], node.value)
        return
    where = function.body[place]
    value = _call(_ITEMS, [ast.copy_location(ast.Name(name, ast.Load()), where)], where)
    target = ast.copy_location(ast.Name(alias, ast.Store()), where)
    function.body.insert(place, ast.copy_location(ast.Assign([target], value), where))
    for node in subscripts:
        node.value = ast.copy_location(ast.Name(alias, ast.Load()), node.value)


def _mark_when_run(tree: ast.Module) -> None:
    """So it does not matter which loader runs the module."""
    start = int(ast.get_docstring(tree, clean=False) is not None)
    for statement in tree.body[start:]:
        if not (isinstance(statement, ast.ImportFrom) and statement.module == "__future__"):
            first = ast.copy_location(ast.Expr(_call(_BEGIN, [], statement)), statement)
            return tree.body.insert(start, first)
        start += 1


def _compiled(source: bytes | str, filename: str, unit: Unit) -> CodeType:
    tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    return compile(rewrite(tree, unit), filename, "exec", dont_inherit=True)


def compiled(source: bytes | str, filename: str, unit: Unit) -> CodeType:
    sources[filename] = source, unit
    with suppress(RecursionError):
        return _compiled(source, filename, unit)
    # Python compiles text three times as deep as it compiles a tree.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(4 * limit)
    try:
        with suppress(RecursionError):
            return _compiled(source, filename, unit)
    finally:
        sys.setrecursionlimit(limit)
    code = compile(source, filename, "exec", dont_inherit=True)
    message = f"{filename} has an expression too deep for afjit to hand libraries its ndarrays."
    warnings.warn(message, RuntimeWarning, stacklevel=1)
    return code
