"""How each library runs a micro-benchmark at its best. Inputs are converted outside the timing."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench.kernels import KERNELS

Run = Callable[[], Any]
PEERS = ("numexpr", "numba", "jax", "torch", "dpnp")
#: Before its kernels are built, and while it tries them.
_WARM_UP = (0.4, 0.2)


def installed(peers: list[str]) -> list[str]:
    return [peer for peer in peers if find_spec(peer) is not None]


def _numpy(name: str, inputs: list[Any], out: Any) -> Run:
    return partial(KERNELS[name].formula, np, *inputs)


def _afjit(name: str, inputs: list[Any], out: Any) -> Run:
    import afjit
    from afjit.kernels import background, requests

    formula, arrays = KERNELS[name].formula, [afjit.array(x) for x in inputs]

    def run() -> Any:
        return np.asarray(formula(afjit, *arrays))

    # The peers compile all that they will in their first call. afjit waits to see what is hot.
    run()
    for seconds in _WARM_UP:
        until = perf_counter() + seconds
        while perf_counter() < until:
            run()
        background.wait()
        requests.wait()
    return run


def _numexpr(name: str, inputs: list[Any], out: Any) -> Run | None:
    import numexpr

    # Its compiler recurses once for each term of a long sum.
    sys.setrecursionlimit(10_000)
    form = KERNELS[name].numexpr
    if isinstance(form, str):
        return partial(numexpr.evaluate, form, dict(zip("abcd", inputs)), out=out, casting="unsafe")
    return None if form is None else partial(form, numexpr.evaluate, out, *inputs)


def _numba(name: str, inputs: list[Any], out: Any) -> Run:
    from bench import numba_loops

    loop = getattr(numba_loops, name)
    return lambda: loop(out, *inputs) or out


def _jax(name: str, inputs: list[Any], out: Any) -> Run:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(partial(KERNELS[name].formula, jax.numpy))
    arrays = [jax.numpy.asarray(x) for x in inputs]
    return lambda: compiled(*arrays).block_until_ready()


def _torch(name: str, inputs: list[Any], out: Any) -> Run:
    import torch

    # After a few recompiles of one function, it would silently stop compiling.
    torch.compiler.reset()
    compiled = torch.compile(KERNELS[name].formula, dynamic=False, fullgraph=True)
    return partial(compiled, torch, *map(torch.from_numpy, inputs))


def _dpnp(name: str, inputs: list[Any], out: Any) -> Run:
    # The wheel of Intel's CPU driver does not register it.
    driver = Path(sys.prefix, "lib", "libintelocl.so")
    if driver.exists():
        os.environ.setdefault("OCL_ICD_FILENAMES", str(driver))
    import dpnp

    formula, arrays = KERNELS[name].formula, [dpnp.asarray(x) for x in inputs]

    def run() -> Any:
        result = formula(dpnp, *arrays)
        result.sycl_queue.wait()
        return result

    return run


#: Each takes a kernel's name, its inputs and an array that it may use for the output.
PREPARE: dict[str, Callable[[str, list[Any], Any], Run | None]] = {
    "afjit": _afjit,
    "fast math": _afjit,
    "numpy": _numpy,
    "numexpr": _numexpr,
    "numba": _numba,
    "jax": _jax,
    "torch": _torch,
    "dpnp": _dpnp,
}
