"""`afjit run` beside `python`, and `%load_ext afjit`."""

from textwrap import dedent

import pytest
from hand_made import run_python

OURS = ["-m", "afjit", "run"]


@pytest.fixture
def run(folder):
    """Runs a script from outside its folder. `site` is a folder of installed packages."""

    def launch(launcher, *words, **files):
        for name, text in files.items():
            path = name.replace("site_in_", "site-packages/").replace("_in_", "/")
            folder.write({f"{path}.py": text})
        return folder.python(*launcher, *words)

    return launch


@pytest.fixture
def same(run):
    def compare(script, *words, **files):
        files["own_in_script"] = script
        expected, actual = [run(how, "own/script.py", *words, **files) for how in ([], OURS)]
        assert expected.stdout or expected.returncode, expected.stderr
        assert (actual.returncode, actual.stdout) == (expected.returncode, expected.stdout), (
            actual.stderr
        )
        assert expected.returncode == 0 or actual.stderr.startswith(expected.stderr)
        return actual

    return compare


def test_the_script_sees_what_python_shows_it(same):
    script = """
    "Its docstring."
    import atexit, sys, threading, time, numpy as np
    value = 5
    def late(delay=0):
        time.sleep(delay)
        print(sys.modules["__main__"].value, value)
    atexit.register(late)
    threading.Thread(target=late, args=(0.1,)).start()
    print(__file__, __name__, __doc__, __spec__, sys.argv, sys.path, np.__version__)
    """
    same(script, "--", "-m", "--profile")


@pytest.mark.parametrize(
    "ending",
    ["sys.stdout.close()", "sys.exit('why')", "sys.stderr.close()", "len(sorted(5))", "x = = 1"],
)
def test_the_script_ends_as_under_python(same, ending):
    same(f"import sys\nprint(1)\n{ending}\n")


def test_libraries_are_handed_ndarrays(same):
    library = """
    import numpy
    def kinds(*items, **named):
        return [type(item) is numpy.ndarray for item in (*items, *named.values())]
    def nested(items, mapping):
        items.append("added")
        return kinds(items[0], items[1][0], mapping["key"])
    def shuffled(x):
        numpy.random.default_rng(0).shuffle(x)
        return x
    class Base:
        def __init__(self, x):
            self.kept = x
        def ask(self):
            return kinds(*self.answer(), numpy.asarray(self))
    """
    script = """
    import functools, library, numpy as np
    x = np.arange(60_000).reshape(200, 300) + 1
    items = [x, (x[0],)]
    print(library.kinds(x, a=x[:2]), functools.partial(library.kinds)(x))
    print(library.nested(items, {"key": x}), items[0] is x, items[-1])
    print(library.shuffled(x) is x, x[:, 0], library.kinds(np.ones(2).sum()))
    class Own(library.Base):
        def answer(self):
            return x + 1, x[0]
        def __array__(self, dtype=None, copy=None):
            return x * 2
    own = Own(x)
    x[0, 0] = -1
    print(own.ask(), own.kept[0, 0], isinstance(own.kept, np.ndarray))
    """
    assert "[True, True, True] -1" in same(script, site_in_library=library).stdout


def test_scipy_and_pandas(same):
    script = """
    import numpy as np, numpy.testing, pandas
    from scipy import optimize
    from scipy.sparse.linalg import cg
    target = np.arange(30_000.0) % 7
    found = optimize.minimize(
        lambda p: np.sum((p - target) ** 2), np.zeros(30_000), jac=lambda p: 2 * (p - target),
        method="L-BFGS-B",
    )
    np.testing.assert_equal(np.round(found.x) + 0, target)
    series = pandas.Series(np.zeros(5))
    series[3] = target.mean()
    print(series.iloc[target[:5].argmax() - 1], pandas.unique(target), cg(np.eye(3), np.ones(3)))
    """
    same(script)


def test_numba_compiles_the_users_functions(same):
    script = """
    import numba, numpy as np
    from numpy import sqrt
    TABLE = np.arange(4.0)
    @numba.njit
    def depth(n):
        return 0 if n == 0 else depth(n - 1) + 1
    @numba.njit("f8(f8[:], f8[:])")
    def fill(x, out):
        for i in numba.prange(len(x)):
            out[i] = sqrt(x[i]) + TABLE[i % 4] + np.linalg.norm(np.ones(1))
        return np.max(out) + depth(3)
    @numba.vectorize
    def twice(x):
        return np.abs(x) * 2
    x, out = np.arange(30_000.0), np.empty(30_000)
    print(fill(x, out), out[-1], twice(-x)[-1])
    """
    same(script)
    plain = dedent(script).replace("numpy as np", "afjit as np").replace("from numpy", "from afjit")
    assert run_python(plain) == run_python(script)


def test_numba_reads_the_right_variables_of_a_closure(same):
    same("""
    import numba, numpy as np
    def scaled(a, b, c):
        @numba.njit
        def total(x, places, start=0.5):
            for i in range(len(places)):
                start += x[places[i]] * b + x[i] * c
            return start
        @numba.njit
        def outer(x, places):
            def inner(i):
                return x[places[i]] + a
            return inner(1) + x[places[0]] + x[places[1]] * b
        return total, outer
    print([function(np.arange(9.0), np.arange(4)) for function in scaled(1.0, 10.0, 100.0)])
    """)


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_workers_are_fused(run, method):
    script = f"""
    import multiprocessing, numpy as np
    from beside import kind
    def work(n):
        return type(np.ones(n)).__name__, kind(), float((np.arange(n) * 2.0).max())
    if __name__ == "__main__":
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print(*pool.apply(work, (100_000,)))
    """
    beside = "import numpy\nkind = lambda: type(numpy.ones(1)).__name__"
    done = run(OURS, "own/script.py", own_in_script=script, own_in_beside=beside)
    assert done.stdout == "Array Array 199998.0\n" and done.stderr.count("afjit:") == 1


def test_a_module_runs_and_an_installed_package_is_fused_on_request(run):
    files = {
        "tool_in___main__": "import sys, noise\nprint(noise.kind, __package__, sys.argv[1:])",
        "site_in_noise_in___init__": "from noise.inner import kind",
        "site_in_noise_in_inner": "import numpy\nkind = type(numpy.ones(1)).__name__",
    }
    assert run(OURS, "-m", "tool", "-x", **files).stdout == "ndarray tool ['-x']\n"
    assert run(OURS, "--fuse", "noise", "-m", "tool").stdout == "Array tool []\n"
    assert run([], "-m", "tool").stdout == "ndarray tool []\n"
    assert "no module named absent.part" in run(OURS, "-m", "absent.part").stderr


def test_asarray_aliases_by_either_name(run):
    script = """
    import afjit, numpy as np, pickle
    theirs = pickle.loads(pickle.dumps(np.zeros(3)))
    first, second = np.asarray(theirs), afjit.asarray(theirs)
    theirs[0] = 1
    print(type(theirs).__name__, first[0], second[0])
    """
    assert run(OURS, "script.py", script=script).stdout == "ndarray 1.0 1.0\n"


def test_the_notebook_extension():
    script = """
    from IPython import InteractiveShell
    shell = InteractiveShell.instance()
    for cell in (
        "%load_ext afjit",
        "import numpy as np, pandas",
        "x = np.arange(100_000) % 3",
        "print(type(x).__name__, pandas.unique(x), type(x.sum()).__name__)",
    ):
        shell.run_cell(cell).raise_error()
    """
    assert run_python(script) == "Array [0 1 2] int64"
