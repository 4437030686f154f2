"""Programs for commit 6fa621f. They use only what its manual describes, and pass there too.

Later releases add programs here, and change one only by an upgrade step of CHANGELOG.md.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import afjit

N = 100_000
RAMP = numpy.linspace(0, 1, N)


def heat_equation(np):
    u = np.zeros((300, 300))
    u[0] = 100.0
    for _ in range(20):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def one_import_changed():
    u = heat_equation(afjit)
    assert type(u) is afjit.Array is afjit.ndarray
    assert_array_equal(numpy.asarray(u), heat_equation(numpy))
    mean = u.mean()
    assert_allclose([mean.item(), float(mean), float(f"{mean:.12f}")], heat_equation(numpy).mean())
    assert_array_equal(numpy.asarray(pickle.loads(pickle.dumps(u))), heat_equation(numpy))


def eval_sync_and_stats():
    x = afjit.asarray(RAMP)
    a, b = x * 2, x + 1
    assert afjit.eval(a, b) is None and afjit.sync() is None
    assert_array_equal(numpy.asarray(a - b), RAMP * 2 - (RAMP + 1))
    stats = afjit.stats()
    for name in ("launches", "compiles", "disk_hits", "host_runs", "pool_bytes", "live_bytes"):
        assert getattr(stats, name) == stats[name] >= 0
    assert all(isinstance(name, str) for name in [*stats.library_calls, *stats.fallbacks])


def every_setting():
    with tempfile.TemporaryDirectory() as folder:
        for settings in (
            {"backend": "numpy"},
            {"device": "cpu"},
            {"cache_dir": folder},
            {"host_below": 0},
            {"strict": True},
            {"verify": True},
            {"fast_math": True},
            {"debug": True},
        ):
            with afjit.options(**settings):
                assert_allclose(numpy.asarray(afjit.asarray(RAMP) * 3 + 1), RAMP * 3 + 1)
    with pytest.raises(ValueError, match="(?i)host_below"), afjit.options(host_below="many"):
        pass
    with pytest.raises(RuntimeError, match="unwrap"), afjit.options(strict=True):
        afjit.unwrap(afjit.asarray(RAMP))


def crossing_to_and_from_numpy():
    data = RAMP.copy()
    copied, borrowed = afjit.array(data), afjit.asarray(data, copy=False)
    doubled = borrowed * 2
    borrowed[:] = 0
    assert not data.any() and doubled[-1] == 2 and copied[-1] == 1
    snapshot, copy = numpy.array(copied), numpy.array(copied)
    copied += 1
    copy[0] = 7
    assert (snapshot[0], copied[0], copy[0]) == (0, 1, 7)


def explain():
    x = afjit.random.default_rng(0).random((1000, 512))
    e = afjit.exp(x - x.max(axis=1, keepdims=True))
    plan = afjit.explain(e / e.sum(axis=1, keepdims=True))
    (kernel,) = plan.kernels
    assert "exp" in kernel.ops and tuple(kernel.shape) == (1000, 512)
    assert kernel.collapsed and kernel.loops and kernel.stored and kernel.bytes_moved > 8e6
    assert "kernel" in kernel.source and "digraph" in plan.to_dot() and "kernel 0" in str(plan)


def profile():
    with afjit.options(host_below=0), afjit.profile() as found:
        afjit.sqrt(afjit.arange(1_000_000.0)).max().item()
    assert {"launch", "wait"} <= {row.kind for row in found.rows} and "launch" in str(found)
    row = next(row for row in found.rows if row.kind == "launch")
    assert row.file == __file__ and row.line and row.calls and row.seconds >= 0 and not row.name
    with tempfile.TemporaryDirectory() as folder:
        found.write_trace(Path(folder, "trace.json"))
        assert json.loads(Path(folder, "trace.json").read_text())["traceEvents"]


def jit():
    @afjit.jit
    def damped(t, rate):
        return afjit.exp(-rate * t) * afjit.cos(t)

    for rate in (0.3, 0.5):
        result = damped(RAMP, rate)
        assert type(result) is numpy.ndarray
        assert_allclose(result, numpy.exp(-rate * RAMP) * numpy.cos(RAMP))
    graph = damped.graph(RAMP, 0.5)
    assert [node["op"] for node in graph.nodes] == ["multiply", "exp", "cos", "multiply"]
    assert graph.edges and json.loads(graph.to_json())
    assert_allclose(graph(RAMP, 0.5), result)

    @afjit.jit
    def add_to(total, part):
        total += part

    total = RAMP.copy()
    add_to(total, RAMP)
    assert_array_equal(total, RAMP * 2)


def own_op_and_saturation():
    grey = afjit.elementwise(
        "w.x * r + w.y * g + w.z * b",
        inputs={"r": "float32", "g": "float32", "b": "float32"},
        output="float32",
        parameters={"w": ("float32", 3)},
        name="grey",
    )
    image = afjit.full((480, 640, 3), 200, "uint8")
    bright = grey(image[..., 0], image[..., 1], image[..., 2], w=(0.3, 0.59, 0.11)) * 1.5
    assert bright.astype("uint8", saturate=True).min() == 255
    assert afjit.asarray([numpy.nan, -5.0]).astype("uint8", saturate=True).tolist() == [0, 0]


def special_functions():
    p = RAMP[1:-1]
    x = afjit.asarray(p)
    for name in "erf erfc gammaln expit logit softmax log_softmax logsumexp".split():
        actual, expected = getattr(afjit.special, name)(x), getattr(scipy.special, name)(p)
        assert_allclose(numpy.asarray(actual), expected, atol=1e-14)
    assert_allclose(numpy.asarray(afjit.special.xlogy(x, x)), scipy.special.xlogy(p, p))
    assert_allclose(numpy.asarray(afjit.special.sprop(x)), p * (1 - p))
    assert afjit.special.log_nz(afjit.asarray(RAMP))[0] == 0


def sparse_arrays():
    theirs = scipy.sparse.random_array((500, 400), density=0.2, format="csr", rng=0)
    ours = afjit.sparse.csr_array(theirs)
    assert_allclose(numpy.asarray((ours * 2).sum(axis=1)), (theirs * 2).sum(axis=1))
    assert_allclose(numpy.asarray(ours @ RAMP[:400]), theirs @ RAMP[:400])
    assert_array_equal(numpy.asarray(ours.toarray()), theirs.toarray())


def command_line():
    def afjit_command(*arguments):
        command = [sys.executable, "-m", "afjit", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert "AFJIT_HOST_BELOW" in afjit_command("info").stdout
    assert afjit_command("cache").stdout
    with tempfile.TemporaryDirectory() as folder:
        script, trace = Path(folder, "script.py"), Path(folder, "trace.json")
        script.write_text("import sys, numpy as np\nprint(np.arange(int(sys.argv[1])).sum())\n")
        ran = afjit_command("run", "--profile", "--trace", trace, script, str(N))
        assert int(ran.stdout) == N * (N - 1) // 2 and "launch" in ran.stderr
        assert "traceEvents" in json.loads(trace.read_text())


PROGRAMS = [
    one_import_changed,
    eval_sync_and_stats,
    every_setting,
    crossing_to_and_from_numpy,
    explain,
    profile,
    jit,
    own_op_and_saturation,
    special_functions,
    sparse_arrays,
    command_line,
]

if __name__ == "__main__":
    for program in PROGRAMS:
        program()
        print(program.__name__)
