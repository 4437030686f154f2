"""Each operation that a chosen kernel holds is built without the driver, and has NumPy's bits."""

import warnings
from itertools import product

import numpy as np
import pytest
from oracle import assert_identical

import afjit
from afjit.ir.ops import BY_UFUNC, DIVIDE
from afjit.runtime.policy import policy

TYPES = "?bBhHiIlLfdFD"


def samples(code, rng):
    dtype = np.dtype(code)
    if dtype.kind in "biu":
        found = rng.integers(0, 256, 30_000 * dtype.itemsize).astype("u1").view(dtype.str)
        return (
            found.view("u1") % 2 == 0
            if code == "?"
            else np.where(np.arange(30_000) % 2, found, found % 9)
        )
    parts = rng.standard_normal(60_000) * 10.0 ** rng.integers(-3, 8, 60_000)
    parts[::3] = rng.choice([0.0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan], 20_000)
    return parts.astype(code.lower()).view(dtype)[:30_000]


@pytest.mark.parametrize("code", TYPES)
def test_every_cheap_operation(code, rng, default_settings, monkeypatch, count_launches):
    def results(xp, a, b):
        found = [
            a.astype(other)
            for other in TYPES
            if not (a.dtype.kind in "fc" and other in "?bBhHiIlL")
        ]
        for ufunc, second in product(ufuncs, (b, b[1])):
            if ufunc.nin == 2 or second is b:
                found.append(getattr(xp, ufunc.__name__)(*(a, second)[: ufunc.nin]))
        found += [xp.where(a != b, a, b), xp.clip(a, b[1], b[2])]
        # Results of one type are joined, so that a few kernels hold them all.
        dtypes = dict.fromkeys(each.dtype for each in found)
        return [np.array(xp.stack([x for x in found if x.dtype == t], 1)) for t in dtypes]

    ufuncs = [
        ufunc
        for ufunc, op in BY_UFUNC.items()
        if op.cost <= DIVIDE and ufunc is not np.reciprocal
        if any(types.startswith(code * ufunc.nin + "-") for types in ufunc.types)
    ]
    a, b = samples(code, rng), samples(code, rng)
    monkeypatch.setattr(policy, "force", lambda: True)
    policy.choices.clear()
    with np.errstate(all="ignore"), warnings.catch_warnings(), count_launches() as counted:
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        ours, theirs = (results(xp, xp.array(a), xp.array(b)) for xp in (afjit, np))
    for actual, expected in zip(ours, theirs, strict=True):
        assert_identical(actual, expected)
    obstacles = {choice.obstacle for choice in policy.choices.values()}
    assert counted.launches and not [
        why for why in obstacles if why and "driver" in why or "refused" in str(why)
    ]
