"""Small programs written directly in the kernel IR, and ways to run them with no planner."""

import os
import struct
import subprocess
import sys
import textwrap
from functools import cache

import numpy as np

from afjit.backends import open_backend
from afjit.base.settings import settings
from afjit.ir.ops import OPS, Op, signature
from afjit.ir.program import (
    Apply,
    Barrier,
    Exchange,
    Exit,
    Lane,
    Let,
    Literal,
    Load,
    LocalLoad,
    LocalStore,
    Program,
    Store,
    WorkItem,
)

INDEX = np.dtype(np.int64)


def apply(op, dtype, *operands):
    op = OPS[op] if isinstance(op, str) else op
    return Apply(signature(op, (dtype,) * len(operands), dtype), operands)


def elementwise(dtype, *steps, scalars=()):
    """`out[i] = y` for `i < p0`, where `steps` compute `y` from `x = in[i]`."""
    body = (
        Let("i", INDEX, WorkItem(0)),
        Exit("i >= p0"),
        Let("x", dtype, Load(0, dtype, "i")),
        *steps,
        Store(1, dtype, "i", "y"),
    )
    return Program(2, 1, scalars, 0, body, (dtype.itemsize,) * 2)


def add_constant(constant, dtype=np.float32):
    """A different kernel for each constant."""
    value = dtype(constant)
    return elementwise(
        value.dtype,
        Let("c", value.dtype, Literal(value.dtype, value.tobytes())),
        Let("y", value.dtype, apply("add", value.dtype, "x", "c")),
    )


def user_program(source):
    dtype = np.dtype(np.float32)
    op = Op("mine", None, source=source, parameters=("v",))
    return elementwise(dtype, Let("y", dtype, apply(op, dtype, "x")))


def block(*integers, scalars=()):
    packed = struct.pack(f"{len(integers)}q", *integers)
    packed += b"".join(s.tobytes() for s in sorted(scalars, key=lambda s: -s.itemsize))
    return packed + bytes(-len(packed) % 8)


def to_device(backend, array):
    memory = backend.allocate(array.nbytes)
    backend.upload(memory, array.reshape(-1).view(np.uint8))
    return memory


def to_host(backend, memory, like):
    array = np.empty_like(like)
    backend.download(memory, array.reshape(-1).view(np.uint8))
    return array


def run_elementwise(backend, kernel, x, scalars=()):
    source, result = to_device(backend, x), backend.allocate(x.nbytes)
    parameters = block(x.size, scalars=scalars)
    backend.launch(
        kernel, [source.handle, result.handle], parameters, [x.size + -x.size % 16], [16]
    )
    return to_host(backend, result, x)


def flip(data, position):
    data = bytearray(data)
    data[position] ^= 4
    return data


#: What may happen to a file's bytes.
DAMAGES = [
    lambda data: b"",
    lambda data: data[: len(data) // 2],
    lambda data: data[:-1],
    lambda data: data + b"\0",
    lambda data: flip(data, 0),
    lambda data: flip(data, len(data) // 2),
    lambda data: flip(data, -1),
]


def run_python(script, *arguments, **variables):
    """Run a script in a new process that can import this module, and return what it prints."""
    return finish(start_python(script, *arguments, **variables))


def start_python(script, *arguments, **variables):
    path = os.pathsep.join([os.path.dirname(__file__), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "PYTHONPATH": path.rstrip(os.pathsep), **variables}
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script), *arguments],
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        printed, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return printed.strip()


@cache
def selected_backend():
    """The backend that the settings name. With no device this raises, and does not skip."""
    backend = open_backend(settings.backend or "sycl", settings.device)
    assert backend is not None, "these tests need a backend that runs kernels"
    return backend


def swapping(dtypes, lanes, shuffles):
    """In each buffer, element `i` changes places with element `i ^ 5`, through its work-group."""
    body = [Let("i", INDEX, WorkItem(0)), Let("lane", INDEX, Lane())]
    for i, dtype in enumerate(dtypes):
        body.append(Let(f"u{i}", dtype, Load(i, dtype, "i")))
        if shuffles:
            body.append(Let(f"v{i}", dtype, Exchange(f"u{i}", 5)))
        else:
            body += [LocalStore(i, "lane", f"u{i}"), Barrier()]
            body.append(Let(f"v{i}", dtype, LocalLoad(i, "lane ^ 5")))
        body.append(Store(i, dtype, "i", f"v{i}"))
    local_arrays = () if shuffles else tuple((dtype, lanes) for dtype in dtypes)
    return Program(len(dtypes), 1, (), lanes * shuffles, tuple(body), (8, 8), local_arrays)


def assert_lanes_swap(backend, arrays, lanes):
    """By shuffles if `lanes` is the device's sub-group, and through local memory if not."""
    program = swapping([a.dtype for a in arrays], lanes, lanes == backend.device.sub_group)
    (kernel,), _ = backend.build([program], False)
    memories, count = [to_device(backend, array) for array in arrays], len(arrays[0])
    backend.launch(kernel, [memory.handle for memory in memories], block(0), [count], [lanes])
    for memory, array in zip(memories, arrays):
        assert to_host(backend, memory, array).tobytes() == array[np.arange(count) ^ 5].tobytes()
