"""One walk over a module's syntax tree: its variables, what each is given, and their uses."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple


class Each(NamedTuple):
    """Any of the items of what an expression gives."""

    of: ast.expr


class Imported(NamedTuple):
    name: str


class Instance(NamedTuple):
    """The first parameter of a method."""

    of: ast.ClassDef


Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
#: What a variable is given. None may be anything, and a parameter is what callers pass.
Source = ast.expr | ast.FunctionDef | ast.arg | Each | Imported | Instance | None


class Variable:
    __slots__ = ("sources", "bindings", "is_global", "kind")

    def __init__(self, is_global: bool = False) -> None:
        self.sources: list[Source] = []
        #: How many places in the text bind or delete it.
        self.bindings = 0
        self.is_global = is_global
        #: What `inference` knows of all its values.
        self.kind = 0


class Scope:
    def __init__(self, node: ast.AST, outer: Scope | None) -> None:
        self.node, self.outer = node, outer
        self.variables: dict[str, Variable] = {}
        self.globals: set[str] = set()
        self.has_loop = False

    def find(self, name: str) -> Variable | None:
        """None for a built-in name."""
        scope: Scope | None = self
        while scope is not None:
            if name in scope.globals:
                while scope.outer is not None:
                    scope = scope.outer
                return scope.variables.get(name)
            if name in scope.variables and (scope is self or type(scope.node) is not ast.ClassDef):
                return scope.variables[name]
            scope = scope.outer
        return None


class Place(NamedTuple):
    """A node, which is `holder[key]`. It is `once` if it is in no loop and no function."""

    node: Any
    holder: Any
    key: str | int
    parent: ast.AST
    scope: Scope
    once: bool


_SITES = {ast.Call, ast.Subscript, ast.Attribute, ast.BinOp, ast.Return, ast.Yield, ast.Lambda}
_LOOPS = {ast.For, ast.AsyncFor, ast.While}
_FUNCTIONS = {ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda}
_COMPREHENSIONS = {ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp}
_CAPTURES = {ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping}
#: Fields that hold no expression, or one that may be turned back into text.
_SKIPPED = frozenset(
    """annotation arg attr conversion ctx id is_async kind kwd_attrs level lineno module name names
    op ops rest returns simple str tag type_comment type_ignores type_params""".split()
)
_fields: dict[type, list[str]] = {}


class Survey:
    """The walk uses no recursion, since a long formula is a deep tree."""

    def __init__(self, tree: ast.AST) -> None:
        self.module = Scope(tree, None)
        #: The nodes that may need a hook.
        self.places: list[Place] = []
        #: For each name that is read, its variable, or None if it is a built-in.
        self.variable_of: dict[ast.AST, Variable | None] = {}
        #: What each target of an assignment is given.
        self.given: dict[ast.AST, Source] = {}
        self.variables: list[Variable] = []
        self.scope_of: dict[ast.AST, Scope] = {}
        self.generators: set[ast.AST] = set()
        self.imports: set[str] = set()
        self.has_star_import = False
        self._reads: list[tuple[ast.Name, Scope]] = []
        self._bindings: list[tuple[str, Scope, Source]] = []
        #: Names that are bound from another scope than their own.
        self._roaming: set[str] = set()
        self._pending: list[tuple[ast.AST, Scope, bool]] = [(tree, self.module, True)]
        while self._pending:
            self._visit(*self._pending.pop())
        self._resolve()

    def _resolve(self) -> None:
        for name, scope, source in self._bindings:
            scope = self.module if name in scope.globals else scope
            if name not in scope.variables:
                scope.variables[name] = Variable(scope is self.module)
                self.variables.append(scope.variables[name])
            scope.variables[name].bindings += 1
            unknown = name in self._roaming or type(scope.node) is ast.ClassDef
            scope.variables[name].sources.append(None if unknown else source)
        anything = Variable()
        anything.sources.append(None)
        for node, scope in self._reads:
            self.variable_of[node] = anything if node.id in self._roaming else scope.find(node.id)

    def _enter(self, parent: ast.AST, fields: list[str], scope: Scope, once: bool) -> None:
        members = parent.__dict__
        for field in fields:
            value = members.get(field)
            if type(value) is list:
                for index, node in enumerate(value):
                    self._meet(node, value, index, parent, scope, once)
            else:
                self._meet(value, members, field, parent, scope, once)

    def _meet(
        self, node: Any, holder: Any, key: str | int, parent: ast.AST, scope: Scope, once: bool
    ) -> None:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self._reads.append((node, scope))
            else:
                self._bindings.append((node.id, scope, self.given.get(node)))
        elif kind is not ast.Constant and isinstance(node, ast.AST):
            if kind in _SITES and (kind is not ast.BinOp or type(node.op) is ast.MatMult):  # type: ignore[attr-defined]
                self.places.append(Place(node, holder, key, parent, scope, once))
            self._pending.append((node, scope, once))

    def _visit(self, node: Any, scope: Scope, once: bool) -> None:
        kind = type(node)
        if kind not in _fields:
            # A pattern's expressions must stay as they are.
            fixed = {"value", "cls", "keys"} if issubclass(kind, ast.pattern) else ()
            _fields[kind] = [f for f in kind._fields if f not in _SKIPPED and f not in fixed]
        if kind in _FUNCTIONS:
            return self._function(node, scope, once)
        if kind in _COMPREHENSIONS:
            return self._comprehension(node, scope, once)
        if kind is ast.ClassDef:
            self._bindings.append((node.name, scope, None))
            self._enter(node, ["bases", "keywords", "decorator_list"], scope, False)
            return self._enter(node, ["body"], Scope(node, scope), False)
        if kind in _LOOPS:
            scope.has_loop = True
        if kind is ast.NamedExpr:
            self._roaming.add(node.target.id)
        elif kind is ast.Yield or kind is ast.YieldFrom:
            self.generators.add(scope.node)
        elif kind in _CAPTURES:
            name = node.rest if kind is ast.MatchMapping else node.name
            self._bindings.append((name or "_", scope, None))
        elif isinstance(node, ast.stmt):
            self._statement(node, scope)
        self._enter(node, _fields[kind], scope, once and kind not in _LOOPS)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        if isinstance(node, ast.Assign):
            for target in node.targets:
                self._give(target, node.value)
        elif isinstance(node, ast.AnnAssign):
            self._give(node.target, node.value)
        elif isinstance(node, ast.AugAssign):
            if isinstance(node.target, ast.Name):
                before = ast.Name(node.target.id, ast.Load())
                self._reads.append((before, scope))
                self._give(node.target, ast.BinOp(before, node.op, node.value))
        elif isinstance(node, ast.For):
            self._give(node.target, Each(node.iter))
        elif isinstance(node, ast.Global):
            scope.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self._roaming.update(node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.imports.add(top)
                source = Imported(alias.name if alias.asname else top)
                self._bindings.append((alias.asname or top, scope, source))
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            self.imports.add(module.partition(".")[0])
            for alias in node.names:
                self.has_star_import |= alias.name == "*"
                source = Imported(f"{module}.{alias.name}")
                self._bindings.append((alias.asname or alias.name, scope, source))

    def _give(self, target: ast.expr, source: ast.expr | Each | None) -> None:
        self.given[target] = source
        if not isinstance(target, ast.Tuple | ast.List) or source is None:
            return
        parts = target.elts
        if isinstance(source, ast.Tuple) and len(source.elts) == len(parts):
            if not any([isinstance(part, ast.Starred) for part in parts + source.elts]):
                for part, value in zip(parts, source.elts):
                    self._give(part, value)
                return
        whole = source.of if isinstance(source, Each) else source
        for part in parts:
            self._give(part, Each(whole))
        if isinstance(source, Each) and isinstance(whole, ast.Call) and parts:
            if isinstance(whole.func, ast.Name) and whole.func.id == "enumerate":
                # The count has the kind that `enumerate()` with no items would have.
                self._give(parts[0], Each(ast.Call(whole.func, [], [])))

    def _function(self, node: Function, scope: Scope, once: bool) -> None:
        inner = self.scope_of[node] = Scope(node, scope)
        parameters, decorated = node.args, bool(getattr(node, "decorator_list", None))
        if not isinstance(node, ast.Lambda):
            bare = node if isinstance(node, ast.FunctionDef) and not decorated else None
            self._bindings.append((node.name, scope, bare))
        named = [*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs]
        if isinstance(scope.node, ast.ClassDef) and named and named[0].arg == "self":
            self._bindings.append((named.pop(0).arg, inner, Instance(scope.node)))
        self._bindings += [(each.arg, inner, each) for each in named]
        for rest in filter(None, (parameters.vararg, parameters.kwarg)):
            self._bindings.append((rest.arg, inner, None))
        self._enter(node, ["decorator_list"], scope, False)
        self._enter(parameters, ["defaults", "kw_defaults"], scope, once)
        self._enter(node, ["body"], inner, False)

    def _comprehension(self, node: Any, scope: Scope, once: bool) -> None:
        inner = Scope(node, scope)
        for clause in node.generators:
            self._give(clause.target, None if clause.is_async else Each(clause.iter))
            first = clause is node.generators[0]
            self._enter(clause, ["iter"], scope if first else inner, once and first)
            self._enter(clause, ["target", "ifs"], inner, False)
        self._enter(node, ["elt", "key", "value"], inner, False)
