from afjit.arrays cimport crossing, recording, values
from afjit.arrays.values cimport Value
from afjit.ir cimport builders, sites
from afjit.ir.node cimport Node
from afjit.host cimport native
from afjit.runtime.policy cimport Policy
from afjit.runtime cimport storage as storages
from afjit.runtime.storage cimport Storage

cpdef bint is_allowed(Value target) except -1
cpdef assign(Value target, value)

cdef Policy policy
