"""Second kernels for a very hot graph, with the integers that never changed as literals.

The compiler then keeps narrow integers in narrow lanes, and divides by multiplying. The bits are
the same, so these are used whenever they are ready.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from afjit.ir.graph import Bindings, Graph
from afjit.kernels import background
from afjit.runtime.launching import Executable

#: Operations on elements that take twice as long as building a kernel does.
WORTH_BUILDING = 1e9


class Variant:
    def __init__(
        self,
        general: Executable,
        graph: Graph,
        scalars: list[np.generic],
        build: Callable[[Graph], Executable | str],
    ) -> None:
        self.general, self._graph, self._build = general, graph, build
        self._fixed = {n: int(x) for n, x in enumerate(scalars) if isinstance(x, np.integer)}
        self._work = 0.0
        #: Empty until the build that was asked for has ended.
        self._built: list[Executable | str] | None = None

    def choose(self, bindings: Bindings, elements: int) -> Executable:
        """The kernels for this evaluation of the graph."""
        for number, value in list(self._fixed.items()):
            if bindings.scalars[number] != value:
                del self._fixed[number]
                self._work, self._built = 0.0, None
        self._work += elements * len(self._graph.vertices)
        if self._built is None and self._fixed and self._work > WORTH_BUILDING:
            self._built = []
            graph = self._graph._replace(literals=tuple(self._fixed.items()))
            background.submit(partial(self._build_into, self._built, graph))
        built = self._built[0] if self._built else None
        if not isinstance(built, Executable) or built.device is not self.general.device:
            return self.general
        recipe = built.recipe
        fits = all(bindings.anchors[anchor] == recipe.anchors[anchor] for anchor in recipe.fixed)
        return built if fits else self.general

    def _build_into(self, place: list[Executable | str], graph: Graph) -> None:
        place.append(self._build(graph))
