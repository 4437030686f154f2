from afjit.arrays cimport values
from afjit.arrays.values cimport Value
from afjit.ir cimport builders
from afjit.host cimport native

cpdef common_order(operands, shape)
cpdef bint runs_on_host(operands, size) except -1
cpdef build(typed, operands, shape)
