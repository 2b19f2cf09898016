"""Runs a function along every path through its branches, and joins the results."""

import dis
import linecache
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import Refused
from .functions import where
from .run import Run, Untraceable, current, is_library
from .stand_ins import stand_ins
from .symbol import Scalar, Symbol, is_same, record, scalar

MOST_PATHS = 1024
#: Below this depth, two results are no longer searched for what they share.
_DEEPEST = 100

#: A function's results by their keys: names if it returns a dictionary, and else places.
Results = dict[Any, Scalar]


class NeedsValue(Refused):
    """The function wants the value of this variable itself, as an index does."""

    name: str


def flattened(result: Any) -> dict[Any, Any]:
    """The numbers in what a function returned."""
    if isinstance(result, dict):
        return result
    if isinstance(result, (list, tuple)):
        return dict(enumerate(value for part in result for value in flattened(part).values()))
    return dict(enumerate(np.asarray(result, object).flat))


def trace(what: str, call: Callable[[], Any], module: dict[str, Any] | None) -> Results:
    """The results of `call`, which passes symbols to a function of this `module`. Errors speak of it as `what`."""
    with stand_ins() as installed, np.errstate(all="ignore"):
        if module is not None:
            installed.enter_module(module)
        while True:
            runs: list[Run] = []
            try:
                return _explore(call, [], runs) or {}
            except Exception as error:
                run = runs[-1]
                if run.frame is None or run.wanted is None or not installed.enter_frame(run.frame):
                    raise _refusal(what, run, error) from error


def _explore(call: Callable[[], Any], script: list[bool], runs: list[Run]) -> Results | None:
    """The results over all paths that begin with these answers; nothing, if they all end in the function's `raise`."""
    if len(runs) >= MOST_PATHS:
        raise Untraceable(f"it has more than {MOST_PATHS} paths; write some of its choices with `numpy.where`")
    run = Run(script)
    runs.append(run)
    token, raised = current.set(run), None
    try:
        results: Results | None = {key: scalar(value) for key, value in flattened(call()).items()}
    except Exception as error:
        if not (run.taken and _is_deliberate(error)):
            raise
        results, raised = None, error
    finally:
        current.reset(token)
    if run.fault is not None:
        raise run.fault
    for depth in reversed(range(len(script), len(run.taken))):
        other = _explore(call, [answer for _, answer in run.taken[:depth]] + [False], runs)
        results = _join(run.taken[depth][0], results, other)
    if results is None and not script and raised is not None:
        raise raised
    return results


def _is_deliberate(error: Exception) -> bool:
    """Whether the function's own `raise` or `assert` rules this path out, so that no value is needed there."""
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    if entry is None or is_library(entry.tb_frame):
        return False
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _join(test: Symbol, then: Results | None, otherwise: Results | None) -> Results | None:
    if then is None or otherwise is None:
        return otherwise if then is None else then
    if then.keys() != otherwise.keys():
        raise Untraceable("its branches return different numbers of values")
    known: dict[tuple[int, int], Scalar] = {}

    def join(one: Scalar, other: Scalar, depth: int) -> Any:
        # The choice moves down to where the two differ, so what follows a branch is recorded once.
        if is_same(one, other):
            return one
        if not (isinstance(one, Symbol) and isinstance(other, Symbol)):
            return where(test, one, other)
        pair = one.serial, other.serial
        if pair not in known:
            alike = (one.operation, one.detail) == (other.operation, other.detail) and depth < _DEEPEST
            compared = any(it is one or it is other for it in test.operands)
            # An exponent that is no longer a constant would need a positive base.
            if alike and not compared and (one.operation != "^" or is_same(one.operands[1], other.operands[1])):
                operands = [join(*both, depth + 1) for both in zip(one.operands, other.operands, strict=True)]
                known[pair] = record(one.operation, *operands, detail=one.detail)
            else:
                known[pair] = where(test, one, other)
        return known[pair]

    return {key: join(then[key], otherwise[key], 0) for key in then}


def _refusal(what: str, run: Run, error: Exception) -> Refused:
    places = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if not is_library(frame)]
    places += [(run.frame, run.line)] if run.frame is not None and places else []
    fault = run.fault or error
    message = f"{what} cannot be traced: {fault if isinstance(fault, Untraceable) else repr(fault)}"
    for frame, line in places[-1:]:
        file = frame.f_code.co_filename
        message += f'\n  File "{file}", line {line}, in {frame.f_code.co_name}\n    '
        message += linecache.getline(file, line, frame.f_globals).strip()
    if run.wanted is None or run.wanted.operation != "variable":
        return Refused(message.rstrip())
    refusal = NeedsValue(message.rstrip())
    refusal.name = run.wanted.detail
    return refusal
