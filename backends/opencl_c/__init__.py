"""Prints scheduled kernels as OpenCL C. Pure: it needs no device and no driver."""

from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.unit import kernel_name, render

__all__ = ["Dialect", "kernel_name", "render"]
