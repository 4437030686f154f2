"""A scheduled kernel: the statements that one work-item runs, in no particular language.

A backend prints these. Besides the names that `Let` and `Loop` declare, a body can use:

- `p0`, `p1`, ...: the int64 parameters (sizes, strides and offsets);
- `s0`, `s1`, ...: the scalar parameters.

An `Index` is int64 arithmetic written in what C and Python share: names, integer literals,
parentheses, `+ - * ^ &`, one comparison, and `min(a, b)` or `max(a, b)` of two names.

Drivers miscompile legal kernels that do otherwise, so every program keeps to three rules:

- One that has a `Barrier` or an `Exchange` has no `Exit`, and has neither under an `If`.
- A local array is not read and written between the same two barriers.
- What was read from a local array that is written again is used up before the next barrier.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from afjit.ir.dtypes import DType
from afjit.ir.ops import Signature

Index = str


class Apply(NamedTuple):
    """An op on named values, which have exactly the signature's input types."""

    signature: Signature
    operands: tuple[str, ...]


class Load(NamedTuple):
    """Element `index` of a buffer seen as `dtype`. Under a false `guard`, zero with no access."""

    buffer: int
    dtype: DType
    index_: Index
    guard: str | None = None


class Literal(NamedTuple):
    """A constant, by its bytes so that NaN equals itself and -0.0 differs from 0.0."""

    dtype: DType
    bits: bytes

    @property
    def value(self) -> np.generic:
        return np.frombuffer(self.bits, self.dtype)[0]


class WorkItem(NamedTuple):
    """This work-item's global position. Dimension 0 varies fastest."""

    dimension: int


class Lane(NamedTuple):
    """This work-item's position in dimension 0 of its work-group."""


class Quotient(NamedTuple):
    """Integer division of two non-negative indices."""

    dividend: Index
    divisor: Index


class Exchange(NamedTuple):
    """What lane `own lane ^ distance` of the sub-group holds in `name`."""

    name: str
    distance: int


class LocalLoad(NamedTuple):
    """An element of one of the work-group's own arrays."""

    array: int
    index_: Index


#: A plain string is an `Index`, or the name of a value of any type.
Expression = Apply | Load | Literal | WorkItem | Lane | Quotient | Exchange | LocalLoad | Index


class Let(NamedTuple):
    """Declare a variable. Names are unique in a program."""

    name: str
    dtype: DType
    value: Expression


class Assign(NamedTuple):
    """Give a declared variable the value of another."""

    name: str
    value: str


class Store(NamedTuple):
    buffer: int
    dtype: DType
    index_: Index
    value: str


class LocalStore(NamedTuple):
    array: int
    index_: Index
    value: str


class Loop(NamedTuple):
    """`for name in range(start, stop, step)`, with a positive step."""

    name: str
    start: Index
    stop: Index
    step: Index
    body: tuple[Statement, ...]
    unroll: bool = False
    #: No turn reads or writes what another writes.
    independent: bool = False


class If(NamedTuple):
    condition: Index
    body: tuple[Statement, ...]
    #: It hardly ever holds, so a CPU should branch around the body, and not run it under a mask.
    rare: bool = False


class Exit(NamedTuple):
    """End this work-item if `condition` holds."""

    condition: Index


class Barrier(NamedTuple):
    """Keep a work-group in step, and show each work-item the others' local stores."""

    scope: str = "group"


Statement = Let | Assign | Store | LocalStore | Loop | If | Exit | Barrier


class Program(NamedTuple):
    """One kernel. Its arguments are the buffers and one block of parameter bytes.

    The block holds `integers` int64 values, then the scalars, widest first and with no gaps,
    then zeros up to a multiple of eight bytes. There is always at least one integer.
    """

    buffers: int
    integers: int
    scalars: tuple[DType, ...]
    #: The size of sub-group that `Exchange` needs, or 0. It is dimension 0 of a work-group.
    sub_group: int
    body: tuple[Statement, ...]
    #: The narrowest and widest element, in bytes: a hint for the choice of vector width.
    itemsizes: tuple[int, int] = (8, 8)
    #: The type and the length of each array that a work-group has to itself.
    local_arrays: tuple[tuple[DType, int], ...] = ()
    #: It is one work-item on a CPU, with loops that are to be vectorised and no call of the driver.
    alone: bool = False
