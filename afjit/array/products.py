"""Products of arrays."""

from afjit.array.contractions import dot, inner, matmul, matvec, tensordot, vdot, vecdot, vecmat

__all__ = ["dot", "inner", "matmul", "matvec", "tensordot", "vdot", "vecdot", "vecmat"]
