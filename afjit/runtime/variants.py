"""Second kernels for a very hot graph, with the integers that never changed as literals.

The compiler then keeps narrow integers in narrow lanes, and divides by multiplying. The bits are
the same, so these are used whenever they are ready.
"""

from typing import Any

from afjit.ir.node import Graph
from afjit.runtime import heat
from afjit.runtime.execution import Executable


class Variant:
    def __init__(self, general: Executable, scalars: list[Any]) -> None:
        self.general = general
        self.fixed = {n: scalar for n, scalar in enumerate(scalars) if scalar.dtype.kind in "iu"}
        self.heat = 0.0
        self.job: Any = None

    def choose(self, entry: Any, flat: Any) -> Executable:
        """The kernels for this evaluation of the entry's graph."""
        scalars = flat.scalars
        for number, scalar in list(self.fixed.items()):
            if scalars[number] != scalar:
                del self.fixed[number]
                self.heat, self.job = 0.0, None
        self.heat += entry.cost
        if self.job is None:
            if self.fixed and self.heat > 2 * (heat.KERNEL + heat.COMPILE * entry.operations):
                self._start(entry.graph(flat), entry.built_for)
            return self.general
        built = self.job.outcome
        if not isinstance(built, Executable) or built.device is not self.general.device:
            return self.general
        recipe = built.recipe
        for anchor in recipe.fixed:
            if flat.anchors[anchor] != recipe.anchors[anchor]:
                return self.general
        return built

    def _start(self, graph: Graph, wish: tuple[Any, ...]) -> None:
        from afjit.runtime import builder

        literals = tuple([(number, int(scalar)) for number, scalar in self.fixed.items()])
        self.job = builder.Job(graph._replace(literals=literals), builder.Wish(*wish), 0)
