"""Whose code a module, a class or a function is, and so what it must be handed.

The user's code and the standard library take afjit arrays. All other code is foreign. `foreign`
remembers each answer that it gets here.
"""

import builtins
import operator
import os
import re
import sys
import types
from collections import deque
from functools import cache, partial
from types import FunctionType, ModuleType, SimpleNamespace

import numpy as np

#: A module is the user's if it has this name among its globals.
MARK = "__afjit_callee__"
#: The names of such modules.
users_modules = {"__main__", "__mp_main__"}

#: How a call is made. `PASSING` has, above `PLACES`, a bit for each place that takes a function.
AS_IT_IS, HANDING, PASSING, SUBSCRIPTING, ASSIGNING = range(5)
PLACES = 3

#: The traits of a class. By the first four, that use of an instance runs foreign code.
CALLS, ITEMS, ATTRIBUTES, METHODS = 1, 2, 4, 8
#: An instance is afjit's own; holds data by name; is a deque; is treated as what it stands for.
OURS, FIELDS, QUEUE, STANDS_IN = 16, 32, 64, 128
#: Above so many bits is how the class itself is called.
TRAITS = 8

#: What the standard library names a parameter that it calls. The last two only as keywords.
_CALLED = frozenset("action call callback fn func function initializer pred predicate".split())
CALLED_KEYWORDS = _CALLED | {"key", "target"}

_PYTHONS_OWN = frozenset(map(id, [*vars(builtins).values(), *vars(types).values()]))
_DESCRIPTORS = (types.MethodWrapperType, types.MethodDescriptorType, types.WrapperDescriptorType)
_SYNTAX = {"getitem": SUBSCRIPTING, "setitem": SUBSCRIPTING, "delitem": SUBSCRIPTING}
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def is_foreign(module: object) -> bool:
    """Whether the module of this name is."""
    top = str(module).partition(".")[0]
    return top != "afjit" and top not in sys.stdlib_module_names and module not in users_modules


def is_installed(file: str) -> bool:
    """Whether a file is in the standard library, or an installer has copied it to where it is."""
    parts = file.split(os.sep)
    if "site-packages" in parts or "dist-packages" in parts or file.startswith(_STANDARD_LIBRARY):
        return True
    for entry in sys.path:
        if isinstance(entry, str) and entry and file.startswith(os.path.join(entry, "")):
            if file[len(entry) :].lstrip(os.sep).partition(os.sep)[0] in _installed_in(entry):
                return True
    return False


@cache
def _installed_in(folder: str) -> set[str]:
    """The files and folders that `pip install --target` and its kin have put there."""
    found: set[str] = set()
    try:
        for name in os.listdir(folder):
            if name.endswith(".dist-info"):
                with open(os.path.join(folder, name, "RECORD"), errors="replace") as record:
                    found.update([line.partition(",")[0].partition("/")[0] for line in record])
    except OSError:
        pass
    return found


def _is_foreign_class(cls: type) -> bool:
    module = getattr(cls, "__module__", "builtins")
    # A C extension that names no module for its class gets this one.
    return id(cls) not in _PYTHONS_OWN if module == "builtins" else is_foreign(module)


def _has_foreign(cls: type, name: str) -> bool:
    """Whether the method that instances get is foreign code."""
    for base in cls.__mro__:
        if name in vars(base):
            method = vars(base)[name]
            if type(method) is FunctionType and treatment(method) == HANDING:
                return True
            return _is_foreign_class(base)
    return False


def traits(cls: type) -> int:
    foreign, module = _is_foreign_class(cls), str(getattr(cls, "__module__", ""))
    if cls is partial or cls in _DESCRIPTORS or "cython_function" in cls.__name__:
        found = STANDS_IN
    elif module.partition(".")[0] == "afjit":
        return OURS
    else:
        found = CALLS * _has_foreign(cls, "__call__")
    # An ndarray converts its own keys and values.
    if cls is not np.ndarray:
        found |= ITEMS * (_has_foreign(cls, "__getitem__") or _has_foreign(cls, "__setitem__"))
    found |= ATTRIBUTES * (foreign or _has_foreign(cls, "__setattr__"))
    found |= METHODS * any(map(_is_foreign_class, cls.__mro__))
    found |= QUEUE * issubclass(cls, deque)
    if cls is SimpleNamespace or any(["__dataclass_fields__" in vars(c) for c in cls.__mro__]):
        found |= FIELDS * bool(cls.__dictoffset__)
    return found | _construction(cls, foreign) << TRAITS


def _construction(cls: type, foreign: bool) -> int:
    if foreign or _has_foreign(cls, "__init__"):
        return HANDING
    start = next(vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base))
    if type(start) is FunctionType:
        how = treatment(start)
        # The first place is that of `self`.
        return how >> PLACES + 1 << PLACES | PASSING if how >> PLACES else how
    return AS_IT_IS if cls.__module__ in users_modules else _passing(_parameters_in_c(cls))


def treatment(function: object) -> int:
    """How to call a function in Python, or one in C that is no method of a foreign class."""
    module = getattr(function, "__module__", None)
    if type(function) is FunctionType:
        # Generated code, such as a dataclass's, may be in no module.
        if MARK in function.__globals__ or module is None:
            return AS_IT_IS
        if is_foreign(module):
            return HANDING
        if str(module).partition(".")[0] not in sys.stdlib_module_names:
            return AS_IT_IS
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        required = code.co_argcount - len(function.__defaults__ or ())
        return _passing([*names[:required], *[f"{name}=" for name in names[required:]]])
    owner = getattr(function, "__self__", None)
    if (owner is None or type(owner) is ModuleType) and is_foreign(module):
        return HANDING
    if function is setattr:
        return ASSIGNING
    name = getattr(function, "__name__", "")
    if name in _SYNTAX and function is getattr(operator, name):
        return _SYNTAX[name]
    return _passing(_parameters_in_c(function))


def _parameters_in_c(function: object) -> list[str]:
    """Their names, with `=` after each that has a default. `inspect` knows too few, and is slow."""
    text = getattr(function, "__text_signature__", None) or function.__doc__
    listed = re.match(r"\w*\((.*)\)", text) if isinstance(text, str) else None
    return re.findall(r"(?:^|[ ,\[])(\w+=?)", listed[1]) if listed else []


def _passing(parameters: list[str]) -> int:
    places = sum([1 << n for n, name in enumerate(parameters[:8]) if name.rstrip("=") in _CALLED])
    by_keyword = any([name[-1] == "=" and name[:-1] in CALLED_KEYWORDS for name in parameters])
    return places << PLACES | PASSING if places or by_keyword else AS_IT_IS


def name_of(function: object) -> tuple[str, bool]:
    """A foreign callable's full name, and whether it is written in Python."""
    if type(function) is partial:
        if function.func in (operator.getitem, operator.delitem) and function.args:
            return name_of(getattr(function.args[0], f"__{function.func.__name__}__", None))
        return name_of(function.func)
    owner = getattr(function, "__self__", None)
    function = getattr(function, "__func__", function)
    named = function if isinstance(getattr(function, "__name__", None), str) else type(function)
    module = getattr(named, "__module__", None) or type(owner).__module__
    name = getattr(named, "__qualname__", None) or getattr(named, "__name__", "")
    top = str(module).partition(".")[0]
    in_python = type(function) is FunctionType
    return (name if top == "builtins" else f"{top}.{name}"), in_python
