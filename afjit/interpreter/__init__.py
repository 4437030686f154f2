"""Runs a step over blocks that stay in cache: its C loops, its threads, and random streams."""
