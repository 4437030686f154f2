"""`afjit.jit`: trace a function once for each signature, then replay its plan."""

from afjit._jit.function import jit
