"""A million operations leave no memory and no reference behind, whichever way they run."""

import pytest
from hand_made import run_python

SCRIPT = """
import gc, sys, numpy, afjit

m, index, step = afjit.ones((8, 40)), afjit.arange(40)[::-1].copy(), 0.375
watched = [m, index, step, numpy.dtype(float), numpy.dtype("f4"), numpy.dtype(bool), afjit.Array]

def twenty_operations():
    a = afjit.where(m[0] > step, m[1] * step, m[2][index] + 1)
    m[1] = afjit.concatenate([a, m.T[:, 3]]).reshape(2, 40).max(0) % 3
    m[2:4] = numpy.asarray(a.astype("f4").cumsum())[0] % 2
    float(m.sum())

def measure(operations):
    for _ in range(operations // 20):
        twenty_operations()
    gc.collect()
    stats = afjit.stats()
    resident = int(open("/proc/self/statm").read().split()[1])
    counts = sys.getallocatedblocks(), *map(sys.getrefcount, watched)
    return stats.live_bytes + stats.pool_bytes, resident, counts

before, after = measure(100_000), measure(1_000_000)
# One leak in a turn would make each count 50,000, and the smallest object would take 200 pages.
assert after[0] - before[0] < 50_000 and after[1] - before[1] < 200, (before, after)
assert max(abs(a - b) for a, b in zip(after[2], before[2])) < 2500, (before, after)
print(afjit.stats().launches > 0, afjit.stats().interpreted > 0)
"""
#: Kernels that look for errors would take a minute more to compile.
QUIET = {"PYTHONWARNINGS": "ignore"}


@pytest.mark.parametrize(
    ("host_below", "compile", "ways"),
    [(25_000, "never", "False False"), (0, "never", "False True"), (0, "always", "True False")],
)
def test_a_million_operations(host_below, compile, ways):
    assert run_python(SCRIPT, AFJIT_HOST_BELOW=host_below, AFJIT_COMPILE=compile, **QUIET) == ways
