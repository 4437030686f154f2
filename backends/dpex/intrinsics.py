"""What printed kernels call besides Python's operators and numba's types.

numba-dpex's own arrays take five arguments each and wrap negative indices, its math functions
are few and widen float32, and its local memory needs a newer dpctl than it can run with.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from afjit.backends.dpex.numba_types import (
    GLOBAL_MEMORY,
    LOCAL_MEMORY,
    Complex,
    Pointer,
    from_parts,
    parts_of,
)

_WORK_GROUP, _SUB_GROUP = 2, 3
_ACQUIRE_RELEASE_LOCAL_MEMORY = 0x108
_INT = ir.IntType(32)
_MANGLED = {"float": "f", "double": "d", "i32": "i", "i64": "l"}
_MATH = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2
    expm1 fabs floor fma fmax fmin fmod hypot ldexp lgamma log log10 log1p log2 logb pow rint sin
    sinh sqrt tan tanh trunc"""

#: The globals of a printed kernel.
NAMES: dict[str, Any] = {}

Typed = tuple[Any, Callable[..., Any]] | None


def _exported(typer: Callable[..., Typed]) -> Callable[..., Typed]:
    NAMES[typer.__name__] = intrinsic(target="spirv")(typer)
    return typer


def _spirv(builder: Any, name: str, result: Any, arguments: Sequence[Any], *attributes: str) -> Any:
    """Call a function that llvm-spirv translates to one instruction."""
    name, inputs = f"__spirv_{name}", [argument.type for argument in arguments]
    mangled = f"_Z{len(name)}{name}{''.join(_MANGLED[str(input_)] for input_ in inputs)}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, inputs), mangled
    )
    function.calling_convention = "spir_func"
    for attribute in ("nounwind", *attributes):
        function.attributes.add(attribute)
    return builder.call(function, arguments)


def _math(name: str) -> Any:
    def typer(typing: Any, *operands: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = cgutils.unpack_tuple(builder, values[0])
            return _spirv(builder, f"ocl_{name}", values[0].type, values, "readnone")

        return operands[0](types.StarArgTuple.from_types(operands)), emit

    typer.__name__ = name
    return _exported(typer)


for _name in _MATH.split():
    _math(_name)


@_exported
def select(typing: Any, condition: Any, chosen: Any, other: Any) -> Typed:
    """A conditional expression with no branch. Its type is that of `chosen`."""
    own = types.unliteral(chosen)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        test, *sides = values
        if not isinstance(own, Complex):
            return builder.select(test, *sides)
        # Before SPIR-V 1.4, one condition cannot select a vector.
        parts = zip(*(parts_of(builder, side) for side in sides))
        return from_parts(builder, [builder.select(test, *pair) for pair in parts])

    return own(types.boolean, own, own), emit


@_exported
def bitcast(typing: Any, value: Any, target: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target.dtype))

    return target.dtype(value, target), emit


@_exported
def quotient(typing: Any, dividend: Any, divisor: Any) -> Typed:
    """Integer division that rounds towards zero and checks nothing."""
    own = types.unliteral(dividend)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (builder.sdiv if own.signed else builder.udiv)(*values)

    return own(own, own), emit


@_exported
def popcount(typing: Any, value: Any) -> Typed:
    return value(value), lambda context, builder, signature, values: builder.ctpop(values[0])


def _complex(typing: Any, real: Any, imag: Any) -> Typed:
    return Complex(real)(real, real), lambda _, builder, __, values: from_parts(builder, values)


NAMES["complex"] = intrinsic(target="spirv")(_complex)


def _words(context: Any, builder: Any, buffer: Any, index: Any, element: Any) -> list[Any]:
    """Pointers to an element's parts. NumPy aligns a complex number only as far as those."""
    pair = isinstance(element, Complex)
    word = context.get_data_type(element.part if pair else element)
    if isinstance(buffer.type, ir.PointerType):
        start = builder.bitcast(buffer, word.as_pointer(buffer.type.addrspace))
    else:
        start = builder.inttoptr(buffer, word.as_pointer(GLOBAL_MEMORY))
    if not pair:
        return [builder.gep(start, [index], inbounds=True)]
    first = builder.gep(start, [builder.mul(index, index.type(2), flags=["nsw"])], inbounds=True)
    return [first, builder.gep(first, [index.type(1)], inbounds=True)]


def _load(context: Any, builder: Any, buffer: Any, index: Any, element: Any) -> Any:
    words = [builder.load(word) for word in _words(context, builder, buffer, index, element)]
    if element == types.boolean:
        return cgutils.is_not_null(builder, words[0])
    return from_parts(builder, words) if len(words) == 2 else words[0]


@_exported
def load(typing: Any, buffer: Any, index: Any, element: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load(context, builder, values[0], values[1], element.instance_type)

    return element.instance_type(buffer, types.int64, element), emit


@_exported
def load_if(typing: Any, buffer: Any, index: Any, element: Any, guard: Any) -> Typed:
    """Under a false guard, zero with no access."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once_value(
            builder, context.get_constant_null(element.instance_type)
        )
        with builder.if_then(values[3]):
            builder.store(
                _load(context, builder, values[0], values[1], element.instance_type), result
            )
        return builder.load(result)

    return element.instance_type(buffer, types.int64, element, types.boolean), emit


@_exported
def store(typing: Any, buffer: Any, index: Any, element: Any, value: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words, parts = (
            _words(context, builder, values[0], values[1], element.instance_type),
            [values[3]],
        )
        if element.instance_type == types.boolean:
            parts = [builder.zext(values[3], ir.IntType(8))]
        elif len(words) == 2:
            parts = parts_of(builder, values[3])
        for part, word in zip(parts, words):
            builder.store(part, word)

    return types.void(buffer, types.int64, element, element.instance_type), emit


def _position(builder: Any, kind: str, dimension: Any) -> Any:
    return _spirv(builder, f"BuiltIn{kind}InvocationId", ir.IntType(64), [dimension], "readnone")


@_exported
def global_id(typing: Any, dimension: Any) -> Typed:
    if not isinstance(dimension, types.IntegerLiteral):
        return None
    constant = _INT(dimension.literal_value)
    return types.int64(dimension), lambda _, builder, *rest: _position(builder, "Global", constant)


@_exported
def local_id(typing: Any) -> Typed:
    return types.int64(), lambda _, builder, *rest: _position(builder, "Local", _INT(0))


@_exported
def barrier(typing: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        operands = [_INT(_WORK_GROUP), _INT(_WORK_GROUP), _INT(_ACQUIRE_RELEASE_LOCAL_MEMORY)]
        _spirv(builder, "ControlBarrier", ir.VoidType(), operands, "convergent", "noduplicate")

    return types.void(), emit


@_exported
def shuffle(typing: Any, value: Any, distance: Any) -> Typed:
    """What lane `own lane ^ distance` of the sub-group holds. Takes 32 or 64 bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_INT(_SUB_GROUP), *values]
        name = "GroupNonUniformShuffleXor"
        return _spirv(builder, name, values[0].type, operands, "convergent", "noduplicate")

    own = types.unliteral(value)
    return own(own, types.int32), emit


@_exported
def local_array(typing: Any, number: Any, length: Any, element: Any) -> Typed:
    """One of the work-group's own arrays, for `load` and `store`."""
    if not all(isinstance(known, types.IntegerLiteral) for known in (number, length)):
        return None
    pair = isinstance(element.instance_type, Complex)
    word = element.instance_type.part if pair else element.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"local{number.literal_value}"
        array = builder.module.globals.get(name)
        if array is None:
            kind = ir.ArrayType(context.get_data_type(word), length.literal_value * (1 + pair))
            array = cgutils.add_global_variable(builder.module, kind, name, LOCAL_MEMORY)
            array.linkage, array.initializer = "internal", kind(ir.Undefined)
        return builder.bitcast(array, context.get_value_type(signature.return_type))

    return Pointer(LOCAL_MEMORY)(number, length, element), emit
