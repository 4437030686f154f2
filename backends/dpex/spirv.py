"""The little that afjit reads or changes in SPIR-V, which is a sequence of 32-bit words."""

from array import array
from collections.abc import Iterator

_MAGIC = 0x07230203.to_bytes(4, "little")
_HEADER_WORDS = 5
_ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY = 15, 16, 17
_CONTRACTION_OFF, _SUBGROUP_SIZE = 31, 35
_SUBGROUP_DISPATCH = 58


def finish(module: bytes, name: str, contract: bool, sub_group: int) -> bytes:
    """Name a module's one kernel, and set the modes that numba-dpex has no way to ask for."""
    words = array("I", module)
    result = words[:_HEADER_WORDS]
    if sub_group:
        result += _instruction(_CAPABILITY, _SUBGROUP_DISPATCH)
    for start, end in _spans(words):
        opcode, operands = words[start] & 0xFFFF, words[start + 1 : end]
        if opcode == _ENTRY_POINT:
            model, function = operands[:2]
            interface = operands[2 + len(_string(_name_in(operands))) :]
            result += _instruction(opcode, model, function, *_string(name), *interface)
            if not contract:
                result += _instruction(_EXECUTION_MODE, function, _CONTRACTION_OFF)
            if sub_group:
                result += _instruction(_EXECUTION_MODE, function, _SUBGROUP_SIZE, sub_group)
        elif opcode != _EXECUTION_MODE or operands[1] != _CONTRACTION_OFF:
            result += words[start:end]
    return result.tobytes()


def find(modules: bytes, name: str) -> bytes | None:
    """Out of modules laid end to end, the one whose kernel has this name."""
    if not modules.startswith(_MAGIC) or len(modules) % 4:
        return None
    words = array("I", modules)
    while words:
        found, end = False, _HEADER_WORDS
        for start, end in _spans(words):
            if words[start] & 0xFFFF == _ENTRY_POINT:
                found = _name_in(words[start + 1 : end]) == name
        if found:
            return words[:end].tobytes()
        words = words[end:]
    return None


def _spans(words: "array[int]") -> Iterator[tuple[int, int]]:
    """Where each instruction of the first module lies. No instruction looks like the magic."""
    start = _HEADER_WORDS
    while start < len(words) and words[start : start + 1].tobytes() != _MAGIC:
        end = start + max(words[start] >> 16, 1)
        yield start, end
        start = end


def _instruction(opcode: int, *operands: int) -> "array[int]":
    return array("I", [(1 + len(operands)) << 16 | opcode, *operands])


def _string(text: str) -> "array[int]":
    return array("I", text.encode().ljust(len(text) // 4 * 4 + 4, b"\0"))


def _name_in(entry_point: "array[int]") -> str:
    return entry_point[2:].tobytes().partition(b"\0")[0].decode()
