"""`afjit.jit`: run a function on lazy arrays at each call. Only its `.graph()` is a trace."""

from afjit._jit.function import jit
