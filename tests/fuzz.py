"""Run random programs against NumPy, and shrink the first that differs.

python tests/fuzz.py --programs 100000 --on-device 1000
"""

import argparse
import random
import sys
from contextlib import ExitStack
from unittest import mock

import long_programs
import numpy as np
import random_programs
from random_programs import run

import afjit
from afjit.arrays import records
from afjit.planner import costs
from afjit.runtime import blocks, evaluation, heat, stored_plans
from afjit.runtime.queue import current

#: `k` and `alias`. On the device all run, so the later ones meet the plans of the first.
VARIANTS = [(0, False), (2, False), (1, True)]
TIERS = ("always", "never", "always", "auto")


def conditions(seed, on_device):
    """Where small work ends, which schedule runs, and whether storing is decided by chance."""
    chance = random.Random(seed)
    stack = ExitStack()
    host_below = chance.choice([0, 0, 0, 20] if on_device else [0, 20, 300, 25_000])
    stack.enter_context(afjit.options(host_below=host_below, strict=False))
    stack.enter_context(mock.patch.object(records.policy, "wanted", True))
    if chance.random() < 0.7:
        tuning = [16, 17, 64, 200, 4096], [1, 999], [16, 32, 64]
        stack.callback(blocks.tune, *blocks.tune(*map(chance.choice, tuning)))
    if not on_device:
        stack.enter_context(afjit.options(compile="never"))
        return stack
    stack.enter_context(mock.patch.object(evaluation, "_entries", {}))
    stack.enter_context(mock.patch.object(stored_plans, "read", lambda key: None))
    stack.enter_context(afjit.options(compile="always"))
    if chance.random() < 0.3:
        # Graphs change tier at random points.
        stack.enter_context(afjit.options(compile="auto", host_below=max(host_below, 1)))
        stack.enter_context(mock.patch.object(heat, "due", lambda *_: chance.choice([None, 0, 0])))
    stack.callback(setattr, current(), "device", current().device)
    current().device = current().device._replace(gpu=chance.random() < 0.5)
    if chance.random() < 0.3:

        def by_chance(cost, demand):
            return "by chance" if demand.uses > 16 or chance.random() < 0.4 else None

        stack.enter_context(mock.patch.object(costs, "reason_to_store", by_chance))
    return stack


def difference(lines, seed, on_device):
    """How afjit's run of a program differs from NumPy's, or None."""
    with conditions(seed, on_device):
        for k, alias in VARIANTS if on_device else [VARIANTS[seed % len(VARIANTS)]]:
            try:
                expected = run(lines, np, k, alias)
            except Exception:
                continue  # not a valid program in this variant, or after shrinking
            try:
                actual = run(lines, afjit, k, alias, TIERS if on_device else ("never",))
            except Exception as error:
                return f"k={k}, alias={alias}: {error!r}"
            for name, want in expected.items():
                got = actual[name]
                if (got.shape, got.dtype) != (want.shape, want.dtype):
                    return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
                if not np.array_equal(got, want, equal_nan=True):
                    return f"k={k}, alias={alias}: {name} has other values"
    return None


def shrink(lines, seed, on_device):
    for place in reversed(range(len(lines))):
        shorter = lines[:place] + lines[place + 1 :]
        if difference(shorter, seed, on_device):
            return shrink(shorter, seed, on_device)
    return lines


def check(seed, length, on_device):
    """A report of the smallest failing form of this seed's program, or None.

    With no `length`, the program is one of `long_programs`.
    """
    lines = (random_programs if length else long_programs).generate(seed, length)
    if difference(lines, seed, on_device) is None:
        return None
    lines = shrink(lines, seed, on_device)
    return "\n    ".join([f"seed {seed}: {difference(lines, seed, on_device)}", *lines])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--on-device", type=int, default=200, help="how many must launch kernels")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument(
        "--length", type=int, help="lines in a short program, in place of long ones"
    )
    parser.add_argument("--failures", type=int, default=1, help="stop after this many")
    args = parser.parse_args()
    launched = failures = done = 0
    while (done < args.programs or launched < args.on_device) and failures < args.failures:
        before = afjit.stats().launches
        report = check(args.seed + done, args.length, launched < args.on_device)
        launched += afjit.stats().launches > before
        done += 1
        if report:
            failures += 1
            print(report, flush=True)
        if done % 1000 == 0:
            print(f"{done} programs, {launched} as device kernels", file=sys.stderr, flush=True)
    print(f"{done} programs, {launched} as device kernels, {failures} differ from NumPy")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
