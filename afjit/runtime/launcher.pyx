# cython: infer_types=True
"""Running one step as its kernel, on a CPU device that works in the host's own memory."""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset
from numpy cimport npy_int64, npy_intp

from afjit.base.counters cimport Totals

import numpy as np

from afjit.base import counters
from afjit.ir.backend import DeviceError

cnp.import_array()

cdef Totals totals = counters.totals

cdef enum:
    MAX_WORKERS = 64


@cython.final
cdef class Launcher:
    def __init__(self, backend, kernel, lowered):
        self.backend, self.kernel, self.lowered = backend, kernel, lowered
        self.stops = np.zeros(2 * MAX_WORKERS, np.int64)
        self.stops_memory = backend.wrap(self.stops.view(np.uint8))
        self.by_address, self.buffers = type(self.stops_memory.handle) is int, lowered.buffers
        sizes = [dtype.itemsize for dtype in lowered.program.scalars]
        self.scalars, self.parameters = tuple(zip(lowered.scalars, sizes)), bytearray(8 + sum(sizes) + -sum(sizes) % 8)

    cdef bint launch(self, char** addresses, int workers, list buffers) except -1:
        """Run it to its end, whatever interrupts the wait. False if the device did not take it.

        `rest` then has the ranges that it has left to the interpreter, or is NULL.
        """
        cdef npy_int64 items = min(workers, MAX_WORKERS)
        cdef char* place = self.parameters
        cdef npy_int64* stops = <npy_int64*>cnp.PyArray_DATA(<cnp.ndarray>self.stops)
        memcpy(place, &items, 8)
        place += 8
        for slot, size in self.scalars:
            memcpy(place, addresses[<int>slot], <int>size)
            place += <int>size
        memset(stops, 0, 16 * items)
        backend = self.backend
        if self.by_address:
            handles = [<size_t>addresses[<int>slot] for slot in self.buffers]
        else:
            memories = {buffers[slot]: None for slot in self.buffers}
            memories = {buffer: backend.wrap(buffer.host) for buffer in memories}
            handles = [memories[buffers[slot]].handle for slot in self.buffers]
        handles.append(self.stops_memory.handle)
        before = backend.accepted
        try:
            backend.launch(self.kernel, handles, bytes(self.parameters), [items], [1])
            backend.wait()
        except BaseException as error:
            if backend.accepted == before and isinstance(error, (DeviceError, MemoryError)):
                return False
            if backend.accepted == before or isinstance(error, DeviceError):
                raise
            self.interruption = error
            while not _has_waited(backend):
                pass
        totals.launches += 1
        self.rest = NULL
        for item in range(items):
            if stops[2 * item]:
                self._note_rest(items)
                break
        return True

    cdef take_interruption(self):
        error, self.interruption = self.interruption, None
        return error

    cdef _note_rest(self, int workers):
        """This is no Python function, so that no signal's handler can come between the two tiers."""
        cdef list ranges = []
        cdef Py_ssize_t first, last, rows, row, chunks, length, width, stopped
        for item in range(workers):
            stopped = self.stops[2 * item]
            for number in range(stopped - 1, len(self.lowered.lines) if stopped else -1):
                pieces, rows, row, chunks, length, width = self.lowered.lines[number]
                first = self.stops[2 * item + 1] if number == stopped - 1 else item * rows * chunks // workers
                last = (item + 1) * rows * chunks // workers
                for piece in pieces if first < last else ():
                    ranges += [piece] + [(line // chunks * row + line % chunks * length) * width for line in (first, last)]
        self.ranges = np.array([len(ranges) // 3] + ranges, np.intp)
        self.rest = <npy_intp*>cnp.PyArray_DATA(<cnp.ndarray>self.ranges)


cdef bint _has_waited(backend) except -1:
    try:
        backend.wait()
    except DeviceError:
        raise
    except BaseException:
        return False
    return True
