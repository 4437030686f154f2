"""What holds a value for the user, and the policy that keeps pending work bounded."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any
from weakref import ref

import numpy as np

from afjit.base.counters import totals
from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.ir.dtypes import Integer
from afjit.ir.flatten import reachable
from afjit.ir.node import FILL, IOTA, LEAF, MAP, UPDATE, Held, Node
from afjit.runtime import buffer as buffers, heat
from afjit.runtime.buffer import MAX_PINNED_BYTES
from afjit.runtime.evaluation import eval_nodes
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
_CACHED_BYTES = 4 << 20


class Storage:
    """The current value of an array and of its views. A write gives it a new node."""

    __slots__ = ("node", "loans", "__weakref__")

    node: Node
    #: How many ndarrays can write to its memory. While one can, nothing else holds its node.
    loans: int

    def hold(self, node: Node) -> None:
        node.holds += 1
        former: Node = self.node
        self.node = node
        former.holds -= 1

    def is_private(self) -> bool:
        """Whether it is evaluated, and nothing else can see its value."""
        if self.node.kind is not LEAF or self.node.holds != 1:
            return False
        buffer: Held = self.node.data
        return buffer.holds == 1

    def size(self) -> int:
        return self.node.size

    def nbytes(self) -> int:
        return _nbytes(self.node)

    def is_pending(self) -> bool:
        return self.node.kind is not LEAF and self.node.kind is not FILL

    def __del__(self) -> None:
        self.node.holds -= 1


def storing(node: Node) -> Storage:
    node.holds += 1
    result: Storage = Storage.__new__(Storage)
    result.node, result.loans = node, 0
    return result


class Loan:
    """The base of an ndarray that writes to a storage's memory."""

    __slots__ = ("storage", "buffer")

    def __init__(self, storage: Storage) -> None:
        storage.loans += 1
        self.storage, self.buffer = storage, storage.node.data

    def __del__(self) -> None:
        self.storage.loans -= 1


class Policy:
    __slots__ = ("room", "sites", "first_site", "first_depth", "suspended")

    def __init__(self) -> None:
        #: How long `pending` may grow before it is pruned.
        self.room = 1024
        self.sites: set[Any] = set()
        #: Where a chain passed the soft limit. If it comes back there deeper, it is in a loop.
        self.first_site: Any = None
        self.first_depth = 0
        #: Nothing is evaluated unasked, and no value is looked at, as while a graph is traced.
        self.suspended = False


policy = Policy()
#: Every storage that may be pending.
pending: list[ref[Storage]] = []


def track(storage: Storage, soft: Integer) -> None:
    """Note that `storage` has a new, pending node."""
    pending.append(ref(storage))
    if (
        storage.node.depth > soft
        or len(pending) > policy.room
        or totals.live_bytes > totals.next_review
        or settings.verify
    ):
        review(storage, soft)


def catch_up(former: Node) -> None:
    """Evaluate the value that a write has just replaced, if it was left behind by other work.

    A running total that nobody reads would keep each turn's arrays, and push them out of cache.
    """
    if former.kind is MAP and former.holds and _nbytes(former) <= _CACHED_BYTES:
        if (
            former.serial < heat.clock.serial
            and former.passed_over is None
            and not policy.suspended
        ):
            eval_nodes([former])


def pending_storages() -> list[Storage]:
    """Those that are alive and have work to do, oldest first."""
    with lock:
        count = len(pending)
        alive: dict[Storage, Storage] = {}
        storage: Storage
        for reference in pending[:count]:
            storage = reference()  # type: ignore[assignment]
            if storage is not None and _has_work(storage.node):
                alive[storage] = storage
        pending[:count] = map(ref, alive.values())
        policy.room = 1024 + 2 * len(alive)
    return list(alive.values())


def _has_work(node: Node) -> bool:
    return node.kind not in (LEAF, FILL, IOTA)


def user_frame() -> FrameType:
    """The innermost frame that is not afjit's own."""
    frame = sys._getframe(0)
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
        note_line(storage.node.serial, f"{frame.f_code.co_filename}:{frame.f_lineno}")
    if policy.suspended:
        return
    if storage.node.depth > soft:
        frame, depth = user_frame(), storage.node.depth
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
    if totals.live_bytes > totals.next_review:
        _release_pinned_memory()
    elif len(pending) > policy.room:
        pending_storages()


def _cut(storage: Storage, soft: int) -> None:
    """Evaluate a long chain, with the loop's other variables and the summaries taken on the way."""
    size = storage.node.size
    others = [other for other in pending_storages() if other is not storage]
    small = [other for other in others if 16 * other.node.size <= size]
    deep = [other for other in others if other.node.depth > soft // 2]
    # The operand of the last operation is as deep, and is about to be dropped.
    deep = [other for other in deep if all(other.node is not arg for arg in storage.node.args)]
    _evaluate([storage, *small, *(deep if len(deep) <= _MAX_LOOP_VARIABLES else ())])


def _evaluate(storages: Iterable[Storage]) -> None:
    eval_nodes(sorted({storage.node for storage in storages}, key=lambda node: node.serial))


def _nbytes(node: Node) -> int:
    return node.size * node.dtype.itemsize


def _release_pinned_memory() -> None:
    """Evaluate the storages whose graphs hold much more memory than their results would."""
    with lock:
        storages = pending_storages()
        uses = reachable([storage.node for storage in storages])
        dead = [node for node in uses if node.kind is LEAF and node.holds == uses[node]]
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
                mask = masks.get(storage.node, 0)
                if pinned(mask) > 2 * _nbytes(storage.node):
                    chosen.append(storage)
                    everything |= mask
            if pinned(everything) <= 2 * sum(_nbytes(storage.node) for storage in chosen):
                chosen = []
            masks.clear()
        del uses, dead
        _evaluate(chosen)
        totals.next_review = totals.live_bytes + MAX_PINNED_BYTES // 2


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


def make_private(storage: Storage) -> None:
    """Evaluate a storage into memory that nothing else sees.

    What else reads its value is evaluated too, if that is less work than a copy.
    """
    with lock:
        if storage.node.kind is not FILL:
            readers = []
            if storage.node.holds > 1:
                others = [other for other in pending_storages() if other is not storage]
                readers = [other for other in others if _reads(other.node, storage.node)]
            # A pending write will be stored whatever happens, so it costs nothing to do it now.
            extra = sum([_nbytes(other.node) for other in readers if other.node.kind is not UPDATE])
            _evaluate([storage, *(readers if extra < _nbytes(storage.node) else ())])
        # Memory on loan cannot move. Only a race with the loan's start lets another hold it.
        if not storage.is_private() and not storage.loans:
            materialise(storage)


def materialise(storage: Storage) -> None:
    """Give a storage that is constant or evaluated new memory with its value."""
    with lock:
        node: Node = storage.node
        if node.kind is not FILL:
            buffer = buffers.copy_of(buffers.value_of(node))
        elif node.data and any(node.args[0].tobytes()):
            buffer, memory = buffers.blank(node.shape, node.dtype)
            memory[...] = node.args[0]
        else:
            buffer = buffers.adopt(np.zeros(node.shape, node.dtype))
        storage.hold(buffers.leaf(buffer, node.shape, node.dtype))
