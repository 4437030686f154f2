"""Under `afjit run` the fields of a large record array fuse, and the rest is an ndarray's work."""

import copy
import io
import pickle

import numpy as np
import pytest
from hand_made import run_python
from oracle import assert_identical

import afjit
from afjit.arrays import records

PARTICLE = [("place", "f4", (3,)), ("kind", "i4"), ("mass", "f8")]


@pytest.fixture(autouse=True)
def as_under_afjit_run(on_device, monkeypatch):
    monkeypatch.setattr(records.policy, "wanted", True)
    with afjit.options(strict=False):
        yield


def filled(xp):
    z = xp.zeros(50, PARTICLE)
    z["mass"] = xp.arange(50.0)[::-1]
    z["place"] += z["mass"][:, None] * xp.array([1, 2, 3])
    z["kind"][::3] = 7
    return z


def test_a_step_on_two_fields_is_fused(count_launches):
    def step(xp):
        z = xp.zeros((40, 50), [("u", "f8"), ("v", "f8")])
        u, v = z["u"], z["v"]
        u[...], v[...] = xp.arange(50), 2
        both = u * v * v
        u += 0.5 - both
        v += both - 0.25 * v
        return np.asarray(z)

    with count_launches() as counted:
        assert step(afjit).tobytes() == step(np).tobytes()
    assert counted.launches == 1 and not counted.host_runs


@pytest.mark.parametrize(
    "use",
    [
        "z.shape, z.dtype, z.ndim, z.size, len(z), z.strides, z.nbytes, repr(z), str(z)",
        "z[3], z[2:9:3], z[[1, 4]], z[z['kind'] > 0], z[['kind', 'mass']], list(z)[5]",
        "z == z[::-1], z != z, z[0] in z, isinstance(z, xp.ndarray)",
        "xp.sort(z, order='mass'), xp.concatenate([z, z]), xp.zeros_like(z), xp.array(z)",
        "z.sort(order='mass'), z.view('u1').sum(), z.tolist()[0][1:]",
        "z[4].__setitem__('mass', -1), z.__setitem__(5, z[6]), z.__setitem__(slice(9, 20), z[0])",
        "xp.random.default_rng(0).shuffle(z), xp.put(z, [0], z[9])",
        "setattr(z, 'shape', (5, 10)), z.shape, len(z), z['mass'], z['kind'].__setitem__(1, 2)",
        "xp.shares_memory(z, z['mass']), z.resize(70, refcheck=False), z.shape",
        "z.setflags(write=False), z.flags.writeable, z['mass'].flags.writeable",
        "xp.require(z, requirements='O').__setitem__('mass', 1), z.__copy__()",
        "setattr(xp.asarray(z), 'shape', (5, 10)), z.shape, z[:1] == z, z == z[0]",
        "xp.asanyarray(z).setflags(write=False), z['mass'].flags.writeable",
        "setattr(z, 'dtype', 'u1'), (z + 1).sum(), xp.ones(1) * z, setattr(z, 'dtype', particle)",
        "copy.copy(z), copy.deepcopy(z), pickle.loads(pickle.dumps(z))",
        "xp.save(file, z), file.write(z), file.getvalue()",
    ],
)
def test_it_acts_as_an_ndarray(use):
    outcomes = []
    for xp in (afjit, np):
        z = filled(xp)
        before = z["mass"] * 2
        names = {"xp": xp, "z": z, "copy": copy, "pickle": pickle, "file": io.BytesIO()}
        names["particle"] = PARTICLE
        shown = repr(eval(use, names))
        outcomes.append((shown, repr(z), repr(z["mass"] + 1), repr(before)))
    assert outcomes[0] == outcomes[1]


def test_an_unknown_field_is_numpys_error():
    with pytest.raises(ValueError, match="no field of name speed"):
        filled(afjit)["speed"]


@pytest.mark.parametrize("dtype", ["i4,f8", "U3,f4", ">f8,>f8", np.dtype("u1,f8", align=True)])
def test_records_that_kernels_cannot_address_are_ndarrays(dtype):
    assert type(afjit.zeros(50, dtype)) is np.ndarray


def test_without_afjit_run_they_are_ndarrays(monkeypatch):
    monkeypatch.setattr(records.policy, "wanted", False)
    z = filled(afjit)
    assert type(z) is np.ndarray
    assert_identical(z["place"], filled(np)["place"])


@pytest.mark.parametrize(
    "call",
    [
        "pandas.DataFrame(z)",
        "next(map(pandas.DataFrame, [z]))",
        "next(starmap(pandas.DataFrame, [(z,)]))",
        "ThreadPoolExecutor().submit(pandas.DataFrame, data=z).result()",
        "ThreadPool().map(pandas.DataFrame, [z])[0]",
    ],
)
def test_other_libraries_are_given_an_ndarray(call, tmp_path):
    (tmp_path / "script.py").write_text(
        "import numpy as np, pandas\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from itertools import starmap\n"
        "from multiprocessing.pool import ThreadPool\n"
        "z = np.zeros(50_000, 'f8,i8'); z['f0'] += 2\n"
        f"print(type(z).__name__, {call}.sum().tolist())"
    )
    command = f"from afjit.cli import main; main(['run', {str(tmp_path / 'script.py')!r}])"
    assert run_python(command) == "Records [100000.0, 0.0]"


def test_a_library_that_is_given_the_array_itself_sees_its_fields():
    pd = pytest.importorskip("pandas")
    frames = [pd.DataFrame(xp.zeros(50, [("a", "f8"), ("b", "i8")])) for xp in (afjit, np)]
    pd.testing.assert_frame_equal(*frames)
