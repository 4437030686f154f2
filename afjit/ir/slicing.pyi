from afjit.ir.layout import Layout

BASIC: frozenset[type]

def is_basic(key: object) -> bool: ...
def index_layout(layout: Layout, key: object) -> tuple[Layout, bool]:
    """The layout of `array[key]`, and whether NumPy would return a scalar for it."""

def out_of_bounds(position: int, axis: int, extent: int) -> IndexError: ...
