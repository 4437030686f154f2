from afjit.arrays.values import Value
from afjit.ir.ops import Op

NO_SHORT_CUT: int
MAX: int
MIN: int
NORM: int
TRANSPOSE_METHOD: int
RESHAPE_METHOD: int

class Signatures:
    """An op's signatures, by the kinds of its operands."""

    def __init__(self, op: Op | None) -> None: ...

def operated(signatures: Signatures, a: object, b: object) -> Value | None:
    """As `mapped`, sooner, for large real operands that are of one shape or are numbers."""

def chosen(condition: object, x: object, y: object) -> Value | None:
    """`where`."""

def mapped(signatures: Signatures, a: object, b: object, out: object) -> Value | None:
    """`op(a, b, out=out)`, where `b` is None for an op of one operand."""

def assigned(target: Value, value: object) -> bool:
    """`target[...] = value`."""

def assigned_where(target: Value, mask: object, value: object) -> bool:
    """`target[mask] = value`, for a number."""

def assigned_to_item(array: Value, key: object, value: object) -> bool:
    """`array[key] = value`, for a basic key."""

def item_of(array: Value, key: object) -> Value | None:
    """`array[key]`, for a basic key and an array with a storage. None for an element."""

def short_cut(which: int, args: tuple[object, ...], kwargs: dict[str, object] | None) -> object:
    """The result of one of the routines above, or None."""
