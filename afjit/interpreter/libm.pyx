"""Float64 `exp`, `log`, `sin`, `cos` and `power`, and complex128 `exp`, with NumPy's bits, several times as fast.

`libm_vectors.h` has the method. It holds only where NumPy's loop is glibc's function.
"""

cimport numpy as cnp
from numpy cimport ndarray, npy_intp

import numpy as np

try:
    from numpy._core._multiarray_umath import __cpu_features__ as cpu_features
except ImportError:
    from numpy.core._multiarray_umath import __cpu_features__ as cpu_features

cdef extern from "libm.h" nogil:
    enum:
        EXP, LOG, SIN, COS, POWER, COMPLEX_EXP
    ctypedef void Loop(char** args, const npy_intp* count, const npy_intp* steps, void* data)
    Loop* loop_of_type(object ufunc, int type, void** data)
    Loop* stand_in(int function, Loop* numpy_loop, void* data)
    npy_intp run_function(int function, char** args, npy_intp count, npy_intp* steps, void* data)
    int take_flags()

cnp.import_array()

cdef dict FUNCTIONS = {"exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "power": POWER, "cexp": COMPLEX_EXP}
cdef dict verdicts = {}


cdef bint numpy_has_own_code(str name) except -1:
    """With AVX-512 these three are SVML's or NumPy's own, and a sample is not left to find out."""
    for feature in ("AVX512F", "AVX512_SKX", "X86_V4"):
        if cpu_features.get(feature):
            return name in ("exp", "log", "power")
    return False


cdef void* faster_loop(str name, void* numpy_loop, void* numpy_data) except? NULL:
    """An inner loop with the results and flags of `numpy_loop`, or NULL if there is none.

    It takes `numpy_data` as its data, needs no GIL, and uses about 30 kB of stack.
    """
    if name not in FUNCTIONS or numpy_loop == NULL:
        return NULL
    key = (name, <size_t>numpy_loop, <size_t>numpy_data)
    if key not in verdicts:
        if numpy_has_own_code(name):
            verdicts[key] = 0
        else:
            verdicts[key] = <size_t>stand_in(FUNCTIONS[name], <Loop*>numpy_loop, numpy_data)
    return <void*><size_t>verdicts[key]


cdef Loop* loop_for(str name, ufunc, void** data) except? NULL:
    if not isinstance(ufunc, np.ufunc) or ufunc.nargs != (3 if name == "power" else 2):
        raise TypeError(f"{ufunc!r} is not a ufunc with the operands of {name!r}.")
    cdef void* numpy_loop = <void*>loop_of_type(ufunc, cnp.NPY_CDOUBLE if name == "cexp" else cnp.NPY_DOUBLE, data)
    return <Loop*>faster_loop(name, numpy_loop, data[0])


def is_offered(str name, ufunc):
    """For tests: whether the loop of that name may stand in for the float64 loop of `ufunc`."""
    cdef void* data = NULL
    return loop_for(name, ufunc, &data) != NULL


cdef class _Call:
    """A faster loop and its operands, which are vectors of one length and type, the output last."""

    cdef str name
    cdef Loop* loop
    cdef void* data
    cdef char* args[3]
    cdef npy_intp steps[3]
    cdef npy_intp count

    def __init__(self, ufunc, tuple arrays):
        cdef ndarray array
        dtype = np.complex128 if ufunc is np.exp and arrays[0].dtype.kind == "c" else np.float64
        self.name = "cexp" if dtype is np.complex128 else ufunc.__name__
        self.loop = loop_for(self.name, ufunc, &self.data)
        if self.loop == NULL:
            raise ValueError(f"There is no faster loop for {ufunc.__name__} on this machine.")
        if len(arrays) != ufunc.nargs or not arrays[-1].flags.writeable:
            raise ValueError(f"{ufunc.__name__} takes {ufunc.nargs} arrays, the last writeable.")
        self.count = len(arrays[0])
        for n, array in enumerate(arrays):
            if array.dtype != dtype or np.shape(array) != (self.count,):
                raise ValueError("The arrays must be float64 vectors of one length.")
            self.args[n] = cnp.PyArray_BYTES(array)
            self.steps[n] = cnp.PyArray_STRIDE(array, 0)


def apply(ufunc, *arrays):
    """For tests: run the faster loop, and give the flags it raised, as NumPy numbers them."""
    cdef _Call call = _Call(ufunc, arrays)
    cdef int flags
    with nogil:
        take_flags()
        call.loop(call.args, &call.count, call.steps, call.data)
        flags = take_flags()
    return flags


def count_deferred(ufunc, *arrays):
    """For tests: run the faster loop, and give the number of elements it left to NumPy's."""
    cdef _Call call = _Call(ufunc, arrays)
    return run_function(FUNCTIONS[call.name], call.args, call.count, call.steps, call.data)
