"""The part of a backend that is the same for every driver of OpenCL C."""

import hashlib
import os
import platform
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import starmap
from typing import Any
from weakref import WeakValueDictionary

from afjit.backends.opencl_c import Dialect, kernel_name, render
from afjit.backends.process_state import signals_kept
from afjit.ir.backend import CompileError, DeviceError, Label, LaunchFailure
from afjit.ir.device import Device
from afjit.ir.program import Loop, Program

#: In `CL_DEVICE_SINGLE_FP_CONFIG`: float division and square root can be rounded correctly.
CORRECTLY_ROUNDED = 1 << 7

_SUB_GROUP = 16
_SUB_GROUP_EXTENSIONS = ("cl_intel_required_subgroup_size", "cl_khr_subgroup_shuffle")
_DOUBLE = re.compile(r"\bdouble\d*\b")


class Unit:
    """A program that the driver has built. Its kernels share it, and keep it alive."""

    def __init__(self, compiled: Any, native: bool = True) -> None:
        self.compiled = compiled
        #: It came from source or from a binary, and not from SPIR-V.
        self.native = native


class SourceBackend(ABC):
    """`supports`, `source`, `build` and `load`, over the four calls that a driver provides."""

    name: str
    can_watch = True

    def __init__(
        self, device: Device, dialect: Dialect, selector: str, driver: str, float_config: int
    ) -> None:
        self.device = device
        self.dialect = dialect
        self.selector, self.driver = selector, driver
        self.notices: list[str] = []
        self._float_config = float_config
        self._binaries = True
        # Virtual machines give one name to processors with different instruction sets.
        self._processor = _instruction_set() if dialect.cpu else ""
        self._loaded: WeakValueDictionary[bytes, Unit] = WeakValueDictionary()
        self._process = os.getpid()
        #: The events of the launches since the last wait, and how many came before those.
        self._events: list[Any] = []
        self._earlier = 0

    @property
    def accepted(self) -> int:
        return self._earlier + len(self._events)

    def _note(self, submit: Callable[..., Any], *arguments: Any) -> None:
        # Python runs no signal handler inside `extend`, so a launch never goes uncounted.
        self._events.extend(starmap(submit, (arguments,)))

    def _take_events(self) -> list[Any]:
        events = self._events.copy()
        self._earlier += len(events)
        del self._events[:]
        return events

    @property
    def fingerprint(self) -> str:
        options = (self._build_options(fast_math) for fast_math in (False, True))
        parts = self.name, self.device.name, self.driver, self._processor, str(self.dialect)
        return "\n".join([*parts, *options])

    def features(self) -> list[str]:
        present = {
            "float64": self.dialect.float64,
            "native float16": self.dialect.float16,
            "sub-groups": self.dialect.sub_group,
            "stored binaries": self._binaries,
        }
        return [name for name, on in present.items() if on]

    def turn_off(self, features: Collection[str]) -> None:
        kept = set(self.features()).difference(features)
        float64, sub_group = "float64" in kept, self.dialect.sub_group * ("sub-groups" in kept)
        self.device = self.device._replace(float64=float64, sub_group=sub_group)
        self.dialect = self.dialect._replace(
            float64=float64, float16="native float16" in kept, sub_group=sub_group
        )
        self._binaries = "stored binaries" in kept

    def supports(self, program: Program) -> bool:
        try:
            source = self.source(program)
        except NotImplementedError:
            return False
        return self.dialect.float64 or not _DOUBLE.search(source)

    def source(self, program: Program) -> str:
        return render([program], self.dialect)

    def build(self, programs: Sequence[Program], fast_math: bool) -> tuple[list[Any], bytes | None]:
        source = render(programs, self.dialect, fast_math)
        with signals_kept():
            unit = Unit(self._compile(source, self._build_options(fast_math)))
            kernels = [self._kernel(unit, self.label(program)) for program in programs]
            if any(kernel is None for kernel in kernels):
                raise self._refusal("It built a program that lacks a kernel.")
            binary = self._finish_build(kernels)
            return kernels, binary if self._binaries else None

    def label(self, program: Program) -> Label:
        # A loop's length is not known, so it counts as long.
        statements = sum(256 if isinstance(statement, Loop) else 1 for statement in program.body)
        return Label(self._name(program), program.buffers, parameter_bytes(program), statements)

    def _name(self, program: Program) -> str:
        return kernel_name(program, self.dialect)

    def load(self, binary: bytes, label: Label) -> Any | None:
        digest = hashlib.sha256(binary).digest()
        with signals_kept():
            unit = self._loaded.get(digest)
            if unit is None:
                compiled = self._from_binary(binary)
                if compiled is None:
                    return None
                unit = self._loaded[digest] = Unit(compiled)
            return self._kernel(unit, label)

    def _build_options(self, fast_math: bool) -> str:
        options = ["-cl-std=CL3.0"] if self.dialect.sub_group else []
        if self._float_config & CORRECTLY_ROUNDED:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        # Not -cl-fast-relaxed-math, which assumes that nothing is infinite: a maximum starts
        # from minus infinity.
        return " ".join(options + ["-cl-unsafe-math-optimizations"] * fast_math)

    def _refuse_after_fork(self) -> None:
        """For drivers whose threads a forked child lacks, and would wait for without end."""
        if os.getpid() != self._process:
            raise DeviceError(
                f"{self.device.name} was opened before this process was forked, and its driver "
                "does not work in the child.\nStart workers with multiprocessing's 'spawn' or "
                "'forkserver' method."
            )

    def _check(self, failures: Iterable[str | None], count: int, problem: str | None) -> None:
        """Raise for the first of `count` launches that failed, or for a `problem` in their wait."""
        first, reason = next(((n, why) for n, why in enumerate(failures) if why), (0, problem))
        if reason:
            message = f"{self.device.name} failed to run a kernel: {reason}"
            raise LaunchFailure(message, lost=count - first)

    def _refusal(self, log: str) -> CompileError:
        log = log.strip() or "It gave no reason."
        return CompileError(f"the compiler for {self.device.name} refused a kernel:\n{log}")

    def _device_error(self, action: str, reason: object) -> DeviceError:
        return DeviceError(f"{self.device.name} failed to {action}: {reason}")

    @abstractmethod
    def _compile(self, source: str, options: str) -> Any:
        """The driver's program. Raises `self._refusal(log)`."""

    @abstractmethod
    def _from_binary(self, binary: bytes) -> Any | None:
        """The driver's program, or None."""

    @abstractmethod
    def _kernel(self, unit: Unit, label: Label) -> Any | None:
        """What `launch` takes, which must refer to `unit`; None if `unit` has no such kernel."""

    @abstractmethod
    def _finish_build(self, kernels: list[Any]) -> bytes | None:
        """The binary of the program that has just been compiled into `kernels`, if it has one."""


def sub_group_size(extensions: Collection[str], sizes: Collection[int]) -> int:
    """The sub-group size that kernels can both demand and shuffle across, or 0."""
    offered = all(name in extensions for name in _SUB_GROUP_EXTENSIONS) and _SUB_GROUP in sizes
    return _SUB_GROUP if offered else 0


def parameter_bytes(program: Program) -> int:
    """The size of the parameter block. Drivers do not check it, and read past a short one."""
    size = 8 * program.integers + sum(dtype.itemsize for dtype in program.scalars)
    return size + -size % 8


def _instruction_set() -> str:
    try:
        with open("/proc/cpuinfo") as lines:
            return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return platform.processor()
