# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""The warm path of recording: the commonest operations, views and writes, with no Python in them.

Each takes arrays in C order that nothing else can write to, and numbers. For anything else it
gives None or False before it has had any effect, and the general form takes over.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from numpy cimport npy_intp

from afjit.arrays cimport values
from afjit.arrays.values cimport Value
from afjit.base.settings cimport Settings
from afjit.host cimport native
from afjit.ir cimport builders, node as nodes, sites, slicing
from afjit.ir.geometry cimport (
    MAX_RANK, Axes, Geometry, Layout, broadcast_together, dense, geometry, packed, placed,
)
from afjit.ir.node cimport (
    CONCAT_NODE, FILL_NODE, IOTA_NODE, LEAF_NODE, MAP_NODE, REDUCE_NODE, SCAN_NODE, VIEW_NODE, Node,
    canonical_type, is_node,
)
from afjit.ir.sites cimport Handling
from afjit.runtime cimport buffer as buffers, evaluation, storage as storages
from afjit.runtime.buffer cimport Buffer
from afjit.runtime.policy cimport Policy
from afjit.runtime.storage cimport Storage

import numpy as np

from afjit.base import settings as _settings
from afjit.ir.dtypes import BOOL, FLOAT64, INT64, KERNEL_DTYPES
from afjit.ir.graph import Reduction
from afjit.ir.node import interned
from afjit.ir.ops import OPS, signature
from afjit.runtime import policy as _policy

cnp.import_array()

cdef Settings settings = _settings.settings
cdef Policy policy = _policy.policy
cdef Geometry _NO_AXES = dense(0, NULL)

cdef enum:
    # As in native.h: the kinds of operand that are no number of a dtype.
    WEAK_COMPLEX = 28
    WEAK_FLOAT = 29
    WEAK_INT = 30
    NO_KIND = 31
    _FEW = 256


@cython.final
cdef class Typed:
    """A signature, as C data."""

    cdef object signature, output
    cdef tuple inputs
    cdef int types[3]
    cdef bint warns
    #: For a division: the product that does the same by a power of two.
    cdef Typed product

    def __init__(self, typed):
        self.signature, self.output, self.inputs, self.warns = typed, typed.output, typed.inputs, typed.warns
        for n, dtype in enumerate(typed.inputs):
            self.types[n] = canonical_type(dtype.num)
        if typed.op.name == "divide" and typed.output.char in "fd":
            self.product = Typed(signature(OPS["multiply"], typed.inputs, typed.output))


@cython.final
cdef class Signatures:
    def __init__(self, op):
        self.op = op


cdef Typed _typed(Signatures self, int first, int second):
    if self.known is None:
        self.known = [False] * 1024
    if self.known[32 * first + second] is False:
        ufunc = self.op.host
        try:
            loop = ufunc.resolve_dtypes((*(native.dtype_of(first), native.dtype_of(second))[: ufunc.nin], None))
        except TypeError:
            loop = None
        if ufunc is np.fmin or ufunc is np.fmax:
            loop = None
        # Other powers have checks and short cuts that depend on the exponent.
        if loop is None or not KERNEL_DTYPES.issuperset(loop) or (ufunc is np.power and not _has_plain_power(loop[0])):
            self.known[32 * first + second] = None
        else:
            self.known[32 * first + second] = Typed(signature(self.op, loop[: ufunc.nin], loop[ufunc.nin]))
    return <Typed>self.known[32 * first + second]


cdef bint _has_plain_power(dtype) except -1:
    return dtype.char in "fd" and np.lib.NumpyVersion(np.__version__) >= "2.3.0"


cdef inline bint _is_array(item) noexcept:
    return isinstance(item, Value) or native.is_ndarray(item)


cdef Layout _layout(item):
    """The layout of an array or an ndarray in its own memory, if its axes are in C order."""
    cdef Layout layout
    if not isinstance(item, Value):
        layout = native.layout_in(item, native.address(item)) if native.holdable(item) else None
    elif (<Value>item)._whole and not (<Value>item)._scalar:
        layout = placed((<Value>item)._storage.node.geometry, 0)
    elif (<Value>item)._scalar or values.selection_of(item) is not None:
        return None
    elif values.storage_of(<Value>item) is not None:
        layout = values.layout_of(<Value>item)
    else:
        layout = native.layout_in((<Value>item)._host, native.address((<Value>item)._host))
    return layout if layout is not None and layout.geometry.axes.in_c_order and layout.geometry.axes.size else None


cdef inline int _kind(item) noexcept:
    if not isinstance(item, Value):
        return native.kind(item)
    return (<cnp.dtype>(<Value>item)._dtype).type_num if (<Value>item)._storage is not None else native.kind((<Value>item)._host)


cdef Node _node(item, Layout layout, npy_intp size):
    """An operand of work on `size` elements. What others may write to is copied, if that is cheap."""
    cdef Value array
    cdef Storage storage
    if isinstance(item, Value):
        array = <Value>item
        storage = array._storage
        if storage is None and layout.geometry.axes.size >= policy.fuse_from():
            values.promote(array)
            storage = array._storage
        if storage is not None and not storage.loans:
            return storage.node if array._whole else builders.select(storage.node, values.layout_of(array), array._dtype)
        item = values.at_hand(array)
    if item is None or layout.geometry.axes.size >= min(settings.host_below, max(size // 4, policy.fuse_from())):
        return None
    cdef Buffer copy = buffers.copy_of(item)
    return nodes.make(LEAF_NODE, copy, packed(layout.geometry), (<cnp.ndarray>item).descr, 0, NULL)


cdef _operand(item, Layout layout, npy_intp size, Typed typed, int place):
    """A node, or a NumPy scalar of the signature's type."""
    if layout is None:
        return native.scalar_as(typed.types[place], typed.inputs[place], item)
    # A few integers that are broadcast are converted once, and not for each element of the result.
    if layout.geometry.axes.size <= min(size // 4, _FEW) and typed.types[place] == cnp.NPY_DOUBLE and _kind(item) == cnp.NPY_LONG:
        host = values.at_hand(<Value>item) if isinstance(item, Value) else item
        item = item if host is None else cnp.PyArray_Cast(<cnp.ndarray>host, cnp.NPY_DOUBLE)
    cdef Node node = _node(item, layout, size)
    if node is not None and node.tag == FILL_NODE and node.type == typed.types[place]:
        return <object>node.operands[0]
    return node


cdef inline bint _is_lazy(npy_intp size, a, b) except -1:
    if size >= policy.fuse_from():
        return True
    return isinstance(a, Value) and values.stays_lazy(<Value>a) or isinstance(b, Value) and values.stays_lazy(<Value>b)


cdef inline Node _made(Typed typed, PyObject** operands, int count, Geometry shape):
    """The node for operands that broadcast to this very shape. None if errors have to raise at once."""
    cdef Handling how = sites.handling() if typed.warns else None
    cdef PyObject* given[2]
    if how is not None and how.at_once:
        return None
    if typed.product is not None and not is_node(operands[1]) and builders.has_exact_reciprocal(<object>operands[1]):
        typed = typed.product
        inverse = native.scalar_as(typed.types[1], typed.output, 1 / <double><object>operands[1])
        given[0], given[1] = operands[0], <PyObject*>inverse
        operands = given
    cdef Node node = nodes.make(MAP_NODE, typed.signature, shape, typed.output, count, operands)
    if how is not None:
        node.site = sites.watching(how)
    return node


cdef Node _applied(Typed typed, PyObject** operands, int count, Geometry shape):
    cdef Geometry own = None
    for n in range(count):
        if not is_node(operands[n]):
            continue
        if (<Node>operands[n]).tag == FILL_NODE:
            own = None
            break
        own = (<Node>operands[n]).geometry if own is None else broadcast_together(own, (<Node>operands[n]).geometry)
    if own is None:
        if typed.warns and sites.must_check():
            return None
        return builders.map_node(typed.signature, [<object>operands[n] for n in range(count)], shape.shape())
    cdef Node node = _made(typed, operands, count, own)
    return node if node is None or own is shape else builders.stretch_to(node, shape)


cdef inline PyObject* _plain_shape(item) noexcept:
    """The shape of a stored array in C order that is no constant, if its layout is known. Else NULL."""
    if not isinstance(item, Value) or (<Value>item)._storage is None or (<Value>item)._scalar:
        return NULL
    if (<Value>item)._storage.loans or (<Value>item)._storage.node.tag == FILL_NODE:
        return NULL
    if (<Value>item)._whole:
        return <PyObject*>(<Value>item)._storage.node.geometry
    if (<Value>item)._layout is None or not (<Layout>(<Value>item)._layout).geometry.axes.in_c_order:
        return NULL
    if (<Layout>(<Value>item)._layout).geometry._dense is None:
        return <PyObject*>(<Layout>(<Value>item)._layout).geometry
    return <PyObject*>(<Layout>(<Value>item)._layout).geometry._dense


cdef inline _plain_operand(item, Typed typed, int place):
    if not isinstance(item, Value):
        return native.scalar_as(typed.types[place], typed.inputs[place], item)
    if (<Value>item)._whole:
        return (<Value>item)._storage.node
    return builders.select((<Value>item)._storage.node, <Layout>(<Value>item)._layout, (<Value>item)._dtype)


cpdef operated(Signatures signatures, a, b):
    cdef PyObject* shape = _plain_shape(a)
    cdef PyObject* other = _plain_shape(b)
    cdef PyObject* operands[2]
    if shape == NULL:
        shape = other if type(a) is float or native.is_number(a) else NULL
    elif other != shape and not (other == NULL and (type(b) is float or native.is_number(b))):
        return None
    if shape == NULL or not (<Geometry>shape).axes.rank or (<Geometry>shape).axes.size < max(policy.fuse_from(), 1):
        return None
    cdef Typed typed = _typed(signatures, _kind(a), _kind(b))
    if typed is None or signatures.op is _POWER or cnp.PyTypeNum_ISCOMPLEX(typed.types[0]):
        return None
    x, y = _plain_operand(a, typed, 0), _plain_operand(b, typed, 1)
    if x is None or y is None:
        return None
    operands[0], operands[1] = <PyObject*>x, <PyObject*>y
    cdef Node node = _made(typed, operands, 2, <Geometry>shape)
    x = y = None
    return None if node is None else values.owner(node)


cpdef mapped(Signatures signatures, a, b, out):
    cdef Layout first = None, second = None, target
    cdef PyObject* operands[2]
    if _is_array(a):
        first = _layout(a)
        if first is None:
            return _in_fortran_order(signatures, a, b) if out is None else None
    if _is_array(b):
        second = _layout(b)
        if second is None:
            return _in_fortran_order(signatures, a, b) if out is None else None
    cdef Geometry shape = _NO_AXES if first is None else packed(first.geometry)
    if second is not None:
        shape = broadcast_together(shape, packed(second.geometry))
    cdef int left = _kind(a), right = 0 if b is None else _kind(b)
    if shape is None or not shape.axes.rank or left == NO_KIND or right == NO_KIND or not _is_lazy(shape.axes.size, a, b):
        return None
    cdef Typed typed = _typed(signatures, left, right)
    if typed is None:
        return None
    # The short cuts of NumPy's loop are for a lone exponent, and the device has others.
    if signatures.op is _POWER and (second is not None or _is_constant(a) or settings.asks_for_kernels()):
        return None
    # NumPy's complex loops round in another way on an axis that runs backwards.
    if cnp.PyTypeNum_ISCOMPLEX(typed.types[0]) and (_runs_backwards(first) or _runs_backwards(second)):
        return None
    if out is not None:
        target = _target(<Value>out) if isinstance(out, Value) else None
        if target is None or packed(target.geometry) is not shape or (<Value>out)._dtype is not typed.output:
            return None
        if shape.axes.size < policy.fuse_from() and not (<Value>out)._whole:
            return None
    x = _operand(a, first, shape.axes.size, typed, 0)
    y = None if b is None or x is None else _operand(b, second, shape.axes.size, typed, 1)
    if x is None or (y is None and b is not None):
        return None
    operands[0], operands[1] = <PyObject*>x, <PyObject*>y
    cdef Node node
    if signatures.op is _POSITIVE and is_node(operands[0]) and (<Node>x).dtype is typed.output:
        node = <Node>x
    else:
        node = _applied(typed, operands, 1 if b is None else 2, shape)
    x = y = None
    if node is None:
        return None
    if out is None:
        return values.owner(node)
    return out if _write((<Value>out)._storage, target, node) else None


cdef _turned(item):
    """A number as it is, and the transpose of a stored matrix whose columns are the faster axis."""
    if not isinstance(item, Value):
        return item if item is not None and native.is_number(item) else None
    if (<Value>item)._scalar or values.selection_of(item) is not None or values.storage_of(<Value>item) is None:
        return None
    cdef Layout layout = values.layout_of(<Value>item)
    cdef Axes* axes = &layout.geometry.axes
    if axes.rank != 2 or axes.shape[0] < 2 or axes.shape[1] < 2 or not 0 < axes.strides[0] < axes.strides[1]:
        return None
    return values.view_of(<Value>item, _permuted(layout, None), (<Value>item)._dtype)


cdef _in_fortran_order(Signatures signatures, a, b):
    """Matrices that are all in that order give one that is, as in NumPy."""
    cdef npy_intp shape[2]
    cdef npy_intp strides[2]
    x = _turned(a)
    y = None if x is None or b is None else _turned(b)
    cdef Value result = None if x is None or (y is None and b is not None) else mapped(signatures, x, y, None)
    if result is not None:
        shape[0], shape[1] = result._storage.node.geometry.axes.shape[1], result._storage.node.geometry.axes.shape[0]
        strides[0], strides[1] = 1, shape[0]
        values.lay_out(result, placed(geometry(2, shape, strides), 0))
    return result


cdef inline bint _is_constant(item) noexcept:
    return isinstance(item, Value) and (<Value>item)._storage is not None and (<Value>item)._storage.node.tag == FILL_NODE


cdef inline bint _runs_backwards(Layout layout) noexcept:
    return layout is not None and layout.geometry.axes.low < 0


cdef object _POWER = OPS["power"], _POSITIVE = OPS["positive"]


cdef Layout _target(Value array):
    """The layout of an array that can be written to lazily, by a value in C order."""
    values.promote(array)
    cdef Layout layout = _layout(array)
    if layout is None or array._storage is None or array._storage.loans or array._locked:
        return None
    return layout if _can_be_region(layout, array) else None


cdef inline bint _can_be_region(Layout layout, Value array) noexcept:
    cdef Axes* axes = &layout.geometry.axes
    if _is_repeating(layout):
        return False
    return axes.in_c_order and axes.size > 0 and canonical_type((<cnp.dtype>array._dtype).type_num) == array._storage.node.type


cdef bint _write(Storage storage, Layout region, Node value) except -1:
    if storage.loans:  # Another thread has begun to write, while an operand was copied.
        return False
    if region.geometry.axes.is_linear and value.size == storage.node.size:
        storages.replace(storage, builders.select(value, placed(storage.node.geometry, 0), value.dtype))
    # Kernels that were asked for make one pass of writes that cover the array, idle ones included.
    elif not _is_there_already(storage.node, region, value) or settings.asks_for_kernels():
        storages.replace(storage, builders.written(storage.node, region, value))
    return True


cdef inline bint _is_there_already(Node old, Layout region, Node value) noexcept:
    if value.tag != VIEW_NODE or value.operands[0] != <PyObject*>old or value.type != old.type:
        return False
    return (<Layout>value.data).geometry is region.geometry and (<Layout>value.data).offset == region.offset


cdef Node _source(value, Geometry shape, dtype):
    """A value of this very type, or a number, as a node of this shape."""
    cdef int wanted = (<cnp.dtype>dtype).type_num
    cdef Layout layout
    cdef Node node
    if not _is_array(value):
        scalar = native.scalar_as(wanted, dtype, value)
        return None if scalar is None else builders.filled(scalar, shape, True)
    layout = _layout(value)
    if layout is None or _kind(value) != wanted or broadcast_together(shape, packed(layout.geometry)) is not shape:
        return None
    node = _node(value, layout, shape.axes.size)
    return None if node is None else builders.stretch_to(node, shape)


cdef bint _assigned_at(Value array, Layout region, value) except -1:
    # The second half of `a[key] += x`.
    if isinstance(value, Value) and (<Value>value)._storage is array._storage and (<Value>value)._dtype is array._dtype:
        if (<Layout>values.layout_of(<Value>value)).geometry is region.geometry and (<Layout>values.layout_of(<Value>value)).offset == region.offset:
            return True
        # NumPy may miss that two such vectors overlap.
        if region.geometry.axes.rank == 1 and (<Layout>values.layout_of(<Value>value)).geometry is not region.geometry:
            return False
    if region.geometry.axes.size < policy.fuse_from():
        return False
    cdef Node source = _source(value, packed(region.geometry), array._dtype)
    return source is not None and _write(array._storage, region, source)


cpdef bint assigned(Value target, value) except -1:
    cdef Layout region = _target(target)
    return region is not None and _assigned_at(target, region, value)


cpdef bint assigned_to_item(Value array, key, value) except -1:
    cdef bint is_element
    cdef Storage storage = values.storage_of(array)
    if storage is None or storage.loans or array._locked or array._scalar:
        return False
    cdef Layout region = slicing.sliced(values.layout_of(array), key, &is_element)
    if not is_element and _can_be_region(region, array) and _assigned_at(array, region, value):
        return True
    if not region.geometry.axes.size:
        if not isinstance(value, Value) or (<Value>value)._storage is not storage or (<Value>value)._dtype is not array._dtype:
            return False
        return packed((<Layout>values.layout_of(<Value>value)).geometry) is packed(region.geometry)
    if region.geometry.axes.size >= policy.fuse_from() or storage.node.size == region.geometry.axes.size:
        return False
    if policy.has_remote_memory and not storage.is_pending():
        return False
    if isinstance(value, Value):
        # In this order: the value may need the target's old contents, and may be a view of it.
        values.read(<Value>value)
    if (<Buffer>values.made_private(array).node.data).memory is not None:
        return False
    host = values.writable(array)
    storage.loans += 1
    try:
        return native.put(host, key, values.read(<Value>value) if isinstance(value, Value) else value, policy.fuse_from())
    finally:
        storage.loans -= 1


cpdef item_of(Value array, key):
    cdef bint is_element
    cdef Layout layout = slicing.sliced(values.layout_of(array), key, &is_element)
    return None if is_element else values.view_of(array, layout, array._dtype)


include "recording_calls.pxi"
include "recording_totals.pxi"
include "recording_shapes.pxi"
include "recording_stencils.pxi"
