"""docs/functions.md says how each function runs. Run this file as a script to rewrite it."""

import textwrap
import warnings
from collections import defaultdict
from inspect import isroutine
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import afjit
from afjit.arrays.table import TABLE

PAGE = Path(__file__).parent.parent / "docs" / "functions.md"

INTRODUCTION = """\
# How each function runs

Every function of NumPy works on afjit arrays. This page says how each one runs on large arrays.
NumPy itself does all small work (see `AFJIT_HOST_BELOW`), and all work on strings, dates, objects
and records. A function that usually fuses falls back for a few arguments; `afjit.stats()` and
`afjit.profile()` show what a program really did. An array's methods run as the functions of the
same name do.

`python tests/test_function_table.py` writes this page, and a test checks it.
"""

KINDS = {
    "fused": ("Fused", "Lazy. Becomes part of a kernel, with the operations around it."),
    "view": ("View", "Moves no data. The result aliases its argument, or only describes it."),
    "library": (
        "Library",
        "Evaluates its arguments, then calls BLAS, LAPACK or NumPy's own tuned code on their "
        "memory. Counted in `library_calls`.",
    ),
    "fallback": (
        "Fallback",
        "Evaluates its arguments, then runs in NumPy. Counted in `fallbacks`, and refused under "
        "`AFJIT_STRICT`.",
    ),
    "host": ("Host", "Settings, metadata and iterators. Not counted."),
}

#: These are used as functions are, and are in no registry.
OBJECTS = {
    "bmat": "fallback",
    "c_": "fallback",
    "mgrid": "fused",
    "nditer": "host",
    "ogrid": "fused",
    "r_": "fallback",
    "vectorize": "fallback",
}


def kind_of(ours, theirs):
    return "host" if ours is theirs else TABLE[theirs].how if theirs in TABLE else "library"


def functions():
    """The name and the kind of each function."""
    yield from OBJECTS.items()
    for prefix, ours, theirs in [
        ("", afjit, np),
        ("linalg.", afjit.linalg, np.linalg),
        ("fft.", afjit.fft, np.fft),
        ("random.", afjit.random, np.random),
        ("lib.stride_tricks.", afjit.lib.stride_tricks, np.lib.stride_tricks),
    ]:
        for name in ours.__all__:
            original = getattr(theirs, name)
            if name not in OBJECTS and (isroutine(original) or isinstance(original, np.ufunc)):
                yield prefix + name, kind_of(getattr(ours, name), original)


def page():
    names = defaultdict(list)
    for name, kind in sorted(functions(), key=lambda pair: ("." in pair[0], pair[0])):
        names[kind].append(f"`{name}`")
    lines = [INTRODUCTION, "| Kind | Functions | Meaning |", "|---|---|---|"]
    for kind, (title, meaning) in KINDS.items():
        lines.append(f"| [{title}](#{title.lower()}) | {len(names[kind])} | {meaning} |")
    for kind, (title, _) in KINDS.items():
        lines += ["", f"## {title}", "", textwrap.fill(", ".join(names[kind]), 100)]
    return "\n".join(lines) + "\n"


def _listed(text):
    """The kind of each name on a page."""
    sections = [section.split("\n", 1) for section in text.split("\n## ")[1:]]
    return {name: title for title, body in sections for name in body.replace(",", "").split()}


def test_the_page_is_true():
    written, actual = _listed(PAGE.read_text()), _listed(page())
    # Releases of NumPy differ in which functions they have, but not by many.
    assert len(written.keys() ^ actual.keys()) < 25
    if np.__version__.startswith("2.4."):
        assert written.keys() == actual.keys()
    wrong = {name: kind for name, kind in actual.items() if written.get(name, kind) != kind}
    assert not wrong, "run `python tests/test_function_table.py`"


@pytest.mark.parametrize("kind", ["fused", "library", "fallback"])
def test_functions_of_one_array_run_as_the_page_says(kind):
    tried = 0
    for name in [name for name, listed in functions() if listed == kind and name not in OBJECTS]:
        x = np.random.default_rng(0).random((6, 6)) + 6 * np.eye(6)
        with afjit.options(strict=False), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                if (
                    name.startswith("random.")
                    or type(attrgetter(name)(np)(x + 0)) is not np.ndarray
                ):
                    continue
            except Exception:
                continue
            before = afjit.stats()
            np.asarray(attrgetter(name)(afjit)(afjit.array(x) + 0))
            after = afjit.stats()
        tried += 1
        assert bool(after.fallbacks - before.fallbacks) == (kind == "fallback"), name
        assert kind != "library" or after.library_calls - before.library_calls, name
    assert tried > 10


if __name__ == "__main__":
    PAGE.write_text(page())
