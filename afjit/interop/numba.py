"""Numba's functions take afjit arrays, and compile when their `np` is afjit."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from afjit.arrays.values import Value
from afjit.interop import foreign


def _in_numpy(value: Any) -> Any:
    """What Numba should see in the place of a variable that a function reads."""
    if isinstance(value, ModuleType):
        name = value.__name__
        if name == "afjit" or name.startswith("afjit."):
            return sys.modules.get(name.replace("afjit", "numpy", 1), value)
    elif getattr(value, "__module__", None) == "afjit.random":
        return getattr(sys.modules["numpy.random"], getattr(value, "__name__", ""), value)
    return foreign.plain(value)


def _reading(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda interpreter, name: _in_numpy(original(interpreter, name))


def _calling(original: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        for item in args:
            if isinstance(item, (Value, tuple)):
                break
        else:
            if not kwargs:
                return original(self, *args)
        return foreign.call_with_ndarrays(partial(original, self), args, kwargs)

    return call


def adapt() -> None:
    """Call this once Numba is imported. It offers no hook for any of these."""
    from numba.core.bytecode import FunctionIdentity
    from numba.core.interpreter import Interpreter
    from numba.core.registry import CPUDispatcher
    from numba.np.ufunc.dufunc import DUFunc
    from numba.np.ufunc.gufunc import GUFunc

    from afjit.interop.bytecode import as_written

    def identify(function: Any, original: Any = FunctionIdentity.from_function) -> Any:
        identity = original(function)
        identity.code = as_written(identity.code)
        return identity

    def interpret(self: Interpreter, code: object, original: Any = Interpreter.interpret) -> object:
        """Numba looks up the names of a closure's variables in the function itself."""
        function = self.func_id.func
        rewritten, function.__code__ = function.__code__, self.func_id.code
        try:
            return original(self, code)
        finally:
            function.__code__ = rewritten

    Interpreter.interpret = interpret  # type: ignore[method-assign]
    FunctionIdentity.from_function = staticmethod(identify)  # type: ignore[method-assign]
    for name in ("get_global_value", "get_closure_value"):
        setattr(Interpreter, name, _reading(getattr(Interpreter, name)))
    for kind in (CPUDispatcher, DUFunc, GUFunc):
        kind.__call__ = _calling(kind.__call__)  # type: ignore[method-assign]
