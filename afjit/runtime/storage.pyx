# cython: infer_types=True, boundscheck=False, wraparound=False
"""What holds a value for the user, and the evaluations that keep pending work bounded."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyObject_GetBuffer
from cpython.object cimport PyObject

from afjit.base.counters cimport Totals
from afjit.base.settings cimport Settings
from afjit.interpreter cimport blocks
from afjit.ir cimport node as nodes, sites
from afjit.ir.flatten cimport value_of_scalar
from afjit.ir.node cimport FILL_NODE, IOTA_NODE, LEAF_NODE, MAP_NODE, UPDATE_NODE, Held, Node, is_node
from afjit.ir.sites cimport Site
from afjit.runtime cimport buffer as buffers, evaluation
from afjit.runtime.buffer cimport Buffer
from afjit.runtime.policy cimport Policy

import sys
from contextlib import suppress

import numpy as np

from afjit.base import counters, settings as _settings
from afjit.base.threads import lock
from afjit.ir.sites import NOT_THE_USERS
from afjit.runtime.buffer import blank
from afjit.runtime.pinning import worth_evaluating
from afjit.runtime.policy import policy

cnp.import_array()

cdef Totals totals = counters.totals
cdef Settings settings = _settings.settings
cdef Policy _policy = policy

cdef enum:
    MAX_SITES = 4096
    MAX_UNREAD = 8
    MAX_LOOP_VARIABLES = 8
    CACHED_BYTES = 4 << 20
    # Up to here, writing a constant out costs less than keeping its pages untouched saves.
    MODEST_BYTES = 1 << 17

#: The end of a list of every storage that may be pending.
cdef PyObject* _newest = NULL
#: The places where chains were cut. And where one passed the soft limit, and at which depth: if it
#: comes back there deeper, it is in a loop.
cdef set _cuts = set()
cdef Py_ssize_t _first_place = 0, _first_depth = 0
#: Values that were dropped while pending, in a block that records their warnings.
cdef list _unread = []


@cython.final
cdef class Storage:
    def __dealloc__(self):
        _unlist(self)
        if self.node is None:
            return
        _keep_if_recorded(self)
        self.node.holds -= 1

    cpdef hold(self, Node node):
        node.holds += 1
        self.node.holds -= 1
        self.node = node

    cpdef bint is_private(self) noexcept:
        return self.node.tag == LEAF_NODE and self.node.holds == 1 and (<Held>self.node.data).holds == 1

    cpdef bint is_pending(self) noexcept:
        return self.node.tag != LEAF_NODE and self.node.tag != FILL_NODE

    def size(self):
        return self.node.size

    def nbytes(self):
        return <object>self.node.size * self.node.itemsize


cdef inline _keep_if_recorded(Storage storage):
    """Before it lets go of its node."""
    if storage.is_recorded and storage.node.holds == 1 and storage.is_pending() and not storage.node.computed:
        _unread.append(storing(storage.node))


cdef inline void _unlist(Storage storage) noexcept:
    global _newest
    if not storage.is_listed:
        return
    storage.is_listed = False
    if storage.older != NULL:
        (<Storage>storage.older).newer = storage.newer
    if storage.newer != NULL:
        (<Storage>storage.newer).older = storage.older
    else:
        _newest = storage.older


cdef Storage storing(Node node):
    cdef Storage storage = Storage.__new__(Storage)
    node.holds += 1
    storage.node = node
    return storage


cdef class Loan:
    def __cinit__(self, Storage storage not None):
        storage.loans += 1
        self.storage, self.buffer = storage, storage.node.data

    def __dealloc__(self):
        if self.storage is not None:
            self.storage.loans -= 1

    def __getbuffer__(self, Py_buffer* view, int flags):
        # NumPy asks this before it lets an ndarray's `writeable` be set.
        PyObject_GetBuffer(self.buffer.host, view, flags)


cdef inline double _nbytes(Node node) noexcept:
    return <double>node.size * node.itemsize


cdef track_new(Storage storage):
    track(storage, SOFT_DEPTH)


cdef inline track(Storage storage, Py_ssize_t soft):
    """Note that `storage` has a new, pending node."""
    global _newest
    if not storage.is_listed:
        storage.is_listed, storage.older, storage.newer = True, _newest, NULL
        if _newest != NULL:
            (<Storage>_newest).newer = <PyObject*>storage
        _newest = <PyObject*>storage
    storage.is_recorded = sites.was_recording() and not _policy.suspended
    if len(_unread) > MAX_UNREAD:
        _evaluate_dropped([])
    if storage.node.depth > soft or totals.live_bytes > totals.next_review or settings.verify:
        _review(storage, soft)


cdef replace(Storage storage, Node node):
    """Give a storage the value that a write leaves in it."""
    cdef Node former = storage.node
    cdef Py_ssize_t written
    _keep_if_recorded(storage)
    storage.hold(node)
    if node.tag == UPDATE_NODE and node.operands[0] == <PyObject*>former:
        # A cut among the writes to an array's components would keep them from being one pass.
        written, former = (<Node>node.operands[1]).size, None
        return track(storage, SOFT_DEPTH if node.size >> 5 <= written <= node.size >> 1 else SOFT_DEPTH_AT_A_PARTIAL_WRITE)
    # A running total that nobody reads would keep each turn's arrays, and push them out of cache.
    if former.tag == MAP_NODE and former.holds and not former.computed and not _policy.suspended:
        if former.serial < _policy.newest_evaluated and _nbytes(former) <= CACHED_BYTES and _keeps_much(former):
            evaluation.evaluate(former)
    former = None
    if node.tag != LEAF_NODE:
        track(storage, SOFT_DEPTH_AT_A_WRITE)


cdef inline bint _keeps_much(Node node) noexcept:
    """Whether it may hold more than one array of its own size."""
    cdef int count = 0
    for n in range(node.count):
        if is_node(node.operands[n]):
            count += 2 if (<Node>node.operands[n]).depth else _nbytes(<Node>node.operands[n]) >= _nbytes(node) / 2
    return count > 1


cpdef list pending_storages():
    cdef list found = []
    cdef Storage storage = None if _newest == NULL else <Storage>_newest
    while storage is not None:
        if storage.node.tag <= IOTA_NODE:
            _unlist(storage)
        else:
            found.append(storage)
        storage = None if storage.older == NULL else <Storage>storage.older
    found.reverse()
    return found


def evaluate_unread():
    _evaluate_dropped([storage for storage in pending_storages() if (<Storage>storage).is_recorded])


cdef _evaluate_dropped(list others):
    storages, _unread[:] = others + _unread, []
    # One too large to be stored was never meant to be computed whole.
    with suppress(MemoryError):
        evaluation.eval_nodes([(<Storage>each).node for each in storages if _nbytes((<Storage>each).node) < 1 << 30])


def user_frame():
    frame = sys._getframe(0)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(NOT_THE_USERS):
        frame = frame.f_back
    return frame


cdef _review(Storage storage, Py_ssize_t soft):
    global _first_place, _first_depth
    cdef Py_ssize_t depth = storage.node.depth, place
    cdef Site site = sites.here(sites.handling())
    if settings.verify and site is not None:
        from afjit.runtime.verification import note_line

        note_line(storage.node.serial, f"{site.code.co_filename}:{site.line}")
    if _policy.suspended:
        return
    if depth > soft:
        place = 1 if site is None else site.place()
        if depth <= _first_depth or not _first_place:
            _first_place, _first_depth = place, depth
        if (place == _first_place and depth > _first_depth) or depth > 2 * soft or place in _cuts:
            _first_place = 0
            if len(_cuts) >= MAX_SITES:
                _cuts.clear()
            _cuts.add(place)
            _cut(storage, soft)
    if totals.live_bytes > totals.next_review:
        with lock:
            evaluation.eval_nodes(_worth_evaluating())
            totals.next_review = totals.live_bytes + buffers.review_step()


cdef list _worth_evaluating():
    return worth_evaluating([(<Storage>other).node for other in pending_storages()])


cdef _cut(Storage storage, Py_ssize_t soft):
    """Evaluate a long chain, with the loop's other variables and the summaries taken on the way."""
    cdef Node own = storage.node, other
    cdef list roots = [own], deep = []
    for each in pending_storages():
        other = (<Storage>each).node
        if other.size <= own.size >> 4:
            roots.append(other)
        # The operand of the last operation is as deep, and is about to be dropped.
        elif other.depth > soft // 2 and other is not own and not _is_operand(other, own):
            deep.append(other)
    each = other = None
    # What older work pins would otherwise stay, while this takes more.
    if _nbytes(<Node>own.operands[1] if own.tag == UPDATE_NODE else own) > CACHED_BYTES:
        roots += _worth_evaluating()
    evaluation.eval_nodes(roots + deep if len(deep) <= MAX_LOOP_VARIABLES else roots)


cdef inline bint _is_operand(Node node, Node reader) noexcept:
    for n in range(reader.count):
        if reader.operands[n] == <PyObject*>node:
            return True
    return False


cdef bint _reads(Node reader, Node value) except -1:
    cdef list stack = [reader]
    cdef set seen = set()
    cdef Node node
    while stack:
        node = stack.pop()
        if node is value:
            return True
        # What was made before the value cannot need it.
        if node.serial > value.serial and node not in seen:
            seen.add(node)
            stack += [<object>node.operands[n] for n in range(node.count) if is_node(node.operands[n])]
    return False


cpdef make_private(Storage storage):
    # Another thread may describe a write while this one evaluates or copies.
    _try_to_make_private(storage)
    while not storage.is_private() and not (storage.loans and storage.node.tag == LEAF_NODE):
        _try_to_make_private(storage)


cdef _try_to_make_private(Storage storage):
    cdef list readers = []
    cdef double extra = 0
    cdef Node other
    with lock:
        if storage.node.tag != FILL_NODE:
            for each in pending_storages() if storage.node.holds > 1 else ():
                other = (<Storage>each).node
                if other is not storage.node and _reads(other, storage.node):
                    readers.append(other)
                    # A pending write will be stored whatever happens, so it costs nothing to do it now.
                    extra += 0 if other.tag == UPDATE_NODE else _nbytes(other)
            evaluation.eval_nodes([storage.node] + readers if extra <= _nbytes(storage.node) else [storage.node])
        # Memory on loan cannot move. Only a race with the loan's start lets another hold it.
        if not storage.is_private() and not (storage.loans and storage.node.tag == LEAF_NODE):
            materialise(storage)


cpdef materialise(Storage storage):
    cdef Node node
    cdef Buffer buffer
    with lock:
        node = storage.node
        if storage.is_pending():
            return
        if node.tag != FILL_NODE:
            buffer = buffers.copy_of(buffers.value_of(node))
        elif 0 < _nbytes(node) <= MODEST_BYTES:
            buffer = buffers.on_host(node.size * node.itemsize)
            blocks.copy(<char*>cnp.PyArray_DATA(buffer.host), value_of_scalar(node.operands[0]), 0, node.size if node.data else 0, node.itemsize, 1)
        elif node.data and any(node.args[0].tobytes()):
            buffer, memory = blank(node.shape, node.dtype)
            memory[...] = node.args[0]
        else:
            buffer = buffers.adopt(np.zeros(node.shape, node.dtype))
        copy = nodes.make(LEAF_NODE, buffer, node.geometry, node.dtype, 0, NULL)
        if storage.node is node:
            storage.hold(copy)
