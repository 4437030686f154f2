from collections.abc import Iterable

class Image:
    """Machine code in memory that can be run."""

    address: int
    def __init__(self, content: bytes, relocations: Iterable[tuple[int, str, int]]) -> None:
        """Each relocation is a place, a C function's name or "" for the image, and an addend."""

class Loadable:
    """The kernel of the groups that have one form."""

    #: "none", "untried", "faster", "no faster" or "other bits".
    state: str
    #: The share of the interpreter's time that it was last measured to save.
    saving: float
    def load(self, image: Image, recipe: tuple[object, ...]) -> None:
        """`recipe` has the fields of `kernels.sweeps.Recipe`, with offsets for programs."""
