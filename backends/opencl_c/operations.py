"""From an op on exact types to its expression."""

import hashlib
import re
from functools import cache

from afjit.backends.opencl_c.conversions import CONVERSIONS, from_half, to_half
from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.library import INLINE, Code, instantiate
from afjit.backends.opencl_c.templates import CPU_TEMPLATES, TEMPLATES
from afjit.backends.opencl_c.values import variable_type
from afjit.ir.dtypes import FLOAT16, FLOAT32, DType, component
from afjit.ir.ops import Signature

#: Ends the stretch that a user's `#line` began. Only the whole unit knows the line's number.
RESUME_LINES = "#line resume"

_OPERAND = re.compile(r"\b[abc]\b")


@cache
def expression(signature: Signature, dialect: Dialect) -> Code:
    """The op applied to the variables `{0}`, `{1}`, ..."""
    op, inputs = signature.op, signature.inputs
    if op.source is not None:
        return _in_float(_user_call(signature), signature, dialect)
    if op.converts:
        return CONVERSIONS[op.name](inputs[0], signature.output, dialect)
    dtype = inputs[0]
    table = TEMPLATES[op.name]
    if dialect.cpu and dialect.float64:
        table = table | CPU_TEMPLATES.get(op.name, {})
    rows = {key: text for keys, text in table.items() for key in keys.split()}
    own_row = rows.get(f"{dtype.kind}{dtype.itemsize}")
    template = own_row or rows.get(dtype.kind)
    if template is None:
        raise NotImplementedError(f"OpenCL C has no template for {signature}")
    if {operand.kind for operand in inputs} == {"i", "u"}:
        template = _compare_signed_with_unsigned(template, signed_first=dtype.kind == "i")
    template = _OPERAND.sub(lambda match: f"{{{'abc'.index(match[0])}}}", template)
    if dtype == FLOAT16 and own_row is None:
        return _in_float(instantiate(template, FLOAT32), signature, dialect)
    return instantiate(template, component(dtype))


def _compare_signed_with_unsigned(comparison: str, signed_first: bool) -> str:
    """C would make the signed side unsigned. A negative one compares as -1 does with 0."""
    signed = "a" if signed_first else "b"
    if_negative = _OPERAND.sub(lambda match: "-1" if match[0] == signed else "0", comparison)
    return f"{signed} < 0 ? {if_negative} : {comparison.replace(signed, f'(ulong){signed}')}"


def _in_float(code: Code, signature: Signature, dialect: Dialect) -> Code:
    """`code` takes and gives float wherever the signature has float16."""
    operands = [Code(f"{{{position}}}") for position in range(len(signature.inputs))]
    code = code.around(
        *(
            from_half(operand, dialect) if dtype == FLOAT16 else operand
            for operand, dtype in zip(operands, signature.inputs)
        )
    )
    return to_half(code, FLOAT32, dialect) if signature.output == FLOAT16 else code


def _user_call(signature: Signature) -> Code:
    op = signature.op
    parameters = ", ".join(
        f"{_user_type(dtype)} {name}" for dtype, name in zip(signature.inputs, op.parameters)
    )
    result = _user_type(signature.output)
    # The directive makes the compiler's messages count lines as the user wrote them.
    label = re.sub(r"[^\w .<>-]", "_", op.name, flags=re.ASCII)
    rest = f'({parameters or "void"}) {{\n#line 1 "{label}"\n{op.source}\n}}\n{RESUME_LINES}'
    digest = hashlib.sha256(f"{result}{rest}".encode()).hexdigest()[:12]
    name = f"user_{re.sub(r'[^0-9A-Za-z]', '_', label)}_{digest}"
    operands = ", ".join(f"{{{position}}}" for position in range(len(signature.inputs)))
    return Code(f"{name}({operands})", (f"{INLINE}\n{result} {name}{rest}",))


def _user_type(dtype: DType) -> str:
    return variable_type(FLOAT32 if dtype == FLOAT16 else dtype)
