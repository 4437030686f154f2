"""The short ways of small calls, on arrays of every state, against NumPy."""

import warnings

import numpy as np
import pytest
from oracle import assert_identical

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

VIEWS = """np.flip(a); np.flip(m); np.flip(m, 1); np.flip(m, axis=(0,)); np.flipud(m); np.rot90(m)
    np.squeeze(m[None]); m[:, None].squeeze(1); m.diagonal(); np.diagonal(m, 2); np.diag(m, -1)
    np.diag(a[:3]); np.real(z); np.real(a); np.broadcast_to(a, (2, len(a))); np.moveaxis(m, 0, 1)
    np.atleast_2d(a); np.atleast_1d(a); np.atleast_3d(m); np.swapaxes(m, 0, 1); m.transpose(1, 0)
    np.expand_dims(a, (0, 2)); m.ravel(); m.T.ravel(); m.reshape(-1, 2); m.reshape(2, -1, 1)
    m.reshape(-1, -1); m.reshape(-1, 7); m.reshape(-2, 2); np.flip(a[:0]); np.diagonal(m, 999)
    np.flip(m, 2); np.squeeze(m, 0); np.flip(np.broadcast_to(a, (2, len(a)))); np.asarray(m)
    np.flip(m.diagonal()); m.diagonal().reshape(-1, 1); np.array(m); np.array(m.T)
    np.diag(m[:2, :2]); np.diag(np.ones(m.shape)[:2, :2]); np.linalg.diagonal(m[:2, :2])"""
PICKS = """m[i, j]; m[i, 2]; m[-1, j]; m[i, [1, 0, 2, 1]]; m[i.reshape(2, 2), j.reshape(2, 2)]
    m[i.astype('i4'), j.astype('u1')]; m[i.astype('u8')]; m[i[::-1], j]; m[i[:, None], j]; m.T[i, j]
    m[i, j + 999]; m[i - 999, j]; m[999, j]; m[i, j, j]; m[i, j[:3]]; m[i, j > 0]; z[i]; a[::-2][i]
    m.reshape(2, -1, 2)[i % 2, j]; m.reshape(2, -1, 2)[1, j, i % 2]; m[:, :3][i]; m[i[:0], j[:0]]
    m.astype('f4')[i, j]; (m > 0.5)[i, j]; m[[0, 1], [2**70, 0]]; m[i, True]; a[[True, False]]"""
OTHERS = """m.cumsum(True); m.argmin(True); np.cumprod(m, True)
    s @ s; s @ s.T; s.T @ s; s @ a[:4]; a[:4] @ s; s[:1] @ s; s[:, :1] @ s[:1]
    s @ m[:4, ::2]; s[::-1] @ s; s @ a[3::-1]; s @ a[:5]; (s * 1e200) @ (s * 1e200)
    s.astype('f4') @ s.astype('f4'); z[:4] @ (s * 1j); (s * 9).astype(int) @ i; np.dot(s, s)
    s.dot(a[:4]); np.dot(s, a[:5]); np.dot(s * 1e200, s * 1e200); np.dot(a * 2, a)
    (a + 1) @ (a - 1); np.linalg.norm(a * 3); np.linspace(0, 1, 7); np.linspace(-3.3, 1e9, 500)
    np.linspace(2, 2, 3); np.linspace(0, 1, 1); np.linspace(-1e308, 1e308, 4)
    np.linspace(0, 5e-324, 9); np.linspace(np.float32(1), 2, 4); np.linspace(0, 1, -1)
    np.roll(a, 3); np.roll(a, -10**6 - 1); np.roll(z, 0); np.roll(m, 1); np.cumsum(a)
    np.cumsum(a * 1e308); np.cumsum(-0.0 * a); m.cumsum(0); m.cumsum(axis=-1); m.cumsum()
    m.cumsum(2); m.argmin(0); np.argmax(m, axis=1); m.argmax(-3); np.amax(m, 0); np.amin(a)
    t.sum((0, 1)); t.sum(axis=(1, 2), keepdims=True); t.sum((0, 2)); t.sum((1, 0)); t.sum((1, 1))
    t.sum(()); t.mean((-2, -1)); t.max((0, 1)); t.astype('f4').sum((0, 1)); t.sum((2, 3))
    t.sum([0]); t[..., :1].astype('f4') * t.astype('f4'); t[..., :1] / (t * 0)
    np.where(s[0] > 0.5, s, 0.0); np.where(s[0] > 0.5, a[:4], s); np.where(s > 0.5, 1, 2.5)
    np.where(s[0] > 0.5, s, t[0, 0, 0, ...]); np.select([s[0] > 0.7, s[1] > 0.3], [s, s[2]], 9.0)
    a[1] * a; a[1] / (a * 0); i[1] < a; z[1] - a; np.sqrt(2.0); np.sqrt(-1.0); np.exp(a[1])
    np.add(1, 2); np.maximum(i[1], 0.5); np.exp(1e3); np.add(np.int8(100), 100)
    np.add(np.int8(100), 200); np.isnan(1.0); np.floor_divide(1, 0)"""
WRITES = """m[i, j] = 7; m[i, j] = a[:4]; m[i, j] = a[3::-1]; m[i[::-1], j] = b[:4]
    m[i, 1] = b[:8:2]; m[i, j + 999] = 1; m[i, j] = b[:3]; m[i, j] = i; m[i] = m[j]; m[i] = 2.5
    m[i, j] += b[:4]; a[i.astype('u2')] = b[:4]; a[i] = a[1:5]; a[i[::-1]] = b[3::-1]
    a[i] = b[3::-1]; i[i] = j; m.T[i, j] = b[:4]; a[1:] = a[:-1]; a[:-2] = a[2:]
    a[::2] = a[: len(a) // 2]; a[1:] = a[:-2]; a[np.arange(len(a))[::-1] // 2] = b
    m[np.arange(m.size) % 4, np.arange(m.size) % 3] = b; m.flat[5] = 2; m.flat[-1] = 3
    m.T.flat[5] = 2; m.flat[m.size] = 1; i.flat[0] = 2**70; m[1, :3] += a[:3]; m[:3, 1] /= 0
    np.fill_diagonal(m, b[:3]); np.place(a, a > 0.5, b)"""


def cases(text):
    return [case.strip() for case in text.replace("\n", ";").split(";")]


def scope(xp, side, pending):
    rng = np.random.default_rng(0)
    given = {name: rng.random(side * side) for name in "ab"}
    given |= {"m": rng.random((side, side)), "s": rng.random((4, 4)), "t": rng.random((5, 9, 20))}
    given |= {"z": given["a"] + 2j, "i": np.array([3, 0, -1, 3]), "j": np.array([1, 2, 0, 1])}
    arrays = {name: xp.array(value) for name, value in given.items()}
    return {name: x * 1 if pending else x for name, x in arrays.items()} | {"np": xp}


def seen(code, names):
    """The result of an expression, the effect of a write to it, and all warnings and errors."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = eval(code, names)
            found = [np.isscalar(result), np.shape(result), np.array(result).tobytes()]
            if not np.isscalar(result) and result is not None:
                steps = [step for n, step in zip(result.shape, result.strides) if n > 1]
                found += [result.dtype, result.flags.writeable, steps if result.size else None]
                result[...] = 5
        except Exception as error:
            found = [*locals().get("found", []), type(error)]
        found += [np.array(names[name]).tobytes() for name in "amzi"]
    return found, {str(warning.message) for warning in caught}


@pytest.mark.parametrize(("side", "pending"), [(6, False), (60, True), (200, False), (200, True)])
@pytest.mark.parametrize("case", cases(VIEWS) + cases(PICKS) + cases(OTHERS) + cases(WRITES))
def test_all_that_a_caller_sees_is_numpys(case, side, pending):
    code = compile(case, "case", "exec" if case in cases(WRITES) else "eval")
    assert seen(code, scope(afjit, side, pending)) == seen(code, scope(np, side, pending))


@pytest.mark.parametrize("side", [6, 200])
def test_a_diagonal_can_be_opened_to_writes(side):
    m = afjit.array(np.zeros((side, side)))
    diagonal = m.diagonal()
    diagonal.flags.writeable = True
    diagonal[1] = 4
    assert m[1, 1] == 4 == m.sum()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("shape", [(), (300,), (20, 30)])
@pytest.mark.parametrize("counts", [(1, 1), (200, 1), (7, 9), (0, 2)])
def test_repmat(shape, counts, rng):
    import numpy.matlib

    a = rng.random(shape).T
    got, want = afjit.matlib.repmat(afjit.array(a), *counts), numpy.matlib.repmat(a, *counts)
    assert_identical(got.sum(0), want.sum(0))
    assert_identical(got.T * 2, want.T * 2)
    assert afjit.matlib.eye is numpy.matlib.eye
