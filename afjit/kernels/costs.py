"""The cost model: store a value, or compute it again. No choice made here can be a wrong one."""

from collections import Counter
from typing import NamedTuple

from afjit.ir.graph import CONCAT, FILL, GATHER, IOTA, MAP, REDUCE, VIEW, Graph
from afjit.ir.ops import CHEAP, DIVIDE, SLOW

#: Moving one element to or from memory, in float additions.
MEMORY = 8
#: Arithmetic that a kernel hides behind its own memory traffic.
_HIDDEN = 6
#: Arithmetic that is worth repeating in each pass over a row, which is then still in cache.
_PER_PASS = 64
_MAX_USES = 16


class Cost(NamedTuple):
    """What computing one element takes, from values that are in memory anyway."""

    arithmetic: int
    #: How many arrays of about the value's own size it reads.
    streams: int

    @property
    def above_a_load(self) -> bool:
        return self.arithmetic + MEMORY * self.streams > MEMORY + CHEAP


class Demand(NamedTuple):
    """How a value's consumers would compute it, if it were not stored."""

    #: Copies of its code, and the kernels that they are in.
    uses: int
    kernels: int
    #: Evaluations for each of its elements.
    repeats: float
    #: The uses are passes of one kernel over the same row.
    in_one_row: bool


def reason_to_store(cost: Cost, demand: Demand) -> str | None:
    """Why storing pays, or None if it does not."""
    if cost.arithmetic <= CHEAP:
        return None
    if demand.uses > _MAX_USES:
        return f"it is read at {demand.uses} different indices"
    if demand.in_one_row and demand.repeats <= 4 and cost.arithmetic <= _PER_PASS:
        return None
    if demand.repeats > 1.5 * demand.uses and cost.arithmetic > _HIDDEN:
        return "it is costly, and is read under a broadcast"
    again = (min(demand.uses, demand.repeats) - 1) * cost.arithmetic
    again += (min(demand.kernels, demand.repeats) - 1) * (cost.streams - 1) * MEMORY
    if again < 2 * MEMORY:
        return None
    if demand.kernels > 1:
        return f"{demand.kernels} kernels read it"
    return f"it is read at {demand.uses} shifts"


class Estimates:
    """The cost of each vertex. Sets of vertices are bit masks, so that shared work counts once."""

    def __init__(self, graph: Graph, sizes: list[int], in_memory: set[int]) -> None:
        self._work: list[int] = []
        self._streams: list[int] = []
        self._by_cost = dict.fromkeys((CHEAP, DIVIDE, SLOW), 0)
        shifts = Counter(
            vertex.args[0]
            for number, vertex in enumerate(graph.vertices)
            if vertex.kind is VIEW and 4 * sizes[number] >= sizes[vertex.args[0]]
        )
        for number, vertex in enumerate(graph.vertices):
            bit = 1 << number
            own = _OWN_COST.get(vertex.kind, CHEAP)
            if vertex.kind is MAP:
                own = vertex.data.op.cost
            work, streams = bit, 0
            for arg in vertex.args:
                if arg < 0:
                    continue
                small = 4 * sizes[arg] <= sizes[number]
                # Counting the work behind what will be stored anyway would make all that follows
                # it look costly.
                if arg in in_memory or (
                    (small or shifts[arg] > 2) and self[arg].arithmetic > _HIDDEN
                ):
                    if vertex.kind is VIEW:
                        own = CHEAP
                    streams |= 0 if small else 1 << arg
                else:
                    work |= self._work[arg]
                    streams |= 0 if small else self._streams[arg]
            if own:
                self._by_cost[own] |= bit
            self._work.append(work)
            self._streams.append(streams)

    def __getitem__(self, number: int) -> Cost:
        work = self._work[number]
        arithmetic = sum(cost * (work & mask).bit_count() for cost, mask in self._by_cost.items())
        return Cost(arithmetic + CHEAP, self._streams[number].bit_count())


_OWN_COST = {FILL: 0, IOTA: 0, VIEW: 0, CONCAT: CHEAP, GATHER: DIVIDE, REDUCE: SLOW}
