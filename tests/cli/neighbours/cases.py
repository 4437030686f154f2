"""Each way in which a value reaches a library or comes from one. Run, it prints each outcome."""

import collections
import dataclasses
import functools
import heapq
import itertools
import json
import operator
import pickle
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import strict

Weights = collections.namedtuple("Weights", "w b")
SAME, ADOPTED, LEFT = {}, {}, {}


def among(table):
    return lambda function: table.setdefault(function.__name__, function)


same = among(SAME)


def contours():
    return [np.full(3, size) for size in (3, 9, 5)]


@same
def operators():
    tensor, x = strict.Tensor(np.arange(3.0)), np.ones(3)
    return (
        (tensor + x).data,
        (x + tensor).data,
        tensor < x,
        strict.Tracer() * x,
        x * strict.Tracer(),
    )


@same
def an_operator_in_place_writes_through():
    tensor = alias = strict.Tensor(np.arange(3.0))
    tensor += np.ones(3)
    return tensor is alias, alias.data


@same
def subscripts():
    tensor, index = strict.Tensor(np.arange(9.0).reshape(3, 3)), np.array([[0, 1], [1, 2]])
    found = tensor[index], tensor[:, index[0]], operator.getitem(tensor, index)
    tensor[0] = np.array(3.0)
    tensor[1], tensor[2] = np.ones(3), 2.0
    tensor[index[0]] += 1
    del tensor[index[0]]
    return *found, tensor.data


@same
def a_subclass_inherits_foreign_subscripts():
    class Own(strict.Tensor):
        def __setitem__(self, key, value):
            super().__setitem__(key, value * 2)

    own = Own(np.arange(3.0))
    own[:2] = np.array([4.0, 5.0])
    return own[np.array([0, 2])]


@same
def attributes():
    first, second, x = strict.Loader([]), strict.Loader([]), np.ones((2, 2))
    first.items = strict.TABLE = x
    name = "items"
    setattr(second, name, [x])
    x[0, 0] = 7
    return first.first(), second.first(), strict.call_and_check(lambda: 1), strict.TABLE[0, 0]


@same
def containers():
    @dataclasses.dataclass(frozen=True)
    class State:
        x: object

    x = np.arange(2)
    trees = [Weights(x, x), collections.OrderedDict(a=x), collections.deque([x]), State(x)]
    trees += [types.SimpleNamespace(x=[x]), [1] * 70 + [x], {"a": {"b": ([x],)}}]
    found = [strict.leaves(tree) for tree in trees]
    return found, trees[1]["a"] is x, trees[2][0] is x, trees[3].x is x, trees[4].x[0] is x


@same
def many_arrays_at_once():
    arrays = [np.full(1, n) for n in range(40)]
    given = [*arrays, arrays[0], arrays[39]]
    found = strict.leaves(given), strict.echo(*given)
    return found[0], all(map(operator.is_, found[1], given)), all(map(operator.is_, given, arrays))


@same
def a_library_may_mark_its_argument_as_writable():
    return strict.unlock(np.ones(3)), strict.unlock(np.ones(100_000) + 1)


@same
def a_list_that_is_kept():
    x = np.ones(2)
    loader = strict.Loader([(x, 1)])
    x[0] = 5
    return loader.first()


@same
def a_list_gets_its_arrays_back():
    a, b = np.ones(2), np.zeros(2)
    items = [a, b]
    strict.reverse(items)
    try:
        strict.fail(items)
    except KeyError:
        pass
    return strict.echo(items) is items, items[0] is b, items[1] is a


@same
def a_returned_list_is_the_same_list():
    log = [np.zeros(2)]
    strict.call(lambda: log, lambda same: same.append(1))
    weights = Weights(np.ones(1), [np.ones(1)])
    return len(log), strict.call(lambda: weights), strict.call_and_check(lambda: weights)


@same
def a_long_container_is_walked_once():
    table = {key: (key, [key]) for key in range(100_000)} | {"x": 1}
    start = time.process_time()
    strict.get(table, 0)
    first = time.process_time() - start
    for key in range(50):
        strict.get(table, key)
    return time.process_time() - start < 0.01 + 10 * first


@same
def a_long_container_that_changes():
    items = [0] * 1000
    items[500] = np.ones(1)
    found = [strict.leaves(items)[500] for _ in range(3)]
    items.append(np.ones(2))
    return found, strict.leaves(items)[-1]


@same
def a_container_with_cycles():
    nodes = [[] for _ in range(200)]
    for node in nodes:
        node += nodes
    return strict.get(nodes, 3) is nodes[3]


@same
def functions_as_values():
    ordered = contours()
    ordered.sort(key=strict.area)
    return (
        max(contours(), key=strict.area),
        sorted(contours(), key=strict.area),
        ordered,
        heapq.nlargest(1, contours(), key=strict.area),
        list(filter(strict.area, contours())),
        functools.reduce(strict.add, contours()),
        list(itertools.accumulate(contours(), strict.add)),
        [tensor.data for tensor in map(strict.Tensor, contours())],
        list(map(strict.Tensor(np.ones(3)), contours())),
    )


@same
def functions_on_other_threads():
    images = [np.zeros(3) for _ in range(3)]
    thread = threading.Thread(target=strict.draw, args=(images[0], 1))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(strict.draw, images[1], value=2).result()
    strict.call(functools.partial(strict.draw, images[2], 3))
    return images


@same
def a_function_that_is_only_held_is_itself():
    held = [strict.area]
    held.append(strict.add)
    bound = functools.partial(strict.draw, 1)
    loaded = pickle.loads(pickle.dumps(bound))
    return held[1] is strict.add, bound.func == strict.draw, loaded.func is strict.draw


@same
def identity():
    x, large = np.ones(3), strict.read()
    pair = strict.echo(x, large)
    return (
        [strict.echo(x) is x, strict.echo(large) is large, pair[0] is x, pair[1] is large],
        [strict.are_one(x, x), strict.kept() is strict.kept(), strict.kept() is strict.KEPT],
        strict.read_watched() is strict.WATCHED[0]() or strict.WATCHED[0]() is None,
    )


@same
def a_view_of_a_librarys_memory_is_an_alias():
    part = strict.part_of_kept()
    before = part * 2 + 1
    strict.KEPT[1] = 5
    part[1] = 6
    return before[:2], part[:2], strict.KEPT[:3]


@same
def a_function_with_other_globals():
    def double(a, b):
        return a.get(b)[b] * 2

    return types.FunctionType(double.__code__, {})({0: [3]}, 0)


@same
def patches_of_numpy():
    with mock.patch("numpy.random.rand", return_value=0.5), mock.patch("numpy.hypot", min):
        with mock.patch("numpy.random.rand", return_value=0.25):
            inner = np.random.rand()
        outer = np.random.rand(), np.hypot(3, 4)
    return inner, outer, np.random.rand(2).shape, np.hypot(3, 4)


@among(ADOPTED)
def from_a_call():
    return [strict.read(), strict.read(dtype="u1"), strict.part_of_kept()]


@among(ADOPTED)
def from_within_a_result():
    _, first, (second,), third = strict.read_several()
    return [first, second, third["x"]]


@among(ADOPTED)
def from_an_object():
    tensor, start = strict.Tensor(strict.read()), 1
    return [tensor.load(), tensor.values, tensor[:], tensor[start:], tensor @ np.ones(1)]


@among(LEFT)
def what_is_small_or_odd_or_held():
    small, text, swapped = strict.read(10), strict.read(dtype="U2"), strict.read(dtype=">f8")
    return [small, text, swapped, strict.kept(), strict.read_watched(), strict.read_masked()]


def outcome(function):
    try:
        return function()
    except Exception as error:
        return f"failed: {error!r}"


if __name__ == "__main__":
    found = {name: repr(outcome(function)) for name, function in SAME.items()}
    for name, function in (ADOPTED | LEFT).items():
        found[name] = [type(array).__module__ for array in function()]
    print(json.dumps(found))
