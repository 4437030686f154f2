"""Loading shared libraries that use one another's symbols without saying so, as MKL's do.

One at a time they load only with RTLD_GLOBAL, and a library imported later could then bind to
MKL's BLAS, whose integers are 64 bits wide. As the dependencies of one library they see each
other and stay private, so this module makes such a library, with nothing else in it.
"""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from struct import pack
from tempfile import NamedTemporaryFile

_HEADER, _SEGMENT, _ENTRY, _SYMBOL = 64, 56, 16, 24
_SHARED_OBJECT, _X86_64 = 3, 62
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_READ_WRITE = 6
_END, _NEEDED, _STRINGS, _SYMBOLS, _STRINGS_SIZE = 0, 1, 5, 6, 10


def load_together(libraries: Sequence[Path]) -> None:
    """Load these for good. The loader then finds each by its name alone. Raises OSError."""
    with NamedTemporaryFile(prefix="afjit-", suffix=".so") as file:
        file.write(_library_that_needs(libraries))
        file.flush()
        ctypes.CDLL(file.name)


def _library_that_needs(libraries: Sequence[Path]) -> bytes:
    """An ELF file: its header, three segments, the dynamic table, a null symbol and the paths."""
    strings, entries = b"\0", []
    for library in libraries:
        entries.append((_NEEDED, len(strings)))
        strings += os.fsencode(library) + b"\0"
    table = _HEADER + 3 * _SEGMENT
    symbols = table + _ENTRY * (len(entries) + 4)
    entries += [(_SYMBOLS, symbols), (_STRINGS, symbols + _SYMBOL), (_STRINGS_SIZE, len(strings))]
    segments = [
        (_LOAD, 0, symbols + _SYMBOL + len(strings), 4096),
        (_DYNAMIC, table, symbols - table, 8),
        # Without this one, the loader would make the stack executable.
        (_STACK, 0, 0, 16),
    ]
    return b"".join(
        [
            pack("<16sHHI", b"\x7fELF\x02\x01\x01", _SHARED_OBJECT, _X86_64, 1),
            pack("<8xQ12xHHH6x", _HEADER, _HEADER, _SEGMENT, len(segments)),
            *(
                pack("<II6Q", kind, _READ_WRITE, start, start, start, size, size, alignment)
                for kind, start, size, alignment in segments
            ),
            *(pack("<qQ", *entry) for entry in [*entries, (_END, 0)]),
            bytes(_SYMBOL),
            strings,
        ]
    )
