"""The bytes in which the kernels of a whole graph note floating-point errors."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from afjit.ir.backend import DeviceError
from afjit.ir.graph import MAP
from afjit.ir.ops import Signature
from afjit.ir.sites import ERRORS, Site
from afjit.runtime import buffer as buffers, float_warnings
from afjit.runtime.buffer import Buffer
from afjit.runtime.queue import Queue, after_wait

#: For each operation that a kernel watches: the lines that asked for it.
Sources = tuple[tuple[tuple[Site, Signature], ...], ...]
_MOST_KEPT = 256
#: Bytes that are all zero but for launches in flight. Reusing them saves a GPU a transfer.
_kept: dict[tuple[Queue, Sources], Buffer] = {}


def for_launch(queue: Queue, sources: Sources) -> Buffer:
    """The flags for the next launch."""
    key = queue, sources
    if key not in _kept:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        _kept[key] = buffers.adopt(np.zeros(len(ERRORS) * len(sources), np.uint8))
        _kept[key].move_to(queue)
    return _kept[key]


def read_after_wait(queue: Queue, sources: Sources, flags: Buffer) -> None:
    after_wait.setdefault(queue, {})[flags] = partial(_warn, (queue, sources), flags)


def _warn(key: tuple[Queue, Sources], flags: Buffer) -> None:
    with suppress(DeviceError):
        if np.count_nonzero(raised := flags.on_host()):
            _kept.pop(key, None)
            float_warnings.give(_found(key[1], raised.reshape(-1, len(ERRORS)).tolist()))


def _found(sources: Sources, raised: Sequence[Sequence[int]]) -> list[float_warnings.Found]:
    return [
        (site.line, site, MAP, typed, sum(flag << bit for bit, flag in enumerate(errors)))
        for lines, errors in zip(sources, raised)
        for site, typed in lines
    ]
