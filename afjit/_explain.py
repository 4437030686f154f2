"""`afjit.explain`: the plan for some arrays, without running it."""

import html
from collections import Counter
from dataclasses import dataclass
from math import prod
from typing import Any

from afjit._control import roots_of
from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.ir.dtypes import Shape
from afjit.ir.flatten import flatten
from afjit.ir.graph import CALL, FILL, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, Graph, Vertex
from afjit.kernels.builder import program_of
from afjit.kernels.plan import Plan, Step, make_plan
from afjit.plan import description
from afjit.runtime.evaluation import steps_for
from afjit.runtime.queue import Queue, current
from afjit.runtime.whole_graphs import request_for


def name_of(vertex: Vertex) -> str:
    if vertex.kind is MAP:
        return vertex.data.op.name
    if vertex.kind is REDUCE and vertex.data.pick:
        return f"arg{vertex.data.op.name[:3]}"
    if vertex.kind is REDUCE or vertex.kind is SCAN:
        return f"{vertex.data.op.name}.{'reduce' if vertex.kind is REDUCE else 'accumulate'}"
    return vertex.data.name if vertex.kind is CALL else vertex.kind


def _typed(vertex: Vertex) -> str:
    return f"{vertex.dtype}{list(vertex.shape)}"


@dataclass(frozen=True)
class KernelReport:
    ops: tuple[str, ...]
    #: The index space, and the parallel axes and inner loops that it collapsed to.
    shape: Shape
    collapsed: Shape
    loops: tuple[Shape, ...]
    bytes_moved: int
    #: For each result: its type, and why fusion stopped there.
    stored: tuple[tuple[str, str], ...]
    source: str

    def __str__(self) -> str:
        loops = "".join(f", loop over {list(loop)}" for loop in self.loops)
        lines = [
            f"  ops:    {_counted(self.ops)}",
            f"  shape:  {list(self.shape)}, run as {list(self.collapsed)}{loops}",
            f"  moves:  {self.bytes_moved:,} bytes",
        ]
        return "\n".join(lines + _stores(self.stored))


@dataclass(frozen=True)
class StepReport:
    ops: tuple[str, ...]
    #: "interpreter", "kernel" or "NumPy", and why.
    tier: str
    reason: str
    #: The shape of each box of indices that it goes through.
    pieces: tuple[Shape, ...]
    #: For each result: its type, and why it is stored.
    stored: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        lines = [f"  ops:    {_counted(self.ops)}", f"  tier:   {self.tier}, because {self.reason}"]
        if self.pieces:
            largest, others = list(max(self.pieces, key=prod)), len(self.pieces) - 1
            lines.append(f"  shape:  {largest}{f', and {others} smaller pieces' * bool(others)}")
        return "\n".join(lines + _stores(self.stored))


def _counted(ops: tuple[str, ...]) -> str:
    return ", ".join(op if n == 1 else f"{op} x{n}" for op, n in Counter(ops).items()) or "copy"


def _stores(stored: tuple[tuple[str, str], ...]) -> list[str]:
    return [f"  stores: {kind}, because {why}" for kind, why in stored]


def _step_report(graph: Graph, step: description.Step, tier: str) -> StepReport:
    vertices = graph.vertices
    name, _, reason = tier.partition(": ")
    return StepReport(
        tuple(name_of(vertices[n]) for n in step.members if vertices[n].kind not in (VIEW, FILL)),
        name,
        reason,
        pieces=step.pieces,
        stored=tuple(
            (_typed(vertices[each.vertex]) + " in place" * (each.donor >= 0), each.reason)
            for each in step.outputs
        ),
    )


class Explanation:
    """`str()` is a report, and `to_dot()` a drawing.

    `steps` has a `StepReport` for each step of the plan, and `kernels` a `KernelReport` for each
    launch that stands in for those when kernels are asked for.
    """

    def __init__(
        self, steps: list[StepReport], plan: Plan | None, queue: Queue | None, heading: str
    ) -> None:
        self.steps, self._plan, self._heading = steps, plan, heading
        self._steps: list[tuple[str, KernelReport | None]] = []
        self.kernels: list[KernelReport] = []
        for step in plan.steps if plan else ():
            assert plan is not None and queue is not None
            if step.launch is None:
                vertex = plan.graph.vertices[step.results[0].vertex]
                self._steps.append(
                    (f"library call: {name_of(vertex)} gives {_typed(vertex)}", None)
                )
            else:
                self.kernels.append(_report(plan, step, queue))
                self._steps.append((f"kernel {len(self.kernels) - 1}", self.kernels[-1]))

    def _sections(self) -> list[tuple[str, StepReport | KernelReport | None]]:
        own = [(f"step {number}", step) for number, step in enumerate(self.steps)]
        return [*own, (self._heading, None), *self._steps]

    def __str__(self) -> str:
        return "\n".join(f"{title}\n{body}" if body else title for title, body in self._sections())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = []
        for title, report in self._sections():
            parts.append(f"<p><b>{html.escape(title)}</b></p>")
            if report:
                parts.append(f"<pre>{html.escape(str(report))}</pre>")
            if isinstance(report, KernelReport):
                source = f"<summary>source</summary><pre>{html.escape(report.source)}</pre>"
                parts.append(f"<details>{source}</details>")
        return f"<div>{''.join(parts)}</div>"

    def to_dot(self) -> str:
        """The graph in Graphviz's language, with a box around each kernel."""
        lines = ["digraph afjit {", "  node [shape=box, style=rounded];"]
        if self._plan is not None:
            vertices = self._plan.graph.vertices
            homes = {number: f"v{number}" for number in self._plan.leaves}
            lines += [
                f"  v{n} [label={_quoted(_typed(vertices[n]))}, style=filled];" for n in homes
            ]
            for place, (step, (title, _)) in enumerate(zip(self._plan.steps, self._steps)):
                stored = [result.vertex for result in step.results]
                computed = step.launch.lowered.computed if step.launch else []
                own = {number: f"k{place}v{number}" for number in (*computed, *stored)}
                lines.append(f"  subgraph cluster_{place} {{ label={_quoted(title)};")
                for number, name in own.items():
                    label = _quoted(name_of(vertices[number]), _typed(vertices[number]))
                    lines.append(
                        f"    {name} [label={label}{', style=bold' * (number in stored)}];"
                    )
                lines.append("  }")
                for number, name in own.items():
                    for arg in vertices[number].args:
                        while arg >= 0 and arg not in own | homes and vertices[arg].kind is VIEW:
                            (arg,) = vertices[arg].args
                        if source := own.get(arg) or homes.get(arg):
                            lines.append(f"  {source} -> {name};")
                homes |= {number: own[number] for number in stored}
        return "\n".join([*lines, "}"])


def _quoted(*lines: str) -> str:
    return '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in lines) + '"'


def _report(plan: Plan, step: Step, queue: Queue) -> KernelReport:
    assert step.launch is not None
    lowered, vertices = step.launch.lowered, plan.graph.vertices
    results = [vertices[result.vertex] for result in step.results]
    volume = prod(lowered.outer) * max(map(prod, lowered.inner), default=1)
    moved = sum(min(vertices[n].size, volume) * vertices[n].dtype.itemsize for n in step.inputs)
    for vertex in results:
        count = sum(region.size for region in vertex.data) if vertex.kind is UPDATE else vertex.size
        moved += count * vertex.dtype.itemsize
    last = results[-1]
    return KernelReport(
        tuple(
            name_of(vertices[n])
            for n in sorted(set(lowered.computed))
            if vertices[n].kind is not VIEW
        ),
        last.data[0].shape if last.kind is UPDATE else last.shape,
        lowered.outer,
        lowered.inner,
        moved,
        tuple((_typed(vertices[r.vertex]), plan.reasons[r.vertex]) for r in step.results),
        queue.backend.source(program_of(lowered.kernel, queue.device)),
    )


def explain(*arrays: Any) -> Explanation:
    """What evaluating these arrays together would run. Nothing is compiled or launched."""
    with lock:
        roots = [root for root in roots_of(arrays) if root.kind is not LEAF]
        if not roots:
            return Explanation([], None, None, "Nothing is pending: small work runs at once.")
        flat = flatten(roots)
        graph, wanted, moving, suits_kernels, is_custom = request_for(flat)
        stands_in = is_custom or (suits_kernels and settings.asks_for_kernels())
        steps = [
            _step_report(graph, step, "kernel: those below stand in for it" if stands_in else tier)
            for step, tier in steps_for(flat)
        ]
        queue = current()
        if queue is None:
            return Explanation(
                steps, None, None, "The numpy backend runs this work with no kernel."
            )
        graph = graph._replace(watches=graph.watches and queue.backend.can_watch)
        heading = f"Plan for {queue.backend.name} on {queue.device.name}"
        if not stands_in:
            heading += ", if kernels are asked for" if suits_kernels else ", for larger arrays"
        return Explanation(steps, make_plan(graph, wanted, queue.device, moving), queue, heading)


explain.__module__ = "afjit"
