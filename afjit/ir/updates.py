"""Making the node for a write. Writes to the components of an array become one update.

`f[..., 0] = g(x); f[..., 1] = h(x)` is then one pass over `x` and `f`. A second write to a region
replaces the first, and its value reads the first one's value in place of the array.
"""

from typing import Any

from afjit.ir import builders, node as nodes
from afjit.ir.layout import Layout, contiguous, may_overlap
from afjit.ir.node import LEAF, UPDATE, VIEW, Node

#: The most regions in one update. Each is at least that share of the array.
MAX_REGIONS = 32


def is_component(size: Any, total: Any) -> bool:
    """Whether a write of `size` of `total` elements may merge with the next."""
    return size * MAX_REGIONS >= total


def written(old: Node, region: Layout, value: Node) -> Node:
    """`old` with `value` at `region`, for the one storage that is about to let go of `old`."""
    regions: tuple[Any, ...] = (region,)
    args: tuple[Any, ...] = (old, value)
    if _can_join(old, region, value) and _redirect_views(old, value):
        place = old.data.index(region) if region in old.data else len(old.data)
        regions = old.data[:place] + regions + old.data[place + 1 :]
        args = old.args[: place + 1] + (value,) + old.args[place + 2 :]
        base: Node = args[0]
        if len(regions) * value.size == old.size and base.kind is not LEAF:
            args = (builders.fill(old.dtype.type(0), old.shape, False),) + args[1:]
    return nodes.node(UPDATE, regions, args, old.shape, old.dtype)


def _can_join(old: Node, region: Layout, value: Node) -> bool:
    if old.kind is not UPDATE or not is_component(value.size, old.size):
        return False
    first: Node = old.args[1]
    if first.shape != value.shape or first.dtype != old.dtype or value.dtype != old.dtype:
        return False
    return region in old.data or _is_apart(region, old.data)


def _is_apart(layout: Any, regions: tuple[Any, ...]) -> bool:
    for region in regions:
        if may_overlap(layout, region):
            return False
    return True


def _redirect_views(update: Node, value: Node) -> bool:
    """Have `value` read what an update was made from, if nothing else then needs the update."""
    views = _views_of(update, value) if update.holds > 1 else []
    if update.holds != 1 + len(views):
        return False
    view: Node
    for view in views:
        if view.dtype != update.dtype:
            return False
        if view.data not in update.data and not _is_apart(view.data, update.data):
            return False
    for view in views:
        if view.data in update.data:
            view.redirect(update.args[1 + update.data.index(view.data)], contiguous(view.shape))
        else:
            view.redirect(update.args[0], view.data)
    return True


def _views_of(base: Node, reader: Node) -> list[Any]:
    """The views of `base` that `reader` needs. What was made before `base` has none."""
    stamp, found, views = nodes.new_stamp(), [reader], []
    node: Node
    operand: Node
    for node in found:
        for arg in node.args:
            if isinstance(arg, Node):
                operand = arg
                if operand is base and node.kind is VIEW:
                    views.append(node)
                elif operand.serial > base.serial and operand.visit(stamp):
                    found.append(operand)
    return views
