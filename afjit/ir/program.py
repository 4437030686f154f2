"""A scheduled kernel: the statements that one work-item runs, in no particular language.

A backend prints these. Besides the names that `Let` and `Loop` declare, a body can use:

- `p0`, `p1`, ...: the int64 parameters (sizes, strides and offsets);
- `s0`, `s1`, ...: the scalar parameters.

An `Index` is int64 arithmetic written in what C and Python share: names, integer literals,
parentheses, `+ - * ^ &`, one comparison, and `min(a, b)` or `max(a, b)` of two names.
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
    """What lane `own lane ^ distance` holds in `name`. Every lane reaches this together."""

    name: str
    distance: int


#: A plain string is an `Index`, or the name of a value of any type.
Expression = Apply | Load | Literal | WorkItem | Lane | Quotient | Exchange | Index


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


class Loop(NamedTuple):
    """`for name in range(start, stop, step)`, with a positive step."""

    name: str
    start: Index
    stop: Index
    step: Index
    body: tuple[Statement, ...]
    unroll: bool = False


class If(NamedTuple):
    condition: Index
    body: tuple[Statement, ...]


class Exit(NamedTuple):
    """End this work-item if `condition` holds. Never parts work-items that later meet."""

    condition: Index


class Barrier(NamedTuple):
    """Keep a work-group in step. It orders no memory: it only shapes the order of accesses."""

    scope: str = "group"


Statement = Let | Assign | Store | Loop | If | Exit | Barrier


class Program(NamedTuple):
    """One kernel. Its arguments are the buffers and one block of parameter bytes.

    The block holds `integers` int64 values, then the scalars, widest first and with no gaps,
    then zeros up to a multiple of eight bytes. There is always at least one integer.
    """

    buffers: int
    integers: int
    scalars: tuple[DType, ...]
    #: How many work-items `Exchange` spans, or 0. They are dimension 0 of a work-group, and the
    #: whole of it unless this equals the device's `sub_group`.
    lanes: int
    body: tuple[Statement, ...]
    #: The narrowest and widest element, in bytes: a hint for the choice of vector width.
    itemsizes: tuple[int, int] = (8, 8)
