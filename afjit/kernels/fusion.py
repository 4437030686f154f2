"""Decide which vertices are stored, and which kernel computes each.

One pass goes from the last vertex to the first. By the time that it reaches a vertex it knows
every use of it, so it can either compute the vertex at each use, or store it once.
"""

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from afjit.ir.device import Device
from afjit.ir.dtypes import Shape
from afjit.ir.graph import CALL, FILL, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, Graph, Vertex
from afjit.ir.kernel import Mapping
from afjit.ir.layout import contiguous
from afjit.kernels import costs
from afjit.kernels.group import Group, IndexMap, Output, Read, Use
from afjit.kernels.indexing import Needs, needs
from afjit.kernels.reductions import length, mapping_of

#: Compile time grows with a kernel's length, while the gain from fusing levels off.
MAX_OPERATIONS = 640
#: It grows much faster than that with the number of long reductions.
MAX_REDUCTIONS = 8
MAX_PARAMETER_BYTES = 3840
#: How many kernels later than its place in the program a value may be computed, to share a launch.
_REACH = 8


class Fused(NamedTuple):
    #: In the order that they run. A host call is a group with no outputs.
    groups: list[Group]
    calls: dict[int, int]
    #: Why each stored vertex is stored.
    reasons: dict[int, str]
    #: Vertices whose value must outlive the evaluation.
    kept: list[bool]
    #: Vertices that live on, that are computed but not stored, and that cost over a load.
    passed_over: list[int]


def fuse(
    graph: Graph, wanted: frozenset[int], device: Device, stages: Collection[int] = ()
) -> Fused:
    """`wanted` are vertices that were asked for again after an earlier run of this graph.

    `stages` are stored by kernels of their own.
    """
    return _Fusion(graph, wanted, device, stages).run()


class _Fusion:
    def __init__(
        self, graph: Graph, wanted: frozenset[int], device: Device, stages: Collection[int]
    ) -> None:
        self.stages = stages
        self.vertices = vertices = graph.vertices
        self.scalars = graph.scalars
        self.sizes = [vertex.size for vertex in vertices]
        self.budget = min(device.max_parameter_bytes, MAX_PARAMETER_BYTES)
        self.uses: list[dict[tuple[int, IndexMap], Use]] = [{} for _ in vertices]
        self.groups: list[Group] = []
        self.calls: dict[int, int] = {}
        self.kept = [vertex.external for vertex in vertices]
        self.reasons = dict.fromkeys(wanted, "it is used again later")
        self.reasons |= dict.fromkeys(stages, _ALONE[REDUCE])
        self.reasons |= dict.fromkeys(graph.roots, "it was asked for")
        #: The least position of a group that may compute a vertex, for its reads to come after.
        self.floor = [0] * len(vertices)
        #: For the base of an update: the update's group, and how many elements it leaves alone.
        self.overwritten: dict[int, tuple[int, int]] = {}
        #: Nothing is put off past a write or a host call, which would keep its inputs alive.
        self.fence = 0

        #: The mapping that each long reduction or scan needs.
        self.long: dict[int, Mapping] = {}
        #: For a value with one element a row: the reduction that it follows from.
        self.row_source: dict[int, int] = {}
        in_memory = set(self.reasons)
        for number, vertex in enumerate(vertices):
            kind = vertex.kind
            if kind is REDUCE or kind is SCAN:
                mapping = mapping_of(vertex, vertices[vertex.args[0]].shape, device)
                if mapping is not None:
                    self.long[number] = mapping
                if not (_stands_alone(vertex) or vertex.data.final):
                    self.row_source[number] = number
            elif self.row_source and (kind is MAP or kind is VIEW):
                for arg in vertex.args:
                    if arg in self.row_source and self.sizes[arg] == self.sizes[number]:
                        self.row_source[number] = self.row_source[arg]
            if kind is LEAF or number in self.long or _stands_alone(vertex):
                in_memory.add(number)
        self.costs = costs.Estimates(graph, self.sizes, in_memory)

    def run(self) -> Fused:
        passed_over = []
        for number in reversed(range(len(self.vertices))):
            vertex = self.vertices[number]
            uses = list(self.uses[number].values())
            if vertex.kind is LEAF:
                for use in uses:
                    use.read = Read(number, use.at)
                continue
            if uses or number in self.reasons:
                self._place(number, vertex, uses)
            if self.kept[number] and number not in self.reasons:
                for arg in vertex.args:
                    if arg >= 0:
                        self.kept[arg] = True
                if uses and self.costs[number].above_a_load:
                    passed_over.append(number)
        return Fused(self.groups[::-1], self.calls, self.reasons, self.kept, passed_over)

    def _place(self, number: int, vertex: Vertex, uses: list[Use]) -> None:
        first = uses
        if len(uses) > 1:
            earliest = max([use.group.position for use in uses])
            first = [use for use in uses if use.group.position == earliest]
        if number in self.row_source and first:
            self._claim_row(first, self.row_source[number])

        reason = self._reason_to_store(number, vertex, uses)
        if reason is None:
            wants = [self._fit(use) for use in uses]
            refusals = [want for want in wants if isinstance(want, str)]
            if not refusals:
                for use, want in zip(uses, wants):
                    assert isinstance(want, Needs)
                    self._compute(use, want)
                return
            reason = refusals[0]
        self.reasons[number] = reason

        host = self._store_through(first[0]) if len(first) == 1 else None
        for use in uses:
            if use is not host:
                use.read = Read(number, use.at)
                self.floor[number] = max(self.floor[number], use.group.position + 1)
        if host is None:
            self._store(number, vertex)

    def _reason_to_store(self, number: int, vertex: Vertex, uses: list[Use]) -> str | None:
        reason = self.reasons.get(number)
        if vertex.kind is VIEW and vertex.args[0] in self.overwritten:
            # Either this view is copied before the write, or all that the write leaves alone.
            position, untouched = self.overwritten[vertex.args[0]]
            late = self.kept[number] or any(use.group.position < position for use in uses)
            if late and self.sizes[number] < untouched:
                self.floor[number] = max(self.floor[number], position + 1)
                return "its base is overwritten before it is read"
        if reason is not None:
            return reason
        if _stands_alone(vertex):
            return _ALONE[vertex.kind]
        if number in self.long and (self.kept[number] or len(uses) > 1):
            return "it is a reduction that is needed more than once"
        size, group = self.sizes[number], uses[0].group
        if len(uses) == 1 and not group.loops and prod(group.space) <= size:
            return None
        kernels = len({use.group.position for use in uses})
        demand = costs.Demand(
            len(uses),
            kernels,
            sum([use.group.evaluations(use.at) for use in uses]) / size,
            in_one_row=kernels == 1 and bool(group.row),
        )
        return costs.reason_to_store(self.costs[number], demand)

    def _claim_row(self, uses: list[Use], source: int) -> None:
        """Make the axes that these uses are broadcast along a loop, so that they run once a row."""
        group, axes = uses[0].group, uses[0].at.axes
        space = frozenset(range(len(group.space)))
        if group.row is not None or not axes < space or any(use.at.axes != axes for use in uses):
            return
        reduction = self.vertices[source]
        count = length(reduction.data, self.vertices[reduction.args[0]].shape)
        if group.volume(space - axes) <= 2 * count and group.volume(axes) <= self.sizes[source]:
            group.row = space - axes
            group.mapping = self.long.get(source)

    def _fit(self, use: Use) -> Needs | str:
        """What computing this use in its group takes, or why that cannot be done."""
        group, vertex = use.group, self.vertices[use.vertex]
        mapping = self.long.get(use.vertex)
        if mapping is not None:
            if use.at.axes != group.parallel or group.mapping not in (None, mapping):
                return "it is a reduction whose readers run over other axes"
            if group.reductions >= MAX_REDUCTIONS:
                return "the kernel that reads it is full"
            if group.mapping is None and group.row:
                return "it is a long reduction beside short rows"
        if not self._has_room(group, vertex, use.at):
            return "the kernel that reads it is full"
        wants = needs(self.vertices, vertex, group, use.at, mapping is not None)
        return wants or "it is reshaped across axes that its operands cannot merge"

    def _has_room(self, group: Group, vertex: Vertex, at: IndexMap) -> bool:
        wanted = (len(vertex.args) + 1) * (_load_bytes(at) + 16)
        return group.operations < MAX_OPERATIONS and group.parameter_bytes + wanted <= self.budget

    def _use(self, number: int, group: Group, at: IndexMap) -> Use:
        key = group.position, at
        use = self.uses[number].get(key)
        if use is None:
            use = self.uses[number][key] = Use(number, group, at)
            # Until it is known to be computed here, it may have to be loaded.
            group.parameter_bytes += _load_bytes(at)
        return use

    def _compute(self, use: Use, wants: Needs) -> None:
        group, kind = use.group, self.vertices[use.vertex].kind
        use.read, use.detail = wants.read, wants.detail
        for arg, at in wants.operands:
            if arg < 0:
                use.operands.append(arg)
                group.parameter_bytes += self.scalars[~arg].itemsize
            else:
                assert at is not None
                use.operands.append(self._use(arg, group, at))
        if kind is MAP or (kind is VIEW and wants.operands):
            group.parameter_bytes -= _load_bytes(use.at)
        elif isinstance(wants.detail, list):
            group.parameter_bytes += 16 * len(wants.detail)
        group.operations += kind is not VIEW
        if wants.read is not None:
            self._require(wants.read.vertex, group, "it is gathered from, or read as another type")
        if use.vertex in self.long:
            group.mapping = self.long[use.vertex]
            group.reductions += 1
            group.row = group.row or frozenset()

    def _require(self, number: int, reader: Group, reason: str) -> None:
        """Have a vertex in memory before `reader` runs."""
        self.floor[number] = max(self.floor[number], reader.position + 1)
        if self.vertices[number].kind is not LEAF:
            self.reasons.setdefault(number, reason)

    def _store_through(self, use: Use) -> Use | None:
        """Store a vertex from the kernel that needs it first, if that computes all of it anyway."""
        number, group = use.vertex, use.group
        if (
            not group.open
            or number in self.stages
            or group.position < self.floor[number]
            or _stands_alone(self.vertices[number])
        ):
            return None
        covers, loop = group.covering(use.at, self.sizes[number])
        wants = self._fit(use) if covers else None
        if not isinstance(wants, Needs):
            return None
        self._compute(use, wants)
        if loop is not None:
            group.row = group.row or frozenset()
        group.parameter_bytes += _load_bytes(use.at)
        group.outputs.append(Output(number, use, use.at, loop))
        return use

    def _store(self, number: int, vertex: Vertex) -> None:
        if vertex.kind is CALL:
            group = self._new_group(())
            group.open = False
            self.calls[group.position] = number
            self.fence = group.position
            for arg in vertex.args:
                self._require(arg, group, f"{vertex.data.name} reads it")
        elif vertex.kind is UPDATE:
            self._store_update(number, vertex)
        elif vertex.kind is SCAN:
            (axis,) = vertex.data.axes
            whole = contiguous(vertex.shape)
            others = whole.transposed([a for a in range(len(vertex.shape)) if a != axis])
            group = self._new_group(_space(others.shape))
            group.open, group.row = False, frozenset()
            use = self._root(number, group, group.over_space(contiguous(others.shape)))
            assert isinstance(use.operands[0], Use)
            group.outputs.append(Output(number, use, use.operands[0].at, use.detail))
        else:
            group = self._find_group(number, vertex, _space(vertex.shape))
            use = self._root(number, group, group.over_space(contiguous(vertex.shape)))
            group.outputs.append(Output(number, use, use.at))

    def _root(self, number: int, group: Group, at: IndexMap) -> Use:
        use = Use(number, group, at)
        group.parameter_bytes += 2 * _load_bytes(at)
        wants = needs(self.vertices, self.vertices[number], group, at, number in self.long)
        assert wants is not None, "a vertex can always be computed over its own shape"
        self._compute(use, wants)
        return use

    def _store_update(self, number: int, vertex: Vertex) -> None:
        base, *values = vertex.args
        shape = vertex.data[0].shape
        group = self._find_group(number, vertex, _space(shape))
        for region, value in zip(vertex.data, values):
            use = self._use(value, group, group.over_space(contiguous(shape)))
            group.parameter_bytes += _load_bytes(use.at)
            group.outputs.append(Output(number, use, group.over_space(region)))
        self.fence = max(self.fence, group.position)
        written = prod(shape) * sum(self.vertices[value].dtype.itemsize for value in values)
        untouched = self.sizes[number] - written // vertex.dtype.itemsize
        if untouched > 0 or written % vertex.dtype.itemsize:
            if self.vertices[base].kind is not FILL:
                self._require(base, group, "it is written to")
                self.overwritten.setdefault(base, (group.position, untouched))

    def _find_group(self, number: int, vertex: Vertex, space: Shape) -> Group:
        """The latest kernel over `space` that can compute this vertex too, or a new one."""
        mapping = self.long.get(number)
        start = max(self.floor[number], self.fence, len(self.groups) - _REACH)
        for group in self.groups[start:]:
            if (
                group.open
                and group.space == space
                and (mapping is None or group.reductions < MAX_REDUCTIONS)
                and (mapping is None or (not group.row and group.mapping in (None, mapping)))
                and self._has_room(group, vertex, group.over_space(contiguous(space)))
            ):
                return group
        return self._new_group(space)

    def _new_group(self, space: Shape) -> Group:
        group = Group(len(self.groups), space)
        group.parameter_bytes = 128 + 8 * len(space)
        self.groups.append(group)
        return group


_ALONE = {
    UPDATE: "it is a write to part of an array",
    SCAN: "it is a scan",
    CALL: "a library computes it",
    REDUCE: "it holds the partial results of a reduction",
}


def _stands_alone(vertex: Vertex) -> bool:
    """Whether a vertex can be computed only as a whole, and not at the index of a reader."""
    if vertex.kind is REDUCE:
        return bool(vertex.data.chunks or vertex.data.segmented)
    return vertex.kind in _ALONE


def _space(shape: Shape) -> Shape:
    return tuple([extent for extent in shape if extent != 1])


def _load_bytes(at: IndexMap) -> int:
    """The kernel arguments of one access: a buffer, an offset and the strides."""
    return 16 + 8 * len(at.terms)
