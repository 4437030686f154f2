"""Native binaries on disk, so that a second process compiles nothing.

The folder holds four kinds of file. `<digest>.afjit-binary` is a compiled program, named by its
SHA-256. `<key>.afjit-kernel` names the binary that holds one kernel, so kernels that were built
together share it. `<key>.afjit-note` is any other data, such as the verdict on a driver, and
`<key>.afjit-request` asks for kernels. A damaged
binary can crash a driver, so all are checked on every read.

Whatever goes wrong with the disk is a miss, or an entry that is not written.
"""

import fcntl
import hashlib
import os
import re
import stat
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from afjit.base.settings import settings

MAX_BYTES = 256 << 20

_FORMAT = "afjit disk cache 1"
_KERNEL = ".afjit-kernel"
_BINARY = ".afjit-binary"
_NOTE = ".afjit-note"
_REQUEST = ".afjit-request"
_OURS = re.compile(r"[0-9a-f]{64}\.afjit-(kernel|binary|note|request|partial)")
_DIGEST_BYTES = 32
# A file takes a whole block, however short it is.
_BLOCK = 4096
# A sweep reads the whole folder, so a process sweeps at its first write, and then only when it
# has written this share of the cap.
_SWEEP_SHARE = 16

_written_since_sweep: dict[str, int] = {}


def key(source: str, fast_math: bool, fingerprint: str) -> str:
    """Names a kernel by everything that decides its machine code."""
    return hashlib.sha256(repr((_FORMAT, fingerprint, fast_math, source)).encode()).hexdigest()


def read(keys: Iterable[str]) -> dict[str, bytes]:
    """The binary for each of `keys` that has a sound entry."""
    found: dict[str, bytes] = {}
    binaries: dict[bytes, bytes] = {}
    with suppress(OSError), _open_folder() as folder:
        for name in keys:
            with suppress(OSError):
                entry = _read_file(folder, name + _KERNEL)
                digest = entry[:_DIGEST_BYTES]
                if entry != _entry(name, digest):
                    continue
                if digest not in binaries:
                    binary = _read_file(folder, digest.hex() + _BINARY)
                    if hashlib.sha256(binary).digest() != digest:
                        continue
                    binaries[digest] = binary
                found[name] = binaries[digest]
    return found


def write(keys: Sequence[str], binary: bytes) -> None:
    """Store one binary that holds the kernels of all these keys."""
    digest = hashlib.sha256(binary).digest()
    entries = {name + _KERNEL: _entry(name, digest) for name in keys}
    _write_files({digest.hex() + _BINARY: binary, **entries})


def read_note(name: str) -> bytes | None:
    with suppress(OSError), _open_folder() as folder:
        entry = _read_file(folder, name + _NOTE)
        if entry == _entry(name, entry[:-_DIGEST_BYTES]):
            return entry[:-_DIGEST_BYTES]
    return None


def write_note(name: str, content: bytes) -> None:
    _write_files({name + _NOTE: _entry(name, content)})


def write_request(content: bytes, machine: str) -> None:
    name = _prefix(machine) + os.urandom(_DIGEST_BYTES // 2).hex()
    # Looking through a full cache takes a tenth of a second, which is left to the compiler.
    _write_files({name + _REQUEST: _entry(name, content)}, sweeps=False)


def take_requests(machine: str) -> list[bytes]:
    """Delete the requests for this machine, and give the sound ones, oldest first."""
    found, prefix = [], _prefix(machine)
    with suppress(OSError), _open_folder() as folder:
        names = [n for n in os.listdir(folder) if n.startswith(prefix) and n.endswith(_REQUEST)]
        for name in sorted(names, key=lambda name: os.stat(name, dir_fd=folder).st_mtime_ns):
            entry = _read_file(folder, name)
            os.unlink(name, dir_fd=folder)
            if entry == _entry(name.removesuffix(_REQUEST), entry[:-_DIGEST_BYTES]):
                found.append(entry[:-_DIGEST_BYTES])
    return found


def _prefix(machine: str) -> str:
    return key("", False, machine)[:_DIGEST_BYTES]


@contextmanager
def locked(wait: bool) -> Iterator[int]:
    """A descriptor that holds the folder's lock until each process that has it closes it."""
    with _open_folder() as folder:
        fcntl.flock(folder, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield folder


def _write_files(contents: dict[str, bytes], sweeps: bool = True) -> None:
    size = sum(_on_disk(len(content)) for content in contents.values())
    if size > MAX_BYTES:
        return
    with suppress(OSError):
        os.makedirs(settings.cache_dir, 0o700, exist_ok=True)
        with _open_folder() as folder:
            if sweeps:
                _make_room(folder, size)
            for name, content in contents.items():
                _write_file(folder, name, content)


def usage() -> tuple[int, int]:
    """How many kernels the cache holds, and the bytes that it takes on disk."""
    with suppress(OSError), _open_folder() as folder:
        files = _files(folder)
        kernels = sum(name.endswith(_KERNEL) for name in files)
        return kernels, sum(_on_disk(status.st_size) for status in files.values())
    return 0, 0


def clear() -> None:
    """Delete the cache's own files. The folder may hold others, and they stay."""
    with suppress(OSError), _open_folder() as folder:
        for name in _files(folder):
            _delete(folder, name)


def _entry(name: str, content: bytes) -> bytes:
    """The checksum covers the key, so an entry copied under another name is a miss."""
    return content + hashlib.sha256(name.encode() + content).digest()


@contextmanager
def _open_folder() -> Iterator[int]:
    """A descriptor of the folder, so that what was checked is what gets used."""
    folder = os.open(settings.cache_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not _is_private(os.fstat(folder)):
            warnings.warn(
                f"afjit keeps no kernels in {settings.cache_dir}: another user owns that folder "
                "or can write to it, and its files would be run as code. Make it private with "
                "'chmod 700', or set AFJIT_CACHE_DIR to a folder of your own.",
                RuntimeWarning,
                stacklevel=1,
            )
            raise PermissionError(settings.cache_dir)
        yield folder
    finally:
        os.close(folder)


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _read_file(folder: int, name: str) -> bytes:
    # Opening a named pipe would otherwise block.
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not (stat.S_ISREG(status.st_mode) and _is_private(status)):
            raise PermissionError(name)
        with suppress(OSError):
            os.utime(descriptor)  # What is in use is evicted last.
        return os.read(descriptor, min(status.st_size, MAX_BYTES))
    finally:
        os.close(descriptor)


def _write_file(folder: int, name: str, content: bytes) -> None:
    """Readers see all of the file or none. The checksums cover a power cut, so no fsync."""
    partial = f"{os.urandom(_DIGEST_BYTES).hex()}.afjit-partial"
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(partial, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(content)
        os.replace(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        _delete(folder, partial)
        raise


def _make_room(folder: int, size: int) -> None:
    """Delete the files that were used longest ago, until `size` more bytes fit under the cap."""
    path = str(settings.cache_dir)
    allowance = MAX_BYTES // _SWEEP_SHARE
    written = _written_since_sweep.get(path, allowance) + size
    if written > allowance:
        files = _files(folder)
        excess = sum(_on_disk(s.st_size) for s in files.values()) + max(size, allowance) - MAX_BYTES
        for name in sorted(files, key=lambda name: files[name].st_mtime_ns):
            if excess <= 0:
                break
            _delete(folder, name)
            excess -= _on_disk(files[name].st_size)
        written = size
    _written_since_sweep[path] = written


def _files(folder: int) -> dict[str, os.stat_result]:
    files = {}
    for name in filter(_OURS.fullmatch, os.listdir(folder)):
        with suppress(FileNotFoundError):  # Another process may be sweeping too.
            files[name] = os.stat(name, dir_fd=folder, follow_symlinks=False)
    return files


def _delete(folder: int, name: str) -> None:
    with suppress(OSError):
        os.unlink(name, dir_fd=folder)


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK
