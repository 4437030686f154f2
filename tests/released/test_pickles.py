"""Each file holds, by name, pickles that a release wrote.

`format1` is from commit 6fa621f. The others are from 1e6f9dc, in each of its two modes.
"""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_identical

import afjit

FILES = ["format1", "format2", "format2_drop_in"]
DENSE = np.array([[1.0, 0, 5], [0, 2, 0], [0, 0, 3]])
USES = {
    "small": (lambda x: x + 0, np.arange(5) * 2),
    "part": (lambda x: x + 0, np.array([[0.0, 2, 4], [400, 402, 404]])),
    "transposed": (lambda x: x.ravel("K"), np.arange(6.0)),
    "scalar": (lambda x: x, np.arange(60000.0).sum()),
    "sparse": (lambda x: (x * 2).toarray(), DENSE * 2),
    "pending sparse": (lambda x: x.toarray(), DENSE > 1.5),
    "jit": (lambda f: f(DENSE), DENSE**2),
    "generator": (lambda g: g.random(3), np.random.default_rng(1).random(3)),
    "state": (lambda g: g.rand(3), np.random.RandomState(2).rand(3)),
    "ufunc": (lambda f: f(DENSE, 1), DENSE + 1),
    "function": (lambda f: f(DENSE, 0), DENSE.sum(0)),
    "norm": (lambda f: f(DENSE, 1, 0), DENSE.sum(0)),
    "class": (lambda cls: np.array(cls in (afjit.Array, np.ndarray)), np.array(True)),
    "special": (lambda f: f(np.zeros(2)), np.zeros(2)),
    "rand": (lambda f: f(3) < 1, np.ones(3, bool)),
}


def stored_in(file):
    return pickle.loads(Path(__file__).with_name(f"{file}.pickle").read_bytes())


@pytest.mark.parametrize("file", FILES)
def test_a_pickle_loads_as_the_kind_that_it_names(file):
    stored, kind = stored_in(file), np.ndarray if file.endswith("drop_in") else afjit.Array
    assert stored.keys() == USES.keys()
    assert pickle.loads(stored["class"]) is kind
    assert all(type(pickle.loads(stored[name])) is kind for name in ("small", "part", "transposed"))


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("name", USES)
def test_an_old_pickle_loads_and_a_new_one_names_only_public_things(name, file):
    (use, expected), old = USES[name], stored_in(file)[name]
    again = pickle.dumps(pickle.loads(old))
    for stored in (old, again):
        assert_identical(use(pickle.loads(stored)), expected)
    words = {word for _, word, _ in pickletools.genops(again) if isinstance(word, str)}
    public = {"afjit", "afjit.sparse", "afjit.random", "afjit.linalg", "afjit.special"}
    assert {word for word in words if word.startswith("afjit")} <= public
