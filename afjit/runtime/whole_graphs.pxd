from afjit.ir.flatten cimport Flat
from afjit.plan.plans cimport Plan

cdef bint is_suitable(Plan plan, Flat flat) except -1
cdef bint run(Plan plan, Flat flat) except -1
