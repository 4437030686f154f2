# cython: infer_types=True, boundscheck=False, wraparound=False
"""A step's groups and their forms, and the machine code that is loaded for them."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy, memmove, memset
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE, mmap, mprotect, munmap

from afjit.plan.plans cimport APPLY, COUNT, GATHER, LOAD, Access, Instruction

#: As `Instruction.kind` in `kernels/forms.py`. The last is a load that is the same at every index.
cdef tuple _KINDS = ("load", "count", "gather", "convert", "apply", "number")
cdef dict _NAMES = {}


@cython.final
cdef class Image:
    def __init__(self, bytes content, relocations):
        cdef size_t address
        cdef dict targets = {"memcpy": <size_t><void*>memcpy, "memmove": <size_t><void*>memmove, "memset": <size_t><void*>memset}
        cdef void* memory = mmap(NULL, len(content) + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        if memory == MAP_FAILED:
            raise MemoryError
        self.memory, self.size, targets[""] = <char*>memory, len(content) + 1, <size_t>memory
        memcpy(memory, <char*>content, len(content))
        for place, target, addend in relocations:
            address = targets[target] + addend
            memcpy(self.memory + <size_t>place, &address, sizeof(address))
        if mprotect(memory, self.size, PROT_READ | PROT_EXEC):
            raise PermissionError("this process may not run code that it has loaded itself")

    @property
    def address(self):
        return <size_t>self.memory

    def __dealloc__(self):
        if self.memory != NULL:
            munmap(self.memory, self.size)


cdef inline Location _location(tuple given):
    return Location(given[0], given[1], given[2], given[3])


cdef class Loadable:
    def load(self, Image image not None, tuple recipe):
        cdef Kernel* kernel = &self.kernel
        if kernel.stages != NULL:
            return
        unit, registers, stages, saves, reduced, kernel.ends_safely = recipe
        kernel.stages = <Stage*>PyMem_Calloc(1, len(stages) * sizeof(Stage) + len(saves) * sizeof(Save))
        if kernel.stages == NULL:
            raise MemoryError
        kernel.saves, kernel.stage_count, kernel.save_count = <Save*>(kernel.stages + len(stages)), len(stages), len(saves)
        kernel.unit, kernel.registers, kernel.reduced, self.image = unit, registers, _location(reduced), image
        for n in range(kernel.stage_count):
            if type(stages[n]) is int:
                kernel.stages[n].function = <Function><void*>(image.memory + <size_t>stages[n])
                continue
            kernel.stages[n].piece, kernel.stages[n].number, operands = stages[n]
            for place in range(len(operands)):
                kernel.stages[n].operands[place] = _location(operands[place])
        for n in range(kernel.save_count):
            kernel.saves[n].piece, kernel.saves[n].store, kernel.saves[n].offset = saves[n]
        kernel.state = UNTRIED

    @property
    def state(self):
        return ("none", "untried", "faster", "no faster", "other bits")[self.kernel.state]

    @property
    def saving(self):
        return self.kernel.saving

    def __dealloc__(self):
        PyMem_Free(self.kernel.stages)


cdef tuple _name_of(typed):
    if typed not in _NAMES:
        _NAMES[typed] = typed.op.name, "".join([dtype.char for dtype in typed.inputs])
    return <tuple>_NAMES[typed]


cdef tuple _access(Access* access, int rank, int itemsize, dict buffers):
    """Its buffer is its slot, from where that is first used. So a form is the same at any offset."""
    strides = () if access.strides == NULL else tuple([access.strides[n] for n in range(rank)])
    if access.slot < 0:
        return -1, access.offset, strides
    number, start = buffers.setdefault((access.slot, itemsize), (len(buffers), access.offset))
    return number, access.offset - start, strides


@cython.final
cdef class Grouping:
    """For each group: its form, which is all that decides its kernel, and a guess at its cost."""

    cdef void* _take(self, size_t size) except NULL:
        cdef bytearray memory = bytearray(size + 1)
        self.kept.append(memory)
        return <char*>memory

    cdef _add(self, Steps* plan, Step* step, list pieces, int folded):
        cdef Group* group = self.groups.groups + self.groups.count
        cdef Piece* piece = NULL
        cdef Instruction* each
        cdef dict buffers = {}
        cdef list described = []
        cdef double weight = 0
        group.count, group.pieces = len(pieces), <Piece**>self._take(len(pieces) * sizeof(void*))
        for place in range(group.count):
            piece = group.pieces[place] = <Piece*><size_t>pieces[place]
            code, stores = [], []
            for n in range(piece.count):
                each = piece.code + n
                kind, detail = _KINDS[each.kind], None
                if each.kind == APPLY:
                    detail = _name_of(<object>plan.graph.vertices[each.vertex].detail)
                elif each.kind <= GATHER:
                    detail = _access(&each.access, piece.rank, 0 if each.kind == GATHER else each.itemsize, buffers)
                if each.kind == LOAD and (step.slots[each.access.slot].vertex < 0 or (piece.size > 1 and not any(detail[2]))):
                    kind = _KINDS[5]
                code.append((kind, each.type, tuple([each.input[k] for k in range(each.inputs)]), detail))
            for n in range(piece.store_count):
                each = piece.code + piece.stores[n].value
                stores.append((piece.stores[n].value, _access(&piece.stores[n].access, piece.rank, each.itemsize, buffers), piece.stores[n].overwrites))
            described.append((tuple(code), tuple(stores)))
            weight += (piece.count + piece.store_count) * (piece.size + 200.0 + 8 * piece.size // piece.shape[piece.rank - 1])
        group.buffer_count = len(buffers)
        group.slots = <npy_intp*>self._take(2 * len(buffers) * sizeof(npy_intp))
        group.offsets = group.slots + len(buffers)
        for (slot, itemsize), (number, start) in buffers.items():
            group.slots[<int>number], group.offsets[<int>number] = slot, start * itemsize
        self.forms.append((tuple([piece.shape[n] for n in range(1, piece.rank)]), len(buffers), folded, tuple(described)))
        self.weights.append(weight)
        self.groups.count += 1


cdef Grouping grouping_of(Steps* plan, Step* step, int folded):
    """The caller gives each group its `kernel`."""
    cdef Grouping grouping = Grouping()
    cdef Piece* piece = step.pieces
    cdef dict by_shape = {}
    grouping.forms, grouping.weights, grouping.kept = [], [], []
    while piece != NULL:
        if piece.size:
            by_shape.setdefault(tuple([piece.shape[n] for n in range(piece.rank)]), []).append(<size_t>piece)
        piece = piece.next
    grouping.groups.groups = <Group*>grouping._take(len(by_shape) * sizeof(Group))
    for pieces in by_shape.values():
        grouping._add(plan, step, pieces, folded)
    return grouping
