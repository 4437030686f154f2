"""afjit's own version. `afjit.__version__` is NumPy's, since programs test that."""

VERSION = "0.2.0"
