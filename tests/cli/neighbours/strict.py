"""A library that, like OpenCV or PyTorch, takes true ndarrays and nothing that resembles one."""

import collections
import weakref

import numpy

LARGE = 100_000
KEPT = numpy.zeros(LARGE)
TABLE = None
WATCHED = []


def need(item):
    if type(item) is not numpy.ndarray:
        raise TypeError(f"an ndarray is needed, not {type(item).__name__}")
    return item


def area(contour):
    return need(contour).sum()


def draw(image, value):
    need(image)[1] = value


def unlock(array):
    need(array).flags.writeable = True
    return array.flags.writeable


def add(a, b):
    return need(a) + need(b)


def leaves(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    elif hasattr(tree, "__dict__") and not isinstance(tree, list | tuple):
        tree = list(vars(tree).values())
    if isinstance(tree, list | tuple | collections.deque):
        return [leaf for part in tree for leaf in leaves(part)]
    return [tree if isinstance(tree, int) else need(tree).tolist()]


def echo(*items):
    return items[0] if len(items) == 1 else tuple(list(items))


def are_one(a, b):
    return a is b


def call(function, *then):
    result = function()
    for step in then:
        step(result)
    return type(result).__name__


def call_and_check(function):
    return leaves(function())


def get(table, key):
    return table[key]


def reverse(items):
    items.reverse()


def fail(items):
    raise KeyError(len(items))


def read(size=LARGE, dtype="f8"):
    return numpy.arange(size).astype(dtype)


def read_several():
    return True, read(), [read()], {"x": read()}


def read_watched():
    array = read()
    WATCHED.append(weakref.ref(array))
    return array


def kept():
    return KEPT


def part_of_kept():
    return KEPT[1:]


def read_masked():
    return numpy.ma.masked_less(read(), 3)


class Tensor:
    __array_priority__ = 1000

    def __init__(self, data):
        self.data = need(data).copy()

    def __getitem__(self, key):
        for part in key if type(key) is tuple else (key,):
            if hasattr(part, "shape"):
                need(part)
        return self.data[key].copy()

    def __setitem__(self, key, value):
        self.data[key] = value if type(value) is float else need(value)

    def __delitem__(self, key):
        self.data = numpy.delete(self.data, need(key))

    def __add__(self, other):
        return Tensor(self.data + other) if type(other) is numpy.ndarray else NotImplemented

    __radd__ = __add__

    def __iadd__(self, other):
        if type(other) is not numpy.ndarray:
            return NotImplemented
        self.data += other
        return self

    def __lt__(self, other):
        return self.data < other if type(other) is numpy.ndarray else NotImplemented

    def __matmul__(self, other):
        return self.data * numpy.asarray(other)

    def __call__(self, other):
        return add(self.data, other)

    def load(self):
        return self.data.copy()

    @property
    def values(self):
        return self.data[:]


class Tracer:
    __array_ufunc__ = None

    def __mul__(self, other):
        return other.tolist() if type(other) is numpy.ndarray else NotImplemented

    __rmul__ = __mul__


class Loader:
    def __init__(self, items):
        self.items = items

    def first(self):
        return leaves(self.items[0])
