"""The differences between devices that show in source text."""

from typing import NamedTuple


class Dialect(NamedTuple):
    #: Buffers come as addresses at the start of the parameter block, not as arguments.
    by_address: bool
    #: The device has cl_khr_fp64.
    float64: bool
    #: The device has cl_khr_fp16. Without it float16 works too, through `vload_half`.
    float16: bool
    #: Lanes that `sub_group_shuffle_xor` can span; 0 keeps the source to OpenCL C 1.2.
    sub_group: int
    cpu: bool
