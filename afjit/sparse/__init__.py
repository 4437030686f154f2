"""Sparse arrays, whose work fuses like that of dense ones."""

from afjit.sparse._csr import csr_array

__all__ = ["csr_array"]
