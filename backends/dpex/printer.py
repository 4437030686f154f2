"""Prints a program as a Python function for numba-dpex.

Its arguments are the buffers, then the parameter block in words of eight bytes. The functions
that it calls and does not define are in `intrinsics`.
"""

import hashlib
from collections.abc import Iterator

from afjit.backends.dpex.operations import expression
from afjit.backends.dpex.values import from_words, literal, type_name
from afjit.backends.from_source import parameter_bytes
from afjit.backends.opencl_c.library import Code
from afjit.ir import program as ir
from afjit.ir.dtypes import BOOL, INT64, DType, component

_INDENT = "    "
#: CPython compiles no function with more loops inside one another.
_MAX_LOOPS = 20


def print_kernel(program: ir.Program) -> tuple[str, Code]:
    """The kernel's name, which follows from its content, and its source.

    Raises NotImplementedError for what numba-dpex cannot compile.
    """
    body = _Body(program)
    lines = [*_unpack(program), *body.block(program.body, loops=0)] or ["pass"]
    arguments = [
        *(f"buffer{i}" for i in range(program.buffers)),
        *(f"p{i}" for i in range(program.integers)),
        *(f"w{i}" for i in range(parameter_bytes(program) // 8 - program.integers)),
    ]
    rest = "\n".join([f"({', '.join(arguments)}):", *(_INDENT + line for line in lines)])
    digest = hashlib.sha256(f"{program.sub_group} {rest}".encode()).hexdigest()
    name = f"afjit_{digest[:16]}"
    return name, Code(f"@kernel\ndef {name}{rest}", tuple(body.needs))


def render(program: ir.Program) -> str:
    """The kernel, after the functions of the library that it calls."""
    _, kernel = print_kernel(program)
    return "\n\n\n".join([*kernel.needs, kernel.text]) + "\n"


def _unpack(program: ir.Program) -> Iterator[str]:
    offset = 0
    for i, dtype in sorted(enumerate(program.scalars), key=lambda item: -item[1].itemsize):
        yield f"s{i} = {from_words(offset, dtype)}"
        offset += dtype.itemsize


class _Body:
    """Prints statements, and notes the definitions that they need."""

    def __init__(self, program: ir.Program) -> None:
        self.local_arrays = program.local_arrays
        self.needs: dict[str, None] = {}

    def block(self, statements: tuple[ir.Statement, ...], loops: int) -> Iterator[str]:
        if loops > _MAX_LOOPS:
            raise NotImplementedError(f"Python allows only {_MAX_LOOPS} nested loops")
        for statement in statements:
            yield from self._statement(statement, loops)

    def _statement(self, statement: ir.Statement, loops: int) -> Iterator[str]:
        match statement:
            case ir.Let(name, dtype, value):
                yield f"{name} = {self._value(value, dtype)}"
            case ir.Assign(name, value):
                yield f"{name} = {value}"
            case ir.Store(buffer, dtype, index, value):
                yield f"store(buffer{buffer}, {index}, {type_name(dtype)}, {value})"
            case ir.LocalStore(array, index, value):
                yield f"store({self._local(array, index)}, {value})"
            case ir.Loop(name, start, stop, step, body):
                # numba's `range` divides to count its steps, and compiles several times slower.
                yield f"{name} = {start}"
                yield f"while {name} < {stop}:"
                yield from (_INDENT + line for line in self.block(body, loops + 1))
                yield f"{_INDENT}{name} += {step}"
            case ir.If(condition, body):
                yield f"if {condition}:"
                yield from (_INDENT + line for line in [*self.block(body, loops)] or ["pass"])
            case ir.Exit(condition):
                yield f"if {condition}:"
                yield f"{_INDENT}return"
            case ir.Barrier():
                yield "barrier()"
            case _:
                raise TypeError(f"not a statement: {statement!r}")

    def _value(self, value: ir.Expression, dtype: DType) -> str:
        match value:
            case str():
                name = type_name(dtype)
                exact = value.isidentifier() or dtype in (INT64, BOOL)
                return value if exact else f"{name}({value})"
            case ir.Apply(signature, operands):
                text, needs = expression(signature)
                self.needs.update(dict.fromkeys(needs))
                # A size that is known may stand where a name does.
                return text.format(*(x if x.isidentifier() else f"int64({x})" for x in operands))
            case ir.Load(buffer, loaded, index, None):
                return f"load(buffer{buffer}, {index}, {type_name(loaded)})"
            case ir.Load(buffer, loaded, index, guard):
                return f"load_if(buffer{buffer}, {index}, {type_name(loaded)}, {guard})"
            case ir.LocalLoad(array, index):
                return f"load({self._local(array, index)})"
            case ir.Literal():
                return literal(value.value)
            case ir.WorkItem(dimension):
                return f"global_id({dimension})"
            case ir.Lane():
                return "local_id()"
            case ir.Quotient(dividend, divisor):
                return f"int64(quotient(uint64({dividend}), uint64({divisor})))"
            case ir.Exchange(name, distance):
                return self._exchange(name, dtype, distance)
        raise TypeError(f"not an expression: {value!r}")

    def _local(self, array: int, index: str) -> str:
        """The arguments by which `load` and `store` find an element of a local array."""
        dtype, length = self.local_arrays[array]
        element = type_name(dtype)
        return f"local_array({array}, {length}, {element}), {index}, {element}"

    def _exchange(self, value: str, dtype: DType, distance: int) -> str:
        if dtype.kind == "c":
            parts = (f"{value}.real", f"{value}.imag")
            real, imag = (self._exchange(part, component(dtype), distance) for part in parts)
            return f"complex({real}, {imag})"
        if dtype.itemsize < 4:
            return f"{type_name(dtype)}({self._exchange(f'int32({value})', INT64, distance)})"
        return f"shuffle({value}, {distance})"
