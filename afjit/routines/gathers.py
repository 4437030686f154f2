"""Indexing with arrays of integers. Indices are checked at once, and the gather itself is lazy."""

import threading
from functools import lru_cache, partial
from math import prod
from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.arrays import calls, fallback, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.maps import choose
from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.base.settings import settings
from afjit.host import native
from afjit.ir import builders
from afjit.ir.dtypes import INT64, Shape
from afjit.ir.graph import FILL, GATHER, LEAF
from afjit.ir.layout import Layout
from afjit.ir.node import node
from afjit.ir.slicing import BASIC, index_layout, out_of_bounds
from afjit.routines import miniatures
from afjit.routines.miniatures import Miniature
from afjit.routines.views import permuted

#: Up to this many times the small-work limit, NumPy selects by a mask in less time than planning
#: takes us. A selection's length, and so its plan, is seldom the same twice.
_MODEST = 16


class _LastMask(threading.local):
    #: The last mask that this thread turned into indices, and those.
    known: tuple[Array, tuple[Array, ...]] | None = None


_last_mask = _LastMask()


def parse(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """Make each item of an index a basic one, an array or an ndarray."""
    items = []
    for item in key:
        if isinstance(item, Ours):
            if not values.is_mutable(item) and item.dtype.kind in "iu" and not tracing.here():
                item = to_integer(item)
        elif type(item) not in BASIC and not isinstance(item, np.ndarray):
            if hasattr(item, "__index__") and not isinstance(item, bool | np.bool_):
                item = to_integer(item)
            else:
                item = np.asarray(item)
                item = item if item.size else item.astype(np.intp)
        items.append(item)
    return tuple(items)


def lone_mask(key: tuple[Any, ...], rank: int) -> Any:
    """The mask, if `key` is an ndarray of flags and takes all of the axes that follow."""
    mask, *rest = key
    if not native.is_ndarray(mask) or mask.dtype.kind != "b" or mask.ndim + len(rest) > rank:
        return None
    return mask if all(type(item) is slice and item == slice(None) for item in rest) else None


def on_host(array: Array, key: tuple[Any, ...]) -> Any:
    totals.host_runs += 1
    hosts = tuple([values.read(item) if isinstance(item, Ours) else item for item in key])
    host, mask = values.read(array), lone_mask(hosts, array.ndim)
    result = None if mask is None else native.selected(host, mask)
    result = host[hosts] if result is None else result
    return values.take(result, fresh=True) if type(result) is np.ndarray else result


def picks_little(array: Array, key: tuple[Any, ...]) -> bool:
    """A quick test for small work: integers pick along the first axes, and not many of them."""
    shape: Shape = ()
    for item in key:
        if isinstance(item, Ours | np.ndarray) and item.dtype.kind != "b":
            if shape and item.shape != shape:
                return False
            shape = item.shape
        elif type(item) is not int:
            return False
    return len(key) <= array.ndim and values.is_small(prod(shape) * prod(array.shape[len(key) :]))


def _by_mask(array: Array, mask: Any) -> Any:
    """`array[mask]` on the host, or None where a gather by positions is better."""
    if tracing.active or not settings.host_below:
        return None
    values.realise([item for item in (array, mask) if isinstance(item, Ours)])
    hosts = values.read(array), values.read(mask) if isinstance(mask, Ours) else mask
    with observed("library", "mask"):
        result = native.selected(*hosts)
    if result is None:
        return None
    totals.library_calls["mask"] += 1
    return values.take(result, True)


def true_positions(mask: Any) -> tuple[Any, ...]:
    """`nonzero`, remembered for the last mask, since one mask often selects from many arrays."""
    if not isinstance(mask, Ours) or values.storage_of(mask) is None:
        return fallback.run(np.nonzero, (mask,), {}, library=True)
    # Holding its value makes a write to the mask give it a new node.
    mask = values.frozen(mask)
    known = _last_mask.known
    if known is None or values.parts(known[0]) != values.parts(mask):
        known = _last_mask.known = mask, fallback.run(np.nonzero, (mask,), {}, library=True)
    return known[1]


def check_mask(mask: Any, shape: tuple[int, ...], axis: int) -> None:
    for place, (extent, given) in enumerate(zip(shape[axis:], mask.shape), axis):
        # NumPy lets an empty axis of a mask stand for one of any length.
        if extent != given != 0:
            raise IndexError(
                f"boolean index did not match indexed array along axis {place}; size of axis is "
                f"{extent} but size of corresponding boolean axis is {given}"
            )


def checked(index: Any, axis: int, extent: int) -> Array:
    """An index array as int64 positions from 0. Raises IndexError if any is out of range."""
    index = fallback.as_array(index).copy("K")
    if tracing.here():
        return calls.deferred(
            "index check", partial(_check, axis, extent), [index], index.shape, INT64
        )
    if index.size and (index.dtype.kind == "i" or np.iinfo(index.dtype).max >= extent):
        low, high = _extremes(index)
        if high >= extent or low < -extent:
            raise out_of_bounds(high if high >= extent else low, axis, extent)
        if low < 0:
            index = index.astype(INT64)
            return fallback.as_array(choose(index < 0, index + extent, index))
    return index.astype(INT64, copy=False)


def _extremes(index: Array) -> tuple[int, int]:
    """Remembered with an array's memory, since a loop often gathers by the same indices."""
    node = values.node_of(index)
    if node.kind is LEAF and (known := node.data.extremes) and known[0] == index.dtype:
        return known[1:]
    ends = index.min(), index.max()
    values.realise([end for end in (index, *ends) if isinstance(end, Ours)])
    low, high = map(int, ends)
    if node.kind is LEAF:
        node.data.extremes, node.data.idle = (index.dtype, low, high), False
    return low, high


def _check(axis: int, extent: int, index: Any) -> Any:
    for end in map(int, (index.max(initial=0), index.min(initial=0))):
        if not -extent <= end < extent:
            raise out_of_bounds(end, axis, extent)
    return index.astype(INT64) % extent


@lru_cache(maxsize=1024)
def _result_order(
    source: Miniature, picks: tuple[tuple[int, Miniature], ...], start: int
) -> Shape | None:
    """The memory order of NumPy's result, whose picked axes come after `start` others."""
    places = [place for place, _ in picks]
    others = [place for place in range(len(source.shape)) if place not in places]
    result = source.zeros().transpose(places + others)[tuple([x.zeros() for _, x in picks])]
    count = result.ndim - len(others)
    axes = [*range(count, count + start), *range(count), *range(count + start, result.ndim)]
    return miniatures.order_of(result.transpose(axes))


def _turned(term: Array, order: Shape | None) -> Array:
    """An array that broadcasts to a result, with that result's axes in `order`."""
    return term if order is None else permuted(term[(None,) * (len(order) - term.ndim)], order)


def gather(array: Array, key: tuple[Any, ...], in_c_order: bool = False) -> Any:
    """`array[key]` for a parsed key with an array in it.

    A large result has NumPy's memory order, unless `in_c_order` is set.
    """
    is_array = [isinstance(item, Ours | np.ndarray) for item in key]
    arrays = [item for item, flag in zip(key, is_array) if flag]
    taken = sum(a.ndim if a.dtype.kind == "b" else 1 for a in arrays) + sum(
        not flag and item is not None and item is not ... for item, flag in zip(key, is_array)
    )
    unusual = any(a.dtype.kind not in "iub" or (a.dtype.kind == "b" and not a.ndim) for a in arrays)
    unusual |= any(type(item) is int and abs(item) >= 2**63 for item in key)
    if unusual or taken > array.ndim or sum(item is ... for item in key) > 1:
        return on_host(array, key)

    if len(key) == 1 and arrays[0].dtype.kind == "b":
        if (result := _by_mask(array, arrays[0])) is not None:
            return result

    # Every axis that an integer or an array picks from is first kept whole.
    basic: list[Any] = []
    picks: list[tuple[int, int, Any, bool]] = []
    axis = place = 0
    slots = []
    for slot, (item, flag) in enumerate(zip(key, is_array)):
        if item is None or item is ... or type(item) is slice:
            basic.append(item)
            count = array.ndim - taken if item is ... else 1
            axis, place = axis + (0 if item is None else count), place + count
            continue
        slots.append(slot)
        known = flag and item.dtype.kind == "b"
        if known:
            check_mask(item, array.shape, axis)
        for index in true_positions(item) if known else [item if flag else np.array(item)]:
            basic.append(slice(None))
            picks.append((place, axis, index, known))
            axis, place = axis + 1, place + 1

    whole = index_layout(values.strided(array), tuple(basic))[0]
    try:
        picked = builders.broadcast_shapes(*[index.shape for _, _, index, _ in picks])
    except ValueError:
        listed = " ".join(str(index.shape).replace(" ", "") for _, _, index, _ in picks)
        raise IndexError(
            f"shape mismatch: indexing arrays could not be broadcast together with shapes {listed}"
        ) from None
    places = [place for place, _, _, _ in picks]
    rest = [place for place in range(len(whole.shape)) if place not in places]
    start = places[0] if slots[-1] - slots[0] == len(slots) - 1 else 0
    shape = (
        *[whole.shape[p] for p in rest[:start]],
        *picked,
        *[whole.shape[p] for p in rest[start:]],
    )
    if values.is_small(prod(shape)) or not prod(shape) or not array.size:
        return on_host(array, key)

    order = None
    if len(shape) > 1 and not in_c_order:
        indices = tuple([(place, miniatures.of(index)) for place, _, index, _ in picks])
        order = _result_order(miniatures.of(whole), indices, start)
    modest = values.is_small(prod(shape) // _MODEST)
    if modest and order is None and len(key) == 1 == len(picks) and picks[0][3]:
        return fallback.run(np.take, (array, picks[0][2], 0), {}, library=True)

    array = values.frozen(array)
    base, layout = values.parts(array)
    whole = index_layout(layout, tuple(basic))[0]
    trailing = (..., *(None,) * (len(rest) - start))
    position: Any = None
    for place, axis, index, known in picks:
        term = (index if known else checked(index, axis, whole.shape[place]))[trailing]
        term = _turned(term, order)
        if whole.strides[place] != 1:
            term = term * whole.strides[place]
        position = term if position is None else position + term
    low = 0
    if rest:
        kept = whole.transposed(rest)
        ones, zeros = (1,) * len(picked), (0,) * len(picked)
        others = Layout(
            kept.shape[:start] + ones + kept.shape[start:],
            kept.strides[:start] + zeros + kept.strides[start:],
        )
        low = others.bounds()[0]
        others = others if order is None else others.transposed(order)
        position = position + values.owner(builders.positions(others._replace(offset=-low)))
    if whole.offset + low:
        position = position + (whole.offset + low)
    if order is not None:
        shape = tuple([shape[axis] for axis in order])
    if base.kind is FILL and base.dtype == array.dtype:
        return values.result_of(builders.fill(base.args[0], shape), order)
    if base.dtype != array.dtype:
        count = prod(base.shape) * base.dtype.itemsize // array.itemsize
        base = builders.select(base, Layout((count,), (1,)), array.dtype)
    positions = builders.stretch(values.node_of(fallback.as_array(position)), shape)
    return values.result_of(node(GATHER, None, (base, positions), shape, array.dtype), order)


def unchecked(table: Array, positions: Array) -> Array:
    """`table[positions]`, for a vector and int64 positions that are known to be in it."""
    operands = values.node_of(table), values.node_of(positions)
    return values.result_of(node(GATHER, None, operands, positions.shape, table.dtype))
