"""The array class and NumPy's functions, one topic a file."""

# The class comes first: the other modules need it, and its methods need them only when called.
from afjit.array import core as core
