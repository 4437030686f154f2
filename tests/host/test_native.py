"""Small work, which calls NumPy's inner loops and builds ndarrays by hand, against NumPy."""

import random
import sys
import warnings
import weakref

import numpy as np
import pytest

import afjit
from afjit.ir.ops import BY_UFUNC

pytestmark = pytest.mark.usefixtures("default_settings")
VIEWS = ["x", "x.T", "x[::-1]", "x[0]", "x[:, :1]", "x[:, ::2][:, :1]", "x[1, 1, ...]", "x[1, 1]"]
NUMBERS = [2, -3, 0, 300, 2**40, 2**70, 0.5, 1e300, float("nan"), True, 1j]


def outcome(function, *args, **kwargs):
    """All that a caller can see of a call."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            return type(error)
    steps = [step for n, step in zip(result.shape, result.strides) if n > 1 and result.size]
    flags = result.flags
    return (
        (np.isscalar(result), result.dtype, result.shape, steps, np.asarray(result).tobytes()),
        (flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned),
        [(warning.category, str(warning.message)) for warning in caught],
    )


def crashes_numpy(ufunc, operands):
    """Older NumPy dies when it compares integers with a Python int that their type cannot hold."""
    if np.lib.NumpyVersion(np.__version__) >= "2.2.6" or "qQ->?" not in ufunc.types:
        return False
    limits = [
        np.iinfo(x.dtype) for x in operands if np.issubdtype(getattr(x, "dtype", bool), np.integer)
    ]
    return any(
        type(n) is int and not held.min <= n <= held.max for n in operands for held in limits
    )


@pytest.mark.parametrize("ufunc", [u for u in BY_UFUNC if u.nin < 3], ids=lambda u: u.__name__)
def test_a_ufunc_has_numpys_bits_layout_warnings_and_errors(ufunc):
    chance = random.Random(ufunc.__name__)
    values = np.random.default_rng(0).integers(-5, 6, (4, 4)) / 2
    for _ in range(150):
        pairs = []
        for place in range(ufunc.nin):
            x = abs(values).astype(code) if (code := chance.choice("ddddff?bBilQeD")) in "BQ" else 0
            x = values.astype(code) if code not in "BQ" else x
            view = chance.choice(VIEWS[:1] * 4 + VIEWS[: None if place else -1])
            pair = [eval(view, {"x": x.copy()}), eval(view, {"x": afjit.asarray(x)})]
            pairs.append([chance.choice(NUMBERS)] * 2 if place and chance.random() < 0.3 else pair)
        theirs, ours = zip(*(pairs[::-1] if chance.random() < 0.5 else pairs))
        if crashes_numpy(ufunc, theirs):
            continue
        mine = getattr(afjit, ufunc.__name__)
        assert outcome(mine, *ours) == outcome(ufunc, *theirs), theirs
        if isinstance(theirs[0], np.ndarray):
            assert outcome(mine, *ours, out=ours[0]) == outcome(ufunc, *theirs, out=theirs[0])


@pytest.mark.parametrize(
    "expression",
    """np.zeros(3); np.ones((2, 3)); np.ones((2, 0)); np.zeros(-1); np.zeros(2**70); np.arange(5)
    np.arange(0); np.array([1.0, a[1]]); np.array([1.0, 2]); np.array([]); a.copy(); m.T.copy()
    m.reshape(3, 2); m.reshape((6,)); m.reshape(-1); m.reshape(4); m.T.reshape(6); m.T; a[None].T
    np.concatenate([a, a[:2]]); np.concatenate((a, i)); np.concatenate([a[:0], a[:0]])
    np.concatenate([]); np.where(a > 1, a, -a); np.where(a > 1, i, i); np.where(a, a, a)
    a.astype('float32'); (a * 1e300).astype('float32'); i.astype(float); a.astype('f4'); a[a > 1]
    a[i]; a[i + 3]; a[-i]; m[m > 1]; m[1]; m[:, None, 1:]; m[::-1, 5:]; m[2]; m[1, 2]; m[0, 0, 0]
    m[:, 1]; a[2**70]; a[1.0]; a[::0]; m.sum(); m.max(); a.min(); i.sum(); m.T.sum(); a[:0].max()
    np.sum(m, axis=0); m.sum(1); m.sum(axis=2); m @ m.T; a @ a; m @ a; m.max(0); m.min(-1)
    (a > 1).any(); (a > 9).any(); (a > 1).all(); (a < 9).all(); (a > 1).argmax(); (a > 9).argmax()
    (m > 3).argmax(); (m.T > 3).argmax(); (m > 3).any(0); (a > 1)[:0].all(); np.any(a)
    (np.arange(999) > 700).argmax(); np.array([a, a]); np.array([m, m]); np.array([a, i])
    np.array([a, a[:2]]); np.array([m.T, m.T]); np.array([a[:0], a[:0]]); np.array([a, 1.0])
    np.arange(999)[np.arange(999) % 37 > 0]; np.add.at(a, i % 2, a) or a
    np.add.at(np.broadcast_to(a[:], 4), i + 4, 1) or a; m.sum(True)
    a[i.astype('u4')]; m[i % 2]; m[i]; m[np.array(1)]; a[np.array(1)]; m.T[(i % 3).reshape(2, 2)]
    np.array([2 in a, 9 in a])""".replace("\n", ";").split(";"),
)
def test_the_shortest_calls_are_numpys(expression):
    def run(xp):
        a, m, i = xp.arange(4.0), xp.arange(6.0).reshape(2, 3), xp.arange(4)
        return outcome(eval, expression.strip(), {"np": xp, "a": a, "m": m, "i": i})

    assert run(afjit) == run(afjit) == run(np)


def test_errstate_raises_from_an_inner_loop():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero"):
        1 / afjit.zeros(3)


def test_memory_that_someone_still_sees_is_not_used_again():
    x = afjit.arange(5.0) + 1
    view, held, watched = x[1:], (x * 2).data, weakref.ref(x)
    del x
    others = [afjit.zeros(5) + n for n in range(100)]
    assert (view.tolist(), held.tolist()) == ([2, 3, 4, 5], [2, 4, 6, 8, 10])
    del view, others
    assert watched() is None


def test_the_array_class_can_be_subclassed_and_checked():
    class Tagged(afjit.ndarray):
        pass

    tagged = np.arange(3).view(Tagged)
    assert isinstance(tagged, afjit.ndarray) and isinstance(tagged, np.ndarray)
    assert type(afjit.ones(3)) is afjit.ndarray and isinstance(np.ones(3), afjit.ndarray)
    assert afjit.ndarray[float] is afjit.ndarray


def test_a_recycled_ndarray_lets_its_dtype_go(default_settings):
    dtype = np.dtype(np.int16)
    before = sys.getrefcount(dtype)
    views = [afjit.zeros((2, 3, 1, 1), dtype)[1:] for _ in range(20)]
    del views
    assert sys.getrefcount(dtype) <= before
