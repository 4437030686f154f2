"""Which of 0.0 and -0.0 NumPy's `minimum`, `maximum` and `clip` give. It differs among machines."""

from functools import cache
from itertools import product

import numpy as np

from afjit.ir.ops import Signature


def comparisons(typed: Signature) -> list[str]:
    """Those by which the value so far beats each further operand."""
    return {"minimum": ["less"], "maximum": ["greater"]}.get(typed.op.name, ["greater", "less"])


@cache
def ties(typed: Signature, numbers: tuple[bool, ...]) -> tuple[bool, ...] | None:
    """For each comparison, whether NumPy keeps the first of two equals. None if that varies."""
    cases = list(product(np.array([0.0, -0.0, 1, -1], typed.output), repeat=len(numbers)))
    results = [
        typed.on_host(*[x if alone else np.full(131, x) for x, alone in zip(case, numbers)])
        for case in cases
    ]
    for kept in product((False, True), repeat=len(numbers) - 1):
        for (result, *others), found in zip(cases, results):
            for test, other, keeps in zip(comparisons(typed), others, kept):
                wins = getattr(np, f"{test}_equal" if keeps else test)(result, other)
                result = result if wins else other
            if np.any(found != result) or np.any(np.signbit(found) != np.signbit(result)):
                break
        else:
            return kept
    return None
