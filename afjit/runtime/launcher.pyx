# cython: infer_types=True, cdivision=True
"""Running one step as its kernel. The interpreter's threads each launch a share of the work-items."""

cimport cython
cimport numpy as cnp
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from numpy cimport npy_int64, npy_intp, npy_uint64

from afjit.base.counters cimport Totals
from afjit.interpreter cimport blocks
from afjit.plan.plans cimport Step, Steps, bytes_of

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


cdef char* _output(Step* step, char** addresses, int number) noexcept:
    for slot in range(step.slot_count):
        if step.slots[slot].vertex == step.outputs[number].vertex and step.slots[slot].anchor < 0:
            return addresses[slot]
    return NULL


cdef npy_uint64 _digest(Steps* plan, Step* step, char** addresses) noexcept:
    cdef npy_uint64 total = 0, word
    cdef npy_intp size, start
    for number in range(step.output_count):
        memory, size = _output(step, addresses, number), bytes_of(plan.graph.vertices + step.outputs[number].vertex)
        for start in range(0, size, 8):
            word = 0
            if start + 8 <= size:
                memcpy(&word, memory + start, 8)
            else:
                memcpy(&word, memory + start, size - start)
            word = (word + <npy_uint64>start) * 0x9E3779B97F4A7C15ULL
            total += word ^ (word >> 32)
    return total


cdef npy_intp _move_donors(Steps* plan, Step* step, char** addresses, char* saved, bint back) noexcept:
    """Copy the inputs that a step overwrites, to `saved` or back, unless that is NULL. Gives their bytes."""
    cdef npy_intp total = 0
    for number in range(step.output_count):
        if step.outputs[number].donor >= 0:
            memory, size = _output(step, addresses, number), bytes_of(plan.graph.vertices + step.outputs[number].vertex)
            if saved != NULL:
                memcpy(memory if back else saved + total, saved + total if back else memory, size)
            total += size
    return total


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

    cdef bint rehearse(self, Steps* plan, Step* step, char** addresses, int workers) except -1:
        """Run it and undo that. True if it ran to its end, so that the interpreter's results can be compared."""
        cdef char* saved = <char*>malloc(_move_donors(plan, step, addresses, NULL, False) + 1)
        if saved == NULL:
            return False
        _move_donors(plan, step, addresses, saved, False)
        try:
            has_ended = self.launch(step, addresses, workers) and self.rest == NULL
            self.digest = _digest(plan, step, addresses)
        finally:
            _move_donors(plan, step, addresses, saved, True)
            free(saved)
        return has_ended

    cdef void compare(self, Steps* plan, Step* step, char** addresses) noexcept:
        self.is_checked = self.digest == _digest(plan, step, addresses)
        self.is_wrong = not self.is_checked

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
