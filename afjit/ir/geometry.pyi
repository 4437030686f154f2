from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

from afjit.ir.dtypes import Shape

class Layout:
    """Maps an index `i` of `shape` to the flat position `offset + sum(i * strides)`.

    It unpacks as those three.
    """

    shape: Shape
    strides: Shape
    offset: int
    size: int
    def __init__(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> None: ...
    def __iter__(self) -> Iterator[Any]: ...
    @overload
    def __getitem__(self, place: Literal[0, 1]) -> Shape: ...
    @overload
    def __getitem__(self, place: Literal[2]) -> int: ...
    def _replace(
        self, *, shape: Shape = ..., strides: Shape = ..., offset: int = ...
    ) -> Layout: ...
    def bounds(self) -> tuple[int, int]:
        """The lowest and the highest position."""
    def is_linear(self) -> bool:
        """Whether C order visits consecutive positions."""
    def fills(self, size: int) -> bool:
        """Whether this visits each of `size` positions exactly once, in any order."""
    def transposed(self, axes: Sequence[int]) -> Layout: ...
    def broadcast(self, shape: Shape) -> Layout:
        """Stretch to `shape`, which must be compatible."""
    def merged(self) -> Layout:
        """The same positions in the same order, on as few axes as possible."""
    def ascending(self) -> Layout:
        """The same positions with positive strides, the largest first, merged."""
    def reshaped(self, shape: Shape) -> Layout | None:
        """The same elements in C order under `shape`, or None where NumPy would copy."""

def contiguous(shape: Shape) -> Layout: ...
def compose(outer: Layout, inner: Layout) -> Layout | None:
    """Follow `outer`, whose positions count the elements of `inner` in C order, then `inner`.

    None if no layout does that, which is when an axis of `outer` carries from one axis of
    `inner` into the next.
    """

def may_overlap(a: Layout, b: Layout) -> bool:
    """False only if the two share no position."""
