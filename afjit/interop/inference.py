"""What can be told from a module's text alone, so that scalar Python needs no hook.

A variable has the kind that all the values it is ever given have in common.
"""

import ast
import builtins
import sys
from enum import Enum

from afjit.interop import foreign, ownership
from afjit.interop.scopes import Each, Imported, Instance, Source, Survey, Variable

#: A value that is no array and can never hold one; one whose methods are not foreign code.
PLAIN, OWN = 1, 2
_BOTH = PLAIN | OWN

_GIVE_NUMBERS_OR_TEXT = frozenset(
    "bool chr complex float format hash id int isinstance len ord range repr str".split()
)
_KEEP_PLAIN = frozenset(
    "abs divmod enumerate max min pow reversed round sum tuple zip".split()
    + [f"random.{name}" for name in "gauss randint random randrange uniform".split()]
    + ["math.prod", "math.sumprod"]
)
_GIVE_CONTAINERS = frozenset(
    "bytearray dict list set sorted tuple".split()
    + [f"collections.{name}" for name in "Counter OrderedDict defaultdict deque".split()]
    + [f"numpy.{name}" for name in "arange empty eye full linspace ones zeros".split()]
)
_DISPLAYS = {ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp}
#: With these, a module's variables can be reached by other means than their names.
_REFLECTION = frozenset(["eval", "exec", "globals", "locals", "vars"])


class Unit(Enum):
    """What a tree is, which says who else can bind its globals."""

    #: Nobody.
    SCRIPT = 1
    #: Those who import it, who are taken to leave its functions and imports the kind they are.
    MODULE = 2
    #: Any other cell.
    CELL = 3


class Inference:
    def __init__(self, survey: Survey, unit: Unit) -> None:
        self.survey, self.unit = survey, unit
        self._variable_of = survey.variable_of
        #: The functions that only this module calls, each by its name, and what they return.
        self.private: dict[ast.AST, Variable] = {}
        self._stored = {
            place.node.attr
            for place in survey.places
            if type(place.node) is ast.Attribute and type(place.node.ctx) is ast.Store
        }
        self.is_reflective = "__main__" in survey.imports or any(
            [
                variable is None and isinstance(name, ast.Name) and name.id in _REFLECTION
                for name, variable in survey.variable_of.items()
            ]
        )
        self._sealed = unit is Unit.SCRIPT and not self.is_reflective and not survey.has_star_import
        if not self.is_reflective:
            self._follow_calls()
        self._solve()

    def _is_sealed(self, variable: Variable) -> bool:
        return self._sealed or not variable.is_global

    def _follow_calls(self) -> None:
        """Give the parameters of private functions the arguments of their calls."""
        called: dict[ast.AST, ast.Call] = {
            p.node.func: p.node for p in self.survey.places if type(p.node) is ast.Call
        }
        uses: dict[Variable, list[ast.Call | None]] = {}
        for name, variable in self._variable_of.items():
            if variable is not None and type(variable.sources[0]) is ast.FunctionDef:
                uses.setdefault(variable, []).append(called.get(name))
        for variable, found in uses.items():
            function, calls = variable.sources[0], [call for call in found if call is not None]
            if len(variable.sources) == 1 and len(calls) == len(found):
                if self._is_sealed(variable) and isinstance(function, ast.FunctionDef):
                    self.private[function] = Variable()
                    self._pass_arguments(function, calls)
        for place in self.survey.places:
            if type(place.node) is ast.Return and place.scope.node in self.private:
                self.private[place.scope.node].sources.append(place.node.value)
        for node, result in self.private.items():
            if not result.sources or node in self.survey.generators:
                result.sources.append(None)

    def _pass_arguments(self, function: ast.FunctionDef, calls: list[ast.Call]) -> None:
        parameters = function.args
        ordered = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
        given: list[tuple[str | None, ast.expr | None]] = [
            *zip(reversed(ordered), reversed(parameters.defaults)),
            *zip([each.arg for each in parameters.kwonlyargs], parameters.kw_defaults),
        ]
        for call in calls:
            if ast.Starred in map(type, call.args) or not all([k.arg for k in call.keywords]):
                return
            given += [*zip(ordered, call.args), *[(k.arg, k.value) for k in call.keywords]]
        for name, variable in self.survey.scope_of[function].variables.items():
            others = [source for source in variable.sources if type(source) is not ast.arg]
            values = [value for key, value in given if key == name and value is not None]
            if values and len(others) < len(variable.sources):
                variable.sources = [*values, *others]

    def _solve(self) -> None:
        """Start from the most hopeful kinds, and lower them until they agree."""
        hopeful = [*filter(self._is_sealed, self.survey.variables), *self.private.values()]
        for variable in hopeful:
            variable.kind = _BOTH
        changed = True
        while changed:
            changed = False
            for variable in hopeful:
                for source in variable.sources:
                    kind = variable.kind and variable.kind & self.kind(source)
                    changed, variable.kind = changed or kind != variable.kind, kind
            hopeful = [variable for variable in hopeful if variable.kind]

    def are_plain(self, nodes: list[ast.expr] | list[ast.expr | None]) -> bool:
        for node in nodes:
            if node is not None and not self.kind(node) & PLAIN:
                return False
        return True

    def kind(self, node: Source) -> int:
        if isinstance(node, ast.Name):
            variable = self._variable_of.get(node)
            return 0 if variable is None else variable.kind
        if isinstance(node, ast.Constant | ast.JoinedStr):
            return _BOTH
        if isinstance(node, ast.BinOp):
            return self._kind_of_a_formula(node)
        if isinstance(node, ast.Call):
            return self._kind_of_a_result(node)
        if type(node) in _DISPLAYS:
            return OWN
        if isinstance(node, ast.Tuple):
            return _BOTH if self.are_plain(node.elts) else OWN
        if isinstance(node, ast.IfExp):
            return self.kind(node.body) & self.kind(node.orelse)
        parts: list[ast.expr]
        if isinstance(node, Each):
            parts = [node.of]
        elif isinstance(node, ast.Subscript):
            parts = [node.value]
        elif isinstance(node, ast.UnaryOp):
            parts = [] if isinstance(node.op, ast.Not) else [node.operand]
        elif isinstance(node, ast.BoolOp):
            parts = node.values
        elif isinstance(node, ast.Compare):
            parts = [node.left, *node.comparators]
        else:
            return 0
        return _BOTH if self.are_plain(parts) else 0

    def _kind_of_a_formula(self, formula: ast.BinOp) -> int:
        if type(formula.left) is ast.List and type(formula.op) is ast.Mult:
            return OWN
        node: ast.expr = formula
        while isinstance(node, ast.BinOp):
            if not self.kind(node.right) & PLAIN:
                return 0
            node = node.left
        return self.kind(node)

    def _kind_of_a_result(self, call: ast.Call) -> int:
        name = self.origin(call.func)
        if name is None:
            variable = self._variable_of.get(call.func)
            source = variable and variable.sources[0]
            result = self.private.get(source) if isinstance(source, ast.FunctionDef) else None
            return 0 if result is None else result.kind
        if name in _KEEP_PLAIN:
            return _BOTH if not call.keywords and self.are_plain(call.args) else 0
        if name in _GIVE_NUMBERS_OR_TEXT or name.startswith(("math.", "cmath.")):
            return _BOTH
        return (
            OWN if name in _GIVE_CONTAINERS and "like" not in [k.arg for k in call.keywords] else 0
        )

    def _only_source(self, node: ast.expr) -> Source:
        variable = self._variable_of.get(node)
        if variable is None or len(set(variable.sources)) != 1:
            return None
        if variable.is_global and (self.unit is Unit.CELL or self.survey.has_star_import):
            return None
        return variable.sources[0]

    def origin(self, node: ast.expr) -> str | None:
        """The full name of what was imported or is built in: `len`, `math.sin`, `numpy.add`."""
        if isinstance(node, ast.Attribute):
            outer = self.origin(node.value)
            return outer and f"{outer}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        if self._variable_of.get(node) is None:
            return (
                node.id if node.id in vars(builtins) and not self.survey.has_star_import else None
            )
        source = self._only_source(node)
        return source.name if isinstance(source, Imported) else None

    def runs_no_foreign_code(self, call: ast.Call) -> bool:
        function = call.func
        if isinstance(self._only_source(function), ast.FunctionDef | ast.Lambda):
            return True
        if isinstance(function, ast.Attribute):
            if self.kind(function.value) & OWN:
                return not any([k.arg in (None, *ownership.CALLED_KEYWORDS) for k in call.keywords])
            owner = self._only_source(function.value)
            if isinstance(owner, Instance) and function.attr not in self._stored:
                return any(
                    [
                        isinstance(each, ast.FunctionDef)
                        and (each.name, each.decorator_list) == (function.attr, [])
                        for each in owner.of.body
                    ]
                )
        found = _loaded(self.origin(function))
        if found is None:
            return False
        how = foreign.treatment_of(found)
        return how == ownership.AS_IT_IS or (how == ownership.PASSING and not call.keywords)

    def is_self(self, node: ast.expr) -> bool:
        return isinstance(self._only_source(node), Instance)


def _loaded(name: str | None) -> object:
    """What a full name stands for in afjit, or in a loaded module of the standard library."""
    if name is None:
        return None
    module, _, member = name.rpartition(".")
    top = module.partition(".")[0]
    if top in ("numpy", "afjit"):
        module = module.replace("numpy", "afjit", 1)
    elif module and top not in sys.stdlib_module_names:
        return None
    return getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(member)
