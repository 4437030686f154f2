from afjit.ir.flatten cimport Flat
from afjit.plan.plans cimport Plan

cdef run(Plan plan, Flat flat)
cdef note_wanted(Plan plan, Flat flat)
cdef warn()
