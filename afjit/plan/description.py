"""A step as Python data, for `explain` and for making its kernel. `steps.h` says more of each."""

from typing import NamedTuple

from afjit.ir.dtypes import DType, Shape
from afjit.ir.ops import Signature

KINDS = ("load", "count", "gather", "convert", "apply")


class Access(NamedTuple):
    slot: int
    offset: int
    strides: Shape


class Instruction(NamedTuple):
    kind: str
    dtype: DType
    inputs: tuple[int, ...]
    access: Access
    signature: Signature | None


class Store(NamedTuple):
    value: int
    access: Access
    overwrites: bool


class Piece(NamedTuple):
    shape: Shape
    code: tuple[Instruction, ...]
    stores: tuple[Store, ...]


class Output(NamedTuple):
    vertex: int
    #: The vertex whose memory it takes over, or -1.
    donor: int
    reason: str


class Step(NamedTuple):
    is_call: bool
    #: For each slot a vertex, or `~k` for scalar `k`.
    slots: tuple[int, ...]
    outputs: tuple[Output, ...]
    members: tuple[int, ...]
    pieces: tuple[Piece, ...]
    reduces: bool
