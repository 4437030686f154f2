"""The `Backend` protocol on one dpctl queue."""

from collections.abc import Callable
from math import prod
from struct import Struct
from typing import Any, NamedTuple

import dpctl
import dpctl.program

from afjit.backends.from_source import (
    CORRECTLY_ROUNDED,
    SourceBackend,
    Unit,
    sub_group_size,
)
from afjit.backends.opencl_c import Dialect
from afjit.backends.sycl import usm
from afjit.backends.sycl.native import MISSING, Native
from afjit.backends.waiting import Waiter
from afjit.ir.backend import Bytes, Label, Memory, address_of
from afjit.ir.device import Device

# The least that OpenCL lets a device accept.
_LEAST_PARAMETER_BYTES = 1024
_COMPLETE = dpctl.event_status_type.complete


def _renamed(name: str) -> Any:
    """dpctl renames its programs to kernel bundles after 0.22, and warns of the old names."""
    newer = name.replace("program", "kernel_bundle").replace("Program", "KernelBundle")
    return getattr(dpctl.program, newer, None) or getattr(dpctl.program, name)


class _Kernel(NamedTuple):
    compiled: dpctl.program.SyclKernel
    buffers: int
    parameter_bytes: int
    statements: int
    pack_addresses: Callable[..., bytes]
    unit: Unit


class SyclBackend(SourceBackend):
    """A CPU works on host memory, by address. Any other device keeps data in its own memory."""

    name = "sycl"

    def __init__(
        self, queue: dpctl.SyclQueue, selector: str, *, _device_memory: bool = False
    ) -> None:
        self.queue = queue
        device = queue.sycl_device
        native = missing = None
        try:
            native = Native(queue) if device.backend == dpctl.backend_type.opencl else None
        except MISSING as error:
            missing = error
        self._native = native
        self._shared = (
            device.is_cpu and device.has_aspect_usm_system_allocations and not _device_memory
        )
        sub_group = sub_group_size(native.extensions() if native else (), device.sub_group_sizes)
        super().__init__(
            Device(
                name=device.name.strip(),
                gpu=device.is_gpu,
                float64=device.has_aspect_fp64,
                compute_units=device.max_compute_units,
                max_group=device.max_work_group_size,
                max_group_shape=device.max_work_item_sizes3d[::-1],
                max_parameter_bytes=native.parameter_limit() if native else _LEAST_PARAMETER_BYTES,
                max_allocation=device.max_mem_alloc_size - usm.PADDING,
                sub_group=sub_group,
            ),
            Dialect(
                by_address=self._shared,
                float64=device.has_aspect_fp64,
                float16=device.has_aspect_fp16,
                sub_group=sub_group,
                cpu=device.is_cpu,
            ),
            selector,
            driver=f"{device.sycl_platform.name} {device.driver_version}",
            float_config=native.float_config() if native else CORRECTLY_ROUNDED * device.is_gpu,
        )
        if missing:
            self.notices.append(
                "it has no kernel cache on disk and no sub-groups, because "
                f"dpctl {dpctl.__version__} lacks a symbol that afjit needs ({missing})"
            )
        if device.is_cpu and not device.has_aspect_usm_system_allocations:
            self.notices.append("arrays are copied to it, because it cannot read ordinary memory")
        self._submit = queue.submit_async
        # The queue's own wait aborts the process if the device is lost, and an event's swallows
        # the error. So the last event is waited for, and then each is asked how it ended.
        events = self._events
        self._waiter = Waiter(lambda: events and events[-1].wait())

    def allocate(self, nbytes: int) -> Memory:
        if self._shared:
            return usm.allocate_shared(self.queue, nbytes)
        self._refuse_after_fork()
        return usm.allocate_device(self.queue, nbytes)

    def wrap(self, host: Bytes) -> Memory | None:
        return Memory(address_of(host), host.nbytes, host) if self._shared else None

    def upload(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        self.wait()
        if memory.host is not None:
            memory.host[start : start + host.size] = host
        elif host.size:
            self._refuse_after_fork()
            self.queue.memcpy(usm.part_of(memory.handle, start, host.size), host, host.size)

    def download(self, memory: Memory, host: Bytes, start: int = 0) -> None:
        self.wait()
        if memory.host is not None:
            host[:] = memory.host[start : start + host.size]
        elif host.size:
            self._refuse_after_fork()
            self.queue.memcpy(host, usm.part_of(memory.handle, start, host.size), host.size)

    def launch(
        self,
        kernel: Any,
        handles: list[Any],
        parameters: bytes,
        extent: list[int],
        group: list[int],
    ) -> None:
        compiled, buffers, size, statements, _, _ = kernel
        # The driver would fill a missing argument from the previous launch.
        if len(handles) != buffers or len(parameters) != size:
            raise ValueError(f"the kernel takes {buffers} buffers and {size} parameter bytes.")
        arguments = self._arguments(kernel, handles, parameters)
        if not self._shared:
            self._refuse_after_fork()
        try:
            self._note(self._submit, compiled, arguments, extent, group)
        except (dpctl.SyclKernelSubmitError, dpctl.SyclKernelInvalidRangeError) as error:
            raise self._device_error(f"launch {extent} in groups of {group}", error) from error
        self._waiter.work += prod(extent) * statements

    def wait(self) -> None:
        self._waiter.wait()
        events = self._take_events()
        # On a CPU, a kernel that fails takes the process with it, and asking costs microseconds.
        if not (self._shared and events and events[-1].execution_status == _COMPLETE):
            self._check(map(self._failure, events), len(events), None)

    def _failure(self, event: dpctl.SyclEvent) -> str | None:
        # SYCL may call a command that failed complete.
        if self._native:
            return self._native.failure(event)
        return None if event.execution_status == _COMPLETE else "it did not complete"

    def _arguments(self, kernel: Any, handles: list[Any], parameters: bytes) -> list[Any]:
        if self._shared:
            return [dpctl.RawKernelArg(kernel.pack_addresses(*handles) + parameters)]
        return [*handles, dpctl.RawKernelArg(parameters)]

    def _compile(self, source: str, options: str) -> Any:
        # dpctl's own call holds the GIL, and drops the compiler's log.
        if self._native:
            program, log = self._native.compile(source, options)
            if program is None:
                raise self._refusal(log)
            return program
        try:
            return _renamed("create_program_from_source")(self.queue, source, options)
        except _renamed("SyclProgramCompilationError"):
            raise self._refusal("") from None

    def _from_spirv(self, module: bytes, options: str) -> Any | None:
        try:
            return _renamed("create_program_from_spirv")(self.queue, module, options)
        except _renamed("SyclProgramCompilationError"):
            return None

    def _from_binary(self, binary: bytes) -> Any | None:
        return self._native.load(binary) if self._native else None

    def _kernel(self, unit: Unit, label: Label) -> _Kernel | None:
        # For a name that it lacks, dpctl gives a null kernel, which crashes when submitted.
        # `has_sycl_kernel` would tell, but it leaks a reference to the program.
        compiled = unit.compiled.get_sycl_kernel(label.name)
        if not compiled.addressof_ref():
            return None
        if self._native:
            self._native.disown_kernel(compiled)
            if unit.native:
                self._native.disown_program(compiled, leaked=1)
        return _Kernel(compiled, *label[1:], Struct(f"{label.buffers}Q").pack, unit)

    def _finish_build(self, kernels: list[Any]) -> bytes | None:
        return self._native.binary(kernels[0].compiled) if self._native else None
