"""The OpenCL objects under dpctl's: binaries, build logs, device facts and errors.

dpctl has no call for any of these. The way down goes through libsycl's C++ symbols, which are
not stable, so everything here is optional: without it, kernels are compiled from source.
"""

import ctypes
import os
import sys
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from typing import Any

import dpctl.program

_DEVICE_MAX_PARAMETER_SIZE = 0x1017
_DEVICE_SINGLE_FP_CONFIG = 0x101B
_DEVICE_EXTENSIONS = 0x1030
_DEVICE_HOST_UNIFIED_MEMORY = 0x1035
_PROGRAM_REFERENCE_COUNT = 0x1160
_PROGRAM_DEVICES = 0x1163
_PROGRAM_BINARY_SIZES = 0x1165
_PROGRAM_BINARIES = 0x1166
_PROGRAM_BUILD_LOG = 0x1183
_KERNEL_REFERENCE_COUNT = 0x1192
_KERNEL_PROGRAM = 0x1194
_EVENT_STATUS = 0x11D3
_EXECUTABLE_STATE = 2
_OPENCL_BACKEND = 1

#: What is raised when a library or a symbol is not there.
MISSING = (OSError, AttributeError, KeyError)

_GET_NATIVE = "_ZNK4sycl3_V1{}{}9getNativeEv"
_MAKE_BUNDLE = (
    "_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE"
)


def _bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def _libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """SYCL and OpenCL: the very copies that dpctl uses, whatever their version."""
    sycl = ctypes.CDLL(dpctl.program._program.__file__, os.RTLD_NOLOAD)
    return sycl, ctypes.CDLL("libOpenCL.so.1", os.RTLD_NOLOAD)


def _getter(sycl: ctypes.CDLL, kind: str) -> Any:
    return _bind(sycl, _GET_NATIVE.format(len(kind), kind), c_void_p, c_void_p)


def load_drivers() -> None:
    """Do the slow part of listing the devices. Unlike dpctl's call, this lets other threads run."""
    _libraries()[1].clGetPlatformIDs(0, None, byref(c_int()))


def shares_host_memory(device: dpctl.SyclDevice) -> bool:
    sycl, cl = _libraries()
    handle = c_void_p(_getter(sycl, "device")(device.addressof_ref()))
    return bool(Native._integer(cl.clGetDeviceInfo, handle, _DEVICE_HOST_UNIFIED_MEMORY))


class Native:
    """The OpenCL side of one queue. Raises one of `MISSING` if a symbol is."""

    def __init__(self, queue: dpctl.SyclQueue) -> None:
        sycl, cl = _libraries()
        self._cl = cl
        cl.clCreateProgramWithBinary.restype = cl.clCreateProgramWithSource.restype = c_void_p
        self._getters = {k: _getter(sycl, k) for k in ("context", "device", "kernel", "event")}
        self._make_bundle = _bind(
            sycl, _MAKE_BUNDLE, None, c_void_p, c_void_p, c_void_p, c_bool, c_int, c_int
        )
        self._new = _bind(sycl, "_Znwm", c_void_p, c_size_t)
        # dpctl renames its programs to kernel bundles after 0.22.
        capsules = dpctl.program._program.__pyx_capi__
        capsule = capsules.get("SyclKernelBundle_Make") or capsules["SyclProgram_Make"]
        self._make_program = ctypes.PYFUNCTYPE(py_object, c_void_p)(_capsule_pointer(capsule))
        self._delete_bundle = _bind(sycl, "DPCTLKernelBundle_Delete", None, c_void_p)
        self._sycl_context = queue.sycl_context
        self._context = self._handle("context", queue.sycl_context)
        self._device = self._handle("device", queue.sycl_device)

    def extensions(self) -> list[str]:
        text = self._info(self._cl.clGetDeviceInfo, self._device, _DEVICE_EXTENSIONS)
        return text.rstrip(b"\0").decode().split()

    def parameter_limit(self) -> int:
        answer = self._info(self._cl.clGetDeviceInfo, self._device, _DEVICE_MAX_PARAMETER_SIZE)
        return int.from_bytes(answer, sys.byteorder)

    def float_config(self) -> int:
        answer = self._info(self._cl.clGetDeviceInfo, self._device, _DEVICE_SINGLE_FP_CONFIG)
        return int.from_bytes(answer, sys.byteorder)

    def binary(self, kernel: dpctl.program.SyclKernel) -> bytes | None:
        """The binary of the program that `kernel` came from."""
        query = self._cl.clGetProgramInfo
        program = self._program_of(kernel)
        devices = list(memoryview(self._info(query, program, _PROGRAM_DEVICES)).cast("P"))
        sizes = memoryview(self._info(query, program, _PROGRAM_BINARY_SIZES)).cast("P")
        if self._device.value not in devices or len(sizes) != len(devices):
            return None
        buffers = [ctypes.create_string_buffer(size) for size in sizes]
        pointers = (c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        if query(program, _PROGRAM_BINARIES, c_size_t(ctypes.sizeof(pointers)), pointers, None):
            return None
        return buffers[devices.index(self._device.value)].raw or None

    def load(self, binary: bytes) -> Any | None:
        """A program from a binary. A damaged one can crash the driver: check its sum first."""
        status, error = c_int(), c_int()
        program = c_void_p(
            self._cl.clCreateProgramWithBinary(
                self._context,
                1,
                byref(self._device),
                byref(c_size_t(len(binary))),
                byref(c_char_p(binary)),
                byref(status),
                byref(error),
            )
        )
        if not program:
            return None
        try:
            failed = status.value or error.value or self._build(program, "")
            return None if failed else self._wrapped(program)
        finally:
            self._cl.clReleaseProgram(program)

    def compile(self, source: str, options: str) -> tuple[Any | None, str]:
        """A program, or None and what the compiler says. Other threads run meanwhile."""
        text = byref(c_char_p(source.encode()))
        program = c_void_p(self._cl.clCreateProgramWithSource(self._context, 1, text, None, None))
        if not program:
            return None, ""
        try:
            if not self._build(program, options):
                return self._wrapped(program), ""
            query = self._cl.clGetProgramBuildInfo
            log = self._info(query, program, self._device, _PROGRAM_BUILD_LOG)
            return None, log.rstrip(b"\0").decode(errors="replace")
        finally:
            self._cl.clReleaseProgram(program)

    def _wrapped(self, program: c_void_p) -> Any:
        # A `kernel_bundle` is one shared pointer, returned through a hidden first argument.
        bundle = self._new(2 * ctypes.sizeof(c_void_p))
        context = self._sycl_context.addressof_ref()
        self._make_bundle(bundle, program, context, False, _EXECUTABLE_STATE, _OPENCL_BACKEND)
        wrapped = self._make_program(bundle)
        self._delete_bundle(bundle)
        return wrapped

    def disown_kernel(self, kernel: dpctl.program.SyclKernel) -> None:
        """Let a kernel that dpctl has just made be freed with its Python object.

        dpctl never gives up the reference with which it creates a kernel or a program, nor the
        one to the program that it takes to look a kernel up: 2 to 3 MB leak for each program.
        One release too many would crash, so none is made unless exactly SYCL's own would remain.
        """
        handle = self._handle("kernel", kernel)
        self._cl.clReleaseKernel(handle)
        if self._integer(self._cl.clGetKernelInfo, handle, _KERNEL_REFERENCE_COUNT) == 2:
            self._cl.clReleaseKernel(handle)

    def disown_program(self, kernel: dpctl.program.SyclKernel, leaked: int, held: int = 1) -> None:
        """The same for the program of `kernel`, of whose references SYCL owns `held`."""
        program = self._program_of(kernel)
        references = self._integer(self._cl.clGetProgramInfo, program, _PROGRAM_REFERENCE_COUNT)
        if references == leaked + held:
            for _ in range(leaked):
                self._cl.clReleaseProgram(program)

    def failure(self, event: dpctl.SyclEvent) -> str | None:
        """Why a command that should have ended has not ended well."""
        handle = self._handle("event", event)
        answer = self._info(self._cl.clGetEventInfo, handle, _EVENT_STATUS)
        self._cl.clReleaseEvent(handle)
        if not answer:
            return "the device does not answer"
        status = int.from_bytes(answer, sys.byteorder, signed=True)
        return f"OpenCL status {status}" if status else None

    def _handle(self, kind: str, wrapper: Any) -> c_void_p:
        """The OpenCL object under a dpctl one, with a reference that is the caller's."""
        return c_void_p(self._getters[kind](wrapper.addressof_ref()))

    def _program_of(self, kernel: dpctl.program.SyclKernel) -> c_void_p:
        handle, program = self._handle("kernel", kernel), c_void_p()
        size = c_size_t(ctypes.sizeof(program))
        self._cl.clGetKernelInfo(handle, _KERNEL_PROGRAM, size, byref(program), None)
        self._cl.clReleaseKernel(handle)
        return program

    def _build(self, program: c_void_p, options: str) -> int:
        device = byref(self._device)
        return self._cl.clBuildProgram(program, 1, device, options.encode(), None, None)

    @staticmethod
    def _integer(query: Any, *subject: Any) -> int:
        """The 32-bit answer of a `clGet...Info` call, 0 if it fails."""
        answer = c_int()
        query(*subject, c_size_t(ctypes.sizeof(answer)), byref(answer), None)
        return answer.value

    @staticmethod
    def _info(query: Any, *subject: Any) -> bytes:
        """The answer of a `clGet...Info` call, empty if it fails."""
        size = c_size_t()
        if query(*subject, c_size_t(0), None, byref(size)):
            return b""
        answer = ctypes.create_string_buffer(size.value)
        return b"" if query(*subject, size, answer, None) else answer.raw


def _capsule_pointer(capsule: object) -> int:
    name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    return get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule))
