"""The kernel cache in memory and on disk. A stand-in backend does the cases that need no driver."""

import errno
import os
import uuid
import weakref

import pytest
from hand_made import DAMAGES, add_constant, finish, selected_backend, start_python

import afjit
from afjit.base.settings import options
from afjit.ir.backend import CompileError
from afjit.kernels import disk_cache
from afjit.kernels.cache import KernelCache

A, B, C = (add_constant(constant) for constant in (1, 2, 3))


class Kernel:
    def __init__(self, program):
        self.program = program


class StandIn:
    """Its binary is the source, and like a driver it cannot survive a damaged one."""

    def __init__(self, fingerprint="driver 1", generator="generator 1"):
        self.fingerprint, self.generator = fingerprint, generator
        self.builds = []

    def source(self, program):
        return f"<{self.generator} {program}>"

    def build(self, programs, fast_math):
        self.builds.append(list(programs))
        text = "".join(map(self.source, programs)).encode()
        return [Kernel(program) for program in programs], text + text

    def label(self, program):
        return program

    def load(self, binary, program):
        assert binary[: len(binary) // 2] * 2 == binary
        assert self.source(program).encode() in binary
        return Kernel(program)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with options(cache_dir=tmp_path / "kernels"):
        yield tmp_path / "kernels"


def compiled(programs, fast_math=False, **differences):
    """What a new process would have to compile."""
    backend = StandIn(**differences)
    kernels = KernelCache(backend).get(programs, fast_math)
    assert [kernel.program for kernel in kernels] == programs
    return [program for build in backend.builds for program in build]


def test_all_that_is_missing_is_one_build():
    compiled([A])
    backend, before = StandIn(), afjit.stats()
    cache = KernelCache(backend)
    kernels = cache.get([B, A, C, B], False)
    assert backend.builds == [[B, C]]
    assert kernels[0] is kernels[3]
    assert cache.get([C, A], False) == [kernels[2], kernels[1]]
    after = afjit.stats()
    assert (after.compiles - before.compiles, after.disk_hits - before.disk_hits) == (2, 1)


def test_the_least_recently_used_kernel_is_freed():
    cache = KernelCache(StandIn(), capacity=2)
    a, b, _, c = (weakref.ref(cache.get([program], False)[0]) for program in (A, B, A, C))
    assert [kernel() is not None for kernel in (a, b, c)] == [True, False, True]
    assert [kernel.program for kernel in cache.get([A, B, C], False)] == [A, B, C]
    assert len(cache) == 2


def test_a_failed_build_leaves_nothing_behind(monkeypatch):
    def refuse(programs, fast_math):
        raise CompileError

    backend = StandIn()
    cache = KernelCache(backend)
    with monkeypatch.context() as patch, pytest.raises(CompileError):
        patch.setattr(backend, "build", refuse)
        cache.get([A], False)
    assert disk_cache.usage() == (0, 0)
    assert cache.get([A], False)[0].program == A


def test_kernels_built_together_share_one_binary(folder):
    assert compiled([A, B, C]) == [A, B, C]
    assert compiled([B]) == compiled([C, A]) == []
    assert len(list(folder.glob("*.afjit-binary"))) == 1
    assert disk_cache.usage()[0] == 3


@pytest.mark.parametrize(
    "change", [{"generator": "generator 2"}, {"fingerprint": "driver 2"}, {"fast_math": True}]
)
def test_the_key_covers_source_driver_and_options(change):
    compiled([A])
    assert compiled([A], **change) == [A]
    assert compiled([A]) == compiled([A], **change) == []


@pytest.mark.parametrize("kind", ["kernel", "binary"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_rebuilt(folder, kind, damage):
    compiled([A])
    (file,) = folder.glob(f"*.afjit-{kind}")
    file.write_bytes(damage(file.read_bytes()))
    assert compiled([A]) == [A]
    assert compiled([A]) == []


def test_another_kernels_entry_is_a_miss(folder):
    compiled([A])
    compiled([B])
    first, second = folder.glob("*.afjit-kernel")
    second.write_bytes(first.read_bytes())
    assert len(compiled([A, B])) == 1


@pytest.mark.parametrize("replace", [lambda path: None, os.mkdir, os.mkfifo])
def test_a_binary_that_is_no_file_is_a_miss(folder, replace):
    compiled([A])
    (file,) = folder.glob("*.afjit-binary")
    file.unlink()
    replace(file)
    assert compiled([A]) == [A]


def test_a_binary_that_the_driver_refuses_is_rebuilt(monkeypatch):
    compiled([A])
    monkeypatch.setattr(StandIn, "load", lambda *_: None)
    assert compiled([A]) == [A]


def test_an_unwritable_folder_costs_only_speed(tmp_path):
    (tmp_path / "file").touch()
    with options(cache_dir=tmp_path / "file" / "kernels"):
        assert compiled([A]) == compiled([A]) == [A]
        assert disk_cache.usage() == (0, 0)
        disk_cache.clear()


def test_a_full_disk_costs_only_speed(folder, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert compiled([A]) == compiled([A]) == [A]
    assert not list(folder.iterdir())


def test_only_the_user_can_read_the_cache(folder):
    compiled([A])
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_folder_that_others_can_write_is_refused(folder, mode):
    compiled([A])
    folder.chmod(mode)
    with pytest.warns(RuntimeWarning, match="chmod 700"):
        assert compiled([A, B]) == [A, B]
    assert len(list(folder.iterdir())) == 2


def test_another_users_folder_is_refused(monkeypatch):
    compiled([A])
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.warns(RuntimeWarning, match="another user"):
        assert compiled([A]) == [A]


def test_the_cap_evicts_what_was_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 64 << 10)
    programs = [add_constant(constant) for constant in range(10, 30)]
    compiled([A])
    for program in programs:
        for file in folder.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 1))
        assert compiled([A, program]) == [program]
        assert disk_cache.usage()[1] <= disk_cache.MAX_BYTES
    assert compiled([programs[-1], programs[0]]) == [programs[0]]


def test_clear_deletes_only_the_caches_own_files(folder):
    compiled([A, B])
    others = {folder / "notes.txt", folder / "mine.afjit-kernel", folder / ("0" * 64)}
    for file in others:
        file.touch()
    disk_cache.clear()
    assert set(folder.iterdir()) == others
    assert disk_cache.usage() == (0, 0)


def test_a_kernel_that_was_compiled_once_is_loaded_from_then_on():
    backend, program = selected_backend(), add_constant(uuid.uuid4().int % 2**24)
    before = afjit.stats()
    for _ in range(3):
        KernelCache(backend).get([program], False)
    after = afjit.stats()
    assert (after.compiles - before.compiles, after.disk_hits - before.disk_hits) == (1, 2)


def test_eight_processes_race_on_an_empty_cache(folder):
    script = """
        import numpy as np
        from hand_made import add_constant, run_elementwise, selected_backend
        from afjit.base.counters import totals
        from afjit.kernels.cache import KernelCache

        backend = selected_backend()
        cache = KernelCache(backend)
        for constants in ([1, 2], [2, 3]):
            kernels = cache.get([add_constant(constant) for constant in constants], False)
            for constant, kernel in zip(constants, kernels):
                assert run_elementwise(backend, kernel, np.zeros(1, np.float32)) == constant
        print(totals.compiles, totals.disk_hits)
    """
    for process in [start_python(script, AFJIT_CACHE_DIR=folder) for _ in range(8)]:
        assert sum(map(int, finish(process).split())) == 3
    assert not list(folder.glob("*.afjit-partial"))
    assert finish(start_python(script, AFJIT_CACHE_DIR=folder)) == "0 3"
