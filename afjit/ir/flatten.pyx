# cython: infer_types=True, boundscheck=False, wraparound=False
"""From a DAG of nodes to ids. This runs on every evaluation, so it does nothing that can wait."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset
from numpy cimport npy_intp

from afjit.ir cimport node as nodes
from afjit.ir.geometry cimport Axes, Layout
from afjit.ir.node cimport (
    CALL_NODE, CONCAT_NODE, FILL_NODE, LEAF_NODE, UPDATE_NODE, VIEW_NODE, Held, Node, is_node,
)

from operator import attrgetter

from afjit.ir import graph as graphs

cdef enum:
    UNDECIDED = -2


cdef int _by_age(const void* a, const void* b) noexcept nogil:
    return -1 if (<Node>(<PyObject**>a)[0]).serial < (<Node>(<PyObject**>b)[0]).serial else 1


cdef inline bint _visit(Node node, Py_ssize_t stamp) noexcept:
    if node.stamp == stamp:
        return False
    node.stamp, node.uses, node.number, node.anchor = stamp, 0, -1, UNDECIDED
    return True


cdef inline bint _may_move(const Axes* part, Py_ssize_t whole) noexcept:
    """Whether this looks like one of many rows or columns, which a loop may go through."""
    return part.size <= whole >> 6 or (part.size <= whole >> 2 and part.high - part.low < whole >> 1)


@cython.final
cdef class Flat:
    """A graph's structure as a key, and what binds that structure to one evaluation.

    It borrows its nodes and scalars: each lives until the last node that needs it is evaluated.
    The offsets of small views count from an anchor, which is the offset of the first view of
    their buffer. So a loop over `a[i]` has one plan, and its overlaps stay as planned.
    """

    def __dealloc__(self):
        PyMem_Free(self.pending)

    cdef _reserve(self, int count):
        """Room for so many of everything. Only `pending` keeps its contents."""
        cdef size_t room = 2 * count + 64
        cdef PyObject** block = <PyObject**>PyMem_Malloc(room * (5 * sizeof(void*) + sizeof(Vertex)))
        if block == NULL:
            raise MemoryError
        if self.room:
            memcpy(block, self.pending, self.room * sizeof(void*))
        PyMem_Free(self.pending)
        self.pending, self.nodes, self.scalars, self.room = block, block + room, block + 2 * room, room
        self.anchors, self.graph.operands = <npy_intp*>(block + 3 * room), <int*>(block + 4 * room)
        self.graph.vertices = <Vertex*>(block + 5 * room)

    cdef int _collect(self, PyObject** roots, int count) except -1:
        """Put the pending nodes in `pending`, and count each node's uses."""
        cdef Py_ssize_t stamp = nodes.next_serial()
        cdef int found = 0, done = 0, needed = count
        cdef PyObject* operand
        cdef PyObject* reader
        if needed > self.room:
            self._reserve(needed)
        for n in range(count):
            if (<Node>roots[n]).tag != LEAF_NODE and _visit(<Node>roots[n], stamp):
                self.pending[found] = roots[n]
                found += 1
        while done < found:
            reader = self.pending[done]
            done += 1
            needed += (<Node>reader).count
            if needed > self.room:
                self._reserve(needed)
            for n in range((<Node>reader).count):
                operand = (<Node>reader).operands[n]
                if is_node(operand):
                    if _visit(<Node>operand, stamp) and (<Node>operand).tag != LEAF_NODE:
                        self.pending[found] = operand
                        found += 1
                    (<Node>operand).uses += 1
        return found

    cdef void _sort(self, int count) noexcept:
        """Put `pending` in order of age. Serial numbers that lie close are their own places."""
        cdef Py_ssize_t first = (<Node>self.pending[0]).serial, last = first
        cdef int kept = 0
        for n in range(count):
            first, last = min(first, (<Node>self.pending[n]).serial), max(last, (<Node>self.pending[n]).serial)
        cdef PyObject** places = <PyObject**>self.graph.vertices
        if last - first >= min(16 * count, 5 * self.room):
            qsort(self.pending, count, sizeof(void*), _by_age)
            return
        memset(places, 0, (last + 1 - first) * sizeof(void*))
        for n in range(count):
            places[(<Node>self.pending[n]).serial - first] = self.pending[n]
        for place in range(last + 1 - first):
            if places[place] != NULL:
                self.pending[kept] = places[place]
                kept += 1

    cdef int _add(self, PyObject* node) noexcept:
        cdef int number = self.graph.count
        cdef Vertex* vertex = self.graph.vertices + number
        vertex.kind, vertex.type, vertex.itemsize = (<Node>node).tag, (<Node>node).type, (<Node>node).itemsize
        vertex.flags = IS_NAMED if (<Node>node).holds > (<Node>node).uses else 0
        vertex.first, vertex.count, vertex.anchor = 0, 0, -1
        vertex.shape, vertex.detail, vertex.offset = &(<Node>node).geometry.axes, NULL, 0
        if vertex.kind == LEAF_NODE and (<Held>(<Node>node).data).holds > 1:
            vertex.flags = IS_NAMED
        self.nodes[number], (<Node>node).number = node, number
        self.graph.count += 1
        return number

    cdef fill(self, PyObject** roots, int count):
        """Number the pending `roots` and all that they need, in the order that the user made them."""
        cdef int found = self._collect(roots, count), first, number
        cdef PyObject* operand
        cdef Vertex* vertex
        cdef Node node
        self.graph.count = self.graph.operand_count = self.scalar_count = self.anchor_count = 0
        self.watched = self.computed = 0
        if found:
            self._sort(found)
        for place in range(found):
            node, first = <Node>self.pending[place], self.graph.operand_count
            for n in range(node.count):
                operand = node.operands[n]
                if not is_node(operand):
                    number, self.scalars[self.scalar_count] = ~self.scalar_count, operand
                    self.scalar_count += 1
                elif (<Node>operand).number < 0:
                    # Leaves get their numbers at first use, since their own age means nothing.
                    number = self._add(operand)
                else:
                    number = (<Node>operand).number
                    if (<Node>operand).passed_over is not None and not node.computed:
                        self.graph.vertices[number].flags |= IS_WANTED
                self.graph.operands[first + n] = number
            self.graph.operand_count += node.count
            vertex = self.graph.vertices + self._add(<PyObject*>node)
            vertex.first, vertex.count = first, node.count
            self.computed |= node.computed
            if node.site is not None:
                self.watched |= node.site.handling.watched
            if node.tag == VIEW_NODE or node.tag == UPDATE_NODE:
                _place(self, vertex, node)
            elif node.tag == FILL_NODE:
                vertex.flags |= IS_BLANK if node.data is False else 0
            elif node.tag == CONCAT_NODE:
                vertex.offset = node.data
            elif node.tag == CALL_NODE:
                vertex.offset = hash(node.data)
            else:
                vertex.detail = <void*>node.data
        for n in range(count):
            if (<Node>roots[n]).tag != LEAF_NODE:
                vertex = self.graph.vertices + (<Node>roots[n]).number
                vertex.flags |= IS_ROOT | (IS_WANTED if (<Node>roots[n]).passed_over is not None else 0)

    def bindings(self):
        return graphs.Bindings(
            [<object>self.nodes[n] for n in range(self.graph.count)],
            [<object>self.scalars[n] for n in range(self.scalar_count)],
            [self.anchors[n] for n in range(self.anchor_count)],
        )

    def described(self):
        cdef Vertex* vertex
        cdef list vertices = [], roots = []
        given, scalars, anchors = self.bindings()
        for number in range(self.graph.count):
            vertex, node = self.graph.vertices + number, given[number]
            data = None if vertex.kind == LEAF_NODE else (node.data,) if vertex.kind == UPDATE_NODE else node.data
            args = tuple([self.graph.operands[vertex.first + n] for n in range(vertex.count)])
            named = bool(vertex.flags & IS_NAMED)
            vertices.append(graphs.Vertex(node.kind, data, args, node.shape, node.dtype, named, vertex.anchor))
            if vertex.flags & IS_ROOT:
                roots.append(number)
        return graphs.Graph(tuple(vertices), tuple(roots), tuple([x.dtype for x in scalars]), tuple(anchors))


cdef inline void _place(Flat flat, Vertex* vertex, Node node) noexcept:
    cdef Layout layout = <Layout>node.data
    cdef Node base = <Node>node.operands[0]
    vertex.detail, vertex.offset = &layout.geometry.axes, layout.offset
    if (node if node.tag == VIEW_NODE else <Node>node.operands[1]).type != base.type:
        return
    if base.anchor == UNDECIDED:
        base.anchor = -1
        if base.tag == LEAF_NODE and _may_move(&layout.geometry.axes, base.size):
            base.anchor, flat.anchors[flat.anchor_count] = flat.anchor_count, layout.offset
            flat.anchor_count += 1
    if base.anchor >= 0:
        vertex.anchor, vertex.offset = base.anchor, layout.offset - flat.anchors[base.anchor]
        if node.tag == UPDATE_NODE:
            node.anchor = base.anchor


def flatten(roots):
    cdef tuple given = tuple(roots)
    cdef Flat flat = Flat()
    assert all([type(root) is Node for root in given])
    flat.fill(PySequence_Fast_ITEMS(given), len(given))
    return flat


def reachable(roots):
    cdef dict uses = {root: 0 for root in roots}
    cdef list order = list(uses)
    cdef Node node
    for node in order:
        for n in range(node.count):
            if is_node(node.operands[n]):
                operand = <object>node.operands[n]
                uses[operand] = uses.get(operand, 0) + 1
                if len(uses) > len(order):
                    order.append(operand)
    return uses


def substituted(roots, leaves):
    cdef dict made = dict(leaves)
    cdef Node old
    for old in sorted(reachable(roots), key=attrgetter("serial")):
        if old.tag != LEAF_NODE:
            args = tuple([made.get(arg, arg) if type(arg) is Node else arg for arg in old.args])
            made[old] = nodes.node(old.kind, old.data, args, old.shape, old.dtype)
    return [made.get(root, root) for root in roots]
