"""Sorts, transforms and convolutions, which threads share."""

import os
import threading

import numpy as np
import pytest
from expressions import cases
from oracle import assert_identical, assert_matches

import afjit
from afjit.interpreter import blocks


@pytest.fixture
def names(rng):
    a = rng.standard_normal((6, 90, 130))
    return {"a": a, "z": (a + 1j * a[::-1]).astype("complex64"), "k": (a * 9).astype("int16")}


def test_parts_are_shared_among_threads():
    count = min(len(os.sched_getaffinity(0)), 2)
    barrier = threading.Barrier(count, timeout=60)
    blocks.together([barrier.wait] * count)
    assert not barrier.broken


def test_an_error_in_a_part_is_raised_by_the_caller():
    with pytest.raises(ZeroDivisionError):
        blocks.together([lambda: None, lambda: 1 / 0])


def outcomes(expression, names):
    ours = {name: afjit.array(array) for name, array in names.items()}
    before = afjit.stats().library_calls.total()
    actual = eval(expression, {"np": afjit, **ours})
    assert afjit.stats().library_calls.total() - before == len(actual)
    for got, want in zip(actual, eval(expression, {"np": np, **names}), strict=True):
        assert type(got) is afjit.Array and got.strides == want.strides
        yield got, want


@cases("""
    np.sort(a), np.sort(k, 0), np.argsort(k, 1, "stable"), np.sort(a.T), np.sort(a, None)
    np.partition(a, 7), np.argpartition(a, [3, 5], axis=1), np.argsort(a[:, ::-1], stable=True)
""")
def test_sorts(expression, names):
    for got, want in outcomes(expression, names):
        assert_identical(got, want)


@cases("""
    np.fft.fft(z), np.fft.ifft(z, 100, 1, "ortho"), np.fft.rfft(k, axis=0), np.fft.irfft(z, 77)
    np.fft.fft2(a), np.fft.ifft2(z, axes=(0, 2)), np.fft.rfft2(a), np.fft.irfft2(z, norm="forward")
    np.fft.fftn(z), np.fft.ifftn(a, axes=[1]), np.fft.rfftn(a), np.fft.irfftn(z)
    np.fft.fft(z.T), np.fft.fft2(a, (64, 64)), np.fft.fft(a[:, ::-1] * 2, 1), np.fft.fft(a=a)
""")
def test_transforms(expression, names):
    for got, want in outcomes(expression, names):
        assert_matches(got, want, ulps=2)


@cases("""
    np.fft.fft2(z), np.fft.ifftn(z), np.fft.fft(z, 50, 1), np.fft.fft(z, 200, 0), np.fft.fftn(w)
    np.fft.rfft(a, axis=1), np.fft.irfft(z, 77, 1), np.fft.rfftn(a), np.fft.irfft(w, axis=0)
""")
def test_transforms_of_columns_that_lie_a_power_of_two_apart(expression, rng):
    a = rng.standard_normal((3, 67, 128))
    z = a + 1j * a[::-1]
    for got, want in outcomes(expression, {"a": a, "z": z, "w": z.astype("complex64")}):
        assert_identical(got, want)


@cases("""
    np.sort(a, 3)
    np.partition(a, 130)
    np.fft.fft(a, 0)
    np.fft.rfft(z)
    np.fft.fft2(a, norm="other")
    np.fft.fftn(a, axes=1)
""")
def test_errors(expression, names):
    with pytest.raises(Exception) as refusal:
        eval(expression, {"np": np, **names})
    with pytest.raises(refusal.type):
        eval(expression, {"np": afjit, **{name: afjit.array(x) for name, x in names.items()}})


@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "?"])
def test_transforms_have_numpys_bits_and_leave_their_input(dtype, norm, names):
    a = (names["a"] * 3).astype(dtype)
    x = afjit.array(a)
    for name in ("fftn", "ifftn", "rfftn", "irfftn"):
        assert_identical(
            getattr(afjit.fft, name)(x, norm=norm), getattr(np.fft, name)(a, norm=norm)
        )
    assert_identical(afjit.fft.rfft2(x, axes=(1, 1)), np.fft.rfft2(a, axes=(1, 1)))
    assert_identical(x, a)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("taps", [4, 51, 52])
@pytest.mark.parametrize("dtype", ["f8", "c8", "i4"])
def test_long_convolutions(dtype, taps, mode, rng):
    a, v = ((rng.standard_normal(n) * 9).astype(dtype) for n in (300_001, taps))
    v = v * (1 + 2j) if dtype == "c8" else v
    for name in ("convolve", "correlate"):
        actual = getattr(afjit, name)(afjit.array(a), v, mode)
        assert_identical(actual, getattr(np, name)(a, v, mode))
