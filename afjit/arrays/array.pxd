cimport cython
from afjit.arrays cimport crossing, apply, indexing, recording, temporaries, values
from afjit.arrays.apply cimport Ufunc
from afjit.arrays.values cimport Value
from afjit.host cimport native

cdef Ufunc _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _FLOOR, _MOD, _POWER, _SQUARE, _SQRT, _INVERSE
cdef Ufunc _AND, _OR, _XOR, _LEFT, _RIGHT, _INVERT, _EQ, _NE, _LT, _LE, _GT, _GE
cdef Ufunc _NEGATIVE, _POSITIVE, _ABSOLUTE, _DIVMOD, _MATMUL

cdef bint _OLD_POWER
cdef dict _OPERATORS

cdef class Interface(Value):
    pass

@cython.locals(first=bint, second=bint)
cdef _operate(Ufunc op, a, b, other)
cdef _update(Ufunc op, Value array, other)
cdef _power(Value array, other, out)
cdef bint _outranks(other) except -1
