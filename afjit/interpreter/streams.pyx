# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""Filling arrays with the numbers of NumPy's bit generators.

Each `out` is in C order. A method gives the array that has the numbers: `out`, or one like it.

Most draws cannot be shared among threads. But a loop repeats its draws, so once one has been seen
to follow another, a helper makes it ahead from a copy of the stream. It is used if the program does
ask for it, with its generator in that very state.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport copysign
from libc.string cimport memcmp, memcpy
from numpy cimport ndarray, npy_int64, npy_intp, npy_uint32, npy_uint64

from afjit.interpreter cimport blocks

from functools import partial

from afjit.base.threads import cores_of_late, lock
from afjit.host.native import blank
from afjit.interpreter.blocks import together

cdef extern from "streams.h" nogil:
    enum:
        WORDS, UNIFORM, SINGLES, INTEGERS, NARROW_INTEGERS, NORMALS, DISC
    ctypedef struct Stream:
        int twisted, has_half, position
        npy_uint64 state[2]
        npy_uint64 increment[2]
        npy_uint32 half
        npy_uint32* key
    void* numpy_normal
    void skip_long_words(Stream* stream, npy_uint64 count)
    void fill_uniform(Stream* stream, double* out, npy_intp count, double low, double width)
    ctypedef struct Draw:
        Stream stream
        int kind
        char* out
        npy_intp count
        double location, scale
        npy_int64 low
    void make_draw(void* job) noexcept
    void disc_to_normals(double* out, npy_intp count, double mean, double deviation)
    void uniform_to_exponential(double* out, npy_intp count, double scale)
    void learn_layers(size_t function)

cnp.import_array()

#: Numbers that pay for waking a thread, if each takes a logarithm; and if it does not.
cdef npy_intp _SLOW_SHARE = 1 << 15, _QUICK_SHARE = 1 << 17
#: The most bytes that are drawn ahead.
cdef npy_intp _MOST_AHEAD = 8 << 20


cdef _in_parts(function, ndarray out, npy_intp share):
    """Call `function(part, start)` on all cores, for parts that start at even places."""
    out = out.reshape(-1)
    cdef npy_intp size = len(out), count = 1 if size < 2 * share else min(cores_of_late(), size // share)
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


@cython.final
cdef class Order:
    """A draw, with its array and the stream that it starts from."""

    cdef Draw draw
    cdef Stream start
    cdef ndarray out
    #: Its kind, its parameters, and the shape and type of its array.
    cdef tuple key
    cdef bint is_sent

    def __dealloc__(self):
        if self.is_sent:
            blocks.call_back()


cdef Order _order(tuple key, Stream* stream, ndarray out):
    cdef Order order = Order()
    order.draw.kind, order.draw.location, order.draw.scale, order.draw.low = key[:4]
    order.draw.out, order.draw.count = out.data, cnp.PyArray_SIZE(out)
    order.draw.stream = order.start = stream[0]
    order.key, order.out = key, out
    return order


#: The draw that is being made ahead; and the key of the last draw, and where its stream ended.
cdef Order _ahead = None
cdef tuple _last_key = None
cdef Stream _last_end
#: By the key of a draw: that of the one which last came straight after it.
cdef dict _followers = {}
#: How many draws had been made ahead when they were asked for.
hits = 0


cdef Order _from_ahead(tuple key, Stream* stream):
    global _ahead, hits
    cdef Order order = _ahead
    if order is None:
        return None
    cdef bint fits = order.key == key and not memcmp(&order.start, stream, sizeof(Stream))
    if _ahead is not order or (not fits and blocks.is_ahead()):
        return None
    _ahead, order.is_sent = None, False
    if not blocks.call_back() or not fits:
        return None
    hits += 1
    return order


cdef _look_ahead(Order done):
    global _ahead, _last_key, _last_end
    if len(_followers) > 256:
        _followers.clear()
    if _last_key is not None and not memcmp(&_last_end, &done.start, sizeof(Stream)):
        _followers[_last_key] = done.key
    else:
        _followers.pop(_last_key, None)
    _last_key, _last_end = done.key, done.draw.stream
    key = _followers.get(done.key)
    if key is None or key[5] > _MOST_AHEAD or cores_of_late() < 2:
        return
    cdef Order order = _order(key, &done.draw.stream, blank(key[6], key[7]))
    if _ahead is None and blocks.send_ahead(make_draw, &order.draw):
        _ahead, order.is_sent = order, True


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

    cdef ndarray _serially(self, int kind, ndarray out, double location=0, double scale=0, npy_int64 low=0):
        # The two zeros are equal, and give other normals.
        cdef tuple key = (kind, location, scale, low, copysign(1, location), out.nbytes, (<object>out).shape, out.dtype)
        cdef Order order = _from_ahead(key, &self.stream)
        if order is None:
            order = _order(key, &self.stream, out)
            with nogil:
                make_draw(&order.draw)
        self.stream = order.draw.stream
        _look_ahead(order)
        return order.out

    def uniform(self, ndarray out, double low, double width):
        if self.stream.twisted:
            return self._serially(UNIFORM, out, low, width)
        _in_parts(partial(self._uniform_from, low, width), out, _QUICK_SHARE)
        skip_long_words(&self.stream, out.size)
        return out

    def _uniform_from(self, double low, double width, ndarray part, npy_intp start):
        cdef Stream ahead = self.stream
        with nogil:
            skip_long_words(&ahead, start)
            fill_uniform(&ahead, <double*>part.data, part.shape[0], low, width)

    def singles(self, ndarray out):
        return self._serially(SINGLES, out)

    def integers(self, ndarray out, npy_int64 low, npy_uint32 width):
        return self._serially(NARROW_INTEGERS if out.itemsize == 4 else INTEGERS, out, 0, width, low)

    def normals(self, ndarray out, double mean, double deviation, size_t numpys_own):
        """As a `Generator` draws them, given the address of `random_standard_normal`."""
        if numpy_normal == NULL:
            learn_layers(numpys_own)
        return self._serially(NORMALS, out, mean, deviation)

    def legacy_normals(self, ndarray out, double mean, double deviation):
        """An even number of them."""
        out = self._serially(DISC, out)
        _in_parts(partial(_to_normals, mean, deviation), out, _SLOW_SHARE)
        return out

    def legacy_exponential(self, ndarray out, double scale):
        out = self.uniform(out, 0, 1)
        _in_parts(partial(_to_exponential, scale), out, _SLOW_SHARE)
        return out
