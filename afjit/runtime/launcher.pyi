from afjit.ir.backend import Entry
from afjit.kernels.sweeps import Lowered

class Launcher:
    def __init__(self, entry: Entry, kernel: object, lowered: Lowered) -> None: ...
