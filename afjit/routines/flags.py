"""`Array.flags`."""

from typing import Any

from afjit.arrays import values
from afjit.arrays.array import Array
from afjit.arrays.writes import is_allowed

_LETTERS = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "W": "writeable",
    "A": "aligned",
    "O": "owndata",
    "X": "writebackifcopy",
    "B": "behaved",
    "CA": "carray",
    "FA": "farray",
}
#: As NumPy's C interface numbers them.
_BITS = {"C": 0x1, "F": 0x2, "O": 0x4, "A": 0x100, "W": 0x400}


class Flags:
    """As `numpy.ndarray.flags`, for an array that is not on the host."""

    __slots__ = ("_array",)

    aligned = True
    writebackifcopy = False

    def __init__(self, array: Array) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return values.layout_of(self._array).is_linear()

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return values.layout_of(self._array).transposed(range(self._array.ndim)[::-1]).is_linear()

    fortran = f_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    @property
    def behaved(self) -> bool:
        return self.writeable

    @property
    def carray(self) -> bool:
        return self.writeable and self.c_contiguous

    @property
    def farray(self) -> bool:
        return self.writeable and self.fnc

    @property
    def num(self) -> int:
        return sum(bit for letter, bit in _BITS.items() if self[letter])

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return is_allowed(self._array)

    @writeable.setter
    def writeable(self, allowed: bool) -> None:
        base = self._array.base
        if allowed and base is not None and not base.flags.writeable:
            raise ValueError("cannot set WRITEABLE flag to True of this array")
        values.lock_writes(self._array, not allowed)

    def __getitem__(self, key: str) -> Any:
        try:
            return getattr(self, _LETTERS.get(key, key.lower()))
        except AttributeError:
            raise KeyError("Unknown flag") from None

    def __setitem__(self, key: str, value: bool) -> None:
        if key not in ("W", "WRITEABLE"):
            raise KeyError("Unknown flag")
        self.writeable = value

    def __eq__(self, other: Any) -> bool:
        return self.num == getattr(other, "num", None)

    def __repr__(self) -> str:
        names = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY".split()
        return "".join(f"  {name} : {self[name]}\n" for name in names)
