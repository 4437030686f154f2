# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""`Layout`: a shape, strides and an offset, in elements.

A shape with its strides is a `Geometry`. Equal ones are one object, so comparing two layouts, or
the keys of two graphs, compares addresses.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.string cimport memcpy
from numpy cimport npy_intp, npy_uint64

cdef extern from "ir/geometry.h":
    enum:
        MAX_AXES
    void measure(Axes* axes)
    Walk merged(Walk walk, npy_intp* shape, npy_intp* strides)
    bint compose_walks(Walk outer, Walk inner, npy_intp* strides, npy_intp* offset)
    bint walks_may_overlap(Walk a, Walk b)
    Py_ssize_t Py_REFCNT(PyObject* item)


@cython.final
cdef class Geometry:
    def __dealloc__(self):
        PyMem_Free(self.axes.shape)

    cdef tuple shape(self):
        if self._shape is None:
            self._shape = tuple([self.axes.shape[n] for n in range(self.axes.rank)])
        return self._shape

    cdef tuple strides(self):
        if self._strides is None:
            self._strides = tuple([self.axes.strides[n] for n in range(self.axes.rank)])
        return self._strides


#: A hash table with open addressing, whose length is a power of two.
cdef list _known = [None] * 4096
cdef Py_ssize_t _count = 0


cdef inline bint _has(Geometry known, int rank, const npy_intp* shape, const npy_intp* strides) noexcept:
    if known.axes.rank != rank:
        return False
    for axis in range(rank):
        if known.axes.shape[axis] != shape[axis] or known.axes.strides[axis] != strides[axis]:
            return False
    return True


cdef Geometry geometry(int rank, const npy_intp* shape, const npy_intp* strides):
    cdef npy_uint64 hash = rank
    for axis in range(rank):
        hash = mixed(hash, shape[axis] * 1000003 + strides[axis])
    hash = mixed(hash, 0) >> 32
    cdef size_t mask = len(_known) - 1, place = hash & mask
    while _known[place] is not None:
        if _has(<Geometry>_known[place], rank, shape, strides):
            return <Geometry>_known[place]
        place = (place + 1) & mask
    return _added(rank, shape, strides, hash)


cdef Geometry _added(int rank, const npy_intp* shape, const npy_intp* strides, npy_uint64 hash):
    global _count
    cdef npy_intp steps[MAX_RANK]
    cdef int long_axes = 0
    for axis in range(rank):
        long_axes += shape[axis] != 1
    if long_axes > MAX_AXES:
        raise ValueError(f"maximum supported dimension for an ndarray is 64, found {long_axes}")
    cdef Geometry made = Geometry.__new__(Geometry)
    made.axes.shape = <npy_intp*>PyMem_Malloc(2 * rank * sizeof(npy_intp))
    if made.axes.shape == NULL:
        raise MemoryError
    made.axes.rank, made.axes.strides, made.hash = rank, made.axes.shape + rank, hash
    memcpy(made.axes.shape, shape, rank * sizeof(npy_intp))
    memcpy(made.axes.strides, strides, rank * sizeof(npy_intp))
    measure(&made.axes)
    dense_strides(rank, shape, steps)
    if not _has(made, rank, shape, steps):
        made._dense = geometry(rank, shape, steps)
    if 2 * _count > len(_known):
        _forget_unused()
    _insert(made)
    _count += 1
    return made


cdef void _insert(Geometry axes) noexcept:
    cdef size_t mask = len(_known) - 1, place = axes.hash & mask
    while _known[place] is not None:
        place = (place + 1) & mask
    _known[place] = axes


cdef _forget_unused():
    global _known, _count
    # Making a list may run the collector, and so any code. Nothing does once the table changes.
    cdef list used = [], fresh = [None] * (len(_known) * (2 if _crowded() else 1))
    for place in range(len(_known)):
        if _known[place] is not None and _is_used(PyList_GET_ITEM(_known, place)):
            used.append(_known[place])
    fresh, _known, _count = _known, fresh, len(used)
    for axes in used:
        _insert(<Geometry>axes)


cdef bint _is_used(PyObject* axes) noexcept:
    if (<Geometry>axes)._at_zero is not None and Py_REFCNT(<PyObject*>(<Geometry>axes)._at_zero) == 1:
        (<Geometry>axes)._at_zero = None
    return Py_REFCNT(axes) > 1


cdef bint _crowded() noexcept:
    cdef Py_ssize_t used = 0
    for place in range(len(_known)):
        used += _known[place] is not None and _is_used(PyList_GET_ITEM(_known, place))
    return 4 * used > len(_known)


cdef Geometry dense(int rank, const npy_intp* shape):
    cdef npy_intp strides[MAX_RANK]
    dense_strides(rank, shape, strides)
    return geometry(rank, shape, strides)


cdef int _unpack(items, npy_intp* numbers) except -1:
    cdef tuple given = tuple(items)
    if len(given) > MAX_RANK:
        raise ValueError(f"maximum supported dimension for an ndarray is 64, found {len(given)}")
    for n in range(len(given)):
        numbers[n] = given[n]
    return len(given)


cdef Geometry dense_of(shape):
    cdef npy_intp extents[MAX_RANK]
    return dense(_unpack(shape, extents), extents)


cdef Geometry broadcast_together(Geometry a, Geometry b):
    """The shape that two shapes in C order broadcast to, or None."""
    cdef npy_intp shape[MAX_RANK]
    if a is b or not b.axes.rank:
        return a
    if a.axes.rank < b.axes.rank:
        a, b = b, a
    cdef int lead = a.axes.rank - b.axes.rank
    for axis in range(a.axes.rank):
        shape[axis] = a.axes.shape[axis]
        if axis >= lead and b.axes.shape[axis - lead] != 1:
            if shape[axis] != 1 and shape[axis] != b.axes.shape[axis - lead]:
                return None
            shape[axis] = b.axes.shape[axis - lead]
    return dense(a.axes.rank, shape)


cdef Layout placed(Geometry axes, npy_intp offset):
    if not offset and axes._at_zero is not None:
        return axes._at_zero
    cdef Layout layout = Layout.__new__(Layout)
    layout.geometry, layout.offset = axes, offset
    if not offset:
        axes._at_zero = layout
    return layout


cdef Layout stretched(Layout layout, Geometry shape):
    cdef npy_intp strides[MAX_RANK]
    cdef Axes* own = &layout.geometry.axes
    cdef int lead = shape.axes.rank - own.rank
    assert lead >= 0
    for axis in range(shape.axes.rank):
        strides[axis] = 0 if axis < lead or own.shape[axis - lead] == 1 else own.strides[axis - lead]
    return placed(geometry(shape.axes.rank, shape.axes.shape, strides), layout.offset)


cpdef Layout contiguous(shape):
    return placed(dense_of(shape), 0)


@cython.final
cdef class Layout:
    def __init__(self, shape, strides, npy_intp offset=0):
        cdef npy_intp extents[MAX_RANK]
        cdef npy_intp steps[MAX_RANK]
        cdef int rank = _unpack(shape, extents)
        if _unpack(strides, steps) != rank:
            raise ValueError("a layout needs one stride for each axis")
        self.geometry, self.offset = geometry(rank, extents, steps), offset

    @property
    def shape(self):
        return self.geometry.shape()

    @property
    def strides(self):
        return self.geometry.strides()

    @property
    def size(self):
        return self.geometry.axes.size

    def __iter__(self):
        return iter((self.geometry.shape(), self.geometry.strides(), self.offset))

    def __getitem__(self, place):
        return (self.geometry.shape(), self.geometry.strides(), self.offset)[place]

    def __eq__(self, other):
        if type(other) is not Layout:
            return NotImplemented
        return self.geometry is (<Layout>other).geometry and self.offset == (<Layout>other).offset

    def __hash__(self):
        return <Py_ssize_t>(mixed(self.geometry.hash, self.offset) >> 1)

    def __repr__(self):
        return f"Layout{tuple(self)}"

    def _replace(self, *, shape=None, strides=None, offset=None):
        return Layout(*[old if new is None else new for old, new in zip(self, (shape, strides, offset))])

    def bounds(self):
        return self.offset + self.geometry.axes.low, self.offset + self.geometry.axes.high

    def is_linear(self):
        return self.geometry.axes.is_linear

    def fills(self, size):
        if self.size != size:
            return False
        ascending = self.ascending()
        return ascending.offset == 0 and ascending.is_linear()

    def transposed(self, axes):
        shape, strides = self.geometry.shape(), self.geometry.strides()
        return Layout([shape[a] for a in axes], [strides[a] for a in axes], self.offset)

    def broadcast(self, shape):
        return stretched(self, dense_of(shape))

    def merged(self):
        cdef npy_intp shape[MAX_RANK]
        cdef npy_intp strides[MAX_RANK]
        cdef int rank = merged(walk_of(&self.geometry.axes, 0), shape, strides).rank
        return placed(geometry(rank, shape, strides), self.offset)

    def ascending(self):
        axes = sorted(zip(map(abs, self.strides), self.shape), reverse=True)
        return Layout([n for _, n in axes], [s for s, _ in axes], self.bounds()[0]).merged()

    def reshaped(self, shape):
        cdef Layout whole = contiguous(shape)
        if whole.geometry is packed(self.geometry):
            return self
        return placed(whole.geometry, self.offset) if self.geometry.axes.is_linear else compose(whole, self)


def compose(Layout outer not None, Layout inner not None):
    cdef npy_intp strides[MAX_RANK]
    cdef npy_intp offset
    cdef Axes* axes = &outer.geometry.axes
    if not compose_walks(walk_of(axes, outer.offset), walk_of(&inner.geometry.axes, inner.offset), strides, &offset):
        return None
    return placed(geometry(axes.rank, axes.shape, strides), offset)


def may_overlap(Layout a not None, Layout b not None):
    if not a.geometry.axes.size or not b.geometry.axes.size:
        return False
    return walks_may_overlap(walk_of(&a.geometry.axes, a.offset), walk_of(&b.geometry.axes, b.offset))
