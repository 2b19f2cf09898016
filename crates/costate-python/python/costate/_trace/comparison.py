"""Compares the text of a trace, as the reader of problem files understands it, with the function itself."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .._native import Refused
from .paths import Results, flattened
from .printer import Printer
from .sources import TIME, Source, Variables

POINTS = 96
#: A third of the points lie within this many times the ranges, since runs leave them.
_WIDER = 3.0
#: Of a result's usual size. It leaves room for a function that computes in single precision.
_TOLERANCE = 1e-5


@dataclass
class Trace:
    """What a function was found to compute."""

    what: str
    source: Source
    results: Results


def compare(
    traces: list[Trace],
    printer: Printer,
    variables: Variables,
    keys: dict[str, Any],
    ranges: dict[str, tuple[float, float]],
) -> None:
    """Refuses a trace that differs from its function at any of some points across the `ranges`."""
    signals = dict.fromkeys([*variables.states, *variables.controls, *variables.references, TIME])
    signals = {name: None for name in signals if name not in variables.parameters}
    uncertain = [name for name in variables.parameters if name in ranges and ranges[name][0] < ranges[name][1]]
    drawn, known = [*signals, *uncertain], list(dict.fromkeys([*variables.names(), TIME]))
    texts = known + [printer.text(value) for trace in traces for value in trace.results.values()]
    # A file whose parameters are the variables, and whose equations are all that is wanted.
    equations = {f"result {index}": text for index, text in enumerate(texts)}
    file: dict[str, Any] = {key: keys[key] for key in ["dt"] if key in keys} | {
        "parameters": dict.fromkeys(signals, 0) | keys.get("parameters", {}),
        "states": {name: {} for name in equations},
        "controls": {"no control": {}},
        "tables": printer.tables,
        "define": printer.definitions,
        "next": equations,
    }
    rng = np.random.default_rng(0)
    rows = np.column_stack([_draws(rng, *ranges.get(name, (0.0, 10.0)), name in signals) for name in drawn])
    table = np.array(_native.evaluate(_native.problem_text(file), drawn, rows.tolist()))
    points, first = [dict(zip(known, row, strict=False)) for row in table], len(known)
    for trace in traces:
        _compare(trace, points, table[:, first : first + len(trace.results)], drawn)
        first += len(trace.results)


def _draws(rng: np.random.Generator, low: float, high: float, may_leave: bool) -> Any:
    if not np.isfinite(low):
        low = high - 2 if np.isfinite(high) else -1.0
    high = high if np.isfinite(high) else low + 2
    reach = np.where((np.arange(POINTS) % 3 == 2) & may_leave, _WIDER, 1.0) * ((high - low) / 2 or 1.0)
    return (low + high) / 2 + reach * rng.uniform(-1, 1, POINTS)


def _compare(trace: Trace, points: list[dict[str, float]], found: Any, shown: list[str]) -> None:
    true, fault = np.full_like(found, np.nan), None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        for row, point in zip(true, points, strict=True):
            try:
                results = flattened(trace.source.original(point))
                row[:] = [np.asarray(results[key], float).item() for key in trace.results]
            except Exception as error:
                # Where the function has no value, the trace may have any.
                fault = error
    valid = np.isfinite(true)
    if not valid.any(axis=0).all():
        raise Refused(f"{trace.what} gives no finite number anywhere in the ranges: {fault!r}") from fault
    size = np.nanmedian(np.where(valid, abs(true), np.nan), axis=0)
    with np.errstate(invalid="ignore"):
        wrong = valid & ~(abs(found - true) <= _TOLERANCE * (abs(true) + size) + 1e-12)
    for row, column in np.argwhere(wrong)[:1]:
        place = ", ".join(f"{name} = {points[row][name]:.6g}" for name in shown)
        raise Refused(
            f"{trace.what} is not the same when traced: at {place}, its result {list(trace.results)[column]!r} is "
            f"{true[row, column]:.9g}, but the trace gives {found[row, column]:.9g}. It must depend on its arguments "
            "alone: not on their types, on earlier calls, or on random numbers"
        )
