"""`afjit.elementwise`: the user's own op, in OpenCL C."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from afjit.arrays import maps
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported
from afjit.ir.backend import CompileError
from afjit.ir.dtypes import KERNEL_DTYPES, WEAK, DType
from afjit.ir.graph import MAP
from afjit.ir.node import node
from afjit.ir.ops import DIVIDE, Op, Signature, signature
from afjit.routines import ufuncs
from afjit.runtime.evaluation import eval_nodes
from afjit.runtime.storage import user_frame

MAX_OPERANDS = 64
_VECTOR_LENGTHS = (2, 3, 4, 8, 16)
_VECTOR_TYPES = dict(
    zip(
        map(np.dtype, "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split()),
        "char uchar short ushort int uint long ulong float double".split(),
    )
)
_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def elementwise(
    source: str,
    inputs: Mapping[str, Any],
    output: Any,
    parameters: Mapping[str, Any] | None = None,
    name: str = "elementwise",
) -> "Elementwise":
    """An op that broadcasts and fuses like a built-in one.

    `source` is an OpenCL C expression, or statements that `return` the result. `inputs` and
    `parameters` map the names that it uses to dtypes; a parameter of `(dtype, n)` is a vector of
    2, 3, 4, 8 or 16 numbers. Call the op with its inputs in order, and its parameters by name.
    """
    return Elementwise(source, inputs, output, parameters or {}, name)


elementwise.__module__ = "afjit"


class Elementwise:
    def __init__(
        self,
        source: str,
        inputs: Mapping[str, Any],
        output: Any,
        parameters: Mapping[str, Any],
        name: str,
    ) -> None:
        self._definition = source, dict(inputs), output, dict(parameters), name
        for word in (name, *inputs, *parameters):
            if not (isinstance(word, str) and word.isascii() and word.isidentifier()):
                raise ValueError(f"{word!r} cannot be a name in an op: it is not a C identifier.")
        if not inputs or inputs.keys() & parameters.keys():
            raise ValueError(
                "An op needs at least one input, and a different name for each operand."
            )
        self._name = name
        self._inputs = {key: _dtype(dtype) for key, dtype in inputs.items()}
        self._parameters = {key: np.dtype(dtype) for key, dtype in parameters.items()}
        operands, declarations = dict(self._inputs), []
        for key, dtype in self._parameters.items():
            if not dtype.shape:
                operands[key] = _dtype(dtype)
                continue
            if (
                dtype.ndim > 1
                or dtype.shape[0] not in _VECTOR_LENGTHS
                or dtype.base not in _VECTOR_TYPES
            ):
                raise TypeError(
                    f"Parameter {key!r} is no OpenCL vector: 2, 3, 4, 8 or 16 real numbers."
                )
            parts = [f"{key}__{n}" for n in range(dtype.shape[0])]
            operands |= dict.fromkeys(parts, dtype.base)
            vector = f"{_VECTOR_TYPES[dtype.base]}{len(parts)}"
            declarations.append(f"const {vector} {key} = ({vector})({', '.join(parts)}); ")
        if len(operands) > MAX_OPERANDS:
            raise ValueError(f"An op takes at most {MAX_OPERANDS} numbers, not {len(operands)}.")
        body = "".join(declarations) + _body(source)
        op = Op(name, None, DIVIDE, source=body, parameters=tuple(operands))
        self._signature = signature(op, tuple(operands.values()), _dtype(output))
        _compile_alone(self._signature, source)

    def __call__(self, *inputs: Any, **parameters: Any) -> Array:
        if len(inputs) != len(self._inputs) or parameters.keys() != self._parameters.keys():
            expected = [*self._inputs, *(f"{key}=" for key in self._parameters)]
            raise TypeError(f"Call this op as {self._name}({', '.join(expected)}).")
        operands = [
            _operand(key, x, dtype) for (key, dtype), x in zip(self._inputs.items(), inputs)
        ]
        for key, dtype in self._parameters.items():
            parts = (
                list(parameters[key])
                if dtype.shape and np.ndim(parameters[key])
                else [parameters[key]]
            )
            if (len(parts),) != (dtype.shape or (1,)) or any(map(np.ndim, parts)):
                raise ValueError(f"Parameter {key!r} must have shape {dtype.shape}.")
            operands += [_operand(key, part, dtype.base) for part in parts]
        return maps.compute(self._signature, operands)

    def __reduce__(self) -> tuple[Any, ...]:
        return elementwise, self._definition


def _dtype(given: Any) -> DType:
    if np.dtype(given) not in KERNEL_DTYPES:
        raise TypeError(f"A kernel cannot hold {np.dtype(given)}.")
    return np.dtype(given)


def _operand(key: str, item: Any, dtype: DType) -> Any:
    try:
        operand = ufuncs.operand_of(item)
    except Unsupported:
        raise TypeError(
            f"{key!r} must be a number or a numeric array, not {type(item).__name__}."
        ) from None
    weak = type(operand) in WEAK
    given = np.result_type(operand, dtype) if weak else operand.dtype
    if not np.can_cast(given, dtype, "same_kind"):
        raise TypeError(f"{key!r} is declared {dtype}, which cannot hold {given}. Use astype.")
    return dtype.type(operand) if weak else operand


def _body(source: str) -> str:
    """Statements from the user's text, which must not reach outside the function that holds it."""
    code = _NOT_CODE.sub(" ", source)
    depth = 0
    for character in code:
        depth += (character == "{") - (character == "}")
        if depth < 0:
            break
    if (
        depth
        or re.search(r"#|\\|/\*|<%|%>|%:|\?\?|_Pragma|\0", code)
        or re.search(r"\\\s*(\n|$)", source)
    ):
        raise ValueError(
            "The source of an op must close the braces and comments that it opens, and can have "
            "no preprocessor line or line continuation."
        )
    if re.search(r"\breturn\b", code):
        return source
    if ";" in code.rstrip().rstrip(";"):
        raise ValueError("The source of an op is one expression, or statements with a `return`.")
    return f"return {source}\n;"


def _compile_alone(typed: Signature, source: str) -> None:
    """Show a mistake now, at its own line, rather than in whatever kernel the op ends up in."""
    zeros = tuple(dtype.type(0) for dtype in typed.inputs)
    try:
        eval_nodes([node(MAP, typed, zeros, (), typed.output)])
    except CompileError as error:
        frame, lines = user_frame(), source.splitlines()
        numbers = map(int, re.findall(rf"{typed.op.name}:(\d+):", str(error)))
        blamed = "".join(
            f"\n  line {n}: {lines[min(n, len(lines)) - 1].strip()}" for n in sorted(set(numbers))
        )
        raise CompileError(
            f"The op defined at {frame.f_code.co_filename}:{frame.f_lineno} does not compile."
            f"{blamed}\n{error}"
        ) from None
