"""The form of a group of pieces: all that decides its kernel, as tuples of numbers and names.

A form leaves out addresses, scalars and the length of the first axis, so steps that differ only
in those share a kernel. `interpreter/groups.pyx` writes forms, and `plan/steps.h` explains pieces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afjit.ir.dtypes import KERNEL_DTYPES, DType, Shape
from afjit.ir.ops import OPS, Signature, signature

#: A buffer's number or -1, an offset and strides; or an op's name and the codes of its types.
_Detail = tuple[int, int, Shape] | tuple[str, str] | None
_Code = tuple[tuple[str, int, tuple[int, ...], _Detail], ...]
_Stores = tuple[tuple[int, tuple[int, int, Shape], bool], ...]
#: The lengths of all axes but the first, the count of buffers, the value to fold, and the pieces.
Form = tuple[Shape, int, int, tuple[tuple[_Code, _Stores], ...]]

#: As in `interpreter/groups.h`.
_MOST_BUFFERS = 200
#: The kinds of value that cost no more to find again than to keep.
FROM_MEMORY = ("load", "number", "count")
_DTYPES: dict[int, DType] = {dtype.num: dtype for dtype in KERNEL_DTYPES}


class Access(NamedTuple):
    buffer: int
    offset: int
    strides: Shape


class Value(NamedTuple):
    #: "load", "number", "count", "gather" or "apply".
    kind: str
    dtype: DType
    inputs: tuple[int, ...]
    access: Access
    signature: Signature | None


class Store(NamedTuple):
    value: int
    access: Access
    overwrites: bool
    #: Its piece, and its place among that piece's stores.
    origin: tuple[int, int]


class Group:
    """A form, with the instructions of all its pieces in one list, and none of them twice."""

    def __init__(self, form: Form) -> None:
        self.tail, self.buffers, folded, pieces = form
        self.values: list[Value] = []
        #: For each value: a piece that has it, and its place there.
        self.origins: list[tuple[int, int]] = []
        self.stores: list[Store] = []
        known: dict[Value, int] = {}
        for piece, (code, stores) in enumerate(pieces):
            numbers: list[int] = []
            for kind, number, inputs, detail in code:
                value = self._value(kind, _DTYPES[number], [numbers[n] for n in inputs], detail)
                if known.setdefault(value, len(known)) == len(self.values):
                    self.values.append(value)
                    self.origins.append((piece, len(numbers)))
                numbers.append(known[value])
            for place, (stored, access, overwrites) in enumerate(stores):
                origin = piece, place
                self.stores.append(Store(numbers[stored], Access(*access), overwrites, origin))
        #: The value that a reduction takes, or -1.
        self.folded = numbers[folded] if folded >= 0 else -1

    def _value(self, kind: str, dtype: DType, inputs: Sequence[int], detail: _Detail) -> Value:
        if detail is not None and len(detail) == 3:
            return Value(kind, dtype, tuple(inputs), Access(*detail), None)
        name, codes = detail or ("cast", self.values[inputs[0]].dtype.char)
        typed = signature(OPS[name], tuple(map(np.dtype, codes)), dtype)
        return Value("apply", dtype, tuple(inputs), Access(-1, 0, ()), typed)

    def numbers(self, value: Value) -> tuple[bool, ...]:
        """Which of its operands are the same at every index."""
        return tuple([self.values[given].kind == "number" for given in value.inputs])

    def is_dense(self, access: Access) -> bool:
        """Whether its elements lie side by side, in the order of the indices."""
        stride = 1
        for extent, given in zip((*self.tail[::-1], 1), access.strides[::-1]):
            if given != stride:
                return False
            stride *= extent
        return True

    def obstacle(self) -> str | None:
        """Why no kernel could be faster than the interpreter, if that is plain to see."""
        if self.buffers > _MOST_BUFFERS:
            return "it has too many operands for a kernel"
        if any(value.dtype == np.float16 for value in self.values):
            return "it works on float16, which needs fast math for a kernel"
        moved = [(each.access, each.dtype) for each in self.values if each.kind == "load"]
        moved += [(each.access, self.values[each.value].dtype) for each in self.stores]
        for access, dtype in moved if self.tail and self.tail[-1] >= 64 else ():
            pitch, step = (abs(stride) * dtype.itemsize for stride in access.strides[-2:])
            if 0 < pitch < 64 and step > 128:
                return "it has a transposed operand, which the interpreter reads in tiles"
        operations = sum(value.kind not in ("load", "number") for value in self.values)
        if operations <= 1 and all(self.is_dense(access) for access, _ in moved):
            return "it is one loop already"
        return None
