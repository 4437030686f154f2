import collections
import dataclasses
import functools
import json
import math
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit

WEIGHTS = np.ones(5)


@afjit.jit
def weighted(x):
    return x * (2 * WEIGHTS)


def counted(function):
    """The function under jit, and a list that grows each time that it runs."""
    runs = []

    def traced(*args, **kwargs):
        runs.append(None)
        return function(*args, **kwargs)

    return afjit.jit(traced), runs


def test_a_function_runs_each_time_and_its_floats_need_no_new_kernel(rng, count_launches):
    def plain(x, scale, y):
        return afjit.where(x > scale, 0.5 * scale * x + y, -scale)

    function, runs = counted(plain)
    x, y = rng.random((2, 100), "f4")
    function(x, 0.25, y)
    with count_launches() as launched:
        result = function(y, 0.6, x)
    assert type(result) is np.ndarray and result.flags.writeable
    assert_identical(result, np.where(y > 0.6, 0.5 * 0.6 * y + x, -0.6))
    assert (len(runs), launched.launches, launched.compiles) == (2, 1, 0)


def test_a_float_argument_is_a_float():
    function = afjit.jit(lambda x, t: x * math.exp(t) if t > 0 else x - t)
    x = np.arange(4.0)
    for t in (1.0, 2.0, -1.0, 1.0):
        assert_identical(function(x, t), x * math.exp(t) if t > 0 else x - t)


def test_results_are_of_the_arguments_kind(rng):
    function = afjit.jit(lambda x: (x[1:] - x[:-1]).sum(0))
    a = rng.integers(0, 9, (6, 6))
    for x in (a, a.T, a[::-1], afjit.array(a), afjit.array(a).T * 1):
        result = function(x)
        assert type(result) is type(x)
        assert_identical(result, np.diff(np.asarray(x), axis=0).sum(0))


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


def test_a_function_may_branch_on_values_but_its_graph_may_not():
    function = afjit.jit(lambda x: x + 1 if x.sum() > 0 else -x)
    assert (function(np.ones(3))[0], function(np.full(3, -5.0))[0]) == (2, 5)
    with pytest.raises(TypeError, match="cannot branch on an array's values"):
        function.graph(np.ones(3))
    assert_identical(afjit.array(np.ones(3)) + 1, np.full(3, 2.0))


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


@pytest.mark.parametrize(
    "draw",
    [
        lambda xp, g, x: x + g.normal(),
        lambda xp, g, x: x + g.random(3) + xp.random.randint(100),
        lambda xp, g, x: x + np.random.rand(),
        lambda xp, g, x: x + xp.random.default_rng(1).random(3),
        lambda xp, g, x: [g.random(3), x + g.random(3), g.random(3)][1],
        lambda xp, g, x: (lambda a, b: x + b - 2 * a)(g.random(3), g.random(3)),
    ],
)
def test_random_numbers_are_the_plain_functions_from_the_first_call(draw):
    def three(xp, function):
        np.random.seed(0)
        generator = xp.random.default_rng(0)
        return np.array([function(xp, generator, np.ones(3)) for _ in range(3)])

    assert_matches(three(afjit, afjit.jit(draw)), three(np, draw))


@dataclasses.dataclass(slots=True)
class Slotted:
    w: object


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object


def through_a_class(w):
    class Base:
        @property
        def inner(self):
            return w

        def outer(self):
            return self.inner

    model = type("Derived", (Base,), {})()
    return lambda x: x * model.outer()


def through(holder, get):
    return lambda x: x * get(holder)


@pytest.mark.parametrize(
    "make",
    [
        lambda w: lambda x, w=w: x * w,
        lambda w: lambda x, *, w=w: x * w,
        lambda w: functools.partial(lambda x, w: x * w, w=w),
        lambda w: functools.partial(lambda w, x: x * w, w),
        lambda w: through(collections.OrderedDict(w=w), lambda h: h["w"]),
        lambda w: through(collections.defaultdict(list, w=w), lambda h: h["w"]),
        lambda w: through(collections.deque([w]), lambda h: h[0]),
        lambda w: through(Slotted(w), lambda h: h.w),
        lambda w: through(type("Holder", (), {"w": w}), lambda h: h.w),
        through_a_class,
    ],
)
def test_an_array_is_read_again_however_it_is_reached(make):
    w, x = np.ones(3), np.ones(3)
    function = afjit.jit(make(w))
    function(x)
    w[:] = 2
    assert_identical(function(x), w)


def test_containers_that_grow_are_seen():
    x, terms, options = np.ones(3), [np.ones(3)], {}
    function = afjit.jit(lambda x: (sum(terms) + x) * options.get("w", 1.0))
    assert function(x)[0] == 2
    terms.append(x)
    assert function(x)[0] == 3
    options["w"] = 2.0
    assert function(x)[0] == 6


def test_equal_arguments_that_differ_are_told_apart():
    x, function = np.arange(3), afjit.jit(lambda x, p: x * p.value)
    for p in (Frozen(2), Frozen(2.0), types.SimpleNamespace(value=3)):
        assert_identical(function(x, p), x * p.value)
    sign = afjit.jit(lambda x, z: x * math.copysign(1, z.real))
    assert (sign(x, 0j)[1], sign(x, complex(-0.0, 0))[1]) == (1, -1)
    part = afjit.jit(lambda x, s: x[s] * 2)
    for stop in (1, 2, 1):
        assert_identical(part(x, slice(stop)), x[:stop] * 2)


def test_writes_to_containers_reach_the_caller():
    @afjit.jit
    def step(fields, history):
        fields["u"] = fields["u"] * 2
        history[0] = history[0] + 1
        return fields

    fields, history = {"u": np.ones(3)}, [np.zeros(3)]
    for n in (1, 2):
        assert step(fields, history) is fields
        assert (fields["u"][0], history[0][0]) == (2**n, n)


@pytest.mark.parametrize("start", [0, 0.0])
def test_state_advances_once_a_call(start):
    @afjit.jit
    def step(state, x):
        state.t += 1
        return x * state.t

    state = types.SimpleNamespace(t=start)
    assert [step(state, np.ones(3))[0] for _ in range(3)] == [1, 2, 3]


def test_stored_results_are_real_arrays():
    state, log = types.SimpleNamespace(), []
    store, append = (
        afjit.jit(lambda x: setattr(state, "y", x * 2)),
        afjit.jit(lambda x: log.append(x * 2)),
    )
    for n in (1, 2):
        store(afjit.full(3, n))
        append(afjit.full(3, n))
        assert np.array(state.y)[0] == np.array(log[-1])[0] == 2 * n and len(log) == n


def test_side_effects_happen_on_every_call():
    count, counts, state = 0, {"n": 0}, types.SimpleNamespace(n=0)

    @afjit.jit
    def function(x):
        nonlocal count
        count += 1
        counts["n"] += 1
        state.n += 1
        return x + 1

    for size in (2, 3, 2, 3):
        function(np.ones(size))
    assert count == counts["n"] == state.n == 4


def test_errstate_inside_the_function_is_obeyed():
    @afjit.jit
    def inverse(x):
        with np.errstate(divide="raise"):
            return 1 / x

    before = afjit.stats().fallbacks["divide"]
    assert_identical(inverse(np.ones(10**5)), np.ones(10**5))
    assert afjit.stats().fallbacks["divide"] == before + 1
    with pytest.raises(FloatingPointError):
        inverse(np.zeros(10**5))


def test_memory_order_types_and_a_new_shape_are_the_plain_functions():
    a = np.arange(6.0).reshape(2, 3)
    flat = afjit.jit(lambda x: x.ravel("K") * 2)
    for x in (a.T.copy(), a.T):
        assert_identical(flat(x), x.ravel("K") * 2)
    assert_identical(afjit.jit(lambda x, t: x * t if type(t) is float else x)(a, 2.0), a * 2)

    @afjit.jit
    def reshaping(x):
        x.shape = (3, 2)
        return x * 2

    assert reshaping(a).shape == a.shape == (3, 2)


def test_a_call_that_raises_leaves_later_calls_right():
    function, runs = counted(lambda a: afjit.linalg.inv(a))
    with pytest.raises(np.linalg.LinAlgError):
        function(np.zeros((2, 2)))
    for _ in range(3):
        assert_matches(function(np.eye(2)), np.eye(2))
    assert len(runs) == 4


@pytest.mark.parametrize("convert", [np.asarray, afjit.array])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda xp, x: x.T,
        lambda xp, x: x.transpose(1, 0, 2)[::-1, ::2],
        lambda xp, x: xp.broadcast_to(x[0], x.shape),
        lambda xp, x: xp.broadcast_to(x[:, :1], x.shape).T,
    ],
)
def test_results_have_the_memory_order_of_the_plain_function(convert, arrange, rng):
    def function(a):
        return a * 2 + a, a.T + 1, a.astype("float32"), a

    x = rng.random((4, 6, 5))
    jitted = afjit.jit(function)
    for _ in range(2):
        given = arrange(np if convert is np.asarray else afjit, convert(x))
        results = jitted(given)
        assert results[-1] is given
        for got, want in zip(results[:-1], function(arrange(np, x))):
            assert_identical(got, want)
            assert got.strides == want.strides


def test_a_write_to_a_transposed_argument_reaches_the_caller(rng):
    def function(a, b):
        a[1:] += b[:-1]

    jitted = afjit.jit(function)
    a, b = rng.random((2, 6, 6))
    expected = a.copy()
    for _ in range(2):
        jitted(a.T, b)
        function(expected.T, b)
    assert_identical(a, expected)


class Solver:
    def __init__(self, field):
        self.edge = field[:10]

    def clear(self):
        self.edge[...] = 0


@pytest.mark.parametrize("way", ["closure", "attribute", "method", "default", "base", "thread"])
def test_a_write_through_another_ndarray_is_not_seen_by_earlier_work(way, default_settings):
    def run(wrap):
        base = np.arange(1.0, 100_001)
        edge, solver = base[:10], Solver(base)
        write = {
            "closure": lambda _: edge.fill(0),
            "attribute": lambda given: given.edge.fill(0),
            "method": lambda _, clear=solver.clear: clear(),
            "default": lambda _, fill=edge.fill: fill(0),
        }.get(way, lambda _: base.fill(0))

        def step(x, given):
            doubled = x * 2
            write(given)
            return doubled + x

        given = (base[:-1] if way == "base" else base, solver if way == "attribute" else None)
        if way != "thread":
            return wrap(step)(*given)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(wrap(step), *given).result()

    assert_identical(run(afjit.jit), run(lambda function: function))
