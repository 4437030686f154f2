"""NumPy's Fourier transforms, on all cores where there are many lines to transform."""

from inspect import signature
from typing import Any

import numpy as np

from afjit.arrays.fallback import Unsupported
from afjit.arrays.table import implements
from afjit.routines.lines import Pass, can_share, run_shared

_TAKES_OUT = "out" in signature(np.fft.fft).parameters


def _passes(kind: str, axes: list[int], n: Any, norm: Any) -> list[Pass]:
    """The transforms along one axis that make up one along several, in NumPy's order."""
    own, last = getattr(np.fft, kind), axes[-1]
    rest = getattr(np.fft, kind.replace("r", ""))
    passes = [Pass(rest, axis, {"norm": norm}, _TAKES_OUT) for axis in axes[:-1]]
    passes.append(Pass(own, last, {"n": n, "norm": norm}, _TAKES_OUT))
    return passes if kind == "irfft" else passes[::-1]


def _register(kind: str, suffix: str) -> None:
    original = getattr(np.fft, kind + suffix)
    name, parameters = f"fft.{kind}{suffix}", signature(original)

    def transform(*args: Any, **kwargs: Any) -> Any:
        if args and can_share(args[0], ()):
            bound = parameters.bind(*args, **kwargs)
            bound.apply_defaults()
            a, given = args[0], bound.arguments
            axes = given["axes"] if suffix else [given["axis"]]
            axes = range(a.ndim) if suffix and axes is None else axes
            simple = given.get("s") is None is given.get("out") and type(axes) is not int
            if simple and len(axes) and can_share(a, axes):
                return run_shared(name, a, _passes(kind, list(axes), given.get("n"), given["norm"]))
        raise Unsupported

    implements(original, "library", takes_all=True)(transform)


for _kind in ("fft", "ifft", "rfft", "irfft"):
    for _suffix in ("", "2", "n"):
        _register(_kind, _suffix)
