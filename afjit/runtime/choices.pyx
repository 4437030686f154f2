"""What is known of the tiers of the groups that have one form."""

cimport cython


@cython.final
cdef class Choice(Loadable):
    def __init__(self, tuple form):
        self.form = form
