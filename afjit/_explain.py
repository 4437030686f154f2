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
from afjit.ir.node import CALL, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, Vertex
from afjit.kernels.plan import Plan, Step, make_plan
from afjit.runtime.builder import program_of
from afjit.runtime.evaluation import entry_for
from afjit.runtime.queue import Queue, current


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
        ops = ", ".join(op if n == 1 else f"{op} x{n}" for op, n in Counter(self.ops).items())
        loops = "".join(f", loop over {list(loop)}" for loop in self.loops)
        lines = [
            f"  ops:    {ops or 'copy'}",
            f"  shape:  {list(self.shape)}, run as {list(self.collapsed)}{loops}",
            f"  moves:  {self.bytes_moved:,} bytes",
        ]
        return "\n".join(lines + [f"  stores: {kind}, because {why}" for kind, why in self.stored])


class Explanation:
    """`str()` is a report, `kernels` has a `KernelReport` for each launch, `to_dot()` a drawing."""

    def __init__(self, plan: Plan | None, queue: Queue | None, heading: str) -> None:
        self._plan, self._heading = plan, heading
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

    def __str__(self) -> str:
        steps = [f"{title}\n{report}" if report else title for title, report in self._steps]
        return "\n".join([self._heading, *steps])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [f"<p>{html.escape(self._heading)}</p>"]
        for title, report in self._steps:
            parts.append(f"<b>{html.escape(title)}</b>")
            if report:
                source = f"<summary>source</summary><pre>{html.escape(report.source)}</pre>"
                parts.append(f"<pre>{html.escape(str(report))}</pre><details>{source}</details>")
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
            return Explanation(None, None, "Nothing is pending: small work runs in NumPy at once.")
        flat = flatten(roots)
        queue, entry = current(), entry_for(flat)
        if queue is None:
            return Explanation(None, None, "The numpy backend runs this work with no kernel.")
        heading = f"Plan for {queue.backend.name} on {queue.device.name}"
        if entry.work < settings.host_below and not entry.custom:
            heading += ", though NumPy will run work this small"
        plan = make_plan(entry.graph(flat), entry.wanted, queue.device, entry.moving)
        return Explanation(plan, queue, heading)


explain.__module__ = "afjit"
