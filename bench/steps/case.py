"""What a time step in the benchmark consists of."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numba
import numpy

Field = numpy.ndarray
State = list[Field]
compiled = numba.njit(parallel=True, error_model="numpy")
#: Some loops are faster as serial code over so many parts than as one `prange`.
PARTS = 16
serial = numba.njit(error_model="numpy")
inlined = numba.njit(inline="always", error_model="numpy")


class Case(NamedTuple):
    start: Callable[[], State]
    #: Each changes the list of arrays that it is given: in NumPy's words, and by a Numba loop.
    step: Callable[[ModuleType, State], None]
    by_hand: Callable[[State], None]
    #: So many of the arrays are results. The others are the loop's spare memory, or constants.
    compared: int


def noise(*shape: int, seed: int = 0) -> Field:
    return numpy.random.default_rng(seed).random(shape)
