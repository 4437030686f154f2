"""`afjit run` and `%load_ext afjit`: afjit as the NumPy of the user's code, and of nothing else."""
