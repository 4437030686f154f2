# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""Filling arrays with the numbers of NumPy's bit generators.

Each `out` is a vector whose elements are side by side. `together` is `blocks.together`.
"""

cimport numpy as cnp
from libc.string cimport memcpy
from numpy cimport ndarray, npy_int64, npy_intp, npy_uint32, npy_uint64

from functools import partial

from afjit.interpreter.blocks import together
from afjit.base.threads import cores, lock

cdef extern from "streams.h" nogil:
    enum:
        WORDS
    ctypedef struct Stream:
        int twisted, has_half, position
        npy_uint64 state[2]
        npy_uint64 increment[2]
        npy_uint32 half
        npy_uint32* key
    void* numpy_normal
    void skip_long_words(Stream* stream, npy_uint64 count)
    void fill_uniform(Stream* stream, double* out, npy_intp count, double low, double width)
    void fill_singles(Stream* stream, float* out, npy_intp count)
    void fill_integers(Stream* stream, npy_int64* out, npy_intp count, npy_int64 low, npy_uint32 width)
    void fill_disc(Stream* stream, double* out, npy_intp count)
    void fill_normals(Stream* stream, double* out, npy_intp count, double mean, double deviation)
    void disc_to_normals(double* out, npy_intp count, double mean, double deviation)
    void uniform_to_exponential(double* out, npy_intp count, double scale)
    void learn_layers(size_t function)

cnp.import_array()

#: Numbers that pay for waking a thread, if each takes a logarithm; and if it does not.
cdef npy_intp _SLOW_SHARE = 1 << 15, _QUICK_SHARE = 1 << 17


cdef _in_parts(function, ndarray out, npy_intp share):
    """Call `function(part, start)` on all cores, for parts that start at even places."""
    cdef npy_intp size = len(out), count = 1 if size < 2 * share else min(cores(), size // share)
    if count == 1:
        return function(out, 0)
    starts = [size * n // count // 2 * 2 for n in range(count)]
    with lock:
        together([partial(function, out[a:b], a) for a, b in zip(starts, [*starts[1:], size])])


def _to_normals(double mean, double deviation, ndarray part, start):
    with nogil:
        disc_to_normals(<double*>part.data, part.shape[0], mean, deviation)


def _to_exponential(double scale, ndarray part, start):
    with nogil:
        uniform_to_exponential(<double*>part.data, part.shape[0], scale)


cdef class Source:
    """A copy of the `state` of a PCG64 or an MT19937. `save` writes back where it has got to."""

    cdef Stream stream
    cdef dict state

    def __init__(self, dict state):
        self.state, inner = state, state["state"]
        self.stream.twisted = "key" in inner
        if self.stream.twisted:
            if not 0 <= inner["pos"] <= WORDS:
                raise ValueError("The position of this MT19937 is outside its key.")
            self.stream.position = inner["pos"]
            memcpy(self.stream.key, (<ndarray?>inner["key"]).data, 4 * WORDS)
        else:
            self.stream.state[0], self.stream.state[1] = divmod(inner["state"], 2**64)
            self.stream.increment[0], self.stream.increment[1] = divmod(inner["inc"], 2**64)
            self.stream.has_half, self.stream.half = state["has_uint32"], state["uinteger"]

    def save(self):
        inner = self.state["state"]
        if self.stream.twisted:
            # NumPy reads the key item by item, which a list does soonest.
            inner.update(pos=self.stream.position, key=[self.stream.key[n] for n in range(WORDS)])
        else:
            inner["state"] = int(self.stream.state[0]) << 64 | int(self.stream.state[1])
            self.state.update(has_uint32=self.stream.has_half, uinteger=self.stream.half)
        return self.state

    def uniform(self, ndarray out, double low, double width):
        if self.stream.twisted:
            with nogil:
                fill_uniform(&self.stream, <double*>out.data, out.shape[0], low, width)
        else:
            _in_parts(partial(self._uniform_from, low, width), out, _QUICK_SHARE)
            skip_long_words(&self.stream, out.shape[0])

    def _uniform_from(self, double low, double width, ndarray part, npy_intp start):
        cdef Stream ahead = self.stream
        with nogil:
            skip_long_words(&ahead, start)
            fill_uniform(&ahead, <double*>part.data, part.shape[0], low, width)

    def singles(self, ndarray out):
        with nogil:
            fill_singles(&self.stream, <float*>out.data, out.shape[0])

    def integers(self, ndarray out, npy_int64 low, npy_uint32 width):
        cdef npy_int64 wide[1024]
        cdef npy_intp start = 0, count
        cdef bint narrow = out.itemsize == 4
        with nogil:
            while narrow and start < out.shape[0]:
                count = min(1024, out.shape[0] - start)
                fill_integers(&self.stream, wide, count, low, width)
                for n in range(count):
                    (<cnp.npy_int32*>out.data)[start + n] = wide[n]
                start += count
            if not narrow:
                fill_integers(&self.stream, <npy_int64*>out.data, out.shape[0], low, width)

    def normals(self, ndarray out, double mean, double deviation, size_t numpys_own):
        """As a `Generator` draws them, given the address of `random_standard_normal`."""
        if numpy_normal == NULL:
            learn_layers(numpys_own)
        with nogil:
            fill_normals(&self.stream, <double*>out.data, out.shape[0], mean, deviation)

    def legacy_normals(self, ndarray out, double mean, double deviation):
        """An even number of them."""
        with nogil:
            fill_disc(&self.stream, <double*>out.data, out.shape[0])
        _in_parts(partial(_to_normals, mean, deviation), out, _SLOW_SHARE)

    def legacy_exponential(self, ndarray out, double scale):
        self.uniform(out, 0, 1)
        _in_parts(partial(_to_exponential, scale), out, _SLOW_SHARE)
