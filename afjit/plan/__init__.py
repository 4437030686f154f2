"""Graph in, steps out: what fuses, what is stored, and what is written in place."""
