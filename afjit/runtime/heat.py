"""When a graph has earned its kernels. Heat is counted work, in float additions, and never time.

So a program changes tier at the same lines in every run, and gives the same bits.
"""

#: What takes the interpreter as long as these do: opening the driver and its first build, a
#: kernel, each of its operations, and planning each operation.
DRIVER, KERNEL, COMPILE, PLAN = 8_000_000_000, 250_000_000, 10_000_000, 2_000_000
_MAX_FAMILIES = 4096


class Family:
    """Graphs with the same operations in the same order, which mostly share their kernels."""

    def __init__(self) -> None:
        self.heat = 0.0
        self.compiled = False


class Clock:
    """The work of the whole process."""

    def __init__(self) -> None:
        #: All of it, and what kernels would have saved of it.
        self.now = self.forgone = 0.0
        #: The serial number of the newest node in the latest graph that was counted.
        self.serial = 0
        #: When the builder should be done with all that it has been asked for, or -1 if nothing.
        self.free_at = -1.0


clock = Clock()
_families: dict[int, Family] = {}


def family_of(signature: int) -> Family:
    if signature not in _families:
        if len(_families) >= _MAX_FAMILIES:
            _families.clear()
        _families[signature] = Family()
    return _families[signature]


def due(family: Family, heat: float, operations: int, about_to_do: float) -> float | None:
    """When, by the clock, a build that starts now will be used. None if it does not pay yet."""
    price = PLAN * operations
    if heat < 2 * price:
        return None
    if not family.compiled:
        price += KERNEL + COMPILE * operations
        if family.heat < 2 * price:
            return None
    if clock.free_at < 0:
        if clock.forgone < 1.5 * DRIVER:
            return None
        price += DRIVER
    family.compiled = True
    clock.free_at = max(clock.free_at, clock.now - about_to_do) + price
    return clock.free_at


def note_driver() -> None:
    """Kernels were asked for, so the driver is paid for."""
    clock.free_at = max(clock.free_at, 0)
