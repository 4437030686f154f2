from types import FrameType

from afjit.ir.node import Node
from afjit.runtime.policy import policy as policy

class Storage:
    """The current value of an array and of its views. A write gives it a new node."""

    node: Node
    #: How many ndarrays can write to its memory. While one can, nothing else holds its node.
    loans: int
    def hold(self, node: Node) -> None: ...
    def is_private(self) -> bool:
        """Whether it is evaluated, and nothing else can see its value."""
    def is_pending(self) -> bool: ...
    def size(self) -> int: ...
    def nbytes(self) -> int: ...

class Loan:
    """The base of an ndarray that writes to a storage's memory."""

    def __init__(self, storage: Storage) -> None: ...

def pending_storages() -> list[Storage]:
    """Those that are alive and have work to do, oldest first."""

def evaluate_unread() -> None:
    """Evaluate what was described while warnings were recorded, and has not been read."""

def user_frame() -> FrameType:
    """The innermost frame that is not afjit's own."""

def make_private(storage: Storage) -> None:
    """Evaluate a storage into memory that nothing else sees.

    What else reads its value is evaluated too, if that is less work than a copy.
    """

def materialise(storage: Storage) -> None:
    """Give a storage that is constant or evaluated new memory with its value."""

# For compiled modules only.
def storing(node: Node) -> Storage: ...
def track_new(storage: Storage) -> None: ...
def replace(storage: Storage, node: Node) -> None: ...
