"""NumPy's protocols, and the passing of arrays to and from other libraries."""
