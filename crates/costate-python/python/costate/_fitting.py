"""Models and parameters from measured data, by `costate fit`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._command import FilePath, Folder, scratch
from ._native import Refused
from ._problem import Problem
from ._results import Report, Run
from ._training import path_of


@dataclass(repr=False)
class Model(Report):
    """A fitted model. `Problem(model=model, ...)` poses a problem on it."""

    _content: bytes

    def save(self, path: FilePath) -> None:
        """Writes the file that `costate.load` and the command read."""
        _native.write_files([(Path(path), self._content)])

    def predict(self, data: Any, **options: Any) -> Run:
        """The outputs for a log's inputs. Its first rows need the outputs too. Keywords: `warmup`, `dt`, `time`."""
        with scratch() as folder:
            paths = folder.put({"plant.model": self._content}), _log(data, "data", folder)
            return Run(folder.run("predict", *paths, **options).output)


@dataclass(repr=False)
class Estimation(Report):
    """Parameters that were fitted."""

    parameters: dict[str, float]
    #: The problem, with those in place of its guesses.
    problem: Problem


def fit(
    data: Any = None,
    *,
    inputs: Any = None,
    outputs: Any = None,
    dt: float | None = None,
    equations: Problem | FilePath | None = None,
    estimate: Sequence[str] = (),
    **options: Any,
) -> Any:
    """A `Model` from `inputs` to `outputs`; or an `Estimation` of some parameters of `equations`.

    `data` is a DataFrame, a dictionary of columns, the path of a CSV file, or a list of those for several runs. The
    time is a column or a DataFrame's index; or `dt` is given. `inputs` and `outputs` name columns. Without `data`
    they are the signals themselves: dictionaries of columns, or arrays with a row per sample.

    Further keywords: `linear`, `order`, `delay`, `angles`, `time`, `threads`, `progress`.
    """
    if data is None:
        inputs, outputs = _columns(inputs, "u"), _columns(outputs, "y")
        if shared := inputs.keys() & outputs.keys():
            raise Refused(f"`{min(shared)}` is both an input and an output")
        data, inputs, outputs = inputs | outputs, list(inputs), list(outputs)
    with scratch() as folder:
        runs = data if isinstance(data, (list, tuple)) else [data]
        logs = [_log(run, f"run {number + 1}", folder) for number, run in enumerate(runs)]
        out, source = folder.path / "fitted", None if equations is None else path_of(equations, folder)
        options |= {"inputs": inputs, "outputs": outputs, "dt": dt, "equations": source, "estimate": estimate}
        outcome = folder.run("fit", *logs, out=out, **options)
        summary = "\n".join([outcome.summary(), *(f"Note: {note}" for note in outcome.notes)])
        page = out.with_suffix(".html").read_text("utf-8")
        if equations is None:
            return Model(summary, page, out.read_bytes())
        problem = Problem._of_file(out)
    given = {name: problem.keys["parameters"][name] for name in ([estimate] if isinstance(estimate, str) else estimate)}
    values = {name: it["value"] if isinstance(it, dict) else it for name, it in given.items()}
    return Estimation(summary, page, values, problem)


def _columns(signals: Any, stem: str) -> dict[str, Any]:
    """Arrays get the name `stem`, or `stem` and their column's number."""
    if isinstance(signals, Mapping) or hasattr(signals, "columns"):
        return dict(signals.items())
    table = np.asarray(signals)
    if table.dtype.kind not in "fiub" or table.ndim not in (1, 2) or len(table) < table.size / max(len(table), 1):
        raise Refused("without `data`, `inputs` and `outputs` must be arrays of numbers with a row per sample")
    table = table.reshape(len(table), -1)
    return {stem if table.shape[1] == 1 else f"{stem}{index}": column for index, column in enumerate(table.T)}


def _log(run: Any, name: str, folder: Folder) -> FilePath:
    if isinstance(run, (str, os.PathLike)):
        return run
    if getattr(getattr(run, "dtype", None), "names", None):
        run = {column: run[column] for column in run.dtype.names}
    if not hasattr(run, "items"):
        raise Refused("`data` must have named columns; give plain arrays as `inputs` and `outputs`")
    columns, index = dict(run.items()), getattr(run, "index", None)
    # An index of whole numbers only counts the rows, unless it has a name.
    if index is not None and (index.name is not None or index.dtype.kind in "fmM"):
        columns = {index.name or "time": index} | columns
    return folder.put_table(name, columns)
