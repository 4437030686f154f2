from afjit.arrays cimport arguments, crossing, values
from afjit.arrays.apply cimport Ufunc
from afjit.arrays.table cimport Routine
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.host.native cimport Function

cdef object BuiltinFunctionType, FunctionType, MethodType, ModuleType, partial
cdef dict _foreign_modules

cdef class Handing(Function):
    cdef object function
    cdef call(self, tuple args, dict kwargs)

cdef bint _is_foreign(module) except -1
cdef bint _runs_foreign_code(function) except -1
cdef bint _inherits_foreign_code(cls, str name) except -1
cpdef plain(item)
cdef _handed(item, list changes, Py_ssize_t depth)
cdef _undo(list changes)
cpdef call_with_ndarrays(function, tuple args, kwargs)
cdef _copied(item, Py_ssize_t depth)
cdef bint _is_foreign_class(cls) except -1
cdef bint _is_a_thread_pools(method) except -1
