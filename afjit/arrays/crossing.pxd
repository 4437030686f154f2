from afjit.arrays cimport values
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.runtime cimport storage as storages
from afjit.runtime.buffer cimport Snapshot
from afjit.base.settings cimport Settings
from afjit.runtime.policy cimport Policy
from afjit.runtime.storage cimport Loan, Storage

cdef Settings settings
cdef Policy policy

cdef class Lent:
    cdef Value owner
    cdef object host

cpdef snapshot(Value array)
cpdef lend(Value array)
cpdef hand_over(Value array)
cdef bint _is_vast(Value array) except -1
cpdef borrowed(operands)
