"""Writing out short axes, such as the last of N x 3 points or of an RGB image.

One work-item then has all of a row's loads before any of its stores, at offsets that are known.
A CPU's compiler turns those into whole vectors and shuffles, which is two to four times faster
than a strided access for each element.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

from afjit.ir.kernel import Address, Form, Kernel, Value, Write


def unrolled(kernel: Kernel, axes: Sequence[int]) -> Kernel:
    """`kernel` with a copy of its values and writes for each index of `axes`, which no loop has."""
    addresses: dict[Address, int] = {}
    values: dict[Value, int] = {}
    writes: dict[Write, None] = {}
    extents: list[Any] = [kernel.extents[axis] for axis in axes]
    for index in product(*map(range, extents)):
        at = dict(zip(axes, index))
        places = [addresses.setdefault(_fixed(a, at), len(addresses)) for a in kernel.addresses]
        numbers: list[int] = []
        for form, dtype, data, operands in kernel.values:
            if form is Form.POSITION:
                data = places[data]
            elif form is Form.LOAD:
                data = data[0], places[data[1]]
            value = Value(form, dtype, data, tuple([numbers[operand] for operand in operands]))
            numbers.append(values.setdefault(value, len(values)))
        for write in kernel.writes:
            writes[write._replace(address=places[write.address], value=numbers[write.value])] = None
    # The bounds of a loop are the same in every copy.
    loops = [
        loop._replace(part=(part[0], numbers[part[1]], numbers[part[2]]))
        if (part := loop.part)
        else loop
        for loop in kernel.loops
    ]
    return kernel._replace(
        loops=tuple(loops), addresses=tuple(addresses), values=tuple(values), writes=tuple(writes)
    )


def _fixed(address: Address, at: dict[int, int]) -> Address:
    terms = tuple([term for term in address.terms if term[0] not in at])
    steps = tuple([(at[axis], stride) for axis, stride in address.terms if at.get(axis)])
    return Address(address.offset, terms, steps)
