cimport cython
from numpy cimport npy_intp

from afjit.plan.plans cimport Piece, Step, Steps

cdef extern from "interpreter/groups.h":
    enum:
        MOST_BUFFERS, NO_KERNEL, UNTRIED, FASTER, NO_FASTER, OTHER_BITS
    ctypedef struct Location:
        npy_intp buffer, offset, advance, step
    ctypedef void (*Function "KernelFunction")(npy_intp*) noexcept nogil
    ctypedef struct Stage:
        Function function
        int piece, number
        Location operands[4]
    ctypedef struct Save:
        int piece, store
        npy_intp offset
    ctypedef struct Kernel:
        int state, stage_count, save_count, registers, ends_safely
        npy_intp unit
        Location reduced
        Stage* stages
        Save* saves
        double saving
    ctypedef struct Group:
        Kernel* kernel
        int count, buffer_count
        Piece** pieces
        npy_intp* slots
        npy_intp* offsets
    ctypedef struct Groups:
        int count
        Group* groups

@cython.final
cdef class Image:
    cdef char* memory
    cdef size_t size

cdef class Loadable:
    cdef Kernel kernel
    cdef Image image

@cython.final
cdef class Grouping:
    cdef Groups groups
    cdef list forms, weights, kept
    cdef void* _take(self, size_t size) except NULL
    cdef _add(self, Steps* plan, Step* step, list pieces, int folded)

cdef Grouping grouping_of(Steps* plan, Step* step, int folded)
