"""Known-answer kernels for a driver: one for each form of kernel, and for each optional feature.

`kernels/vetting.py` runs `main` in a process of its own, and reads its last line.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import afjit
from afjit.backends import open_backend
from afjit.ir.backend import Backend, DeviceError
from afjit.ir.program import Program
from afjit.runtime import queue


def _work(xp: Any, backend: Backend) -> dict[str, Any]:
    """Every result is exact, and each has a shape of its own so that it gets its own kernel."""

    def numbers(shape: tuple[int, ...], dtype: str) -> Any:
        return xp.array((np.arange(np.prod(shape)) * 7919 % 251).reshape(shape).astype(dtype))

    device = backend.device
    real = "float64" if device.float64 else "float32"
    # One more than fills the work-groups, where rows share them.
    x = numbers((5 if device.gpu else 8 * device.compute_units + 1, 100), real)
    centred = x - x.max(1, keepdims=True)
    grid, pixels = numbers((7, 67), real), numbers((333,), "uint8")
    return {
        "a formula": grid[1:, 1:] * 0.1 + grid[:-1, :-1],
        "byte arithmetic": pixels * pixels + (pixels >> 3),
        "float16 arithmetic": numbers((77,), "float16") * 0.1,
        "a row's summary in a later loop": centred + (centred * centred).sum(1, keepdims=True),
        "argmax": numbers((3, 300), "float32").argmax(1),
        "a sum of columns": numbers((41, 24), "int32").sum(0),
        "a scan": numbers((2, 300), "int32").cumsum(1),
    }


def _first_failure(backend: Backend) -> str | None:
    build = backend.build

    def through_binaries(programs: Sequence[Program], fast_math: bool) -> tuple[list[Any], None]:
        kernels, binary = build(programs, fast_math)
        if binary is not None:
            labels = map(backend.label, programs)
            kernels = [backend.load(binary, at) or kernel for at, kernel in zip(labels, kernels)]
        return kernels, None

    backend.build = through_binaries  # type: ignore[method-assign]
    queue.adopt(backend)
    expected, actual = _work(np, backend), _work(afjit, backend)
    if backend.name == "dpex":  # It has no float16, which would take the rest along to NumPy.
        del actual["float16 arithmetic"]
    try:
        afjit.eval(*actual.values())
        wrong = [name for name, x in actual.items() if (np.asarray(x) != expected[name]).any()]
    except DeviceError as error:
        return " ".join(str(error).split())[:300]
    return f"{wrong[0]} came out wrong" if wrong else None


def main(name: str, selector: str, fingerprint: str, off: list[str]) -> None:
    backend = open_backend(name, selector)
    if backend is None or backend.fingerprint != fingerprint:
        raise SystemExit(f"{selector} is another device in a new process")
    backend.turn_off(off)
    print("afjit: opened", flush=True)
    with afjit.options(host_below=0, strict=True, cache_dir=os.devnull):
        print(f"afjit: {_first_failure(backend) or 'passed'}", flush=True)
    os._exit(0)
