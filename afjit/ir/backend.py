"""What the runtime asks of a backend. Nothing above it may assume that memory is shared."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from ctypes import c_size_t
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from afjit.ir.device import Device
    from afjit.ir.program import Program

Bytes = np.ndarray[Any, np.dtype[np.uint8]]


def address_of(array: Any) -> int:
    """`array.ctypes.data`, several times sooner: NumPy's C API has it as an array's first field."""
    return c_size_t.from_address(id(array) + object.__basicsize__).value


class DeviceError(RuntimeError):
    """A device or backend is missing, or failed."""


class CompileError(DeviceError):
    """The device's compiler refused a kernel. The message holds its log."""


class LaunchFailure(DeviceError):
    """A launch failed after the device had accepted it."""

    def __init__(self, message: str, lost: int | None = None) -> None:
        super().__init__(message)
        #: How many of the latest launches may not have run, if that is known.
        self.lost = lost


class Label(NamedTuple):
    """What it takes to find a kernel in a binary, and to launch it."""

    name: str
    buffers: int
    #: The size of the parameter block. Drivers do not check it, and read past a short one.
    parameter_bytes: int
    #: About how many one work-item runs.
    statements: int


class Memory:
    """A block of device memory, released when the last reference to it goes."""

    __slots__ = ("handle", "host", "nbytes", "owner")

    def __init__(self, handle: Any, nbytes: int, host: Bytes | None, owner: Any = None) -> None:
        #: What `Backend.launch` passes to a kernel.
        self.handle = handle
        self.nbytes = nbytes
        #: The same memory as the host sees it, if it can. This array keeps it allocated.
        self.host = host
        #: The driver's object for the block, where that is not `handle`.
        self.owner = owner


class Backend(Hashable, Protocol):
    """One device and one in-order queue.

    The runtime builds and loads under one lock, and does the rest under another. It keeps every
    `Memory` and kernel of a launch alive until a later `wait` returns, bounds the queue's depth,
    and waits before a fork or an exit.
    """

    name: str
    device: Device
    #: The filter string that opens this device, and its driver's name and version.
    selector: str
    driver: str
    #: What the user should be told once, such as that a fast path is lost. "It" is the device.
    notices: list[str]
    #: Its compiler copes with the many tests of a kernel that looks for floating-point errors.
    can_watch: bool

    @property
    def fingerprint(self) -> str:
        """Names the device, its driver's version and the build options, for the disk cache."""

    @property
    def accepted(self) -> int:
        """How many launches the driver has taken. It is exact whenever an exception arrives."""

    def features(self) -> list[str]:
        """What kernels use and could do without, the most valuable first."""

    def turn_off(self, features: Collection[str]) -> None:
        """Do without these. Called before anything is built."""

    def allocate(self, nbytes: int) -> Memory:
        """At least one byte, aligned for any dtype. Raises MemoryError."""

    def wrap(self, host: Bytes) -> Memory | None:
        """`host` as device memory with no copy, or None if the device cannot reach it."""

    def upload(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        """Copy `host` into `memory` from byte `start`, after earlier launches, and wait."""

    def download(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        """Fill `host` from `memory` at byte `start`, after earlier launches, and wait."""

    def supports(self, program: Program) -> bool:
        """Whether `source` can express this program. What it cannot runs on the host."""

    def source(self, program: Program) -> str:
        """Self-contained source of one kernel. The same program always gives the same text."""

    def build(self, programs: Sequence[Program], fast_math: bool) -> tuple[list[Any], bytes | None]:
        """Compile these together: their kernels, and a binary for `load` if there is one.

        Raises CompileError.
        """

    def label(self, program: Program) -> Label:
        """What `load` needs to know of a program."""

    def load(self, binary: bytes, label: Label) -> Any | None:
        """A kernel out of a binary that `build` made, or None on any failure."""

    def launch(
        self,
        kernel: Any,
        handles: list[Any],
        parameters: bytes,
        extent: list[int],
        group: list[int],
    ) -> None:
        """Queue a kernel and return.

        `extent` and `group` have one to three entries, the slowest dimension first, so the last
        is `WorkItem(0)`. `group` divides `extent`, whose product is below 2**31.
        """

    def wait(self) -> None:
        """Return when all launches have ended. Raises LaunchFailure, once, if one failed."""
