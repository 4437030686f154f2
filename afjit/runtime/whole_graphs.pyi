from afjit.ir.flatten import Flat
from afjit.ir.graph import Graph

def request_for(flat: Flat) -> tuple[Graph, frozenset[int], bool, bool, bool]:
    """A graph, what it stores besides its roots, and whether its offsets move.

    Then whether it would run as kernels if they were asked for, and whether it can only run so.
    """
