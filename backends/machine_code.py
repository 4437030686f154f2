"""The machine code in a binary of Intel's CPU driver, linked so that it runs without the driver.

That binary is an ELF file with an x86-64 object file in one section. A kernel of one work-item is
a plain C function there, which takes the address of its parameter block.
"""

from io import BytesIO
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from afjit.ir.backend import CompileError

#: What the compiler turns some loops into. `interpreter/groups.pyx` supplies them.
_OF_LIBC = ("memcpy", "memmove", "memset")


class MachineCode(NamedTuple):
    content: bytes
    #: Each is a place for an address: that of a C function, or for "" of `content`, plus so much.
    relocations: tuple[tuple[int, str, int], ...]
    #: Where each function starts.
    functions: dict[str, int]


def link(binary: bytes) -> MachineCode:
    """Raises CompileError for code that needs anything of the driver's."""
    try:
        section = ELFFile(BytesIO(binary)).get_section_by_name(".ocl.obj")
        return _linked(ELFFile(BytesIO(section.data() if section else b"")))
    except ELFError as error:
        raise CompileError(f"the driver's binary holds no object file: {error}") from error


def _linked(unit: ELFFile) -> MachineCode:
    content, starts = bytearray(), {}
    sections = list(unit.iter_sections())
    for number, section in enumerate(sections):
        if section["sh_flags"] & SH_FLAGS.SHF_WRITE and section["sh_size"]:
            raise CompileError(f"a kernel has variables of its own, in {section.name}")
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section.name != ".eh_frame":
            content += bytes(-len(content) % max(section["sh_addralign"], 64))
            starts[number] = len(content)
            content += section.data()
    [table] = [section for section in sections if isinstance(section, SymbolTableSection)]
    symbols = list(table.iter_symbols())
    places = {
        number: starts[symbol["st_shndx"]] + symbol["st_value"]
        for number, symbol in enumerate(symbols)
        if symbol["st_shndx"] in starts
    }
    relocations = []
    for section in sections:
        if not isinstance(section, RelocationSection) or section["sh_info"] not in starts:
            continue
        for each in section.iter_relocations():
            number, place = each["r_info_sym"], starts[section["sh_info"]] + each["r_offset"]
            name = symbols[number].name
            is_known = number in places or name in _OF_LIBC
            if not is_known or each["r_info_type"] != ENUM_RELOC_TYPE_x64["R_X86_64_64"]:
                raise CompileError(f"a kernel needs the driver to link it with {name!r}")
            target = "" if number in places else name
            relocations.append((place, target, places.get(number, 0) + each["r_addend"]))
    functions = {symbols[number].name: place for number, place in places.items()}
    return MachineCode(bytes(content), tuple(relocations), functions)
