cimport cython
from afjit.ir cimport builders
from afjit.ir.node cimport Node
from afjit.runtime cimport buffer as buffers, evaluation, storage as storages
from afjit.host cimport native
from afjit.runtime.buffer cimport Buffer
from afjit.base.settings cimport Settings
from afjit.runtime.policy cimport Policy
from afjit.runtime.storage cimport Storage

cdef Settings settings
cdef Policy policy
cdef object FILL, LEAF, _array_class
cdef int HOST, SHARED, BORROWED, STORED, SELECTED

cdef class Value:
    cdef int _state
    cdef bint _whole, _locked, _scalar
    cdef Py_ssize_t _views, _stamp, _lent, _start
    cdef object _host, _layout, _dtype, _source, __weakref__
    cdef Value _base
    cdef Storage _storage

cdef Value _new(cls, int state, host)
cpdef hosted(array)
cpdef over(array)
cpdef selection_of(item)
cpdef owner(Node node, bint scalar=*)
cpdef result_of(Node node, order=*)
cpdef ordered(Node node, order)
cpdef lock_writes(Value array, bint locked)
cpdef lay_out(Value array, layout)
cdef Value _view(Value parent, host)
cpdef view_of(Value array, layout, dtype, bint locked=*)
cpdef viewing(Value array, host)
cdef _gather(Value array)
cdef bint _is_worth_writing_out(Value view, Py_ssize_t constant_size) except -1
cpdef settle(Value array)
cdef bint _keep_up(Value array) except -1
cdef _follow(Value view, Value base)
cpdef bint is_exposed(Value array) except -1
cpdef Storage make_stored(Value array)
cpdef borrowing(array)
cpdef bint is_mutable(Value array) except -1
cpdef bint is_array(item) noexcept
cpdef Value owner_of(Value array)
cpdef bint is_own(Value array) except -1
cpdef Storage storage_of(Value array)
cpdef host_of(Value array)
cpdef shape_of(Value array)
cpdef Py_ssize_t size_of(Value array) except -1
cpdef dtype_of(Value array)
cpdef layout_of(Value array)
cpdef strided(array)
cpdef bint is_small(size, least=*) except -1
cpdef bint stays_lazy(Value array) except -1
cpdef tuple parts(item)
cpdef Node node_of(item, order=*)
cpdef take(array, bint fresh)
cpdef bint holdable(array) except -1
cpdef at_hand(Value array)
cpdef small(item)
cpdef below(item, Py_ssize_t limit)
cpdef Storage made_private(Value array)
cdef _window(Value array, Node node, memory)
cpdef ready(Value array)
cpdef read(Value array)
cpdef in_memory(Value array)
cpdef open_for_writing(Value array)
cpdef writable(Value array)
cpdef bint can_write_at_once(Value array) except -1
cpdef realise(arrays)
cpdef bint is_part_of_a_huge_range(Value array) except -1
cpdef promote(Value array)
cpdef base_of(Value array)
cpdef bint is_private(Value array) except -1
cpdef finished(result)
cpdef bint keeps_scalars_lazy() except -1
