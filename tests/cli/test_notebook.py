"""`%load_ext afjit` and what comes with it."""

import json

import pytest

SESSION = """
import contextlib, io, json
from IPython import InteractiveShell

shell, found = InteractiveShell.instance(), {}

def cell(text):
    told = io.StringIO()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(told):
        outcome = shell.run_cell(text)
    outcome.raise_error()
    return told.getvalue() if outcome.result is None else outcome.result

def evaluations(text):
    before = cell("afjit.stats().interpreted")
    cell(text)
    return cell("afjit.stats().interpreted") - before

KINDS = "[type(a).__name__ for a in (np.ones(1), zeros(1), late.make(), x)]"
cell("import afjit, early, unrelated, numpy as np; from numpy import zeros")
found["notice"] = cell("%load_ext afjit")
cell("import late; x = np.arange(100_000.0); y = x * 1; x[5], y[5]")
found["loaded"] = cell(KINDS)
found["timed"] = [
    evaluations("%timeit -n 3 -r 1 x * 2 + 1"),
    evaluations("%timeit -n 3 -r 1 z = x * 2 + 1"),
    evaluations("%%timeit -n 3 -r 1\\nt = x * 2\\ny[:] = t + 1"),
    evaluations("%time w = x * 3 + 1"),
    evaluations("w = x * 3 + 1"),
]
found["value"] = cell("%time float((x + 1)[2])")
profile = cell("%%afjit_profile\\nfor _ in range(50):\\n    (np.sin(x) + 1).max()  # <b>bold</b>")
found["profile"] = [str(profile), profile._repr_html_()]
cell("%unload_ext afjit")
cell("import numpy as again, later")
found["unloaded"] = cell(KINDS)
found["unloaded"] += cell("[again.__name__, type(later.make()).__name__, afjit.__name__]")
cell("%load_ext afjit")
cell("%reset -f")
found["again"] = cell("import numpy as np; type(np.ones(1)).__name__")
print(json.dumps(found))
"""
MAKE = "import numpy\ndef make():\n    return numpy.ones(1)\n"


@pytest.fixture(scope="module")
def session(shared_folder):
    files = {f"src/{name}.py": MAKE for name in ("early", "late", "later")}
    shared_folder.write(files | {"src/unrelated.py": "import json", "session.py": SESSION})
    done = shared_folder.python("session.py", IPYTHONDIR=str(shared_folder.path / "ipython"))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_loading_rebinds_numpy_and_names_the_modules_that_came_too_early(session):
    assert session["loaded"] == ["Array"] * 4
    assert "stay on NumPy: early." in session["notice"]


def test_what_is_timed_is_computed(session):
    *repeated, once, untimed = session["timed"]
    assert min(repeated) >= 3 and once >= 1 and untimed == 0 and session["value"] == 3


def test_a_cells_profile_is_shown_beside_its_source(session):
    text, page = session["profile"]
    assert "np.sin(x)" in text and "fused" in text
    assert "np.sin(x)" in page and "&lt;b&gt;bold" in page and "<b>" not in page


def test_unloading_gives_numpy_back(session):
    # A module that was imported meanwhile keeps afjit.
    assert session["unloaded"] == [
        "ndarray",
        "ndarray",
        "Array",
        "ndarray",
        "numpy",
        "ndarray",
        "afjit",
    ]
    assert session["again"] == "Array"
