"""`afjit.Array`: the interface of `numpy.ndarray`, over the funnel and the table."""

from __future__ import annotations

import copyreg
import operator
import sys
from collections.abc import Callable, Iterator
from opcode import opmap
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from afjit.arrays import apply, crossing, indexing, recording, records, table, temporaries, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.records import Records
from afjit.arrays.values import Value
from afjit.host import native
from afjit.ir.dtypes import DType, Shape

_ADD, _SUBTRACT, _MULTIPLY = map(apply.ufunc, (np.add, np.subtract, np.multiply))
_DIVIDE, _FLOOR, _MOD = map(apply.ufunc, (np.divide, np.floor_divide, np.remainder))
_POWER, _SQUARE, _SQRT, _INVERSE = map(apply.ufunc, (np.power, np.square, np.sqrt, np.reciprocal))
_AND, _OR, _XOR = map(apply.ufunc, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
_LEFT, _RIGHT, _INVERT = map(apply.ufunc, (np.left_shift, np.right_shift, np.invert))
_EQ, _NE, _LT = map(apply.ufunc, (np.equal, np.not_equal, np.less))
_LE, _GT, _GE = map(apply.ufunc, (np.less_equal, np.greater, np.greater_equal))
_NEGATIVE, _POSITIVE, _ABSOLUTE = map(apply.ufunc, (np.negative, np.positive, np.absolute))
_DIVMOD, _MATMUL = map(apply.ufunc, (np.divmod, np.matmul))
_OPERATORS = {op.original: op for op in (_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LT, _LE, _GT, _GE)}
_OLD_POWER = np.lib.NumpyVersion(np.__version__) < "2.3.0"
_ANY = table.routine(np.any)
_PYTHON = {
    getattr(np, ufunc): getattr(operator, f"__{name}__", divmod)
    for ufunc, name in zip(
        """add subtract multiply divide floor_divide remainder power left_shift right_shift matmul
        divmod bitwise_and bitwise_or bitwise_xor equal not_equal less less_equal greater
        greater_equal""".split(),
        """add sub mul truediv floordiv mod pow lshift rshift matmul divmod and or xor eq ne lt le
        gt ge""".split(),
    )
}
#: An array whose export was interrupted, and by what.
_refusal: list[Any] = []
#: From Python 3.14 on, reading a subscript is a binary operation, with this argument.
_LOAD, _BINARY, _BRACKETS = opmap.get("BINARY_SUBSCR"), opmap.get("BINARY_OP"), 26
_STORE, _SLICE, _CONSTANT = opmap["STORE_SUBSCR"], opmap["BUILD_SLICE"], opmap["LOAD_CONST"]
_with_a_library: list[Callable[[Any, Any, Any, bool], Any]] = []
_UPDATES = [f"__i{function.__name__.rstrip('_')}__" for function in _PYTHON.values()]


def _operate(op: Ufunc, a: Any, b: Any, other: Any) -> Any:
    """`a op b`, of which `other` may not be ours."""
    # Before any more names hold them.
    first, second = native.is_temporary(a), native.is_temporary(b)
    ours: Value = b if other is a else a
    if ours._storage is not None and op.arity == 2:
        result = recording.operated(op.native_signatures, a, b)
        if result is not None:
            return result
    if not (isinstance(other, Value) or native.is_number(other) or values.holdable(other)):
        handler = getattr(type(other), "__array_ufunc__", NotImplemented)
        python = _PYTHON[op.original]
        if handler is None or _outranks(other):
            return _with_a_library[0](python, a, b, other is a)
        plain = handler is NotImplemented or isinstance(other, np.ndarray)
        if plain and not isinstance(other, (list, tuple)):
            # Masked arrays, matrices, strings and the like: NumPy's operator knows their ways.
            if other is a and handler is NotImplemented and _updates_in_place(other):
                return _with_a_library[0](python, a, b, True)
            result = (
                python(a, crossing.snapshot(b)) if other is a else python(crossing.snapshot(a), b)
            )
            return values.take(result, True) if values.holdable(result) else result
    if op.arity != 2:
        return op.routine.call((a, b), None)
    return temporaries.operated(op, a, b, first, second)


def leave_other_types_to(operate: Callable[[Any, Any, Any, bool], Any]) -> None:
    """Name the function that applies an operator for which NumPy defers to the other operand."""
    _with_a_library[:] = [operate]


def _updates_in_place(other: object) -> bool:
    return any([hasattr(type(other), name) for name in _UPDATES])


def _outranks(other: Any) -> bool:
    if native.is_number(other) or hasattr(type(other), "__array_ufunc__"):
        return False
    return getattr(other, "__array_priority__", 0) > 0


def _update(op: Ufunc, array: Value, other: Any) -> Any:
    if array._scalar or (not isinstance(other, Value) and _outranks(other)):
        return NotImplemented
    return (
        op.routine.general((array, other, array), None)
        if other is None
        else apply.apply(op, array, other, array)
    )


def _power(array: Value, other: Any, out: Any) -> Any:
    """The short cuts of `ndarray.__pow__`, or None. They differ from `power` in a few values."""
    if _OLD_POWER and not array._scalar:
        return _old_power(array, other, out)
    if array._scalar or (type(other) is not int and type(other) is not float):
        return None
    if type(other) is int and other == 2:
        return apply.apply(_SQUARE, array, None, out)
    if other == (-1 if type(other) is int else 0.5) and values.dtype_of(array).kind in "fc":
        return apply.apply(_INVERSE if other < 0 else _SQRT, array, None, out)
    return None


def _old_power(array: Value, other: Any, out: Any) -> Any:
    """Before NumPy 2.3, any real scalar exponent counts, and leaves an inexact dtype as it is."""
    if isinstance(other, (Value, np.ndarray)) and not other.ndim:
        other = np.asarray(other)[()]
    if not isinstance(other, (int, float, np.integer, np.floating)):
        return None
    kind = values.dtype_of(array).kind
    if kind in "fc":
        if other == 0:
            return apply.apply(_POWER, array, 0, out)
        op = {1: _POSITIVE, -1: _INVERSE, 0.5: _SQRT, 2: _SQUARE}.get(float(other))
        return None if op is None else apply.apply(op, array, None, out)
    if other != 2:
        return None
    if kind in "iu" and out is None and isinstance(other, (float, np.floating)):
        array = array.astype(np.float64, "A")  # type: ignore[attr-defined]
    return apply.apply(_SQUARE, array, None, out)


def _exported(array: Value, for_good: bool) -> Any:
    """The ndarray whose buffer is the array's."""
    _refusal.clear()
    try:
        return crossing.share(array) if for_good else crossing.hand_over(array)
    except Exception:
        raise
    except BaseException as error:
        _refusal.append((ref(array), type(error)(*error.args)))
        raise


def _is_subscripting() -> bool:
    """Whether Python is in `a[k]` or `a[k] = v`, and so what has called us is C code of `a`."""
    try:
        frame = sys._getframe(0)
    except ValueError:
        return False
    code, place = frame.f_code.co_code, frame.f_lasti
    if code[place] == _STORE:
        # `items[i:j] = x` does iterate.
        return code[place - 2] != _SLICE and code[place - 2] != _CONSTANT
    return code[place] == _LOAD or (code[place] == _BINARY and code[place + 1] == _BRACKETS)


def _attribute(name: str) -> property:
    return property(table.method(f"get {name}"), table.method(f"set {name}"))


class Interface(Value):
    """A lazy array with the interface of `numpy.ndarray`."""

    __slots__ = ()
    __array_priority__ = 1.0

    @property
    def shape(self) -> Shape:
        return values.shape_of(self)

    @shape.setter
    def shape(self, shape: Any) -> None:
        table.method("set shape")(self, shape)

    @property
    def dtype(self) -> DType:
        return values.dtype_of(self)

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        table.method("set dtype")(self, dtype)

    @property
    def base(self) -> Any:
        return values.base_of(self)

    @property
    def itemsize(self) -> int:
        return values.dtype_of(self).itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        host, size = values.host_of(self), self.itemsize
        return (
            tuple([n * size for n in values.layout_of(self)[1]]) if host is None else host.strides
        )

    @property
    def T(self) -> Any:
        host = None if self._scalar else values.at_hand(self)
        if host is not None:
            return values.viewing(self, native.transposed(host))
        return self if self._scalar else self.transpose()

    def __len__(self) -> int:
        if self._host is not None:
            return native.length(self._host)
        shape = values.shape_of(self)
        if not shape:
            raise TypeError("len() of unsized object")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        rank = len(values.shape_of(self))
        if not rank:
            raise TypeError("iteration over a 0-d array")
        if rank > 1 and not records.policy.wanted and _is_subscripting():
            raise TypeError(
                "This object takes an afjit array of several axes for a tuple of indices. "
                "Index it with numpy.asarray(x), or use `afjit run`."
            )
        return indexing.Items(self)

    def __contains__(self, item: Any) -> bool:
        return bool(_ANY(self == item))

    def __getitem__(self, key: Any) -> Any:
        return indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.set_item(self, key, value)

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    def __add__(self, other: Any) -> Any:
        return _operate(_ADD, self, other, other)

    def __radd__(self, other: Any) -> Any:
        return _operate(_ADD, other, self, other)

    def __iadd__(self, other: Any) -> Any:
        return _update(_ADD, self, other)

    def __sub__(self, other: Any) -> Any:
        return _operate(_SUBTRACT, self, other, other)

    def __rsub__(self, other: Any) -> Any:
        return _operate(_SUBTRACT, other, self, other)

    def __isub__(self, other: Any) -> Any:
        return _update(_SUBTRACT, self, other)

    def __mul__(self, other: Any) -> Any:
        return _operate(_MULTIPLY, self, other, other)

    def __rmul__(self, other: Any) -> Any:
        return _operate(_MULTIPLY, other, self, other)

    def __imul__(self, other: Any) -> Any:
        return _update(_MULTIPLY, self, other)

    def __truediv__(self, other: Any) -> Any:
        return _operate(_DIVIDE, self, other, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _operate(_DIVIDE, other, self, other)

    def __itruediv__(self, other: Any) -> Any:
        return _update(_DIVIDE, self, other)

    def __floordiv__(self, other: Any) -> Any:
        return _operate(_FLOOR, self, other, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _operate(_FLOOR, other, self, other)

    def __ifloordiv__(self, other: Any) -> Any:
        return _update(_FLOOR, self, other)

    def __mod__(self, other: Any) -> Any:
        return _operate(_MOD, self, other, other)

    def __rmod__(self, other: Any) -> Any:
        return _operate(_MOD, other, self, other)

    def __imod__(self, other: Any) -> Any:
        return _update(_MOD, self, other)

    def __lshift__(self, other: Any) -> Any:
        return _operate(_LEFT, self, other, other)

    def __rlshift__(self, other: Any) -> Any:
        return _operate(_LEFT, other, self, other)

    def __ilshift__(self, other: Any) -> Any:
        return _update(_LEFT, self, other)

    def __rshift__(self, other: Any) -> Any:
        return _operate(_RIGHT, self, other, other)

    def __rrshift__(self, other: Any) -> Any:
        return _operate(_RIGHT, other, self, other)

    def __irshift__(self, other: Any) -> Any:
        return _update(_RIGHT, self, other)

    def __xor__(self, other: Any) -> Any:
        return _operate(_XOR, self, other, other)

    def __rxor__(self, other: Any) -> Any:
        return _operate(_XOR, other, self, other)

    def __ixor__(self, other: Any) -> Any:
        return _update(_XOR, self, other)

    def __matmul__(self, other: Any) -> Any:
        return _operate(_MATMUL, self, other, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _operate(_MATMUL, other, self, other)

    def __divmod__(self, other: Any) -> Any:
        return _operate(_DIVMOD, self, other, other)

    def __rdivmod__(self, other: Any) -> Any:
        return _operate(_DIVMOD, other, self, other)

    def __and__(self, other: Any) -> Any:
        return _operate(_AND, self, other, other)

    def __rand__(self, other: Any) -> Any:
        return _operate(_AND, other, self, other)

    def __iand__(self, other: Any) -> Any:
        return _update(_AND, self, other)

    def __or__(self, other: Any) -> Any:
        return _operate(_OR, self, other, other)

    def __ror__(self, other: Any) -> Any:
        return _operate(_OR, other, self, other)

    def __ior__(self, other: Any) -> Any:
        return _update(_OR, self, other)

    def __eq__(self, other: Any) -> Any:
        return _operate(_EQ, self, other, other)

    def __ne__(self, other: Any) -> Any:
        return _operate(_NE, self, other, other)

    def __lt__(self, other: Any) -> Any:
        return _operate(_LT, self, other, other)

    def __le__(self, other: Any) -> Any:
        return _operate(_LE, self, other, other)

    def __gt__(self, other: Any) -> Any:
        return _operate(_GT, self, other, other)

    def __ge__(self, other: Any) -> Any:
        return _operate(_GE, self, other, other)

    def __neg__(self) -> Any:
        return apply.apply(_NEGATIVE, self, None, None)

    def __pos__(self) -> Any:
        return apply.apply(_POSITIVE, self, None, None)

    def __abs__(self) -> Any:
        return apply.apply(_ABSOLUTE, self, None, None)

    def __invert__(self) -> Any:
        return apply.apply(_INVERT, self, None, None)

    def __pow__(self, other: Any, modulus: Any = None) -> Any:
        if modulus is not None:
            return NotImplemented
        result = _power(self, other, None)
        return _operate(_POWER, self, other, other) if result is None else result

    def __rpow__(self, other: Any, modulus: Any = None) -> Any:
        return _operate(_POWER, other, self, other)

    def __ipow__(self, other: Any) -> Any:  # type: ignore[misc]
        result = _power(self, other, self)
        return _update(_POWER, self, other) if result is None else result

    def __imatmul__(self, other: Any) -> Any:
        return table.method("__imatmul__")(self, other)

    def __bool__(self) -> bool:
        return bool(values.read(self))

    def __int__(self) -> int:
        return int(values.read(self))

    def __float__(self) -> float:
        return float(values.read(self))

    def __complex__(self) -> complex:
        return complex(values.read(self))

    def __index__(self) -> int:
        if (not self._scalar and values.shape_of(self)) or values.dtype_of(self).kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(values.read(self))

    def __repr__(self) -> str:
        return repr(values.read(self))

    def __str__(self) -> str:
        return str(values.read(self))

    def __format__(self, specification: str) -> str:
        return format(values.read(self), specification)

    def item(self, *index: Any) -> Any:
        return values.read(self).item(*index)

    def tolist(self) -> Any:
        return values.read(self).tolist()

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        # So it loads where afjit is not installed.
        return np.asarray, (values.read(self).copy("K"),)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if dtype is not None and dtype != self.dtype:
            if copy is False:
                raise ValueError("Unable to avoid copy while creating an array as requested.")
            return values.read(self).astype(dtype)
        return values.read(self).copy("K") if copy else crossing.hand_over(self)

    @property
    def __array_struct__(self) -> Any:
        # NumPy comes here if it got no buffer, and has then dropped the error, even a Ctrl-C.
        if _refusal and _refusal[0][0]() is self:
            raise _refusal.pop()[1]
        return crossing.hand_over(self).__array_struct__

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        # As in `scalar * array`, for a scalar of NumPy's.
        if len(inputs) == 2 and not kwargs and inputs[1] is self and native.is_number(inputs[0]):
            known: Ufunc = _OPERATORS.get(ufunc)  # type: ignore[assignment]
            if known is not None and method == "__call__":
                return _operate(known, inputs[0], self, inputs[0])
        for item in inputs + kwargs.get("out", ()):
            if not (isinstance(item, (Value, np.ndarray)) or native.is_number(item)):
                if hasattr(type(item), "__array_ufunc__"):
                    return NotImplemented
        op: Ufunc = apply.ufunc(ufunc)
        if method == "__call__":
            return op.call(inputs, kwargs or None)
        return getattr(op, method)(*inputs, **kwargs)

    __class_getitem__ = staticmethod(lambda item: values.array_class())
    __array_function__ = table.method("__array_function__")
    __array_namespace__ = table.method("__array_namespace__")
    __array_wrap__ = table.method("__array_wrap__")
    __bytes__ = table.method("__bytes__")
    __dlpack__ = table.method("__dlpack__")
    __dlpack_device__ = table.method("__dlpack_device__")
    __array_interface__ = _attribute("__array_interface__")
    __sycl_usm_array_interface__ = _attribute("__sycl_usm_array_interface__")
    __usm_ndarray__ = _attribute("__usm_ndarray__")
    _typ = _attribute("_typ")

    ctypes = _attribute("ctypes")
    data = _attribute("data")
    device = _attribute("device")
    flags = _attribute("flags")
    flat = _attribute("flat")
    imag = _attribute("imag")
    mT = _attribute("mT")
    real = _attribute("real")
    sycl_queue = _attribute("sycl_queue")
    to_numpy = _attribute("to_numpy")

    all = table.method("all", np.all)
    any = table.method("any", np.any)
    argmax = table.method("argmax", np.argmax)
    argmin = table.method("argmin", np.argmin)
    argpartition = table.method("argpartition", np.argpartition)
    argsort = table.method("argsort", np.argsort)
    cumprod = table.method("cumprod", np.cumprod)
    cumsum = table.method("cumsum", np.cumsum)
    diagonal = table.method("diagonal", np.diagonal)
    dot = table.method("dot", np.dot)
    max = table.method("max", np.max)
    mean = table.method("mean", np.mean)
    min = table.method("min", np.min)
    nonzero = table.method("nonzero", np.nonzero)
    prod = table.method("prod", np.prod)
    ravel = table.method("ravel", np.ravel)
    repeat = table.method("repeat", np.repeat)
    round = table.method("round", np.round)
    searchsorted = table.method("searchsorted", np.searchsorted)
    squeeze = table.method("squeeze", np.squeeze)
    std = table.method("std", np.std)
    sum = table.method("sum", np.sum)
    swapaxes = table.method("swapaxes", np.swapaxes)
    take = table.method("take", np.take)
    trace = table.method("trace", np.trace)
    var = table.method("var", np.var)

    astype = table.method("astype")
    byteswap = table.method("byteswap")
    choose = table.method("choose")
    clip = table.method("clip")
    compress = table.method("compress")
    conj = table.method("conj")
    conjugate = table.method("conjugate")
    copy = table.method("copy")
    dump = table.method("dump")
    dumps = table.method("dumps")
    fill = table.method("fill")
    flatten = table.method("flatten")
    getfield = table.method("getfield")
    partition = table.method("partition")
    put = table.method("put")
    reshape = table.method("reshape")
    resize = table.method("resize")
    setfield = table.method("setfield")
    setflags = table.method("setflags")
    sort = table.method("sort")
    to_device = table.method("to_device")
    tobytes = table.method("tobytes")
    tofile = table.method("tofile")
    transpose = table.method("transpose")
    view = table.method("view")


class ArrayType(type):
    """The class of `afjit.Array`."""

    def __new__(meta, name: str, bases: Any, names: Any, lazy: bool = False, **options: Any) -> Any:
        # C code reads a subclass's instances as ndarrays, so that is what they must be.
        if lazy or bases == (Interface,) and names.get("__module__") == "afjit":
            return type.__new__(meta, name, bases, names)
        bases = tuple([np.ndarray if base is Array else base for base in bases])
        return type(name, bases, names, **options)

    def __instancecheck__(cls, item: Any) -> bool:
        return type(cls).__subclasscheck__(cls, type(item))

    def __subclasscheck__(cls, other: Any) -> bool:
        if type.__subclasscheck__(cls, other):
            return True
        return cls is Array and issubclass(other, (np.ndarray, Records))

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.__new__(cls, *args, **kwargs)  # type: ignore[arg-type]


def _construct(cls: Any, *args: Any, **kwargs: Any) -> Any:
    if cls is not Array:
        return np.ndarray.__new__(cls, *args, **kwargs)
    return table.method("__new__")(*args, **kwargs)


def _reduce_class(cls: Any) -> Any:
    return (operator.getitem, ((np.ndarray,), 0)) if cls is Array else cls.__qualname__


if TYPE_CHECKING:
    Array = Interface
    Ours = Interface
else:
    #: For `isinstance`: an afjit array or lazy scalar, and no subclass of `numpy.ndarray`.
    Ours = Value
    Array = native.publish(Interface, ArrayType, _construct, _exported)
    copyreg.pickle(ArrayType, _reduce_class)
