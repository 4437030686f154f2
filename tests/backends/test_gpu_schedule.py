"""One small case for each form of kernel in the GPU schedule. CI also runs these under Oclgrind."""

import numpy as np
import pytest
from oracle import assert_matches

import afjit
from afjit.runtime.queue import current


def softmax(xp, x):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def in_place(xp, x):
    x += 1
    x[2] *= x[3]
    x[1, 1:] = x[1, :-1]
    x[1:-1, 1:-1] = x[2:, 1:-1] - x[1:-1, :-2]
    x -= x.mean(1, keepdims=True)
    return x


def stored_inside_a_reduction(xp, x):
    doubled = x * 2
    total = doubled.sum()
    afjit.eval(doubled, total)
    return doubled + total


CASES = {
    "elements": ((3, 5, 7, 11), lambda xp, x: x[::-1].T * x[0, 0, 0, :, None, None, None]),
    "rows": ((5, 301), softmax),
    "short rows": ((301, 5), softmax),
    "two stages": ((17_001,), lambda xp, x: x.sum() + x.argmax()),
    "columns": ((601, 70), lambda xp, x: x.sum(0) * x.argmin(0)),
    "narrow columns": ((6001, 3), lambda xp, x: x.max(0)),
    "row scan": ((3, 601), lambda xp, x: x.cumsum(1)),
    "column scan": ((41, 19), lambda xp, x: x.cumsum(0)),
    "guarded loads": ((9, 33), lambda xp, x: xp.pad(xp.roll(x, (2, -3), (0, 1)), 2) + 1),
    "gather": ((9, 33), lambda xp, x: x[:, np.array([32, -33, 4])] + 1),
    "writes": ((9, 300), in_place),
    "store in a pass": ((17_001,), stored_inside_a_reduction),
}


@pytest.fixture(autouse=True)
def gpu_schedule(on_device, monkeypatch):
    monkeypatch.setattr(current(), "device", current().device._replace(gpu=True))


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_numpys(name, rng, count_launches):
    shape, work = CASES[name]
    a = rng.random(shape)
    with count_launches() as counted:
        assert_matches(work(afjit, afjit.array(a)), work(np, a.copy()))
    assert counted.launches


@pytest.mark.parametrize("length", [3, 90])
def test_sparse_rows(length, rng):
    indptr = np.array([0, 0, length, length, 3 * length])
    data, indices = rng.random(3 * length), np.r_[:length, : 2 * length]
    x = afjit.sparse.csr_array((data, indices, indptr), shape=(4, 2 * length))
    assert_matches(x.sum(1), np.array([0, data[:length].sum(), 0, data[length:].sum()]))
