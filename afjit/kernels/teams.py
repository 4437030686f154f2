"""How the work-items that share a long loop put their results together.

A team that is a sub-group shuffles. Any other is a whole work-group, and meets in local memory
under the rules at the top of `ir/program.py`.
"""

from collections.abc import Callable, Sequence
from functools import partial

from afjit.ir.dtypes import BOOL, DType
from afjit.ir.program import Barrier, Exchange, If, Lane, LocalLoad, LocalStore
from afjit.kernels.statements import Fold, State, Writer

#: How many lanes' values one lane reads from local memory.
_FAN = 16


class Team:
    def __init__(self, writer: Writer, lanes: int, shuffles: bool) -> None:
        self.writer, self.lanes, self.shuffles = writer, lanes, shuffles
        self.lane = writer.let(Lane())
        #: Arrays with an element for each lane. They are large, so reductions take turns with them.
        self._staging: dict[tuple[DType, int], int] = {}

    def reduce(self, fold: Fold, state: State) -> State:
        """Give every lane the combination of all lanes' states."""
        writer = self.writer
        if self.shuffles:
            for bit in range(self.lanes.bit_length() - 1):
                theirs = [writer.let(Exchange(x, 1 << bit), writer.dtypes[x]) for x in state]
                state = fold.combine(state, theirs)
            return state
        # The result may be used in any later loop, so its arrays are written only this once.
        parts = min(self.lanes, _FAN)
        final = [writer.local_array(writer.dtypes[name], parts) for name in state]
        if self.lanes == parts:
            self._store(final, self.lane, state)
        else:
            staging = [self._stage(writer.dtypes[name], place) for place, name in enumerate(state)]
            self._store(staging, self.lane, state)
            writer.body.append(Barrier())
            with writer.inside(partial(If, f"{self.lane} < {parts}")):
                places = [f"{self.lane} + {start}" for start in range(0, self.lanes, parts)]
                self._store(final, self.lane, self._pairwise(fold, staging, places))
        writer.body.append(Barrier())
        return self._pairwise(fold, final, [str(place) for place in range(parts)])

    def scan(self, value: str, carry: str, combine: Callable[[str, str], str]) -> str:
        """`carry` combined with the values up to this lane's. `carry` then takes in all of them."""
        writer, dtype = self.writer, self.writer.dtypes[value]
        length = min(self.lanes, _FAN)
        runs = self.lanes // length
        given, prefixes = (writer.local_array(dtype, self.lanes) for _ in range(2))
        self._store([given], self.lane, [value])
        writer.body.append(Barrier())
        # The first lanes each scan one run of neighbours.
        with writer.inside(partial(If, f"{self.lane} < {runs}")):
            total = None
            for step in range(length):
                place = f"{self.lane} * {length} + {step}"
                element = self._load(given, place)
                total = element if total is None else combine(total, element)
                self._store([prefixes], place, [total])
        writer.body.append(Barrier())
        before = writer.let(carry, dtype)
        for end in range(length - 1, self.lanes, length):
            writer.assign(carry, combine(carry, self._load(prefixes, str(end))))
            past = writer.let(f"{self.lane} > {end}", BOOL)
            before = writer.apply("where", past, carry, before)
        return combine(before, self._load(prefixes, self.lane))

    def _stage(self, dtype: DType, place: int) -> int:
        if (dtype, place) not in self._staging:
            self._staging[dtype, place] = self.writer.local_array(dtype, self.lanes)
        return self._staging[dtype, place]

    def _store(self, arrays: Sequence[int], place: str, state: State) -> None:
        self.writer.body += [LocalStore(array, place, name) for array, name in zip(arrays, state)]

    def _load(self, array: int, place: str) -> str:
        return self.writer.let(LocalLoad(array, place), self.writer.local_arrays[array][0])

    def _pairwise(self, fold: Fold, arrays: Sequence[int], places: list[str]) -> State:
        states: list[State] = [[self._load(array, place) for array in arrays] for place in places]
        while len(states) > 1:
            states = [fold.combine(*pair) for pair in zip(states[::2], states[1::2])]
        return states[0]
