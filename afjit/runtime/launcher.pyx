# cython: infer_types=True, cdivision=True
"""Running one step as its kernel. The interpreter's threads each launch a share of the work-items."""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset
from numpy cimport npy_int64, npy_intp

from afjit.base.counters cimport Totals
from afjit.interpreter cimport blocks
from afjit.plan.plans cimport Step

import numpy as np

from afjit.base import counters

cnp.import_array()

cdef Totals totals = counters.totals

cdef enum:
    MOST_ITEMS = 1024

#: Where each work-item has stopped. One kernel runs at a time.
cdef npy_int64 _stops[2 * MOST_ITEMS]


cdef void _run_item(void* job, int worker, npy_intp item) noexcept nogil:
    cdef Launch* how = <Launch*>job
    cdef size_t first = item, one = 1
    if how.enqueue(how.queues[worker], how.kernel, 1, &first, &one, &one, 0, NULL, NULL):
        how.stops[2 * item] = 1


@cython.final
cdef class Launcher:
    def __init__(self, entry, kernel, lowered):
        self.kernel, self.lines, self.buffers = kernel, lowered.lines, lowered.buffers
        self.how.set_argument, self.how.enqueue = <SetArgument><size_t>entry.set_argument, <Enqueue><size_t>entry.enqueue
        self.how.kernel, self.how.stops, self.queue_count = <void*><size_t>entry.kernel, _stops, min(len(entry.queues), 64)
        for n in range(self.queue_count):
            self.how.queues[n] = <void*><size_t>entry.queues[n]
        sizes = [dtype.itemsize for dtype in lowered.program.scalars]
        self.scalars = tuple(zip(lowered.scalars, sizes))
        self.argument = bytearray(8 * len(self.buffers) + 16 + sum(sizes) + (8 - sum(sizes) % 8) % 8)

    cdef bint launch(self, Step* step, char** addresses, int workers) except -1:
        """False if the device did not take it. Else `rest` has the ranges that it has left, or is NULL."""
        workers = min(workers, self.queue_count)
        cdef npy_int64 items = min(blocks.tasks_of(step, &workers), MOST_ITEMS)
        cdef char* start = self.argument
        cdef char* place = start
        for slot in self.buffers:
            memcpy(place, addresses + <int>slot, 8)
            place += 8
        memcpy(place, &self.how.stops, 8)
        memcpy(place + 8, &items, 8)
        place += 16
        for slot, size in self.scalars:
            memcpy(place, addresses[<int>slot], <int>size)
            place += <int>size
        if self.how.set_argument(self.how.kernel, 0, len(self.argument), start):
            return False
        memset(_stops, 0, 16 * items)
        blocks.share(step, _run_item, &self.how, items, workers)
        totals.launches += 1
        self.rest = NULL
        for item in range(items):
            if _stops[2 * item]:
                self._note_rest(items)
                break
        return True

    cdef _note_rest(self, npy_intp items):
        """This is no Python function, so that no signal's handler can come between the two tiers."""
        cdef list ranges = []
        cdef Py_ssize_t first, last, rows, row, chunks, length, width, stopped
        for item in range(items):
            stopped = _stops[2 * item]
            for number in range(stopped - 1, len(self.lines) if stopped else -1):
                pieces, rows, row, chunks, length, width = self.lines[number]
                first = max(item * rows * chunks // items, _stops[2 * item + 1] if number == stopped - 1 else 0)
                last = (item + 1) * rows * chunks // items
                for piece in pieces if first < last else ():
                    ranges += [piece] + [(line // chunks * row + line % chunks * length) * width for line in (first, last)]
        self.ranges = np.array([len(ranges) // 3] + ranges, np.intp)
        self.rest = <npy_intp*>cnp.PyArray_DATA(<cnp.ndarray>self.ranges)
