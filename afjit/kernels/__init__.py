"""Turns steps into kernels: fusion, lowering, schedules, and the caches."""
