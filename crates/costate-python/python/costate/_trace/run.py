"""One run of a function on symbols: the branches that it takes, and where it asks for what a symbol cannot give."""

import sys
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

#: More branches than this in one run are taken for a loop that ends by a value.
MOST_BRANCHES = 200
_LIBRARIES = ("numpy", "scipy", "costate")


class Untraceable(Exception):
    """A symbol was used in a way that no expression can stand for."""


@dataclass
class Run:
    """Conditions get the answers in `script` while those last, and then are true."""

    script: list[bool]
    taken: list[tuple[Any, bool]] = field(default_factory=list)
    #: The first thing that could not be done, kept here in case the function catches the exception.
    fault: Untraceable | None = None
    #: The user's frame then, its line, and the symbol that it wanted as a number.
    frame: FrameType | None = None
    line: int = 0
    wanted: Any = None


current: ContextVar[Run | None] = ContextVar("run", default=None)


def is_library(frame: FrameType) -> bool:
    """Whether a frame belongs to the machinery, and not to the function that is traced."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES


def decide(condition: Any) -> bool:
    """The branch that this run takes."""
    run = current.get()
    if run is None:
        refuse("a symbol is used after its function was traced")
    for known, answer in run.taken:
        if known is condition:
            return answer
    if len(run.taken) >= MOST_BRANCHES:
        refuse("a loop ends by the value of a variable; give it a fixed number of rounds")
    answer = run.script[len(run.taken)] if len(run.taken) < len(run.script) else True
    run.taken.append((condition, answer))
    return answer


def refuse(why: str, wanted: Any = None) -> NoReturn:
    """Ends the run, and notes the line that is to blame."""
    fault, run = Untraceable(why), current.get()
    if run is not None and run.fault is None:
        frame = sys._getframe()
        while frame.f_back is not None and is_library(frame):
            frame = frame.f_back
        run.fault, run.frame, run.line, run.wanted = fault, frame, frame.f_lineno, wanted
    raise fault
