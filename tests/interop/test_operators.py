"""With `import afjit` alone, an operator hands another library's object an ndarray."""

import operator

import numpy as np
import pytest

import afjit


@pytest.fixture(autouse=True)
def as_a_user(default_settings):
    pass


def strict_class(module, **members):
    """Its operators take only ndarrays, and say which of them ran."""

    def method(name):
        return lambda self, other: name if type(other) is np.ndarray else NotImplemented

    names = "add radd iadd and rand iand matmul rmatmul lt gt".split()
    methods = {f"__{name}__": method(name) for name in names}
    return type("Strict", (), {"__module__": module, **methods, **members})


@pytest.mark.parametrize("size", [3, 50_000])
@pytest.mark.parametrize("members", [{"__array_priority__": 1000}, {"__array_ufunc__": None}])
@pytest.mark.parametrize("name", ["add", "and_", "matmul", "lt"])
def test_either_order_gives_what_numpy_does(name, members, size):
    other, function = strict_class("installed", **members)(), getattr(operator, name)
    ours, theirs = afjit.ones(size) + 1, np.ones(size)
    assert function(other, ours) == function(other, theirs)
    assert function(ours, other) == function(theirs, other)


@pytest.mark.parametrize("members", [{"__array_priority__": 1000}, {}])
def test_an_update_stays_an_update(members):
    first = second = strict_class("installed", **members)()
    first += afjit.ones(3)
    second &= afjit.ones(3)
    assert (first, second) == ("iadd", "iand")


def test_the_users_own_class_is_given_the_afjit_array():
    class Own:
        __module__, __array_ufunc__ = "__main__", None

        def __radd__(self, other):
            return other

    x = afjit.ones(3)
    assert x + Own() is x
    with pytest.raises(TypeError):
        Own() - x


def test_c_code_that_would_take_an_index_for_a_tuple_is_stopped():
    class Tensor:
        __getitem__ = staticmethod(tuple)
        __setitem__ = staticmethod(zip)

    index = afjit.array([[0, 1], [1, 2]])
    with pytest.raises(TypeError, match="numpy.asarray"):
        Tensor()[index]
    with pytest.raises(TypeError, match="numpy.asarray"):
        Tensor()[index] = [0]
    rows = [None] * 3
    rows[:2] = index
    rows[2:9:1] = index[:1]
    assert [row.tolist() for row in rows] == [[0, 1], [1, 2], [0, 1]]
    assert Tensor()[index[0]] == (0, 1)
