"""An operator between an afjit array and another library's object, which may want an ndarray."""

import opcode
import operator
import sys
from collections.abc import Callable
from functools import lru_cache
from types import FrameType
from typing import Any

from afjit.interop import foreign, ownership

#: The arguments of `BINARY_OP` that stand for `+=` and its kin.
_IN_PLACE = range(13, 26)


@lru_cache(maxsize=256)
def _is_a_librarys(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return ownership.is_foreign(module) and (file is None or ownership.is_installed(file))


def _is_updating(frame: FrameType) -> bool:
    operation, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    name = opcode.opname[operation]
    return name.startswith("INPLACE_") or (name == "BINARY_OP" and argument in _IN_PLACE)


def operate(function: Callable[[Any, Any], Any], a: object, b: object, reflected: bool) -> Any:
    """`function(a, b)` with an ndarray for the array, which is `b` if `reflected`.

    NotImplemented if the other operand is to be given the afjit array itself.
    """
    module = str(type(a if reflected else b).__module__)
    if not reflected:
        return function(foreign.plain(a), b) if _is_a_librarys(module) else NotImplemented
    if module.partition(".")[0] == "afjit":
        return NotImplemented
    # Python comes here too when `a += b` was refused, and `a + b` would then lose the write.
    if _is_updating(sys._getframe(1)):
        function = getattr(operator, f"i{function.__name__.rstrip('_')}", function)
    return function(a, foreign.plain(b))
