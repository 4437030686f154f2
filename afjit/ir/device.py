"""What the planner needs to know about a device."""

from typing import NamedTuple


class Device(NamedTuple):
    name: str
    #: Picks the schedule: coalesced loads and work-group trees, or vectors and cache blocks.
    gpu: bool
    float64: bool
    compute_units: int
    #: Work-items in a work-group, in all and in each of the three dimensions.
    max_group: int
    max_group_shape: tuple[int, int, int]
    #: Bytes of kernel arguments, counting eight for each buffer.
    max_parameter_bytes: int
    max_allocation: int
    #: Lanes that can exchange values in registers, with no barrier; 0 if none can.
    sub_group: int = 0
