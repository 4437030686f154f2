"""The self-check, with faults planted in every new process through `sitecustomize`."""

import textwrap

import pytest
from hand_made import run_python, selected_backend

from afjit.base.settings import options
from afjit.kernels import vetting

PROGRAM = """
    import warnings, numpy as np, afjit
    from afjit import cli
    x = np.arange(100_000.0).reshape(1000, 100)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert (np.asarray(afjit.array(x).sum(1)) == x.sum(1)).all()
    print(f"{afjit.stats().launches} launches, {len(caught)} warnings")
    print(*[warning.message for warning in caught])
    cli.main(["info"])
"""
WRONG_SHUFFLE = """
    from afjit.backends.opencl_c import kernel
    right = kernel._shuffle
    kernel._shuffle = lambda name, dtype, distance: right(name, dtype, distance ^ 1)
"""
CRASHING_SHUFFLE = """
    import os
    from afjit.backends.opencl_c import kernel
    kernel._shuffle = lambda *arguments: os.abort()
"""
WRONG_SUM = """
    from afjit.backends.opencl_c.templates import TEMPLATES
    TEMPLATES["add"] = TEMPLATES["subtract"]
"""


@pytest.fixture
def planted(tmp_path):
    def run(fault, program=PROGRAM, **variables):
        (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(fault))
        folders = {"PYTHONPATH": tmp_path, "AFJIT_CACHE_DIR": tmp_path / "cache"}
        return run_python(program, PYTHONDONTWRITEBYTECODE=1, **folders, **variables)

    return run


@pytest.mark.parametrize(
    ("fault", "how"), [(WRONG_SHUFFLE, "came out wrong"), (CRASHING_SHUFFLE, "process crashed")]
)
def test_a_faulty_feature_is_turned_off_and_stays_off(fault, how, planted):
    assert selected_backend().device.sub_group
    first = planted(fault)
    assert "2 launches, 1 warnings" in first and how in first
    assert "Self-check: passed without sub-groups\n" in first
    assert "Features: float64" in first
    assert planted("") == first


def test_a_driver_that_fails_without_any_feature_is_refused_by_name(planted):
    backend = selected_backend()
    program = """
        import sys, afjit
        from afjit import cli
        sys.stderr = sys.stdout
        print("status", cli.main(["info"]))
    """
    named = {"AFJIT_BACKEND": backend.name, "AFJIT_DEVICE": backend.selector}
    output = planted(WRONG_SUM, program, **named)
    assert f"{backend.driver}, failed the self-check: a formula came out wrong" in output
    assert "status 1" in output

    without_opencl = 'import sys; sys.modules["pyopencl"] = None'
    output = planted(without_opencl, AFJIT_BACKEND=None, AFJIT_DEVICE=None)
    assert "0 launches, 1 warnings" in output and "In use: none" in output


def test_a_verdict_is_made_once_and_again_if_it_is_damaged(tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(vetting, "_failure", lambda backend, off: runs.append(off))
    with options(cache_dir=tmp_path):
        assert [vetting.vet(selected_backend()) for _ in range(2)] == ["passed"] * 2
        assert len(runs) == 1
        (note,) = tmp_path.iterdir()
        note.write_bytes(note.read_bytes().replace(b"null", b'"no"'))
        assert vetting.vet(selected_backend()) == "passed" and len(runs) == 2


@pytest.mark.parametrize("executable", ["/usr/bin/uwsgi", "/nowhere/python"])
def test_a_check_that_cannot_run_is_no_verdict(executable, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", executable)
    monkeypatch.setattr(selected_backend(), "notices", [])
    with options(cache_dir=tmp_path):
        assert vetting.vet(selected_backend()) == "not run"
    assert "unchecked" in selected_backend().notices[0] and not list(tmp_path.iterdir())
