"""The ten everyday programs of the benchmark give NumPy's results, and compile only once."""

import sys
from pathlib import Path

import numpy as np
import pytest
from hand_made import run_python

import afjit

ROOT = str(Path(__file__).parent.parent)
sys.path.append(ROOT)
from bench.programs import PROGRAMS  # noqa: E402

TOLERANCES = {32: (1e-3, 1e-4), 64: (1e-6, 1e-9)}


@pytest.mark.parametrize("host_below", [0, 25_000])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_matches_numpy(name, host_below):
    make_inputs, program = PROGRAMS[name]
    inputs = make_inputs(np.random.default_rng(0))
    # With no small-work path, small calls such as `hamming(128)` are fallbacks.
    # Kernels that look for errors would take minutes more to compile.
    with afjit.options(host_below=host_below, strict=host_below > 0), np.errstate(all="ignore"):
        actual = list(map(np.asarray, program(afjit, *map(afjit.array, inputs))))
    for got, want in zip(actual, program(np, *inputs), strict=True):
        rtol, atol = TOLERANCES[np.finfo(want.dtype).bits] if want.dtype.kind in "fc" else (0, 0)
        np.testing.assert_allclose(got, want, rtol, atol, strict=True)


def test_a_second_process_compiles_nothing(tmp_path):
    script = f"""
    import sys, numpy, afjit
    sys.path.append({ROOT!r})
    from bench.programs import PROGRAMS
    numpy.seterr(all="ignore")
    for make_inputs, program in PROGRAMS.values():
        inputs = map(afjit.asarray, make_inputs(numpy.random.default_rng(0)))
        list(map(numpy.asarray, program(afjit, *inputs)))
    print(afjit.stats().compiles, afjit.stats().disk_hits)
    """
    compiles, _ = run_python(script, AFJIT_CACHE_DIR=tmp_path).split()
    assert run_python(script, AFJIT_CACHE_DIR=tmp_path) == f"0 {compiles}"
