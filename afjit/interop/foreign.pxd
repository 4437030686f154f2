# No other module calls this one in C. `foreign.pyi` says what each of its names means.
