"""`import afjit as np` offers all that `import numpy as np` does."""

import importlib
import os
import pickle
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest

import afjit
from afjit.arrays.apply import Ufunc
from afjit.arrays.table import Routine

BEYOND_NUMPY = "Array elementwise eval explain jit options profile sparse special stats sync"


def public(names):
    return {name for name in names if not name.startswith("_")}


def run_python(code, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "OPENBLAS_THREAD_TIMEOUT"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_public_names_are_numpys_and_a_few_more():
    assert public(dir(afjit)) == public(dir(np)) | set(BEYOND_NUMPY.split())
    assert [name for name in dir(afjit) if not hasattr(afjit, name)] == []


def test_a_star_import_binds_what_numpys_does():
    ours, theirs = {}, {}
    exec("from afjit import *", ours)
    exec("from numpy import *", theirs)
    assert ours.keys() == theirs.keys()
    assert ours["zeros"] is afjit.zeros


def test_the_version_is_numpys():
    assert afjit.__version__ == np.__version__


def test_array_is_the_function():
    assert afjit.array([1, 2]).tolist() == [1, 2]


@pytest.mark.parametrize("name", "float32 dtype errstate s_ memmap ndindex finfo pi".split())
def test_types_and_constants_are_numpys_own(name):
    assert getattr(afjit, name) is getattr(np, name)


@pytest.mark.parametrize(
    "name",
    """testing.overrides typing ma ma.extras polynomial.chebyshev lib.recfunctions
    exceptions""".split(),
)
def test_other_modules_are_numpys_own(name):
    assert importlib.import_module(f"afjit.{name}") is importlib.import_module(f"numpy.{name}")
    assert sys.modules[f"numpy.{name}"].__spec__.name == f"numpy.{name}"


def test_what_numpy_lacks_is_missing():
    with pytest.raises(AttributeError, match="float64"):
        afjit.float_  # noqa: B018
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("afjit.ma.nothing")


@pytest.mark.parametrize("suffix", ["", ".linalg", ".fft", ".random"])
def test_every_function_pickles_as_itself_or_as_numpys(suffix):
    module = importlib.import_module(f"afjit{suffix}")
    assert module.__all__ == importlib.import_module(f"numpy{suffix}").__all__
    for name in module.__all__:
        item = getattr(module, name)
        if str(getattr(item, "__module__", "")).startswith("afjit") and callable(item):
            theirs = getattr(importlib.import_module(f"numpy{suffix}"), name)
            wanted = theirs if isinstance(item, Routine | Ufunc) or item is afjit.Array else item
            loaded = pickle.loads(pickle.dumps(item))
            # Once Dask's cluster is imported, these must reach its workers as afjit's.
            for_dask = name in ("array", "asarray", "ndarray") and "distributed" in sys.modules
            assert loaded is wanted or (for_dask and loaded is item), name


def test_isinstance_knows_both_kinds_of_ufunc_and_flat():
    assert isinstance(afjit.add, afjit.ufunc) and isinstance(np.add, afjit.ufunc)
    assert not isinstance(afjit.sum, afjit.ufunc)
    assert isinstance(afjit.ones(3).flat, afjit.flatiter)
    for flat in (afjit.eye(2).flat, np.eye(2).flat):
        assert afjit.flatiter.copy(flat).tolist() == [1, 0, 0, 1]
        assert afjit.flatiter.__array__(flat).tolist() == [1, 0, 0, 1]


def test_a_pending_scalar_is_a_scalar():
    x = afjit.arange(5.0)
    assert afjit.isscalar(x.sum()) and afjit.isscalar(x.any()) and not afjit.isscalar(x)


SPY = """
import os, sys
class Spy:
    def find_spec(self, name, *rest):
        if name == "numpy":
            print(os.environ.get("OPENBLAS_THREAD_TIMEOUT"))
sys.meta_path.insert(0, Spy())
import afjit
print(os.environ.get("OPENBLAS_THREAD_TIMEOUT"))
print(any(name in sys.modules for name in ("dpctl", "pyopencl", "scipy", "numpy.random")))
"""


def test_importing_quietens_openblas_and_loads_no_driver():
    assert run_python(SPY) == ["18", "None", "False"]


def test_importing_keeps_the_users_openblas_setting():
    assert run_python(SPY, OPENBLAS_THREAD_TIMEOUT="20") == ["20", "20", "False"]


class Duck:
    def __array_function__(self, function, types, args, kwargs):
        return function.__name__, args


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *((name, (3,)) for name in "zeros ones empty arange eye identity tri".split()),
        *((name, ([1],)) for name in "array asarray asanyarray require".split()),
        *((name, ([1],)) for name in "ascontiguousarray asfortranarray".split()),
        ("full", (3, 1)),
        ("fromfunction", (abs, (3,))),
        ("fromiter", ([1], int)),
        ("frombuffer", (b"12345678",)),
    ],
)
def test_like_decides_whose_array_is_made(name, args, default_settings):
    make = getattr(afjit, name)
    assert make(*args, like=Duck()) == getattr(np, name)(*args, like=Duck())
    assert type(make(*args, like=afjit.ones(1))) is afjit.Array
    with pytest.raises(TypeError, match="like"):
        make(*args, like=3)


def test_functions_become_methods_of_a_class_only_where_numpys_do():
    class Holder:
        array, zeros, rank = afjit.array, afjit.zeros, afjit.ndim

    assert Holder().array([1, 2], dtype="int8").dtype == "int8"
    assert Holder().zeros(3).shape == (3,)
    assert Holder().rank() == 0


@pytest.mark.parametrize("host_below", [0, 25_000])
def test_corners_that_numpys_own_tests_reach(host_below):
    with afjit.options(host_below=host_below, strict=False):
        grid, point = afjit.arange(30_000).reshape(100, 300), namedtuple("Point", "row column")
        grid[point(0, 1)] = -5
        assert grid[point(2, 3)] == 603 and grid[0, 1] == -5 and grid[1, 0] == 300
        assert grid[point([1], [2])].tolist() == [302]
        assert afjit.concatenate([afjit.ones(2)] * 2, dtype=">f8").dtype == np.dtype(">f8")
        assert afjit.zeros_like(grid.T, shape=(2, 3, 4), order="A").flags.f_contiguous
        assert afjit.broadcast_to([7], (1 << 32, 2))[-1, 1] == 7
        assert afjit.diff([1, 2], n=0) == [1, 2]
