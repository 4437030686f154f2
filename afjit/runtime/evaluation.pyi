from collections.abc import Iterable

from afjit.ir.flatten import Flat
from afjit.ir.node import Node
from afjit.plan.description import Step

def eval_nodes(roots: Iterable[Node], to_read: bool = False, kernels: bool = False) -> None:
    """Compute `roots` together. Each is a leaf afterwards.

    `kernels` asks for the device's arithmetic, and `to_read` says that the host is waiting.
    """

def evaluate(root: Node) -> None:
    """Compute one node for the host, which is waiting."""

def steps_for(flat: Flat) -> list[tuple[Step, str]]:
    """The steps of a graph's plan, each with the tier that has it now, and why."""
