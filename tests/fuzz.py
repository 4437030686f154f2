"""Run random programs against NumPy, and shrink the first that differs.

python tests/fuzz.py --programs 100000 --on-device 1000 --switching 1000

Programs run in one of three ways. In the interpreter, and switching between it and kernels, they
have the default arithmetic: they round freely, and every bit is compared. With kernels asked for,
they keep to results that are exact.
"""

import argparse
import random
import sys
from collections import Counter
from contextlib import ExitStack
from unittest import mock

import long_programs
import numpy as np
import oracle
import program_runs
import random_programs
import required_warnings
from program_runs import run

import afjit
from afjit.arrays import crossing, records
from afjit.base.settings import settings
from afjit.interpreter import blocks
from afjit.kernels import costs, stored_plans
from afjit.plan import plans
from afjit.runtime.policy import policy
from afjit.runtime.queue import current

#: `k` and `alias`.
VARIANTS = [(0, False), (2, False), (1, True)]
INTERPRETER, KERNELS, SWITCHING = "in the interpreter", "with kernels asked for", "switching tiers"
#: The values of `compile` that a program changes between.
TIERS = {
    INTERPRETER: ("never",),
    KERNELS: ("always", "never", "always", "auto"),
    SWITCHING: ("auto", "never", "auto"),
}
#: So many siblings have the same sizes, and so share their plans as well as their kernels.
_OF_ONE_SIZE = 14


def conditions(seed, way):
    """Where small work ends, which schedule runs, and whether storing is decided by chance."""
    chance = random.Random(seed)
    stack = ExitStack()
    limits = {INTERPRETER: [0, 20, 300, 25_000, None], KERNELS: [0, 0, 0, 20], SWITCHING: [1, 20]}
    host_below = chance.choice(limits[way])
    stack.enter_context(afjit.options(host_below=host_below, strict=False))
    if host_below is None:
        # Between the two thresholds, only what is recorded natively is lazy.
        stack.callback(setattr, policy, "least_fused", policy.least_fused)
        policy.pause, policy.credit = 0, chance.choice([np.inf, np.inf, 30])
        policy.least_fused, settings.host_below = chance.choice([(2, 300), (20, 25_000), (2, 30)])
    stack.enter_context(mock.patch.object(records.policy, "wanted", True))
    stack.enter_context(mock.patch.object(program_runs, "snapshot", crossing.snapshot))
    stack.callback(plans.forget, plans.forget(chance.choice([0, 0, 1 << 19])))
    if chance.random() < 0.7:
        # A sum has NumPy's order only in blocks of more than 128.
        lengths = [16, 17, 64, 200, 4096] if way == KERNELS else [129, 200, 4096]
        tuning = lengths, [1, 999], [16, 32, 64]
        stack.callback(blocks.tune, *blocks.tune(*map(chance.choice, tuning)))
    if chance.random() < 0.5:
        stack.callback(blocks.tune_bands, *blocks.tune_bands(64, chance.choice([800, 20_000])))
    if way == INTERPRETER:
        stack.enter_context(afjit.options(compile="never"))
        return stack
    if way == SWITCHING:
        stack.enter_context(afjit.options(compile="auto"))
        stack.callback(setattr, policy, "force", None)
        policy.force = lambda: chance.random() < 0.7
        return stack
    stack.enter_context(mock.patch.object(stored_plans, "read", lambda key: None))
    stack.enter_context(afjit.options(compile="always"))
    stack.callback(setattr, current(), "device", current().device)
    current().device = current().device._replace(gpu=chance.random() < 0.5)
    if chance.random() < 0.3:

        def by_chance(cost, demand):
            lot = hash((seed, *cost, demand.uses, demand.kernels)) % 5
            return "by chance" if demand.uses > 16 or lot < 2 else None

        stack.enter_context(mock.patch.object(costs, "reason_to_store", by_chance))
    return stack


def difference(lines, variant, way):
    """How afjit's run of a program differs from NumPy's: "" if it does not, None if invalid."""
    try:
        expected = run(lines, np, *variant)
    except Exception:
        return None
    try:
        actual = run(lines, afjit, *variant, TIERS[way])
    except Exception as error:
        return repr(error)
    if found := compare(actual.values, expected.values, way):
        return found
    if actual.warnings == expected.warnings or (way == KERNELS and not current().backend.can_watch):
        return ""
    if stray := actual.warnings - expected.warnings:
        return f"NumPy does not warn of {sorted(stray)}"
    lost = required_warnings.of(lines, *variant) & expected.warnings - actual.warnings
    return f"NumPy warns of {sorted(lost)}" if lost else ""


def compare(actual, expected, way):
    for name, want in expected.items():
        got = actual[name]
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        if not np.array_equal(got, want, equal_nan=True):
            return f"{name} has other values"
        if way != KERNELS and not oracle.same_bits(got, want):
            return f"{name} has a zero of the other sign, or a NaN in its other part"
    return ""


def first_failure(family, seed, way, tally):
    """The place of the first sibling that differs and how, or None. Each meets the plans so far."""
    with conditions(seed, way):
        for place, (lines, variant) in enumerate(family):
            before = afjit.stats().launches
            found = difference(lines, variant, way)
            tally["programs"] += found is not None
            tally["on the device"] += afjit.stats().launches > before
            if found:
                return place, found
    return None


def shrink(family, fails):
    """Drop siblings, and then lines, for as long as the failure stays."""
    for shorter in (family[-1:], [family[0], family[-1]], family[-2:]):
        if len(shorter) < len(family) and fails(shorter):
            family = shorter
    while True:
        start = family
        for place in reversed(range(len(family[-1][0]))):
            shorter = [(lines[:place] + lines[place + 1 :], variant) for lines, variant in family]
            family = shorter if fails(shorter) else family
        if family is start:
            return family


def check(seed, length, on_device, siblings=None, tally=None, switching=False):
    """A report of the smallest failing form of this seed's programs, or None.

    With no `length`, they are `long_programs`. `tally` counts those that were compared.
    """
    way = (SWITCHING if switching else KERNELS) if on_device else INTERPRETER
    generate = (random_programs if length else long_programs).generate
    family = []
    for n in range(siblings or (len(VARIANTS) if on_device else 1)):
        lines = generate(seed, length, 3 * (n // _OF_ONE_SIZE), n, rounding=way != KERNELS)
        family.append((lines, VARIANTS[(seed + n) % len(VARIANTS)]))
    failure = first_failure(family, seed, way, Counter() if tally is None else tally)
    if failure is None:
        return None
    place, found = failure

    def fails(shorter):
        nonlocal found
        failure = first_failure(shorter, seed, way, Counter())
        found = failure[1] if failure else found
        return failure

    family = shrink(family[: place + 1], fails)
    lines, (k, alias) = family[-1]
    title = f"seed {seed}, k={k}, alias={alias}, after {len(family) - 1} siblings: {found}"
    return "\n    ".join([title, *lines])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=2000, help="how many in the interpreter")
    parser.add_argument("--on-device", type=int, default=200, help="how many that launch kernels")
    parser.add_argument("--switching", type=int, default=0, help="how many that change tier")
    parser.add_argument("--siblings", type=int, default=40, help="for each seed on the device")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--length", type=int, help="write short programs, of so many lines")
    parser.add_argument("--failures", type=int, default=1, help="stop after this many")
    args = parser.parse_args()
    seed, failures = args.seed, 0
    for way, counted, wanted, siblings in (
        (KERNELS, "on the device", args.on_device, args.siblings),
        (SWITCHING, "on the device", args.switching, args.siblings),
        (INTERPRETER, "programs", args.programs, 1),
    ):
        tally, first = Counter(), seed
        while tally[counted] < wanted and failures < args.failures:
            thousands = tally[counted] // 1000
            on_device, switching = way != INTERPRETER, way == SWITCHING
            if report := check(seed, args.length, on_device, siblings, tally, switching):
                failures += 1
                print(report, flush=True)
            seed += 1
            if tally[counted] // 1000 > thousands or tally[counted] >= wanted:
                print(f"{tally[counted]} programs {way}, from {seed - first} seeds", flush=True)
    print(f"{failures} differ from NumPy")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
