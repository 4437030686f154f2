"""What a function's code shows about it, where running it on stand-ins cannot."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT")
_PLUMBING = ("COPY", "DUP_TOP", "DUP_TOP_TWO", "BINARY_SUBSCR", "EXTENDED_ARG")
_LAYOUT_NAMES = frozenset(["flags", "strides", "nditer", "isfortran"])
#: The values of `order=` that mean "as it is in memory".
MEMORY_ORDERS = ("K", "A", "k", "a")


class Usage(NamedTuple):
    names: frozenset[str]
    stored_globals: frozenset[str]
    #: Names that are loaded to add a constant to them or to append to them.
    counted: frozenset[str]
    #: Names that are loaded for any other purpose.
    read: frozenset[str]
    sees_layout: bool
    tests_for_float: bool


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _only_counts(name: str, following: list[dis.Instruction]) -> bool:
    """Whether these complete `name += 1`, `name = name + 1`, `name[0] += 1` or `name.append`."""
    steps = [s for s in following if s.opname not in _PLUMBING and s.argrepr != "[]"]
    if steps and steps[0].opname in ("LOAD_METHOD", "LOAD_ATTR"):
        return steps[0].argval == "append"
    constants = next((n for n, step in enumerate(steps) if step.opname not in _CONSTANT), 0)
    if not constants or len(steps) < constants + 2:
        return False
    operation, store = steps[constants : constants + 2]
    if operation.opname == "INPLACE_ADD" or operation.argrepr == "+=":
        return True
    adds = operation.opname == "BINARY_ADD" or operation.argrepr == "+"
    return adds and store.opname.startswith("STORE") and store.argval == name


@lru_cache(1024)
def usage(code: CodeType) -> Usage:
    names: set[str] = set()
    stored: set[str] = set()
    counted: set[str] = set()
    read: set[str] = set()
    orders = False
    for part in _nested(code):
        names.update(part.co_names)
        orders |= any(type(c) is str and c in MEMORY_ORDERS for c in part.co_consts)
        steps = list(dis.get_instructions(part))
        for number, step in enumerate(steps):
            if step.opname == "STORE_GLOBAL":
                stored.add(step.argval)
            elif step.opname.startswith("LOAD") and step.opname not in (*_CONSTANT, "LOAD_CLOSURE"):
                # One instruction can load two variables.
                for name in step.argval if type(step.argval) is tuple else [step.argval]:
                    counts = _only_counts(name, steps[number + 1 : number + 10])
                    (counted if counts else read).add(name)
    return Usage(
        frozenset(names),
        frozenset(stored),
        frozenset(counted),
        frozenset(read),
        orders or not _LAYOUT_NAMES.isdisjoint(names),
        {"type", "float"} <= names,
    )
