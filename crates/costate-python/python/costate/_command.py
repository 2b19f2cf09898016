"""Runs a subcommand of `costate` in this process, in a folder of its own. Keywords are its options."""

import csv
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._native import Refused
from ._progress import Progress, shown

FilePath = str | os.PathLike[str]
_REFUSED = 2


@dataclass
class Outcome:
    """How a subcommand ended, unless it refused."""

    status: int
    cause: str
    output: str
    notes: list[str]

    def summary(self) -> str:
        """The output, less its word on the files, which are gone."""
        return "\n".join(line for line in self.output.splitlines() if not line.startswith("Wrote "))


class Folder:
    """Where one call keeps its files."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def put(self, files: Mapping[str, bytes]) -> Path:
        """Writes files, and returns the path of the first."""
        for name, content in files.items():
            (self.path / name).write_bytes(content)
        return self.path / next(iter(files))

    def put_table(self, name: str, columns: Mapping[Any, Any]) -> Path:
        """Writes named columns as CSV, with all their digits."""
        values = [np.asarray(column) for column in columns.values()]
        if len({column.shape for column in values}) != 1 or values[0].ndim != 1:
            shapes = ", ".join(f"`{key}` {column.shape}" for key, column in zip(columns, values, strict=True))
            raise Refused(f"the columns must be vectors of one length, but their shapes are: {shapes or 'none'}")
        with open(self.path / name, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows(zip(*map(_cells, values), strict=True))
        return self.path / name

    def run(self, *words: FilePath, threads: int | None = None, progress: Progress = True, **options: Any) -> Outcome:
        """Runs a subcommand and its arguments. Its warnings become Python's."""
        arguments = [words[0], *(flag for key, value in options.items() for flag in _flags(key, value))]
        arguments += ["--", *words[1:]]
        with shown(progress) as show:
            ended = _native.run([os.fspath(it) for it in arguments], thread_count(threads), show)
        status, cause, output, remarks = ended
        if status == _REFUSED:
            raise Refused(self._in_python(cause))
        for remark in remarks:
            if remark.startswith("warning: "):
                warnings.warn(self._in_python(remark.removeprefix("warning: ")), stacklevel=3)
        notes = [self._in_python(it.removeprefix("note: ")) for it in remarks if it.startswith("note: ")]
        return Outcome(status, self._in_python(cause), output.replace(f"{self.path}{os.sep}", ""), notes)

    def _in_python(self, message: str) -> str:
        """A message with keywords for its options, and without this folder."""
        message = message.replace(f"{self.path}{os.sep}", "").split("\n\n  tip: to pass")[0]
        return re.sub(r"(?<![\w-])--([a-z][a-z-]*)(?: <[^>]*>)?", lambda flag: flag[1].replace("-", "_"), message)


@contextmanager
def scratch() -> Iterator[Folder]:
    """A folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="costate-", ignore_cleanup_errors=True) as path:
        yield Folder(Path(path))


def thread_count(threads: int | None) -> int:
    """The size of a pool, with zero for one thread per core."""
    if threads is not None and not 1 <= threads <= 1024:
        raise Refused(f"`threads` is {threads}, but must be from 1 to 1024")
    return threads or 0


def _cells(column: Any) -> Any:
    if column.dtype.kind == "m":
        column = column / np.timedelta64(1, "s")
    if column.dtype.kind == "M":
        return np.datetime_as_string(column)
    return (column.astype(float) if column.dtype.kind == "b" else column).tolist()


def _flags(key: str, value: Any) -> list[str]:
    flag = "--" + key.replace("_", "-")
    if value is None or isinstance(value, (bool, np.bool_)):
        return [flag] if value else []
    if isinstance(value, Mapping):
        return [f"{flag}={name}={it}" for name, it in value.items()]
    if isinstance(value, (list, tuple, np.ndarray)):
        return [f"{flag}={','.join(map(str, value))}"] if len(value) else []
    return [f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]
