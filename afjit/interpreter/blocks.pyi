from collections.abc import Callable

import numpy as np

def tune(block: int, work: int, vector: int = 64) -> tuple[int, int]:
    """Set the longest block, from 16, and the work that pays for a thread. Gives the old ones.

    Chains use vectors of at most `vector` bytes. Plans that have run keep their blocks.
    """

def together(calls: list[Callable[[], object]]) -> None:
    """Make the calls on as many threads."""

def each_line(
    ufunc: np.ufunc,
    source: np.ndarray,
    factor: np.ndarray,
    target: np.ndarray,
    axis: int,
    workers: int,
) -> bool:
    """Apply a ufunc of "(n),()->(m)" along an axis. False if it failed."""

def tune_bands(task: int, least: int) -> tuple[int, int]:
    """For tests: the bytes that a task writes, and those of the least array in bands."""

def count_into(totals: np.ndarray, places: np.ndarray, weights: np.ndarray | None) -> bool:
    """`bincount` of dense vectors, a part for each row of zeros. False if a place is outside."""
