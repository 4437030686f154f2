from afjit.ir.backend import Backend
from afjit.kernels.sweeps import Lowered

class Launcher:
    def __init__(self, backend: Backend, kernel: object, lowered: Lowered) -> None: ...
