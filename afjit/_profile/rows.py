"""What a profile is made of, and the line that an event is charged to."""

from types import FrameType
from typing import NamedTuple

from afjit.interop.ownership import MARK

#: These stand for a file where time belongs to no line.
BACKGROUND, ELSEWHERE = "in the background", "outside your code"
_NOT_THE_USERS = ("afjit.", "numpy.", "contextlib")

#: The file, the line, the kind and the name.
Key = tuple[str, int, str, str]


class Row(NamedTuple):
    file: str
    line: int
    #: Of afjit's own work: "small", "interpreter", "launch", "wait", "library", "fallback",
    #: "driver", "plan", "load" or "compile". Of a call of another library: "foreign" if that is
    #: Python, or else "compiled". Found by sampling: "python", "recording", "import", "idle" or
    #: "profiler".
    kind: str
    #: The function that was called, or why no kernel ran.
    name: str
    calls: int
    seconds: float


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def users_frame(innermost: FrameType) -> FrameType | None:
    """The innermost frame of code that afjit has rewritten."""
    frame: FrameType | None = innermost
    while frame is not None and MARK not in frame.f_globals:
        frame = frame.f_back
    return frame


def callers_frame(frame: FrameType) -> FrameType:
    """The innermost frame that is not afjit's own."""
    while frame.f_back and module_of(frame).startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame
