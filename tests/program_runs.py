"""Running one of `random_programs` on NumPy or on afjit, and what its lines may call."""

import gc
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

MAX_SIZE = 90_000
ERRORS = (ValueError, TypeError, IndexError, ArithmeticError, AttributeError, NameError)
#: How a library function would keep an array that it is shown. `fuzz.conditions` sets afjit's way.
snapshot = np.array

_NUMBERS = np.random.default_rng(0).integers(-9, 10, 2 * MAX_SIZE, "int8")


@lru_cache(maxsize=256)
def compiled(line):
    return compile(line, "<program>", "exec")


def data(seed, shape, dtype):
    values = _NUMBERS[seed : seed + prod(shape)].reshape(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * _NUMBERS[-seed - 1 :: -1][: values.size].reshape(shape)
    values = np.asarray(values > 0 if dtype == "bool" else values).astype(dtype)
    if values.dtype.kind == "f" and values.size and seed % 4 == 0:
        values.flat[np.array([7919, 104_729, 31]) * (seed + 1) % values.size] = np.nan, np.inf, -0.0
    return values


def together(work, *arrays):
    with ThreadPoolExecutor(len(arrays)) as pool:
        return list(pool.map(work, arrays))


def environment(xp, k=0, alias=False, options=lambda **chosen: None, tiers=("never",)):
    def evaluate(*arrays):
        if xp is np:
            return
        # `eval` asks for the device's arithmetic.
        if "always" in tiers or tiers == ("never",):
            xp.eval(*arrays)
        else:
            for array in arrays:
                np.array(array)

    def whole(x):
        """Small whole numbers, whose sums do not depend on the order."""
        return xp.where(abs(x) < 10, xp.floor(x), 1) if x.dtype.kind == "f" else x

    def borrow(array):
        seen.append(array)
        return xp.asarray(array, copy=False)

    def keep(x):
        """As a library function does that holds on to its argument."""
        seen.append(np.array(x) if type(x).__module__ == "numpy" else snapshot(x))

    def sparse(x):
        if xp is np:
            return x
        import scipy.sparse

        return xp.sparse.csr_array(scipy.sparse.csr_array(np.asarray(x)))

    seen = []
    return {
        "xp": xp,
        "np": np,
        "k": k,
        "alias": alias,
        "data": data,
        "whole": whole,
        "together": together,
        "borrow": borrow,
        "keep": keep,
        "sparse": sparse,
        "seen": seen,
        "modern": xp.random.default_rng(k),
        "legacy": xp.random.RandomState(k),
        "tier": lambda choice: options(compile=tiers[choice % len(tiers)]),
        "collect": lambda: gc.collect(0),
        "evaluate": evaluate,
        "jit": (lambda function: function) if xp is np else lambda function: xp.jit(function),
        "export": lambda x: seen.append(np.array(x)),
    }


def execute(line, before, scope):
    """`again(count, times)` repeats the lines before it, less those that are no longer valid."""
    if not line.startswith("again("):
        return exec(compiled(line), scope)
    count, times = eval(line[5:])
    body = [each for each in before[-count:] if not each.startswith("again(")]
    for place, earlier in enumerate(body * times):
        try:
            exec(compiled(earlier), scope)
        except ERRORS:
            scope["seen"].append(np.array(place))


class Outcome(NamedTuple):
    #: Every variable at the end, then everything that was exported or borrowed.
    values: dict
    #: The messages of the RuntimeWarnings, once all of those have been read.
    warnings: set


def messages(caught):
    return {str(each.message) for each in caught if each.category is RuntimeWarning}


def run(lines, xp, k=0, alias=False, tiers=("never",)):
    def options(**chosen):
        if xp is not np:
            stack.enter_context(xp.options(**chosen))

    scope = environment(xp, k, alias, options, tiers)
    caught = []
    # With `record=True`, afjit would keep the values that are dropped, and so their inputs.
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("always")
        warnings.showwarning = lambda *given: caught.append(warnings.WarningMessage(*given))
        for place, line in enumerate(lines):
            execute(line, lines[:place], scope)
        names = sorted(name for name in scope if name[0] == "v")
        if len(lines) % 3:
            scope["evaluate"](*[scope[name] for name in names])
        values = {name: np.asarray(scope[name]) for name in names} | dict(enumerate(scope["seen"]))
    return Outcome(values, messages(caught))
