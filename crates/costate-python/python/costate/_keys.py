"""Keywords to the keys of a problem file. Only functions need work: each is traced into the text that stands for it."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._native import Refused
from ._trace.comparison import Trace, compare
from ._trace.paths import NeedsValue, trace
from ._trace.printer import Printer
from ._trace.sources import TIME, Variables, library, source
from ._trace.symbol import Symbol, cone, variable

#: The sections that have an entry per state, which a function may fill with a vector.
_PER_STATE = ("derivatives", "next", "noise")


def plain(value: Any, key: str) -> Any:
    """A value in TOML's types, but for the functions in it. `None` leaves an entry out."""
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if library(value) or callable(value):
        return float(value) if getattr(value, "is_number", False) else value
    if isinstance(value, (str, os.PathLike)):
        return os.fspath(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return {str(name): plain(it, f"{key}.{name}".lstrip(".")) for name, it in value.items() if it is not None}
    if isinstance(value, np.ndarray):
        return plain(value.tolist(), key)
    if isinstance(value, Sequence):
        return [plain(it, key) for it in value]
    raise Refused(f"`{key}` has {value!r}, which is no number, text, list, dictionary or function")


class Keys:
    """The keys of a problem, with every function in them replaced by its trace."""

    def __init__(self, given: dict[str, Any], dynamics: Any, section: str, inputs: Any) -> None:
        self._given, self._dynamics, self._section, self._inputs = dict(given), dynamics, section, inputs
        for key in ("states", "controls", "references", "parameters", "define", "tables", section):
            if not (isinstance(given.get(key) or {}, Mapping) or (key == section and dynamics is None)):
                raise Refused(f"`{key}` must be a dictionary, with an entry for each name")
        parameters = given.get("parameters") or {}
        fixed = {name: it for name, it in parameters.items() if not isinstance(it, (Real, str, Mapping))}
        fixed |= {name: it for name, it in parameters.items() if isinstance(it, bool)}
        while True:
            try:
                self._trace(fixed)
                return
            except NeedsValue as need:
                # A parameter that counts or indexes is built in, so `set` will refuse it.
                if need.name in fixed or not isinstance(parameters.get(need.name), Integral):
                    raise Refused(*need.args) from need.__cause__
                fixed[need.name] = parameters[need.name]

    def _trace(self, fixed: dict[str, Any]) -> None:
        parameters = {name: it for name, it in (self._given.get("parameters") or {}).items() if name not in fixed}
        keys = plain(self._given | {"parameters": parameters or None}, "")
        states, controls, references = (list(keys.get(key, ())) for key in ("states", "controls", "references"))
        self._variables = Variables(states, controls, references, list(parameters), fixed)
        self._traces: list[Trace] = []
        if self._dynamics is not None:
            equations = self._traced(self._dynamics, [self._section], "the dynamics")
            if twice := equations.keys() & keys.get(self._section, {}).keys():
                raise Refused(f"`{min(twice)}` has an equation both in the dynamics and in `{self._section}`")
            keys[self._section] = equations | keys.get(self._section, {})
        keys = self._walk(keys, [])
        roots = [value for it in self._traces for value in it.results.values()]
        for name in (symbol.detail for symbol in cone(roots) if symbol.operation == "variable"):
            if not name.isidentifier():
                raise Refused(f"`{name}` cannot stand in an equation; a name has letters, digits and `_` alone")
        taken = {name for section in keys.values() if isinstance(section, dict) for name in section}
        self._printer = Printer(roots, taken)
        keys = self._printed(keys)
        for key, entries in ("define", self._printer.definitions), ("tables", self._printer.tables):
            if entries:
                keys[key] = entries | keys.get(key, {})
        self.keys: dict[str, Any] = keys

    def _walk(self, value: Any, path: list[str]) -> Any:
        if isinstance(value, dict):
            return {name: self._walk(it, [*path, name]) for name, it in value.items()}
        if isinstance(value, list):
            return [self._walk(it, path) for it in value]
        return self._traced(value, path, f"`{'.'.join(path)}`") if library(value) or callable(value) else value

    def _traced(self, given: Any, path: list[str], what: str) -> Any:
        variables, is_vector = self._variables, len(path) == 1 and path[0] in _PER_STATE
        moves = is_vector and path != ["noise"]
        function = source(what, given, variables, self._inputs if moves else None, moves)
        point = {name: variable(name) for name in [*variables.names(), TIME]}
        results = trace(what, lambda: function.function(point), function.module)
        self._traces.append(Trace(what, function, results))
        if results and all(isinstance(key, str) for key in results):
            return dict(results)
        wanted = len(variables.states) if is_vector else 1
        if len(results) != wanted:
            each = f"one for each of the states ({', '.join(variables.states)})" if is_vector else "one"
            raise Refused(f"{what} gives {len(results)} values, but must give {each}")
        return dict(zip(variables.states, results.values(), strict=True)) if is_vector else results[0]

    def _printed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._printed(it) for name, it in value.items()}
        if isinstance(value, list):
            return [self._printed(it) for it in value]
        return self._printer.text(value) if isinstance(value, Symbol) else value

    def compare(self, ranges: dict[str, tuple[float, float]]) -> None:
        """Refuses any trace that differs from its function."""
        if self._traces:
            compare(self._traces, self._printer, self._variables, self.keys, ranges)
