"""What is known of the tiers of the groups that have one form."""

cimport cython

import marshal


@cython.final
cdef class Choice(Loadable):
    def __init__(self, bytes packed, Py_ssize_t size):
        self.packed, self.size = packed, size

    @property
    def form(self):
        return marshal.loads(self.packed)
