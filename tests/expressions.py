"""Running one expression with NumPy and with afjit, and comparing what comes of it."""

import re

import numpy as np
import pytest
from oracle import assert_identical

import afjit

#: Everything on the device, everything in NumPy, and a threshold that falls among the samples.
THRESHOLDS = (0, 25_000, 30)


def _samples():
    rng = np.random.default_rng(0)
    m = rng.standard_normal((6, 7))
    odd = m.copy()
    odd[0, :5] = np.nan, np.inf, -np.inf, 0.0, -0.0
    return {
        "v": rng.standard_normal(7),
        "w": rng.standard_normal(42),
        "m": m,
        "n": rng.standard_normal((6, 7)),
        "odd": odd,
        "fortran": np.asfortranarray(m),
        "square": rng.standard_normal((7, 7)),
        "cube": rng.standard_normal((4, 5, 3)),
        "single": m.astype(np.float32),
        "half": m.astype(np.float16),
        "z": m + 1j * rng.standard_normal((6, 7)),
        "i": rng.integers(-500, 500, (6, 7), dtype=np.int32),
        "k": rng.integers(-6, 6, (6, 7)),
        "bytes": rng.integers(0, 256, (6, 7), dtype=np.uint8),
        "mask": rng.random((6, 7)) < 0.5,
        "empty": np.zeros((0, 7)),
    }


SAMPLES = _samples()


def _names(xp, expression):
    used = re.findall(r"\w+", expression)
    return {"np": xp, **{n: xp.array(SAMPLES[n]) for n in used if n in SAMPLES}}


def _parts(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def _order(array):
    return np.argsort([-abs(s) for n, s in zip(array.shape, array.strides) if n > 1]).tolist()


def assert_agrees(expression, compare=assert_identical, order=True, launches=True):
    """The same results, in the same memory order, aliasing and leaving the samples as in NumPy.

    `launches` says whether kernels must do some of the work, must do none, or (None) may.
    """
    theirs = _names(np, expression)
    with np.errstate(all="ignore"):
        expected = eval(expression, theirs)
    used = [name for name in theirs if name in SAMPLES]
    for threshold in THRESHOLDS:
        with afjit.options(host_below=threshold), np.errstate(all="ignore"):
            ours = _names(afjit, expression)
            before = afjit.stats()
            actual = eval(expression, ours)
            assert isinstance(actual, tuple) == isinstance(expected, tuple)
            afjit.eval(*[part for part in _parts(actual) if isinstance(part, afjit.Array)])
            for got, want in zip(_parts(actual), _parts(expected), strict=True):
                if want is None:
                    assert got is None
                    continue
                compare(got, want)
                assert afjit.isscalar(got) == np.isscalar(want)
                if isinstance(want, np.ndarray):
                    assert type(got) is afjit.Array
                    assert not (order and want.size) or _order(got) == _order(want)
                    for name in used:
                        shared = afjit.shares_memory(got, ours[name])
                        assert shared == np.shares_memory(want, theirs[name])
            for name in used:
                assert_identical(ours[name], theirs[name])
            if not threshold and launches is not None:
                after = afjit.stats()
                assert (after.launches > before.launches) == launches


def assert_refused_alike(expression):
    with pytest.raises(Exception) as refusal:
        eval(expression, _names(np, expression))
    for threshold in THRESHOLDS:
        with afjit.options(host_below=threshold), pytest.raises(refusal.type):
            eval(expression, _names(afjit, expression))


def cases(text):
    """Run a test on each line of `text`."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return pytest.mark.parametrize("expression", lines)
