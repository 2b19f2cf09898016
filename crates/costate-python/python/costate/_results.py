"""What the calls find: verdicts, proofs and runs."""

import csv
import html
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._command import FilePath

Array = NDArray[np.float64]


@dataclass(repr=False)
class Report:
    """Findings, which print as a summary and show in a notebook as a page."""

    summary: str
    #: A page that stands by itself.
    html: str

    def save_html(self, path: FilePath) -> None:
        """Writes the page."""
        _native.write_files([(Path(path), self.html.encode())])

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        summary = f'<pre style="white-space: pre-wrap">{html.escape(self.summary)}</pre>'
        # In a frame, the page's styles stay out of the notebook.
        frame = f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width: 100%; height: 40em"></iframe>'
        return f"{summary}<details><summary>Report</summary>{frame}</details>" if self.html else summary


@dataclass(repr=False)
class Verdict(Report):
    """Whether a controller does its job. It is true if it passed."""

    passed: bool
    #: Why it failed.
    causes: list[str]
    #: What is true of it, and still alarming.
    cautions: list[str] = field(default_factory=list)
    #: All the figures, as `report.json` has them.
    figures: dict[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.passed


@dataclass(repr=False)
class Proof(Report):
    """What is proved of a controller. It is true if the whole range is."""

    whole: bool
    #: The part of the ranges' volume that is proved.
    share: float
    #: A start that fails, if one was found.
    failure: dict[str, Any] | None
    #: For each start that was asked about, whether it is proved.
    asked: list[bool]
    #: All the figures, as `proof.json` has them.
    figures: dict[str, Any]

    def __bool__(self) -> bool:
        return self.whole


class Run(Mapping[str, Array]):
    """Signals by name, with a value for each step. `pandas.DataFrame(dict(run))` makes a table of them."""

    def __init__(self, text: str) -> None:
        header, *rows = csv.reader(io.StringIO(text))
        table = np.array([[cell or "nan" for cell in row] for row in rows], float).reshape(-1, len(header))
        self._columns: dict[str, Array] = {}
        for name, column in zip(header, table.T, strict=True):
            # A variable may itself be called `time` or `cost`.
            while name in self._columns:
                name += "_"
            self._columns[name] = column

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<costate.Run: {len(self['time'])} steps of {', '.join(self)}>"
