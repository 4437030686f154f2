"""A step as Python data, for `explain`. `steps.h` says more of each part."""

from typing import NamedTuple

from afjit.ir.dtypes import Shape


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
    #: The shape of each.
    pieces: tuple[Shape, ...]
