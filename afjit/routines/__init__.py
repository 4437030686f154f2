"""NumPy's functions, each written in terms of `afjit.arrays`."""
