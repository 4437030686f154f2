from afjit.runtime.settings cimport Settings

cdef Settings settings
cdef Py_ssize_t HOST_BELOW
cdef double _NODE, _OVERDRAFT, _MOST_SAVED, _FIRST_WAIT, _LONGEST_WAIT

cdef class Account:
    cdef public double balance, forgone, wait
    cdef public Py_ssize_t largest, holds

cpdef void earn(double work) noexcept
cpdef spend(double work, Py_ssize_t size)
cdef bint _may_rise() except -1
cpdef forgo(double work)
cpdef bint is_raised() noexcept

cdef Account _account
cpdef void hold() noexcept
cpdef let_go(double work, Py_ssize_t size)
