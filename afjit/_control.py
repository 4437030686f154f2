"""Starting pending work by hand, and counting what has run."""

from collections import Counter
from dataclasses import fields
from typing import Any

from afjit.arrays import tracing, values
from afjit.arrays.arguments import arrays_in
from afjit.arrays.values import Value
from afjit.base.counters import Stats, totals
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir.graph import FILL
from afjit.ir.node import Node
from afjit.runtime.evaluation import eval_nodes


def stats() -> Stats:
    """A snapshot of the running totals."""
    found = Stats(**{each.name: getattr(totals, each.name) for each in fields(Stats)})
    found.library_calls, found.fallbacks = Counter(found.library_calls), Counter(found.fallbacks)
    found.pool_bytes += native.pooled_bytes()
    return found


def roots_of(arrays: tuple[Any, ...]) -> list[Node]:
    """The nodes that evaluating these arrays, or lists of them, computes."""
    roots: dict[Node, None] = {}
    for array in arrays_in(arrays, []):
        storage = values.storage_of(array) if isinstance(array, Value) else None
        if storage is not None and storage.node.kind is not FILL:
            roots[storage.node] = None
    return list(roots)


def eval(*arrays: Any) -> None:
    """Launch the pending work of these arrays together. Does not wait for it."""
    with lock:
        # A traced function is evaluated as a whole, when it is replayed.
        if not tracing.active:
            eval_nodes(roots_of(arrays), kernels=True)
