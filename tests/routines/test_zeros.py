"""Where 0.0 and -0.0 tie, the default settings give the one that NumPy gives."""

import numpy as np
import pytest

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

VIEWS = ["x", "x.T", "x[::-1]", "x[..., ::2]", "x[..., 1:]"]
CALLS = [
    *[f"{call}(v, axis)" for call in ("xp.max", "xp.nanmax", "xp.ptp")],
    "xp.min(-v, axis, keepdims=True) * 3",
    "(v * 2).max(axis)",
    "v[v > -0.5].max()",
    "v.max(axis, initial=-0.0)",
    "v.max(axis, initial=-3, where=v > -1)",
    *[
        f"xp.{name}(v, {other})"
        for name in ("maximum", "fmin")
        for other in ("-v", 0, "v[..., :1]")
    ],
    *[f"xp.clip(v, {low}, 1)" for low in ("0", "-v", "0 * v[..., :1]", "xp.zeros_like(v)")],
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("zeros", [2, 20_000])
@pytest.mark.parametrize("shape", [(120_001,), (300, 401), (30_000, 4), (20, 30, 101)], ids=str)
def test_the_zero_is_numpys(shape, zeros, dtype, rng):
    data = -np.ones(shape, dtype)
    data.flat[rng.integers(data.size, size=zeros)] = [0.0, -0.0] * (zeros // 2)
    for view in VIEWS:
        for call, axis in [(call, axis) for call in CALLS for axis in (None, 0, -1)]:
            if axis is None or "axis" in call:
                ours, theirs = (_result(xp, data, view, call, axis) for xp in (afjit, np))
                assert ours == theirs, (view, call, axis)


def _result(xp, data, view, call, axis):
    v = eval(view, {"x": xp.array(data)})
    if not v[v > -0.5].size:
        return None
    return np.asarray(eval(call, {"xp": xp, "v": v, "axis": axis})).tobytes()


def test_an_extreme_that_is_a_zero_of_one_sign_is_computed_once(rng, count_launches):
    x = afjit.array(rng.random(100_000))
    with count_launches() as counted:
        assert afjit.maximum(x - 0.5, 0).min() == 0
    assert counted.interpreted == 1
