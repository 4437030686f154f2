cimport cython
from numpy cimport npy_intp, npy_uint64

from afjit.ir.flatten cimport Flat, Graph, Vertex
from afjit.ir.node cimport Node

cdef extern from "plan/steps.h":
    ctypedef struct Arena:
        size_t bytes
    ctypedef struct Operation:
        int work
        int types[3]
        int itemsizes[3]
    ctypedef struct Slot:
        int vertex, anchor
    ctypedef struct Access:
        int slot
        npy_intp offset
        npy_intp* strides
    enum:
        LOAD, COUNT, GATHER, CONVERT, APPLY
    ctypedef struct Instruction:
        int kind, type, itemsize, vertex, inputs
        int input[3]
        Access access
    ctypedef struct Store:
        int value
        bint overwrites
        Access access
    ctypedef struct Piece:
        Piece* next
        int rank, count, store_count, reduced
        npy_intp size
        npy_intp* shape
        Instruction* code
        Store* stores
    ctypedef struct Output:
        int vertex, donor, remainder, predecessor
    ctypedef struct Step:
        Step* next
        bint is_call, in_place
        int ending, slot_count, output_count, member_count
        Slot* slots
        Output* outputs
        int* members
        Piece* pieces
        npy_intp size
        double work, seconds
        void* tiers
        int chained
        npy_intp tasks
    ctypedef struct Fate:
        const char* reason
        bint kept, passed_over
        int twin
    ctypedef struct Steps:
        Arena arena
        Graph graph
        const Operation** operations
        Fate* fates
        Step* steps
        int wants_many, most_slots, banded_for
    npy_intp bytes_of(const Vertex* vertex)

cdef class Compiled:
    cdef Operation* operation

ctypedef Compiled (*Compiler)(Node node)

@cython.final
cdef class History:
    cdef bytearray wanted
    cdef Py_ssize_t runs, changes
    cdef object kernels
    cdef void want(self, int number) noexcept

@cython.final
cdef class Plan:
    cdef Steps steps
    cdef npy_uint64 hash
    cdef History history
    cdef list kept
    cdef Py_ssize_t work, changes, runs, last_used, place, outline
    cdef bint is_made, is_elastic, is_custom, keeps_named, has_named
    cdef int* noted
    cdef int wanted_count, noted_count
    cdef make(self, Flat flat, Compiler compiler)
    cdef bint is_current(self) noexcept
    cdef void keep_key(self, Flat flat) noexcept
    cdef bint take_sizes(self, Flat flat, Compiler compiler) except -1
    cdef describe(self, Step* step)

cdef Plan plan_for(Flat flat, Compiler compiler)
