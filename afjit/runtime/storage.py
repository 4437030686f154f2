"""What holds a value for the user, and the policy that keeps pending work bounded."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from math import prod
from sys import getrefcount
from types import CodeType, FrameType
from typing import Any
from weakref import ref

from afjit.ir.dtypes import BOOL
from afjit.ir.node import FILL, IOTA, LEAF, UPDATE, Node
from afjit.planner.flatten import reachable
from afjit.runtime.buffer import MAX_PINNED_BYTES, growth
from afjit.runtime.counters import totals
from afjit.runtime.evaluation import eval_nodes
from afjit.runtime.execution import UNSHARED
from afjit.runtime.queue import lock
from afjit.runtime.settings import settings
from afjit.runtime.verification import note_line

#: A chain this deep is evaluated at a line where one was evaluated before, so that a loop is cut
#: at the same point of its body each time. One twice as deep is evaluated wherever it has got to.
SOFT_DEPTH = 448
#: A loop that updates its state in place is cut sooner, which shortens its first compile. A write
#: to part of an array ends a kernel anyway, so a cut there costs no fusion at all.
SOFT_DEPTH_AT_A_WRITE, SOFT_DEPTH_AT_A_PARTIAL_WRITE = 64, 48
_MAX_SITES = 4096
_NOT_THE_USERS = ("afjit.", "numpy.", "contextlib")
_MAX_LOOP_VARIABLES = 8


class Storage:
    """The current value of an array and of its views. A write gives it a new node."""

    __slots__ = ("_node", "__weakref__")

    _node: Any


class Policy:
    __slots__ = ("room", "sites", "first_site", "first_depth", "suspended")

    def __init__(self) -> None:
        #: How long `pending` may grow before it is pruned.
        self.room = 1024
        self.sites: set[Any] = set()
        #: Where a chain passed the soft limit. If it comes back there deeper, it is in a loop.
        self.first_site: Any = None
        self.first_depth = 0
        self.suspended = False


policy = Policy()
#: Every storage that may be pending.
pending: list[ref[Storage]] = []


def track(storage: Storage, soft: int = SOFT_DEPTH) -> None:
    """Note that `storage` has a new, pending node."""
    pending.append(ref(storage))
    if (
        storage._node.depth > soft
        or len(pending) > policy.room
        or totals.live_bytes > growth.mark
        or settings.verify
    ):
        review(storage, soft)


def pending_storages() -> list[Storage]:
    """Those that are alive and have work to do, oldest first."""
    with lock:
        count = len(pending)
        alive = {id(s): s for r in pending[:count] if (s := r()) is not None and _has_work(s._node)}
        pending[:count] = map(ref, alive.values())
        policy.room = 1024 + 2 * len(alive)
    return list(alive.values())


def _has_work(node: Node | None) -> bool:
    return node is not None and node.kind not in (LEAF, FILL, IOTA)


def user_frame() -> FrameType:
    """The innermost frame that is not afjit's own."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame


@lru_cache(maxsize=_MAX_SITES)
def _position(code: CodeType, offset: int) -> Any:
    """An instruction's place in the source. Its offset changes as the interpreter specialises."""
    if not hasattr(code, "co_positions"):  # Python 3.10, which does not specialise
        return offset
    return next(islice(code.co_positions(), offset // 2, None))


def review(storage: Storage, soft: int) -> None:
    if settings.verify:
        frame = user_frame()
        note_line(storage._node.serial, f"{frame.f_code.co_filename}:{frame.f_lineno}")
    if policy.suspended:
        return
    if storage._node.depth > soft:
        frame, depth = user_frame(), storage._node.depth
        site = frame.f_code, _position(frame.f_code, frame.f_lasti)
        if depth <= policy.first_depth or policy.first_site is None:
            policy.first_site, policy.first_depth = site, depth
        came_round = site == policy.first_site and depth > policy.first_depth
        if site in policy.sites or came_round or depth > 2 * soft:
            policy.first_site = None
            if len(policy.sites) >= _MAX_SITES:
                policy.sites.clear()
            policy.sites.add(site)
            _cut(storage, soft)
    if totals.live_bytes > growth.mark:
        _release_pinned_memory()
    elif len(pending) > policy.room:
        pending_storages()


def _cut(storage: Storage, soft: int) -> None:
    """Evaluate a long chain, with the loop's other variables and the summaries taken on the way."""
    size = prod(storage._node.shape)
    others = [other for other in pending_storages() if other is not storage]
    small = [other for other in others if 16 * prod(other._node.shape) <= size]
    deep = [other for other in others if other._node.depth > soft // 2]
    # The operand of the last operation is as deep, and is about to be dropped.
    deep = [other for other in deep if all(other._node is not arg for arg in storage._node.args)]
    _evaluate([storage, *small, *(deep if len(deep) <= _MAX_LOOP_VARIABLES else ())])


def _evaluate(storages: Iterable[Storage]) -> None:
    eval_nodes(sorted({storage._node for storage in storages}, key=lambda node: node.serial))


def _nbytes(node: Node) -> int:
    return prod(node.shape) * node.dtype.itemsize


def _release_pinned_memory() -> None:
    """Evaluate the storages whose graphs hold much more memory than their results would."""
    with lock:
        storages = pending_storages()
        uses = reachable([storage._node for storage in storages])
        probe = Node(LEAF, None, (), (), BOOL, 0)
        uses[probe] = 0
        del probe
        extra = {node: getrefcount(node) - uses[node] for node in uses if node.kind is LEAF}
        unheld = min(extra.values())
        dead = [node for node, count in extra.items() if count == unheld and node.data is not None]
        sizes = [0 if node.data.borrowed else node.data.nbytes for node in dead]
        chosen, everything = [], 0
        if sum(sizes) > MAX_PINNED_BYTES:
            masks = {node: 1 << place for place, node in enumerate(dead)}
            for node in sorted(uses, key=lambda node: node.serial):
                for arg in node.args:
                    if type(arg) is Node:
                        masks[node] = masks.get(node, 0) | masks.get(arg, 0)

            def pinned(mask: int) -> int:
                return sum(size for place, size in enumerate(sizes) if mask >> place & 1)

            for storage in storages:
                mask = masks.get(storage._node, 0)
                if pinned(mask) > 2 * _nbytes(storage._node):
                    chosen.append(storage)
                    everything |= mask
            if pinned(everything) <= 2 * sum(_nbytes(storage._node) for storage in chosen):
                chosen = []
            masks.clear()
            node = arg = None  # type: ignore[assignment]
        del uses, extra, dead
        _evaluate(chosen)
        growth.mark = totals.live_bytes + MAX_PINNED_BYTES // 2


def is_private(storage: Storage) -> bool:
    """Whether nothing but this storage can see its evaluated value."""
    return getrefcount(storage._node) == UNSHARED == getrefcount(storage._node.data)


def _reads(reader: Node, value: Node) -> bool:
    stack, seen = [reader], set()
    while stack:
        node = stack.pop()
        if node is value:
            return True
        # What was made before the value cannot need it.
        if type(node) is Node and node.serial > value.serial and node not in seen:
            seen.add(node)
            stack += node.args
    return False


def evaluate_for_writing(storage: Storage) -> None:
    """Evaluate a storage, with what else reads its value if that is less work than copying it."""
    with lock:
        readers = []
        if getrefcount(storage._node) > UNSHARED:
            others = [other for other in pending_storages() if other is not storage]
            readers = [other for other in others if _reads(other._node, storage._node)]
        # A pending write will be stored whatever happens, so it costs nothing to do it now.
        extra = sum(_nbytes(other._node) for other in readers if other._node.kind is not UPDATE)
        _evaluate([storage, *(readers if extra < _nbytes(storage._node) else ())])
