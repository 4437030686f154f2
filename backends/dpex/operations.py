"""From an op on exact types to its expression."""

import re
from functools import cache

from afjit.backends.dpex.conversions import CONVERSIONS
from afjit.backends.dpex.library import instantiate
from afjit.backends.dpex.templates import TEMPLATES
from afjit.backends.dpex.values import type_name
from afjit.backends.opencl_c.library import Code
from afjit.ir.dtypes import INT64, component
from afjit.ir.ops import Signature


@cache
def expression(signature: Signature) -> Code:
    """The op applied to the variables `{0}`, `{1}`, ... Raises NotImplementedError."""
    op, inputs = signature.op, signature.inputs
    if op.source is not None:
        raise NotImplementedError(f"{op.name} is OpenCL C, not Python: {op.source}")
    *_, result = map(type_name, (*inputs, signature.output))
    if op.converts:
        return CONVERSIONS[op.name](inputs[0], signature.output)
    dtype = inputs[0]
    rows = {key: text for keys, text in TEMPLATES[op.name].items() for key in keys.split()}
    template = rows.get(f"{dtype.kind}{dtype.itemsize}") or rows.get(dtype.kind)
    if template is None:
        raise NotImplementedError(f"numba-dpex has no template for {signature}")
    if {operand.kind for operand in inputs} == {"i", "u"}:
        return instantiate(_compare_signed_with_unsigned(template, dtype.kind == "i"), INT64)
    if signature.output.kind in "iu":
        template = f"{result}({template})"
    return instantiate(template, component(dtype))


def _compare_signed_with_unsigned(comparison: str, signed_first: bool) -> str:
    """A negative number compares with any unsigned one as -1 does with 0."""
    signed = "a" if signed_first else "b"
    if_negative = re.sub(r"[ab]", lambda match: "-1" if match[0] == signed else "0", comparison)
    return f"{if_negative} if {signed} < 0 else {comparison.replace(signed, f'W({signed})')}"
