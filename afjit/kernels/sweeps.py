"""The kernel for one group of a sweep's pieces, with NumPy's bits.

It does a range of indices, in **stages**. A stage is compiled code, or one of the interpreter's
loops for an operation that has NumPy's bits only there, such as `exp`. Values pass between stages,
and on to a reduction, through registers in scratch memory. `interpreter/kernels.h` runs the stages.
"""

from collections import defaultdict
from typing import NamedTuple

from afjit.ir.dtypes import DType
from afjit.ir.ops import DIVIDE
from afjit.ir.program import Program
from afjit.kernels import exact
from afjit.kernels.forms import FROM_MEMORY, Access, Group, Store, Value
from afjit.kernels.sweep_programs import Location, Staged, StageWriter

#: As in `interpreter/groups.h`.
_HEADER, _REGISTER = 64, 9280
#: A range has whole rows if they are this short, so that their length is a literal.
_SHORT_ROW = 32
#: In cycles: how long a turn of a compiled loop may wait for its own results.
_LONG_WAIT = 60

#: A piece, one of its instructions, and where that one's operands and its result are.
Call = tuple[int, int, tuple[Location, ...]]


class Recipe(NamedTuple):
    #: The elements of a unit.
    unit: int
    registers: int
    stages: tuple[Program | Call, ...]
    #: A piece, one of its stores, and the offset of the register that saves what that overwrites.
    saves: tuple[tuple[int, int, int], ...]
    folded: Location
    #: The last stage has no operation that can fail.
    ends_safely: bool


def lower(group: Group) -> Recipe | None:
    """None if there is nothing to compile."""
    recipe = _Staging(group).run()
    return recipe if any(isinstance(stage, Program) for stage in recipe.stages) else None


def _latency(value: Value) -> int:
    """Roughly, in cycles."""
    if value.signature is None:
        return 0
    return 15 if value.signature.op.cost >= DIVIDE else 3


class _Staging:
    """Puts each value in a stage. Compiled stages are even, and those of loops odd."""

    def __init__(self, group: Group) -> None:
        self.group, self.values = group, group.values
        self.unit = group.tail[-1] if group.tail and group.tail[-1] <= _SHORT_ROW else 1
        #: Of the values that a stage puts in memory, and of those that lie there anyway.
        self.locations: dict[int, Location] = {}
        self.spare: list[int] = []
        self.registers = 0
        self.stage_of: dict[int, int] = {}
        self.readers: dict[int, set[int]] = defaultdict(set)
        self._choose_stages()

    def _choose_stages(self) -> None:
        """A loop runs as early as it can, and all else as late, so that few values are kept.

        A stage also ends within a long run of values that each wait for the last, as several turns
        of a program's loop do. The processor overlaps the turns of a kernel only if they are short.
        """
        earliest: list[int] = []
        waits: list[int] = []
        ahead = self._waits_ahead()
        for number, value in enumerate(self.values):
            first = max([earliest[given] for given in value.inputs], default=0)
            before = [waits[given] for given in value.inputs if earliest[given] == first]
            wait = max(before, default=0) + _latency(value)
            if value.signature and not exact.is_exact(value.signature, self.group.numbers(value)):
                self.stage_of[number] = first + 1
                first, wait = first + 2, 0
            elif wait > _LONG_WAIT and ahead[number] > _LONG_WAIT // 2:
                self.stage_of[number] = first
                first, wait = first + 2, 0
            earliest.append(first)
            waits.append(wait)
        self.last = max(earliest)
        for store in self.group.stores:
            self.readers[store.value].add(self.last)
        if self.group.folded >= 0:
            self.readers[self.group.folded].add(self.last + 1)
        for number in reversed(range(len(self.values))):
            if self.readers[number]:
                self.stage_of.setdefault(number, min(self.readers[number]) // 2 * 2)
                for given in self.values[number].inputs:
                    self.readers[given].add(self.stage_of[number])

    def _waits_ahead(self) -> list[int]:
        """For each value, the cycles of the longest run of others that wait for it."""
        ahead = [0] * len(self.values)
        for number, value in reversed(list(enumerate(self.values))):
            for given in value.inputs:
                ahead[given] = max(ahead[given], ahead[number] + _latency(value))
        return ahead

    def register(self) -> int:
        if not self.spare:
            self.spare.append(_HEADER + self.registers * _REGISTER)
            self.registers += 1
        return self.spare.pop()

    def _in_place(self, access: Access, dtype: DType) -> Location:
        size = dtype.itemsize
        step = size if any(access.strides) else 0
        return access.buffer, access.offset * size, step, step

    def _place(self, number: int) -> bool:
        """Find memory for a value if another stage needs that. True if it has to be put there."""
        value, stage, readers = self.values[number], self.stage_of[number], self.readers[number]
        loops = [reader for reader in readers if reader % 2]
        if value.kind == "load" and self.group.is_dense(value.access):
            self.locations[number] = self._in_place(value.access, value.dtype)
            return False
        if value.kind == "number" and not self._is_read_whole(number):
            self.locations[number] = self._in_place(value.access, value.dtype)
            return False
        if not loops and (value.kind in FROM_MEMORY or readers == {stage}):
            return False
        self.locations[number] = self.group.buffers, self.register(), 0, value.dtype.itemsize
        return True

    def _is_read_whole(self, number: int) -> bool:
        """Only NumPy's loops take one number for all indices."""
        return number == self.group.folded or any(
            number in value.inputs and value.signature and value.signature.op.converts
            for reader, value in enumerate(self.values)
            if self.stage_of.get(reader, 0) % 2
        )

    def run(self) -> Recipe:
        group, saves = self.group, []
        stages: list[Program | Call] = []
        stores, may_stop = list(group.stores), True
        members = defaultdict(list)
        for number in sorted(self.stage_of):
            members[self.stage_of[number]].append(number)
        for stage in range(0, self.last + 1, 2):
            kept = list(filter(self._place, members[stage]))
            writing = StageWriter(Staged(group, self.unit, self.stage_of, self.locations), stage)
            if stage == self.last and stores:
                may_stop = any(map(writing.may_stop, members[stage]))
                saved = {s.origin: self.register() for s in stores if s.overwrites and may_stop}
                saves = [(*origin, offset) for origin, offset in saved.items()]
                stages.append(writing.program(members[stage], kept, stores, saved))
            elif kept:
                stages.append(writing.program(members[stage], kept, [], {}))
            self._free_after(stage)
            for number in members[stage + 1]:
                self._place_result(number, stores)
                operands = [self.locations[given] for given in self.values[number].inputs]
                stages.append((*group.origins[number], (*operands, self.locations[number])))
            self._free_after(stage + 1)
        folded = self.locations.get(group.folded, (group.buffers, 0, 0, 0))
        return Recipe(self.unit, self.registers, tuple(stages), tuple(saves), folded, not may_stop)

    def _place_result(self, number: int, stores: list[Store]) -> None:
        """A loop writes straight to an output, where that is in order and overwrites no input."""
        dtype = self.values[number].dtype
        for store in stores:
            if store.value == number and not store.overwrites and self.group.is_dense(store.access):
                self.locations[number] = self._in_place(store.access, dtype)
                stores.remove(store)
                return
        self.locations[number] = self.group.buffers, self.register(), 0, dtype.itemsize

    def _free_after(self, stage: int) -> None:
        for number, (buffer, offset, _, _) in self.locations.items():
            if buffer == self.group.buffers and max(self.readers[number]) == stage:
                self.spare.append(offset)
