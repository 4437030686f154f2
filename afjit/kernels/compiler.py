"""The process that builds the kernels that afjit chooses, and leaves them in the disk cache.

The program itself then never opens the driver, which takes 0.2 s and a few hundred megabytes, may
hang a fork, and may crash.
"""

import ctypes
import marshal
from collections.abc import Mapping
from functools import cache

import numpy as np

from afjit.backends import open_backend
from afjit.backends.machine_code import MachineCode, link
from afjit.interpreter.groups import Image
from afjit.ir.backend import Backend, CompileError, DeviceError
from afjit.ir.dtypes import INT64
from afjit.ir.program import Let, Loop, Program, Store
from afjit.kernels import disk_cache, requests, sweeps
from afjit.kernels.forms import Form, Group

#: So many instructions are built together, so that the first kernels do not wait for all.
_BATCH = 600
_FILLING = Loop("i", "p0", "p1", "1", (Let("v", INT64, "i * p1"), Store(0, INT64, "i", "v")))
_PROBE = Program(1, 2, (), 0, (_FILLING,), alone=True)


def serve() -> None:
    """Build what has been requested, until nothing is left."""
    try:
        backend = _backend()
    except DeviceError:
        requests.take()
        return
    while waiting := requests.take():
        while waiting:
            batch, size = {}, 0
            while waiting and size < _BATCH:
                key, form = waiting.pop(0)
                batch[key], size = form, size + requests.size_of(form)
            _build(backend, batch)


def build_now(forms: Mapping[str, Form]) -> None:
    _build(_backend(), forms)


@cache
def _backend() -> Backend:
    backend = open_backend("sycl", "cpu")
    assert backend is not None
    return backend


def _build(backend: Backend, forms: Mapping[str, Form]) -> None:
    groups = {key: Group(form) for key, form in forms.items()}
    obstacles = {key: group.obstacle() for key, group in groups.items()}
    recipes = {key: sweeps.lower(group) for key, group in groups.items() if not obstacles[key]}
    stages = [stage for recipe in recipes.values() if recipe for stage in recipe.stages]
    try:
        code = _compiled(backend, [stage for stage in stages if isinstance(stage, Program)])
    except (CompileError, NotImplementedError) as error:
        if len(forms) > 1:
            for key, form in forms.items():
                _build(backend, {key: form})
        else:
            disk_cache.write(
                list(forms), marshal.dumps((b"", (), dict.fromkeys(forms, str(error))))
            )
        return
    entries: dict[str, object] = {
        key: obstacle or "it is all loops of NumPy's" for key, obstacle in obstacles.items()
    }
    for key, recipe in recipes.items():
        if recipe is not None:
            placed = [
                code.functions[backend.label(stage).name] if isinstance(stage, Program) else stage
                for stage in recipe.stages
            ]
            entries[key] = (*recipe[:2], placed, *recipe[3:])
    disk_cache.write(list(forms), marshal.dumps((code.content, code.relocations, entries)))


def _compiled(backend: Backend, programs: list[Program]) -> MachineCode:
    """A driver that calls its kernels in another way fails the probe, or crashes this process."""
    code = link(backend.build([*programs, _PROBE], False)[1] or b"")
    image, found = Image(code.content, code.relocations), np.zeros(9, INT64)
    probe = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    block = (ctypes.c_int64 * 3)(found.ctypes.data, 2, 7)
    probe(image.address + code.functions[backend.label(_PROBE).name])(block)
    if found.tolist() != [0, 0, 14, 21, 28, 35, 42, 0, 0]:
        raise CompileError("this driver's kernels do not run without it")
    return code
