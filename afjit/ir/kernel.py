"""The kernel IR: parallel outer axes, inner loops, and the values computed over them.

A kernel is frozen, and holds no size, stride, offset or scalar unless it is specialised on it, so
it is the key of the kernel cache. Elementwise work has no inner loop. Softmax has one loop that two
reductions pass over, and one for the stores of a row.
"""

from enum import Enum
from typing import Any, NamedTuple

from afjit.ir.dtypes import DType

#: The first int64 parameters describe the launch: a count, then a start, for each dimension.
GRID_PARAMETERS = 6


class Parameter(NamedTuple):
    """An int64 that is passed at launch."""

    number: int


Size = int | Parameter


class Mapping(str, Enum):
    """How work-items share a kernel's axes."""

    #: One work-item for each outer index, running any inner loop alone.
    ELEMENTS = "elements"
    #: A team of lanes for each outer index, sharing its long loops.
    LANES = "lanes"
    #: As ELEMENTS, but neighbouring work-items go down their long loops side by side.
    COLUMNS = "columns"


class Address(NamedTuple):
    """`offset + sum(axis * stride)`. Strides of 0 are left out, and small ones may be literal."""

    offset: Parameter
    terms: tuple[tuple[int, Size], ...]
    #: The index and the stride of each axis that has been written out.
    steps: tuple[tuple[int, Size], ...] = ()


class InnerLoop(NamedTuple):
    """A nest of sequential axes, the slowest first."""

    axes: tuple[int, ...]
    #: Long loops are shared among lanes, along their last axis whose extent is a parameter, and
    #: their sums are blocked.
    long: bool
    #: One axis may run over part of its extent: the axis, and the values that start and stop it.
    part: tuple[int, int, int] | None = None


class Form(str, Enum):
    """The kinds of value, with what each holds as `data` and takes as `operands`."""

    SCALAR = "scalar"  # its number
    LITERAL = "literal"  # an integer
    PARAMETER = "parameter"  # a Parameter
    POSITION = "position"  # an address's number
    LOAD = "load"  # (buffer, address's number); an optional guard
    GATHER = "gather"  # a buffer; a position, and an optional guard
    APPLY = "apply"  # a Signature; its operands
    WATCHED = "watched"  # (Signature, its place among the error flags); its operands, and a guard
    REDUCE = "reduce"  # (Op, loop's number); the operand, and for a pick its position
    SCAN = "scan"  # (Op, loop's number); the operand


class Value(NamedTuple):
    form: Form
    dtype: DType
    data: Any
    operands: tuple[int, ...] = ()


class Write(NamedTuple):
    buffer: int
    address: int
    value: int
    #: The inner loop that the address runs over, if any.
    loop: int | None


class Kernel(NamedTuple):
    mapping: Mapping
    #: The extent of each axis. The first `outer` are parallel, the slowest first.
    extents: tuple[Size, ...]
    outer: int
    loops: tuple[InnerLoop, ...]
    addresses: tuple[Address, ...]
    #: In topological order.
    values: tuple[Value, ...]
    writes: tuple[Write, ...]
    #: If it has a `WATCHED` value, the last of these is the error flags.
    buffers: int
    integers: int
    scalars: tuple[DType, ...]
