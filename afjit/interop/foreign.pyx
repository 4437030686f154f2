# cython: binding=False, always_allow_keywords=False
"""Handing true ndarrays to foreign code, and adopting the large ones that it gives back.

`rewriting` makes the user's code call the hooks here. Each is a plain C function of one argument,
which Python calls fastest, and gives that argument back unless foreign code is involved.
"""

cimport cython
from cpython.dict cimport PyDict_Check, PyDict_Next, PyDict_SetItem, PyDict_Size
from cpython.list cimport PyList_Check, PyList_GET_ITEM, PyList_GET_SIZE, PyList_SetItem
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject, Py_TYPE
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_Check, PyTuple_GET_ITEM, PyTuple_GET_SIZE

import builtins
import operator
import sys
from functools import partial
from threading import main_thread
from time import perf_counter
from weakref import getweakrefcount

import numpy as np

from afjit.arrays import crossing, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.records import Records
from afjit.arrays.table import Routine
from afjit.base import counters, observers
from afjit.base.settings import settings
from afjit.interop import ownership

cdef extern from "Python.h":
    bint PyFunction_Check(object item)
    bint PyMethod_Check(object item)
    bint PyCFunction_Check(object item)
    bint PyModule_Check(object item)
    bint PyType_Check(object item)
    PyObject* PyMethod_GET_FUNCTION(object method)
    PyObject* PyCFunction_GET_SELF(object function)
    PyObject* PyFunction_GET_GLOBALS(object function)
    Py_ssize_t references "Py_REFCNT"(PyObject* item)
    int set_item "PyObject_SetItem"(PyObject* container, object key, object value) except -1

cdef extern from "foreign.h":
    int known_traits(PyTypeObject* cls)
    void remember_traits(PyTypeObject* cls, int traits, object any_name)
    int known_treatment(object function)
    void remember_treatment(object function, int treatment)
    bint is_inert(PyObject* item)
    bint is_container(object item)
    void replace_in_tuple(object items, Py_ssize_t place, object item)
    double now()
    void observe_setattr(object function, object observer)

cdef int AS_IT_IS = ownership.AS_IT_IS, HANDING = ownership.HANDING, PASSING = ownership.PASSING
cdef int SUBSCRIPTING = ownership.SUBSCRIPTING, ASSIGNING = ownership.ASSIGNING
cdef int PLACES = ownership.PLACES, TRAITS = ownership.TRAITS
cdef int CALLS = ownership.CALLS, ITEMS = ownership.ITEMS, ATTRIBUTES = ownership.ATTRIBUTES
cdef int METHODS = ownership.METHODS, OURS = ownership.OURS, FIELDS = ownership.FIELDS
cdef int QUEUE = ownership.QUEUE, STANDS_IN = ownership.STANDS_IN

cdef object MARK = ownership.MARK, Value = values.Value, ndarray = np.ndarray
cdef object watching = observers.watching, records = Records, totals = counters.totals
cdef object lend = crossing.lend, is_mutable = values.is_mutable
cdef unsigned long main_thread_id = main_thread().ident
cdef double seconds_in_libraries = 0
#: How often the user's code has called foreign code or returned to it.
cdef size_t crossings = 0

include "foreign_containers.pxi"


cdef inline int traits_of(PyTypeObject* cls) except -1:
    cdef int found = known_traits(cls)
    if found < 0:
        found = ownership.traits(<object>cls)
        remember_traits(cls, found, MARK)
    return found


cdef inline bint is_array(item) noexcept:
    return PyObject_TypeCheck(item, <PyTypeObject*>Value) or type(item) is records


cdef int treatment(function) except -1:
    cdef PyObject* owner
    cdef int how
    if PyMethod_Check(function):
        how = treatment(<object>PyMethod_GET_FUNCTION(function))
        return how >> PLACES + 1 << PLACES | PASSING if how >> PLACES else how
    if PyCFunction_Check(function):
        owner = PyCFunction_GET_SELF(function)
        if owner != NULL and not PyModule_Check(<object>owner):
            if PyType_Check(<object>owner):
                how = traits_of(<PyTypeObject*>owner)
            else:
                how = traits_of(Py_TYPE(<object>owner))
            if how & (METHODS | OURS):
                return HANDING if how & METHODS else AS_IT_IS
    elif PyType_Check(function):
        return traits_of(<PyTypeObject*>function) >> TRAITS
    elif not PyFunction_Check(function):
        how = traits_of(Py_TYPE(function))
        if how & STANDS_IN:
            return treatment_of_a_stand_in(function)
        return HANDING if how & CALLS else AS_IT_IS
    how = known_treatment(function)
    if how < 0:
        how = ownership.treatment(function)
        remember_treatment(function, how)
    return how


cdef int treatment_of_a_stand_in(function) except -1:
    if type(function) is partial:
        return HANDING if treatment(function.func) == HANDING else AS_IT_IS
    owner = getattr(function, "__objclass__", None)
    if isinstance(owner, type):
        return HANDING if traits_of(<PyTypeObject*>owner) & METHODS else AS_IT_IS
    return HANDING if is_foreign(function.__module__) else AS_IT_IS


cdef dict foreign_modules = {}


cdef bint is_foreign(module) except -1:
    known = foreign_modules.get(module)
    if known is None:
        known = foreign_modules[module] = ownership.is_foreign(module)
    return known


def treatment_of(function, /):
    return treatment(function)


def plain(item, /):
    return plain_form(item)


cdef plain_form(item):
    if PyObject_TypeCheck(item, <PyTypeObject*>Value):
        # NumPy lets `flags.writeable = True` be said of a view, as SciPy says it of its indices.
        return lend(item)[...] if is_mutable(item) else values.read(item)[()]
    if type(item) is records:
        return item.__array__()
    if isinstance(item, (Ufunc, Routine)):
        return item.original or item
    return ndarray if item is values.array_class() else item


@cython.final
cdef class Stopwatch:
    """Times a call of foreign code. One that calls the user back is not the library's time."""

    cdef double start
    cdef size_t crossing
    cdef object observed_from, small_calls, fused_seconds

    def __cinit__(self):
        global crossings
        crossings += 1
        self.small_calls, self.fused_seconds = totals.host_runs, totals.fused_seconds
        self.crossing, self.start = crossings, now()
        if watching:
            self.observed_from = perf_counter()

    cdef stop(self, function):
        global seconds_in_libraries
        if crossings != self.crossing:
            return
        if totals.host_runs != self.small_calls or totals.fused_seconds != self.fused_seconds:
            return
        if <unsigned long>PyThread_get_thread_ident() == main_thread_id:
            seconds_in_libraries += now() - self.start
        if self.observed_from is not None:
            name, in_python = ownership.name_of(function)
            observers.report("foreign" if in_python else "compiled", name, self.observed_from)


cdef call_foreign(function, tuple args, dict kwargs, bint for_the_user):
    cdef Handover handover = Handover.__new__(Handover)
    cdef Stopwatch stopwatch = None
    try:
        args = handover.convert_arguments(args)
        if kwargs:
            kwargs = handover.convert(kwargs, DEPTH)
        handover.count_holders()
        if for_the_user:
            stopwatch = Stopwatch.__new__(Stopwatch)
        result = function(*args, **kwargs) if kwargs else function(*args)
    except BaseException:
        handover.undo(None, False)
        raise
    handover.undo(result, True)
    if for_the_user:
        stopwatch.stop(function)
    return received(<PyObject*>result, handover, for_the_user, DEPTH)


def call_with_ndarrays(function, tuple args, dict kwargs):
    return call_foreign(function, args, kwargs, False)


def library_seconds():
    return seconds_in_libraries


@cython.final
cdef class Handing:
    """Calls a function with ndarrays for afjit arrays, and passes for it in other respects."""

    cdef object function

    def __call__(self, /, *args, **kwargs):
        return call_foreign(self.function, args, kwargs, True)

    def __getattr__(self, name):
        return self.function if name == "__wrapped__" else getattr(self.function, name)

    def __eq__(self, other):
        return other == self.function

    def __hash__(self):
        return hash(self.function)

    def __repr__(self):
        return repr(self.function)

    def __reduce__(self):
        return operator.getitem, ((self.function,), 0)


cdef handing(function):
    cdef Handing wrapper = Handing.__new__(Handing)
    wrapper.function = function
    return wrapper


@cython.final
cdef class Passing:
    """Calls a part of the standard library that may pass arrays on to foreign code."""

    cdef object function
    cdef int how

    def __call__(self, /, *args, **kwargs):
        cdef list given = list(args)
        cdef Py_ssize_t place
        if self.how == SUBSCRIPTING or self.how == ASSIGNING:
            given[:1] = map(items if self.how == SUBSCRIPTING else attributes, given[:1])
        # A function that is given alone is being inspected or decorated, and not called.
        elif len(given) > 1 or kwargs:
            for place in range(min(len(given), 8)):
                if self.how >> PLACES >> place & 1 and treatment(given[place]) == HANDING:
                    given[place] = handing(given[place])
            for name in ownership.CALLED_KEYWORDS.intersection(kwargs) if kwargs else ():
                if treatment(kwargs[name]) == HANDING:
                    kwargs[name] = handing(kwargs[name])
        return self.function(*given, **kwargs)


def callee(function, /):
    cdef int how = treatment(function)
    if how == AS_IT_IS:
        return function
    return handing(function) if how == HANDING else passing(function, how)


cdef passing(function, int how):
    cdef Passing wrapper = Passing.__new__(Passing)
    wrapper.function, wrapper.how = function, how
    return wrapper


@cython.final
cdef class Holder:
    """Stands for a foreign object for the length of one subscript or one assignment."""

    cdef object target

    def __getitem__(self, key):
        # A class's subscript makes a type, and reads no array.
        if PyType_Check(self.target):
            return self.target[key]
        return call_foreign(partial(operator.getitem, self.target), (key,), None, True)

    def __setitem__(self, key, value):
        cdef Handover handover = Handover.__new__(Handover)
        cdef Stopwatch stopwatch
        try:
            key, value = handover.convert(key, DEPTH), handover.convert(value, DEPTH)
            handover.count_holders()
            stopwatch = Stopwatch.__new__(Stopwatch)
            # With no reference added, since pandas counts them to warn of a chained assignment.
            set_item(<PyObject*>self.target, key, value)
        finally:
            handover.undo(None, True)
        stopwatch.stop(getattr(type(self.target), "__setitem__", None))

    def __delitem__(self, key):
        call_foreign(partial(operator.delitem, self.target), (key,), None, True)

    def __setattr__(self, name, value):
        call_foreign(partial(setattr, self.target, name), (value,), None, False)


cdef holder(target):
    cdef Holder wrapper = Holder.__new__(Holder)
    wrapper.target = target
    return wrapper


def items(container, /):
    if type(container) is list or type(container) is dict:
        return container
    return holder(container) if traits_of(Py_TYPE(container)) & ITEMS else container


def attributes(owner, /):
    if traits_of(Py_TYPE(owner)) & ATTRIBUTES:
        return holder(owner)
    if PyModule_Check(owner) and is_foreign(getattr(owner, "__name__", "builtins")):
        return holder(owner)
    return owner


def returned(value, /):
    if is_inert(<PyObject*>value) or not (may_hold_arrays(value) or is_array(value)):
        return value
    return to_the_caller(value)


cdef to_the_caller(value):
    global crossings
    cdef Handover handover
    caller = sys._getframe(0).f_back
    if caller is None:
        return value
    cdef dict scope = caller.f_globals
    if MARK in scope or not is_foreign(scope.get("__name__", "builtins")):
        return value
    crossings += 1
    # Nothing tells when the caller is done with a list, so that keeps its ndarrays.
    handover = Handover.__new__(Handover)
    handover.arrays_only = True
    return handover.convert(value, DEPTH)


def adopted(value, /):
    if is_inert(<PyObject*>value):
        return value
    return received(<PyObject*>value, None, True, DEPTH)


def watch_modules(observer, /):
    observe_setattr(builtins.setattr, observer)


HOOKS = {
    f"__afjit_{hook.__name__}__": hook
    for hook in (callee, items, attributes, returned, adopted, plain)
}
