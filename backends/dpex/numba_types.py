"""The types of kernel variables that numba lacks, or holds in a way that the driver mishandles."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.datamodel import models
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic
from numba_dpex.core.descriptor import dpex_kernel_target

GLOBAL_MEMORY, LOCAL_MEMORY = 1, 3


class Pointer(types.Type):
    """A buffer that is passed as a pointer, and not as an address in an integer."""

    def __init__(self, space: int) -> None:
        super().__init__(f"pointer_into_{space}")
        self.space = space


class Complex(types.Type):
    """A vector of two parts. Intel's vectoriser crashes on a loop that carries numba's struct."""

    def __init__(self, part: Any) -> None:
        super().__init__(f"complex_of_{part}")
        self.part = part


@infer_getattr
class _Parts(AttributeTemplate):
    key = Complex

    def resolve(self, own: Complex, name: str) -> Any:
        return own.part if name in ("real", "imag") else None


@lower_getattr_generic(Complex)
def _part(context: Any, builder: Any, own: Complex, value: Any, name: str) -> Any:
    return parts_of(builder, value)[name == "imag"]


def parts_of(builder: Any, number: Any) -> list[Any]:
    return [builder.extract_element(number, ir.IntType(32)(place)) for place in (0, 1)]


def from_parts(builder: Any, parts: list[Any]) -> Any:
    number = ir.VectorType(parts[0].type, 2)(ir.Undefined)
    for place, part in enumerate(parts):
        number = builder.insert_element(number, part, ir.IntType(32)(place))
    return number


def _pointer_model(manager: Any, own: Pointer) -> Any:
    return models.PrimitiveModel(manager, own, ir.IntType(8).as_pointer(own.space))


def _complex_model(manager: Any, own: Complex) -> Any:
    return models.PrimitiveModel(manager, own, ir.VectorType(manager[own.part].get_value_type(), 2))


POINTER = Pointer(GLOBAL_MEMORY)
dpex_kernel_target.target_context.data_model_manager.register(Pointer, _pointer_model)
dpex_kernel_target.target_context.data_model_manager.register(Complex, _complex_model)
