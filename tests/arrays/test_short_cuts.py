"""The calls that have a native form give NumPy's bits and memory order, at any size."""

import numpy as np
import pytest
from oracle import assert_identical, memory_order

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]
CALLS = [
    *[f"a.{name}({axis})" for name in ("sum", "mean", "max", "min") for axis in ("", "0", "-1")],
    "xp.sum(a, axis=-1, keepdims=True)",
    "a.ravel()[::3].sum()",
    "(a > 0).mean(-1)",
    *[f"xp.{name}(a)" for name in ("argmax", "argmin", "count_nonzero", "linalg.norm", "diff")],
    "xp.dot(a.ravel()[::2], a.ravel()[::2]), xp.linalg.norm(a.ravel()[::2])",
    "xp.diff(a, axis=0), xp.diff(a, 2)",
    "xp.gradient(a), xp.gradient(a, 0.3), xp.gradient(a * 2, np.float64(0.3), axis=-1)",
    "xp.gradient(a, *range(1, a.ndim + 1))",
    *[
        f"xp.pad(a, {width}, {mode!r})"
        for mode in MODES
        for width in (1, (2, 0), "[(0, 2)] * a.ndim")
    ],
    "xp.pad(a, 2, constant_values=3), xp.pad(a, 40, 'wrap')",
    "a[[2, -1, 0]], a[xp.array([1, 1, -2])], a[..., 1], a[1, ..., None]",
    "(a * 2)[..., None][[2, -1, 0], [0, 0, 0]], (a * 2)[1:1] + a[2:2], (a * 2)[..., :0].T",
    "xp.where(a > 0, a, 2), xp.where(a > 0, 1, 2)",
    "xp.where(a > 0, 0.5, 1), xp.where(a > 0, 1, 0.5)",
    "xp.select([a > 1, a < -1, True], [a, 2, a * 3]), xp.select([a > 0], [[a, -a]], 0.5)",
    "a.T * 2 + a.T, -a.T, a.T[1:] - a.T[:-1], a.T + a.T.copy()",
    "a[1:, ..., None][::2] * a[:-1, ..., None][::2] - 1",
    "xp.array(a.tolist()), xp.asarray([1, 2.5]), xp.array([(1, 2), (3, 4)]), xp.array([1, True])",
    *[
        f"xp.{name}([a, a * 2, a[:]]{axis})"
        for name in ("concatenate", "stack")
        for axis in ("", ", -1", ", axis=a.ndim - 1")
    ],
    *[f"xp.{name}((a + 1, np.array(a)))" for name in ("vstack", "hstack", "column_stack")],
    "xp.concatenate([a[-1:], a * 2, xp.zeros_like(a)[:2]]), xp.stack([-a.T, a.T], 1)",
    "xp.concatenate([a[..., None] * 2, a[..., None]], -1), xp.concatenate([a + 1, a > 0])",
    "xp.concatenate([a * 2, a], axis=None), xp.hstack([a[::2] * 2, a[::-2]])",
    "a.var(), a.std(0), xp.var(a * 2, axis=-1, ddof=1, keepdims=True), xp.std(a, keepdims=True)",
    "a.ravel()[::3].std(), a.ravel()[::-3].std(), a[::2].var(), a.ravel()[1::2].mean()",
    "xp.linalg.norm(a, axis=-1), xp.linalg.norm(a[::2] * 2, axis=0, keepdims=True)",
    "xp.linalg.norm(a, 1, axis=0), xp.linalg.norm(a.T, axis=0)",
    "(a * 2).ravel(), (a * 2).T.ravel(), a.flatten(), a[::2].flatten(), a.flatten('F')",
    "(a * 2).transpose(), a.transpose(*range(-1, a.ndim - 1)), xp.transpose(a * 2, axes=None)",
    "xp.swapaxes(a * 2, 0, -1), xp.expand_dims(a * 2, 1), xp.expand_dims(a[::2], axis=-1)",
    "xp.reshape(a * 2, (1, -1)), xp.reshape(a, -1, 'F'), (a * 2).reshape(-1, 1)",
    "xp.full(a.shape, 2), xp.full(a.shape, 2.5), xp.full(a.shape, 2.5, int), xp.full(a.size, True)",
    "xp.full_like(a, 2.5), xp.full_like(a, fill_value=3, dtype='u1'), xp.full(a.size, 2**63)",
    "xp.array(a * 2), xp.array(a.T), xp.asarray(a, dtype='f4'), xp.array(a[::2], float)",
    "xp.array([2**63, 1]), xp.array([0.5, 2**60]), xp.array([[1, np.float32(0.1)]])",
]
WRITES = [
    "a[[2, -1]] = a[[0, 1]]",
    "a[[1, 1]] = 3",
    "a[..., :2] = 1",
    "a[a > 0] += 2",
    "a[a < 0] *= 3",
]


def flat(result):
    return (
        [x for part in result for x in flat(part)] if isinstance(result, tuple | list) else [result]
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize(
    "shape", [(7,), (9, 5), (4, 3, 9), (3001,), (60, 50), (300, 101), (31, 30, 33)], ids=str
)
def test_calls(shape, dtype, rng):
    data = (3 * rng.standard_normal(shape)).astype(dtype)
    for call in CALLS:
        ours, theirs = (
            flat(eval(call, {"xp": xp, "np": np, "a": xp.array(data)})) for xp in (afjit, np)
        )
        for actual, expected in zip(ours, theirs, strict=True):
            assert_identical(actual, expected)
            assert not np.ndim(expected) or memory_order(actual) == memory_order(expected), call
    for write in WRITES:
        ours, theirs = {"a": afjit.array(data) + 0}, {"a": data + 0}
        exec(write, ours), exec(write, theirs)
        assert_identical(ours["a"], theirs["a"])


@pytest.mark.parametrize(
    "statement", ["a[[0, 9]]", "a[[0, -10]] = 1", "a[..., ...]", "xp.array([[1], 2])"]
)
def test_errors_are_numpys_and_change_nothing(statement):
    for xp in (np, afjit):
        a = xp.zeros(9)
        with pytest.raises(ValueError if "array" in statement else IndexError):
            exec(statement)
        assert not a.any()


@pytest.mark.parametrize(
    "call",
    [
        "a.ravel()",
        "a.flatten()",
        "a.swapaxes(0, 1)",
        "xp.expand_dims(a, 0)",
        "xp.asarray(a, float)",
        "xp.array(a)",
        "xp.concatenate([a, a])",
    ],
)
def test_a_write_to_a_result_reaches_its_source_only_through_a_view(call, rng):
    data = rng.random((300, 200))
    ours, theirs = ({"xp": xp, "a": xp.array(data) * 2} for xp in (afjit, np))
    for names in (ours, theirs):
        exec(f"b = {call}; b += 1; a[3] = 0", names)
    assert_identical(ours["a"], theirs["a"])
    assert_identical(ours["b"], theirs["b"])


@pytest.mark.parametrize(
    "call",
    [
        "xp.concatenate([a, a[:, 1:]])",
        "xp.concatenate([a, a[0]])",
        "xp.stack([a, a[1:]])",
        "xp.stack([a, a], 3)",
        "xp.hstack([a, a[0]])",
        "a.transpose(0, 0)",
        "a.swapaxes(0, 2)",
        "xp.expand_dims(a, 3)",
        "a.std(2)",
    ],
)
def test_shapes_that_do_not_fit_are_refused(call):
    for xp in (np, afjit):
        with pytest.raises(ValueError):
            eval(call, {"xp": xp, "a": xp.array(np.ones((300, 200))) * 2})


def test_an_overflow_in_a_small_sum_warns():
    with pytest.warns(RuntimeWarning, match="overflow encountered in reduce"):
        assert afjit.array([1e308, 1e308]).sum() == np.inf
