"""Benchmarks of afjit beside NumPy and its peers. Run `python -m bench --help`."""
