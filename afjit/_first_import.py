"""Imports NumPy with OpenBLAS told to let its idle threads sleep, and insists on the GIL.

By default those threads spin for a tenth of a second after each call, which nearly halves the speed
of the next kernel. With 2**18 cycles they are still awake for a call that follows at once.

OpenBLAS reads the variable once, as it loads. If NumPy is loaded already, changing the time would
mean stopping OpenBLAS's threads, which another thread of ours may be using.
"""

import os
import sys

# Loading a compiled module of afjit's turns the GIL on, unless the user has forbidden that.
import afjit.base.settings  # noqa: F401

_VARIABLE = "OPENBLAS_THREAD_TIMEOUT"

if not getattr(sys, "_is_gil_enabled", lambda: True)():
    raise ImportError(
        "afjit needs the GIL, which guards its graphs and its memory pool, and the GIL is off.\n"
        "Run Python with PYTHON_GIL=1 or -X gil=1."
    )

if "numpy" not in sys.modules and _VARIABLE not in os.environ:
    os.environ[_VARIABLE] = "18"
    try:
        import numpy  # noqa: F401
    finally:
        del os.environ[_VARIABLE]
