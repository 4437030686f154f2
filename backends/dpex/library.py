"""Generic Python, and its instances for one type.

Templates and the modules in `functions` are written once, in the names of `functions.notation`.
An instance differs from its source in what would make numba change types or branch:

- a literal of the kind of `T` becomes a `T`, since `float32 * 0.1` is a float64;
- `x if c else y`, `and` and `or` compute both sides, and the result has the type of `x`;
- `isnan`, `isinf` and `isfinite` become comparisons, and a series is written out;
- a function of the library gains the type as a suffix.
"""

import ast
import math
from functools import cache, reduce
from importlib.resources import files

import numpy as np

from afjit.backends.constants import constants, series
from afjit.backends.dpex.values import literal, type_name
from afjit.backends.opencl_c.library import Code
from afjit.backends.opencl_c.values import unsigned
from afjit.ir.dtypes import DType

_MODULES = ("integer.py", "real.py", "power.py", "complex.py")
_OPERANDS = {"a": "{0}", "b": "{1}", "c": "{2}"}
_CONVERSIONS = ("T", "U", "W")
_TESTS = {"isnan": "{0} != {0}", "isinf": "fabs({0}) == inf", "isfinite": "fabs({0}) < inf"}


@cache
def instantiate(template: str, dtype: DType) -> Code:
    """An expression of `a`, `b` and `c` as one of `{0}`, `{1}` and `{2}`, for a real `dtype`."""
    return _Instance(dtype, _OPERANDS).of(template)


@cache
def _definition(name: str, dtype: DType) -> tuple[str, ...]:
    text, needs = _Instance(dtype, {}).of(_functions()[name])
    return (*needs, f"@device_func\n{text}")


@cache
def _functions() -> dict[str, str]:
    folder = files("afjit.backends.dpex.functions")
    statements = [s for name in _MODULES for s in ast.parse(folder.joinpath(name).read_text()).body]
    return {s.name: ast.unparse(s) for s in statements if isinstance(s, ast.FunctionDef)}


class _Instance(ast.NodeTransformer):
    def __init__(self, dtype: DType, operands: dict[str, str]) -> None:
        self.dtype = dtype
        self.words = _words(dtype) | operands
        self.needs: list[str] = []

    def of(self, source: str) -> Code:
        text = ast.unparse(self.visit(ast.parse(source)))
        return Code(text, tuple(dict.fromkeys(self.needs)))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name, node.returns = f"{node.name}_{self.dtype}", None
        for argument in node.args.args:
            argument.annotation = None
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in _functions():
            return ast.Name(self.words.get(node.id, node.id))
        self.needs += _definition(node.id, self.dtype)
        return ast.Name(f"{node.id}_{self.dtype}")

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if type(node.value) is (float if self.dtype.kind == "f" else int):
            return ast.Name(f"{type_name(self.dtype)}({node.value!r})")
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return self.visit(ast.Constant(-number))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name(name), [ast.Constant()]) if name in _CONVERSIONS:
                return ast.Call(self.visit(node.func), node.args, [])
            case ast.Call(ast.Name(name), [operand]) if name in _TESTS:
                test = _TESTS[name].format(ast.unparse(operand))
                return self.visit(ast.parse(test, mode="eval").body)
            case ast.Call(ast.Name(name), [ast.Name(x)]) if name.endswith("_series"):
                terms = map(repr, series(self.dtype)[name.upper()])
                horner = reduce(lambda total, term: f"fma({total}, {x}, {term})", terms)
                return self.visit(ast.parse(horner, mode="eval").body)
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        operands = [self.visit(side) for side in (node.test, node.body, node.orelse)]
        return ast.Call(ast.Name("select"), operands, [])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        sides = map(self.visit, node.values)
        return reduce(lambda left, right: ast.BinOp(left, operator, right), sides)


@cache
def _words(dtype: DType) -> dict[str, str]:
    words = {"T": type_name(dtype), "U": unsigned(dtype).name, "W": "uint64"}
    numbers: dict[str, float] = {"BITS": 8 * dtype.itemsize}
    if dtype.kind in "iu":
        numbers["MIN"] = np.iinfo(dtype).min
    elif dtype.kind == "f":
        numbers = {"inf": math.inf, **constants(dtype)}
        words["nan"] = f"{dtype}(nan)"
    return words | {name: literal(dtype.type(value)) for name, value in numbers.items()}
