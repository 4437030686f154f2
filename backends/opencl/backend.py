"""The `Backend` protocol on one pyopencl queue, with device buffers and explicit transfers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from typing import Any, NamedTuple

import pyopencl as cl

# pyopencl's `Program` adds a cache of its own, a warning for every line that the compiler says,
# and build options from the environment. This is the plain program under it.
from pyopencl._cl import _Program

from afjit.backends.from_source import (
    SourceBackend,
    Unit,
    sub_group_size,
)
from afjit.backends.opencl.devices import kind
from afjit.backends.opencl_c import Dialect
from afjit.backends.waiting import Waiter
from afjit.ir.backend import Bytes, DeviceError, Label, Memory
from afjit.ir.device import Device

# pyopencl cannot ask for them, and every Intel device that lets a kernel choose has these.
_INTEL_SUB_GROUPS = (16, 32)
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


class _Kernel(NamedTuple):
    compiled: cl.Kernel
    buffers: int
    parameter_bytes: int
    statements: int
    unit: Unit


def _failure(event: cl.Event) -> str | None:
    try:
        status = event.command_execution_status
    except cl.Error as error:
        return str(error)
    return f"OpenCL status {status}" if status else None


class OpenCLBackend(SourceBackend):
    name = "opencl"

    def __init__(self, device: cl.Device, selector: str) -> None:
        extensions = device.extensions.split()
        float64 = "cl_khr_fp64" in extensions
        # Shuffles are built as OpenCL C 3.0.
        sizes = _INTEL_SUB_GROUPS if device.version.startswith("OpenCL 3") else ()
        sub_group = sub_group_size(extensions, sizes)
        width, height, depth = device.max_work_item_sizes[:3]
        super().__init__(
            Device(
                name=device.name.strip(),
                gpu=kind(device) != "cpu",
                float64=float64,
                compute_units=device.max_compute_units,
                max_group=device.max_work_group_size,
                max_group_shape=(width, height, depth),
                max_parameter_bytes=device.max_parameter_size,
                max_allocation=device.max_mem_alloc_size,
                sub_group=sub_group,
            ),
            Dialect(
                by_address=False,
                float64=float64,
                float16="cl_khr_fp16" in extensions,
                sub_group=sub_group,
                cpu=kind(device) == "cpu",
            ),
            selector,
            driver=f"{device.platform.version} {device.version} {device.driver_version}",
            float_config=device.single_fp_config,
        )
        self._device = device
        with self._reporting("open a queue"):
            self._context = cl.Context([device])
            self.queue = cl.CommandQueue(self._context)
        self._waiter = Waiter(self.queue.finish)

    def allocate(self, nbytes: int) -> Memory:
        self._refuse_after_fork()
        try:
            if nbytes <= self.device.max_allocation:
                buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
                # Drivers allocate at first use, when it is too late to empty the pool and retry.
                flags = cl.mem_migration_flags.CONTENT_UNDEFINED
                cl.enqueue_migrate_mem_objects(self.queue, [buffer], flags)
                return Memory(buffer, nbytes, None)
        except cl.Error as error:
            if error.code not in (*_OUT_OF_MEMORY, cl.status_code.OUT_OF_RESOURCES):
                raise self._device_error("allocate memory", error) from error
        raise MemoryError(f"Unable to allocate {nbytes:,} bytes on {self.device.name}.")

    def wrap(self, host: Bytes) -> Memory | None:
        return None

    def upload(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        self._copy(memory.handle, host, host.size, dst_offset=start)

    def download(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        self._copy(host, memory.handle, host.size, src_offset=start)

    def launch(
        self,
        kernel: Any,
        handles: list[Any],
        parameters: bytes,
        extent: list[int],
        group: list[int],
    ) -> None:
        self._refuse_after_fork()
        compiled, buffers, size, statements, _ = kernel
        # The driver would fill a missing argument from the previous launch.
        if len(handles) != buffers or len(parameters) != size:
            raise ValueError(f"the kernel takes {buffers} buffers and {size} parameter bytes.")
        try:
            for position, handle in enumerate(handles):
                compiled.set_arg(position, handle)
            compiled.set_arg(buffers, parameters)
            sizes = tuple(extent[::-1]), tuple(group[::-1])
            self._note(cl.enqueue_nd_range_kernel, self.queue, compiled, *sizes)
        except cl.Error as error:
            raise self._translate(f"launch {extent} in groups of {group}", error) from error
        self._waiter.work += prod(extent) * statements
        # A GPU's driver may otherwise hold the kernel back until the next wait. The launch has
        # been accepted, so a failure here is for that wait to report.
        with suppress(cl.Error):
            self.queue.flush()

    def wait(self) -> None:
        problem = None
        try:
            self._waiter.wait()
        except cl.Error as error:
            problem = str(error)
        events = self._take_events()
        self._check(map(_failure, events), len(events), problem)

    def _copy(self, target: Any, source: Any, nbytes: int, **offset: Any) -> None:
        self._refuse_after_fork()
        self.wait()
        if nbytes:
            with self._reporting("copy memory"):
                cl.enqueue_copy(self.queue, target, source, is_blocking=True, **offset)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            raise self._translate(action, error) from error

    def _translate(self, action: str, error: cl.Error) -> MemoryError | DeviceError:
        if error.code in _OUT_OF_MEMORY:
            return MemoryError(f"{self.device.name} has too little memory to {action}.")
        return self._device_error(action, error)

    def _compile(self, source: str, options: str) -> Any:
        self._refuse_after_fork()
        program = _Program(self._context, source)
        try:
            # PoCL prints a count of warnings to stderr.
            program._build(options=f"-w {options}".encode(), devices=[self._device])
        except cl.Error as error:
            log = str(program.get_build_info(self._device, cl.program_build_info.LOG))
            raise self._refusal(log.strip() or str(error)) from None
        return program

    def _from_binary(self, binary: bytes) -> Any | None:
        self._refuse_after_fork()
        try:
            program = _Program(self._context, [self._device], [binary])
            program._build(options=b"", devices=[self._device])
        except cl.Error:
            return None
        return program

    def _kernel(self, unit: Unit, label: Label) -> _Kernel | None:
        try:
            compiled = cl.Kernel(unit.compiled, label.name)
            # NVIDIA's driver notices a wrong name only when it is asked about the kernel.
            if compiled.num_args != label.buffers + 1:
                return None
        except cl.Error:
            return None
        return _Kernel(compiled, *label[1:], unit)

    def _finish_build(self, kernels: list[Any]) -> bytes | None:
        try:
            return bytes(kernels[0].unit.compiled.get_info(cl.program_info.BINARIES)[0]) or None
        except cl.Error:
            return None
