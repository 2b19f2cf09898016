"""What a long call is doing: one line, rewritten, in a terminal or a notebook; elsewhere a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: `True` shows it on standard error, `False` hides it, and a function is told it.
Progress = bool | Callable[[str], object]


@contextmanager
def shown(progress: Progress) -> Iterator[Callable[[str], object]]:
    """The function to tell what is being done."""
    if callable(progress):
        yield progress
        return
    rewrites = bool(sys.stderr) and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    began, width = time.monotonic(), 0
    due = 0.5 if rewrites else 5.0

    def show(doing: str) -> None:
        nonlocal due, width
        seconds = time.monotonic() - began
        if progress and seconds >= due:
            line = f"costate: {seconds:.0f} s: {doing}"
            due, width = seconds + (0.2 if rewrites else 10.0), max(width, len(line))
            print(f"\r{line:{width}}" if rewrites else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if rewrites and width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
