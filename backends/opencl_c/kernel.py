"""Prints one kernel: its parameter block, its signature and its statements."""

import re
from collections.abc import Iterator

from afjit.backends.opencl_c import values
from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.library import Code
from afjit.backends.opencl_c.operations import expression
from afjit.ir import program as ir
from afjit.ir.dtypes import BOOL, DType
from afjit.ir.ops import SLOW

_INDENT = "    "
_EXTREMUM = re.compile(r"\b(min|max)\((\w+), (\w+)\)")
#: A call of one of these keeps a loop from being vectorised, and the compiler's own form does not.
_INSTRUCTIONS = "\n".join(
    f"#undef {name}\n#define {name} __builtin_{'' if name.startswith('is') else 'elementwise_'}"
    + name.replace("fabs", "abs")
    for name in "sqrt fabs floor ceil trunc rint fma min max isnan isinf isfinite".split()
)


def print_kernel(program: ir.Program, name: str, dialect: Dialect) -> Code:
    body = _Body(dialect)
    if program.alone:
        body.needs[_INSTRUCTIONS] = None
    statements = list(body.block(program.body))
    scratch = [
        f"local {'uchar' if dtype == BOOL else values.variable_type(dtype)} local{i}[{length}];"
        for i, (dtype, length) in enumerate(program.local_arrays)
    ]
    arguments = [f"global uchar* buffer{i}" for i in range(program.buffers)]
    arguments = [*([] if dialect.by_address else arguments), f"{name}_block block"]
    lines = [
        "typedef struct {",
        *(_INDENT + member for member in _members(program, dialect)),
        f"}} {name}_block;",
        "",
        *_attributes(program, dialect),
        f"kernel void {name}({', '.join(arguments)}) {{",
        *(_INDENT + line for line in (*scratch, *_unpack(program, dialect), *statements)),
        "}",
    ]
    return Code("\n".join(lines), tuple(body.needs))


def _members(program: ir.Program, dialect: Dialect) -> Iterator[str]:
    """Widest first, so the compiler adds no gaps, and pads the end to eight bytes as we do."""
    if dialect.by_address and program.buffers:
        yield f"ulong {', '.join(f'buffer{i}' for i in range(program.buffers))};"
    yield f"long {', '.join(f'p{i}' for i in range(program.integers))};"
    for i, dtype in sorted(enumerate(program.scalars), key=lambda item: -item[1].itemsize):
        yield values.field(dtype, f"s{i}")


def _unpack(program: ir.Program, dialect: Dialect) -> Iterator[str]:
    if dialect.by_address:
        for i in range(program.buffers):
            yield f"global uchar* buffer{i} = (global uchar*)block.buffer{i};"
    yield f"const long {', '.join(f'p{i} = block.p{i}' for i in range(program.integers))};"
    for i, dtype in enumerate(program.scalars):
        value = values.read_field(dtype, f"block.s{i}")
        yield f"const {values.variable_type(dtype)} s{i} = {value};"


def _attributes(program: ir.Program, dialect: Dialect) -> Iterator[str]:
    if program.alone:
        yield "__attribute__((intel_vec_len_hint(1), reqd_work_group_size(1, 1, 1)))"
    if program.alone or not dialect.sub_group:
        return
    wider = dialect.cpu and not program.local_arrays and _gains_from_more_lanes(program)
    if wider or program.sub_group:
        yield f"__attribute__((intel_reqd_sub_group_size({dialect.sub_group})))"


def _gains_from_more_lanes(program: ir.Program) -> bool:
    """Intel's CPU compiler makes a vector as wide as the sub-group, and by itself takes 4 or 8.

    Bytes gain from more. Over one axis, whose rows cannot be too short, so do a short 32-bit
    formula and the long chains of a transcendental function.
    """
    if program.itemsizes[1] == 1:
        return True
    if any(isinstance(s, ir.Loop) or ir.WorkItem(1) in s for s in program.body):
        return False
    applied = [s[-1].signature for s in program.body if isinstance(s[-1], ir.Apply)]
    short = program.itemsizes[1] <= 4 and len(program.body) <= 64
    return short or any(typed.op.cost >= SLOW and typed.output.kind == "f" for typed in applied)


class _Body:
    """Prints statements, and notes what they need declared before them."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.needs: dict[str, None] = {}

    def block(self, statements: tuple[ir.Statement, ...]) -> Iterator[str]:
        for statement in statements:
            yield from self._statement(statement)

    def _nested(self, head: str, statements: tuple[ir.Statement, ...]) -> Iterator[str]:
        yield f"{head} {{"
        yield from (_INDENT + line for line in self.block(statements))
        yield "}"

    def _statement(self, statement: ir.Statement) -> Iterator[str]:
        match statement:
            case ir.Let(name, dtype, value):
                yield f"{values.variable_type(dtype)} {name} = {self._value(value, dtype)};"
            case ir.Assign(name, value):
                yield f"{name} = {value};"
            case ir.Store(buffer, dtype, index, value):
                self.needs[values.access_type(dtype)] = None
                yield from values.store(dtype, f"buffer{buffer}", index, value)
            case ir.LocalStore(array, index, value):
                yield f"local{array}[{index}] = {value};"
            case ir.Loop(name, start, stop, step, body, unroll, independent):
                if independent:
                    yield "#pragma clang loop vectorize(assume_safety)"
                if unroll:
                    yield "#pragma unroll"
                head = f"for (long {name} = {start}; {name} < {_grouped(stop)}; {name} += {step})"
                yield from self._nested(head, body)
            case ir.If(condition, body, rare):
                if rare and self.dialect.cpu:
                    condition = f"__builtin_expect({condition}, 0)"
                yield from self._nested(f"if ({condition})", body)
            case ir.Exit(condition):
                # In this form Intel's compiler turns the test into the bounds of its own loop.
                yield f"if ({condition}) return;"
            case ir.Barrier():
                yield "barrier(CLK_LOCAL_MEM_FENCE);"
            case _:
                raise TypeError(f"not a statement: {statement!r}")

    def _value(self, value: ir.Expression, dtype: DType) -> str:
        match value:
            case str():
                return _EXTREMUM.sub(_of_longs, value)
            case ir.Apply(signature, operands):
                text, needs = expression(signature, self.dialect)
                self.needs.update(dict.fromkeys(needs))
                return text.format(*map(_as_long, operands))
            case ir.Load(buffer, loaded, index, guard):
                self.needs[values.access_type(loaded)] = None
                text = values.load(loaded, f"buffer{buffer}", index)
                if guard is None:
                    return text
                return f"{_grouped(guard)} ? {text} : {values.literal(loaded.type(0))}"
            case ir.LocalLoad(array, index):
                return f"local{array}[{index}]"
            case ir.Literal():
                return values.literal(value.value)
            case ir.WorkItem(dimension):
                return f"get_global_id({dimension})"
            case ir.Lane():
                return "get_local_id(0)"
            case ir.Quotient(dividend, divisor):
                return f"(ulong){_grouped(dividend)} / (ulong){_grouped(divisor)}"
            case ir.Exchange(name, distance):
                return _shuffle(name, dtype, distance)
        raise TypeError(f"not an expression: {value!r}")


def _shuffle(name: str, dtype: DType, distance: int) -> str:
    # The built-in takes neither bool nor vectors, and `int` is the width that every device has.
    if dtype.kind == "c":
        parts = (f"sub_group_shuffle_xor({name}.{part}, {distance}U)" for part in "xy")
        return f"({values.variable_type(dtype)})({', '.join(parts)})"
    return f"sub_group_shuffle_xor({'(int)' if dtype.itemsize < 4 else ''}{name}, {distance}U)"


def _as_long(operand: str) -> str:
    """A size that is known may stand where a name does. As an `int` it would match no overload."""
    return f"{operand}L" if operand.isdigit() else operand


def _of_longs(call: re.Match[str]) -> str:
    return f"{call[1]}({_as_long(call[2])}, {_as_long(call[3])})"


def _grouped(index: ir.Index) -> str:
    return index if index.replace("_", "").isalnum() else f"({index})"
