import json
import math
import pickle

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit

WEIGHTS = np.ones(5)


@afjit.jit
def weighted(x):
    return x * (2 * WEIGHTS)


def counted(function):
    """The function under jit, and a list that grows with each trace."""
    traces = []

    def traced(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    return afjit.jit(traced), traces


def test_a_function_is_traced_once_a_signature_and_floats_are_parameters(rng, count_launches):
    def plain(x, scale, y):
        return afjit.where(x > scale, 0.5 * scale * x + y, -scale)

    function, traces = counted(plain)
    x, y = rng.random((2, 100), "f4")
    function(x, 0.25, y)
    with count_launches() as launched:
        result = function(y, 0.6, x)
    assert type(result) is np.ndarray and result.flags.writeable
    assert_identical(result, np.where(y > 0.6, 0.5 * 0.6 * y + x, -0.6))
    assert (len(traces), launched.launches, launched.compiles) == (1, 1, 0)
    function(x[:50], 1.0, y[:50])
    function(x.astype("f8"), 1.0, y)
    assert len(traces) == 3


def test_a_float_whose_value_is_needed_becomes_part_of_the_signature():
    function = afjit.jit(lambda x, t: x * math.exp(t) if t > 0 else x - t)
    x = np.arange(4.0)
    for t in (1.0, 2.0, -1.0, 1.0):
        assert_identical(function(x, t), x * math.exp(t) if t > 0 else x - t)


def test_arguments_of_any_layout_and_afjit_arrays_share_a_trace(rng):
    function, traces = counted(lambda x: (x[1:] - x[:-1]).sum(0))
    a = rng.integers(0, 9, (6, 6))
    for x in (a, a.T, a[::-1], afjit.asarray(a), afjit.asarray(a).T * 1):
        result = function(x)
        assert isinstance(result, afjit.Array) == isinstance(x, afjit.Array)
        assert_identical(result, np.diff(np.asarray(x), axis=0).sum(0))
    assert len(traces) == 1


def test_results_can_be_nested_arguments_views_and_copies():
    def plain(x, more):
        doubled = x * 2
        return {"same": x, "parts": (doubled, doubled[1:]), "copy": x.copy(), "sum": more[0].sum()}

    x = np.arange(5.0)
    result = afjit.jit(plain)(x, [x + 1])
    x[0] = 9
    result["parts"][1][0] = -1
    assert result["same"] is x and result["sum"] == 15 and result["copy"][0] == 0
    assert_identical(result["parts"][0], np.array([0.0, -1, 4, 6, 8]))
    assert np.shares_memory(afjit.jit(lambda x: x[1:])(x), x)


@pytest.mark.parametrize("xp", [np, afjit])
@pytest.mark.parametrize("aliased", [False, True])
def test_writes_to_arguments_are_the_plain_functions(xp, aliased):
    def plain(a, b):
        before = a + 0
        a[1:] += b[:-1]
        return before + b

    function = afjit.jit(plain)
    ours, theirs = [xp.arange(6), xp.arange(6) * 2], [np.arange(6), np.arange(6) * 2]
    for _ in range(2):
        assert_identical(
            function(ours[0], ours[not aliased]), plain(theirs[0], theirs[not aliased])
        )
        assert_identical(ours[0], theirs[0])


def test_captured_values_that_change_are_seen(monkeypatch):
    class Model:
        bias, gain = None, 1.0

        def apply(self, x):
            return weighted(x) * self.gain + self.bias + offset

    model, offset = Model(), afjit.zeros(5)
    model.bias, model.gain = np.zeros(5), 1.0
    function, x = afjit.jit(model.apply), np.ones(5)
    assert function(x)[0] == 2
    offset[0] = 10
    model.bias += 100
    assert function(x)[0] == 112
    offset, model.gain = afjit.ones(5), 3.0
    monkeypatch.setitem(globals(), "WEIGHTS", np.full(5, 2.0))
    assert function(x)[0] == 113


def test_library_calls_gathers_and_random_numbers_are_repeated(rng):
    def plain(xp, a, index):
        return xp.sort(a @ a.T, 0)[index] + xp.random.random(4)

    function = afjit.jit(lambda a, index: plain(afjit, a, index))
    cases = [(rng.random((4, 3)), rng.integers(-4, 4, 7)) for _ in range(3)]
    np.random.seed(0)
    expected = [plain(np, *case) for case in cases]
    np.random.seed(0)
    for case, want in zip(cases, expected):
        assert_matches(function(*case), want)
    with pytest.raises(IndexError, match="index 4"):
        function(cases[0][0], np.full(7, 4))


def test_branching_on_traced_data_is_a_clear_error():
    with pytest.raises(TypeError, match="cannot branch on an array's values"):
        afjit.jit(lambda x: x if x.sum() > 0 else -x)(np.ones(3))
    assert_identical(afjit.asarray(np.ones(3)) + 1, np.full(3, 2.0))


def test_a_graph_folds_views_into_its_edges_and_checks_its_arguments():
    function = afjit.jit(lambda x, scale: (x.reshape(2, 3) * scale).view("i8") + 1)
    graph = function.graph(np.ones(6), 2.0)
    described = json.loads(graph.to_json())
    assert [node["op"] for node in described["nodes"]] == ["multiply", "add"]
    operand = described["edges"][described["nodes"][1]["inputs"][0]]
    assert (operand["dtype"], operand["shape"], operand["source"]) == ("int64", [2, 3], 0)
    assert {edge["kind"] for edge in graph.edges} == {"input", "constant", "intermediate", "output"}
    assert_identical(graph(np.ones(6), 3.0), np.full((2, 3), 3.0).view("i8") + 1)
    with pytest.raises(ValueError, match=r"'x' is float64 of shape \(5,\).*shape \(6,\)"):
        graph(np.ones(5), 2.0)
    with pytest.raises(TypeError, match="'x' is int64.*expects float64"):
        graph(np.ones(6, int), 2.0)


def test_a_decorated_function_pickles():
    assert_identical(pickle.loads(pickle.dumps(weighted))(np.ones(5)), np.full(5, 2.0))
