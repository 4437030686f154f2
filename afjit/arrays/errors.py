"""Whether NumPy has been told to act on floating-point errors, which kernels do not detect."""

from collections.abc import Callable

import numpy as np

try:
    # Asking `geterr` on every operation would cost as much as the operation.
    from numpy._core.umath import _extobj_contextvar

    error_state: Callable[[], object] = _extobj_contextvar.get
except ImportError:  # NumPy 1, which the dpex backend needs
    error_state = object

#: The last state in which errors were at most warned of.
quiet: list[object] = [None]


def must_check() -> bool:
    state = error_state()
    if state is quiet[0]:
        return False
    if not {"ignore", "warn"}.issuperset(np.geterr().values()):
        return True
    quiet[0] = state
    return False
