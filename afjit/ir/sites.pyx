# cython: infer_types=True, boundscheck=False, wraparound=False
"""Where an operation was written, and what was to become of floating-point errors there."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF

import warnings

import numpy as np

cdef extern from "ir/sites.h":
    ctypedef struct PyFrameObject:
        pass
    ctypedef struct PyCodeObject:
        pass
    PyFrameObject* PyEval_GetFrame()
    PyCodeObject* PyFrame_GetCode(PyFrameObject* frame)
    int PyFrame_GetLasti(PyFrameObject* frame)
    int PyCode_Addr2Line(PyCodeObject* code, int offset)
    int PyContextVar_Get(object variable, object default, PyObject** value) except -1
    Py_ssize_t place_in_source(object code, int offset)

#: NumPy's names for the errors, in the order of their bits.
ERRORS = ("divide", "over", "under", "invalid")
NOT_THE_USERS = ("afjit.", "numpy.", "contextlib")
# Asking `geterr` on every operation would cost as much as the operation. NumPy 1 has no other way.
cdef object _variable = getattr(getattr(np._core, "umath", None), "_extobj_contextvar", None)
cdef dict _warnings = vars(warnings)
cdef Handling _latest = None


@cython.final
cdef class Handling:
    """An `errstate`, with the filters of warnings and the functions that show them."""

    def __init__(self, errors):
        # `catch_warnings` has a list of its own, so a new way to show warnings comes with a new list.
        self.errors, self.source, self.filters = errors, warnings.filters, list(warnings.filters)
        self.show, self.show_message = warnings.showwarning, _warnings["_showwarnmsg_impl"]
        modes = np.geterr()
        for bit, name in enumerate(ERRORS):
            self.watched |= (modes[name] != "ignore") << bit
            self.at_once |= modes[name] not in ("ignore", "warn")
        raises = False
        for action, message, category, module, line in self.filters if self.watched else ():
            if issubclass(RuntimeWarning, category):
                raises |= action == "error"
                if message is None and module is None and not line:
                    if action == "ignore" and not raises:
                        self.watched = 0
                    self.records = action == "always" and type(getattr(self.show_message, "__self__", None)) is list
                    self.records &= self.show is _warnings["_showwarning_orig"]
                    break
        self.at_once |= raises

    def is_of_this_block(self):
        """False once the program has entered or left a `catch_warnings`."""
        return self.source is warnings.filters


cdef inline bint _same_items(list a, list b) noexcept:
    if len(a) != len(b):
        return False
    for n in range(len(a)):
        if PyList_GET_ITEM(a, n) != PyList_GET_ITEM(b, n):
            return False
    return True


cdef Handling handling():
    global _latest
    cdef PyObject* errors
    if _variable is None:
        _latest = Handling(None)
        return _latest
    PyContextVar_Get(_variable, None, &errors)
    state = <object>errors
    Py_XDECREF(errors)
    filters = _warnings["filters"]
    if (
        _latest is None
        or _latest.errors is not state
        or _latest.source is not filters
        or type(filters) is not list
        or not _same_items(<list>filters, _latest.filters)
    ):
        _latest = Handling(state)
    return _latest


def ask_numpy_each_time():
    global _variable
    _variable = None


cpdef bint is_recording() except -1:
    """Whether the program is in `catch_warnings(record=True)`, and has asked for every warning."""
    return handling().records


cdef bint was_recording() noexcept:
    """As `is_recording`, at the last operation that could warn."""
    return _latest is not None and _latest.records


cpdef bint must_check() except -1:
    return handling().at_once


@cython.final
cdef class Site:
    """An instruction of the user's. It holds no frame and no globals, which would hold arrays."""

    @property
    def line(self):
        return PyCode_Addr2Line(<PyCodeObject*>self.code, self.instruction)

    cdef Py_ssize_t place(self) noexcept:
        if not self._place:
            self._place = place_in_source(self.code, self.instruction)
        return self._place


cdef list _recent = [None] * 1024


cdef Site _site_of(PyFrameObject* frame, Handling how):
    cdef PyCodeObject* code = PyFrame_GetCode(frame)
    Py_XDECREF(<PyObject*>code)
    cdef int instruction = PyFrame_GetLasti(frame)
    cdef size_t slot = ((<size_t>code >> 4) * 37 + (instruction >> 1)) & 1023
    cdef Site known = <Site>_recent[slot]
    cdef bint same = known is not None and <PyCodeObject*>known.code == code and known.instruction == instruction
    if same and known.handling is how:
        return known
    cdef Site site = Site.__new__(Site)
    site.code, site.instruction, site.handling = <object>code, instruction, how
    if same:
        site.module, site.is_ours, site._place = known.module, known.is_ours, known._place
    else:
        site.module = str((<object>frame).f_globals.get("__name__"))
        site.is_ours = site.module.startswith(NOT_THE_USERS)
    _recent[slot] = site
    return site


cdef Site here(Handling how):
    """The innermost instruction that is not afjit's own. None in a thread with no Python code."""
    cdef PyFrameObject* frame = PyEval_GetFrame()
    if frame == NULL:
        return None
    cdef Site site = _site_of(frame, how)
    if site.is_ours:
        caller = (<object>frame).f_back
        while site.is_ours and caller is not None:
            site, caller = _site_of(<PyFrameObject*>caller, how), caller.f_back
    return site


cdef Site watching(Handling how):
    """As `here`, or None if all errors are ignored."""
    return here(how) if how.watched else None
