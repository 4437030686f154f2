"""What each name in `native.pyx` means."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from afjit.ir import layout as layouts
from afjit.ir.dtypes import Shape

EMPTY, ZEROS, ONES, EMPTY_LIKE, COPY, ROLL, CUMSUM, FLIP, RAVEL, RESHAPE = range(10)
ARANGE, LINSPACE, ARRAY, ASARRAY, SHAPE, NDIM, SIZE = range(10, 17)
CONCATENATE, WHERE, ASTYPE, EXTRACT = range(17, 21)
MATMUL, DOT, NORM, COUNT, ARGMAX, ARGMIN, ANY, ALL, SUM, MAX, MIN, MEAN = range(21, 33)

class Loops:
    """A ufunc of one result, called without NumPy's dispatch."""

    def __init__(self, ufunc: Any) -> None: ...
    def call(self, a: Any, b: Any, out: Any) -> Any:
        """The operands are ndarrays or numbers, and `b` is None if there is one."""

class Function:
    """A callable whose `call` is given None for no keywords."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any: ...

class Method(Function):
    """One that binds, as a Python function does."""

    def __get__(self, instance: Any, owner: Any = None) -> Any: ...

def quicken(cls: type) -> None:
    """Let Python call this kind of `Function` without packing its arguments first."""

def publish(cls: type, meta: type, new: Any, export: Any) -> Any:
    """`cls` as `afjit.Array`, with a metaclass, a `__new__`, and the buffer of `export(self)`."""

def use_buffer_method(cls: type) -> None:
    """Have Python call a class's `__buffer__`, as it does by itself from 3.12 on."""

def instance(base: type, cls: Any) -> Any:
    """A new object of a subclass of `base`, with no constructor called."""

def offer(array: Any) -> None:
    """Name an ndarray that is about to be dropped."""

def recycle() -> None:
    """If the one that was offered has no other use, keep the object for a new ndarray."""

def blank(shape: tuple[int, ...], dtype: Any) -> Any:
    """As `pooled`, for a shape and a kernel dtype."""

def pooled(nbytes: int) -> Any:
    """An ndarray of bytes, if possible in pages that have been touched before."""

def pooled_bytes() -> int:
    """How much the pool holds for reuse."""

def release(nbytes: int) -> None:
    """Give so many bytes of the pool back to the system."""

def replaced(items: Any, copy: Any, place: int, item: Any) -> Any:
    """A tuple with one item replaced. `copy` is what an earlier call made of `items`, or None."""

def size(array: Any) -> int: ...
def count(shape: Shape) -> int: ...
def clamped(number: int) -> int:
    """The nearest number that a C integer holds."""

def broadcast_size(a: Any, b: Any) -> int:
    """The size of a result of two operands, each an ndarray or not. They need not fit."""

def address(array: Any) -> int: ...
def is_ndarray(item: Any) -> bool: ...
def is_number(item: Any) -> bool: ...
def holdable(array: Any) -> bool:
    """Whether this is a plain ndarray of a type that kernels have."""

def is_fresh(array: Any) -> bool: ...
def is_writable(array: Any) -> bool: ...
def overlap(a: Any, b: Any) -> bool: ...
def shape(array: Any) -> Shape: ...
def length(array: Any) -> int: ...
def based_on(array: Any, base: Any, writable: bool) -> Any:
    """An ndarray over the same elements that keeps `base` alive, and so must `base` its memory."""

def window(memory: Any, dtype: Any, layout: Any) -> Any:
    """As in `afjit.ir.layout`, for a layout that is known to lie within the memory."""

def number_as(dtype: Any, number: Any) -> Any: ...
def transposed(array: Any) -> Any: ...
def get(array: Any, key: Any) -> Any:
    """`array[key]` for the commonest keys. For the others, None."""

def put(array: Any, key: Any, value: Any, limit: int) -> bool:
    """Do `array[key] = value`, if the key is a common one and picks fewer than `limit` elements."""

def rank(array: Any) -> int: ...
def element(array: Any, position: int) -> Any:
    """`array.flat[position]`, for a position that is known to be in range."""

def selected(array: Any, mask: Any) -> Any:
    """`array[mask]` in less time than NumPy takes, or None."""

def put_selected(array: Any, mask: Any, value: Any) -> bool:
    """Do `array[mask] = value` in less time than NumPy takes, or give False."""

def set_writable(array: object, writable: bool) -> None: ...
def direct(which: int, args: tuple[Any, ...], first: object = None) -> Any:
    """What one of NumPy's shortest functions gives for its plainest arguments, or None."""

def filled(which: int, given: object, limit: float) -> np.ndarray | None:
    """As `direct`, for `empty`, `zeros` or `ones` of a shape with fewer than `limit` elements."""

def reduced(which: int, array: np.ndarray, axis: object, keeps: bool) -> Any:
    """As `direct`, for a reduction with its `axis` and `keepdims`."""

def product(which: int, a: object, b: object) -> np.float64 | np.ndarray | None:
    """`matmul` or `dot` of plain vectors or small matrices, unless NumPy might warn of it."""

def is_view_of(item: object, array: np.ndarray) -> bool:
    """Whether it is an ndarray of the same dtype on some of the same memory."""

def is_set(variable: ContextVar[bool]) -> bool: ...
def swap_drawing(now: bool) -> bool:
    """Say whether this thread is inside a method of a random generator. Gives what held before."""

def rows_of(array: np.ndarray, key: object, limit: int) -> np.ndarray | None:
    """`array[key]` for lists or arrays of places on its first axes, if that is below `limit`."""

def put_element(array: np.ndarray, key: object, value: object) -> bool:
    """`array[key] = value`, if that is one element and a number that plainly fits."""

def put_flat(array: np.ndarray, key: int, value: object) -> bool:
    """As `put_element`, for `array.flat`."""

def put_rows(array: np.ndarray, key: object, value: object) -> bool:
    """`array[key] = value` for such a key, if the value has the very shape and type."""

def turn_off() -> None:
    """From now on leave loops, short calls, new ndarrays and their memory to NumPy's public API."""

def is_on() -> bool: ...
def as_bytes(array: np.ndarray) -> np.ndarray:
    """The memory of a C-contiguous ndarray."""

def layout_in(array: np.ndarray, start: int) -> layouts.Layout:
    """The layout of an ndarray in memory that begins at this address."""

def is_unheld(array: np.ndarray, holders: int) -> bool:
    """Whether so many references to an ndarray are the only way to its memory."""

def is_dense_array(array: np.ndarray) -> bool:
    """Whether it is in C order, aligned, writable and not empty."""

# For compiled modules only.
def is_complex(dtype: np.dtype) -> bool: ...
def is_in_c_order(array: np.ndarray) -> bool: ...
def is_temporary(item: object) -> bool:
    """Whether only the operator in progress holds it."""
