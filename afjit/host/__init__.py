"""NumPy at the level of C: its inner loops on small arrays, its views, and the memory pool."""
