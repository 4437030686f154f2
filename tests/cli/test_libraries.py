"""Under `afjit run`, libraries get true ndarrays by every way, and their large ones are adopted."""

import ast
import json
from pathlib import Path

import pytest

SOURCES = Path(__file__).with_name("neighbours")


def cases(decorator):
    tree = ast.parse((SOURCES / "cases.py").read_text())
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    return [node.name for node in functions if decorator in map(ast.unparse, node.decorator_list)]


@pytest.fixture(scope="module")
def outcomes(shared_folder):
    """NumPy's and afjit's."""
    names = {"cases.py": "cases.py", "site-packages/strict.py": "strict.py"}
    shared_folder.write({there: (SOURCES / here).read_text() for there, here in names.items()})
    runs = shared_folder.python("cases.py"), shared_folder.afjit("run", "cases.py")
    assert [done.returncode for done in runs] == [0, 0], [done.stderr for done in runs]
    return [json.loads(done.stdout) for done in runs]


@pytest.mark.parametrize("case", cases("same"))
def test_the_outcome_is_numpys(outcomes, case):
    expected, actual = outcomes
    assert "failed" not in expected[case]
    assert actual[case] == expected[case]


@pytest.mark.parametrize("case", cases("among(ADOPTED)"))
def test_a_large_ndarray_becomes_an_afjit_array(outcomes, case):
    assert set(outcomes[1][case]) == {"afjit"}


@pytest.mark.parametrize("case", cases("among(LEFT)"))
def test_other_results_stay_as_they_are(outcomes, case):
    assert outcomes[1][case] == outcomes[0][case]


def test_an_adopted_array_is_the_only_holder_of_the_librarys_ndarray(folder):
    library = """
    import numpy
    def read():
        global address
        array = numpy.arange(100_000.0)
        address = array.ctypes.data
        return array
    def is_in_place(array):
        return array.ctypes.data == address
    """
    script = """
    import tracemalloc, afjit, library
    tracemalloc.start()
    x = library.read()
    print(type(x).__name__, library.is_in_place(x), tracemalloc.get_traced_memory()[0] > 800_000)
    del x
    print(tracemalloc.get_traced_memory()[0] - afjit.stats().pool_bytes < 400_000)
    """
    folder.write({"script.py": script, "site-packages/library.py": library})
    assert folder.afjit("run", "script.py").stdout == "Array True True\nTrue\n"


def test_pandas(folder):
    script = """
    import numpy as np, pandas, warnings
    frame = pandas.DataFrame({"a": np.arange(50_000.0)})
    frame["z"] = np.array(3.0)
    frame.loc[np.arange(2), "a"] = np.ones(2)
    frame.index = np.arange(50_000) * 2
    print(frame.dtypes.tolist(), frame.head(3), frame[np.arange(50_000) < 2])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frame["a"][np.arange(2) * 2] = np.zeros(2)
    print([(each.category, each.lineno) for each in caught])
    print(type(frame["a"].values).__name__, type(frame["a"].to_numpy()).__name__)
    """
    expected = folder.write({"script.py": script}).python("script.py").stdout
    actual = folder.afjit("run", "script.py").stdout
    assert actual == expected.replace("ndarray ndarray", "Array Array") != expected


def test_a_tracing_compiler_is_given_a_stand_in_for_each_hook(folder):
    files = {
        "site-packages/torch/__init__.py": "",
        "site-packages/torch/_dynamo/__init__.py": "from . import decorators",
        "site-packages/torch/_dynamo/decorators.py": """
            known = {}
            def substitute_in_graph(original, *, skip_signature_check):
                return lambda traceable: known.update({original: traceable})
            """,
        "script.py": """
            from torch._dynamo.decorators import known
            def f(x, y):
                x.a = x[y](y)
                return y
            hooks = [globals()[name] for name in f.__code__.co_names if "afjit" in name]
            print(len(hooks), all(known[hook](f) is f for hook in hooks))
            """,
    }
    assert folder.write(files).afjit("run", "script.py").stdout == "4 True\n"


def test_a_long_formula(folder):
    folder.write({"script.py": f"x = [1]\nprint({' + '.join(['x[0]'] * 1200)})"})
    assert folder.afjit("run", "script.py").stdout == "1200\n"
