"""Whatever can stand for an expression, as a function of the problem's variables."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import Refused
from .arrays import symbols
from .casadi_walk import walk
from .symbol import Symbol

#: The value of every variable by its name, with the time as `TIME`: all symbols, or all numbers.
Point = dict[str, Any]
TIME = "time"

_ROLES = {"t": "t", "x": "x", "u": "u", "r": "r", "p": "params", "params": "params"}
_DYNAMICS_FORMS = {2: "x u", 3: "t x u", 4: "t x u params", 5: "t x u r params"}
_OTHER_FORMS = {1: "x", 2: "x u", 3: "x u r", 4: "t x u params", 5: "t x u r params"}


@dataclass
class Variables:
    """The names of a problem, in the file's order."""

    states: list[str]
    controls: list[str]
    references: list[str]
    parameters: list[str]
    #: Parameters that functions get as they are, and that the file does not have.
    constants: dict[str, Any]

    def names(self) -> list[str]:
        """Those that have symbols."""
        return self.states + self.controls + self.references + self.parameters

    def params(self, point: Point) -> dict[str, Any]:
        """What a function gets as `params`."""
        return {name: point[name] for name in self.parameters + self.references} | self.constants

    def vector(self, point: Point, entries: Sequence[str | float]) -> Any:
        """The array of these variables and numbers."""
        values = [self.constants.get(it, point.get(it)) if isinstance(it, str) else it for it in entries]
        return symbols(values) if isinstance(point[TIME], Symbol) else np.array(values, float)


@dataclass
class Source:
    """`function` is traced, and `original` is what the trace is compared with."""

    function: Callable[[Point], Any]
    original: Callable[[Point], Any]
    module: dict[str, Any] | None = None


def library(value: Any) -> str | None:
    """Which of the libraries with models of their own a value comes from."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("control", "casadi", "sympy") if name in packages), None)


def source(what: str, given: Any, variables: Variables, inputs: Sequence[str | float] | None, moves: bool) -> Source:
    """`inputs` says what makes up `u`, and `moves` whether `given` is the plant's dynamics."""
    for entry in inputs or ():
        if isinstance(entry, str) and entry not in [*variables.names(), *variables.constants]:
            raise Refused(f"`inputs` has `{entry}`, which is no control, reference or parameter")
    if library(given) == "control":
        return _system(given, variables, inputs)
    if library(given) == "sympy":
        return _sympy(what, given, variables)
    inputs = variables.controls if inputs is None else inputs
    if library(given) == "casadi":
        return _casadi(what, given, variables, inputs)
    return _function(what, given, variables, inputs, _DYNAMICS_FORMS if moves else _OTHER_FORMS)


def _function(what: str, given: Any, variables: Variables, inputs: Any, forms: dict[int, str]) -> Source:
    if not callable(given):
        raise Refused(f"{what} must be a function, a python-control system, a CasADi function or a SymPy matrix")
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    accepted = [it for it in inspect.signature(given).parameters.values() if it.kind in kinds]
    names = [it.name for it in accepted if it.default is it.empty]
    names += [it.name for it in accepted[len(names) :][:1] if it.name == "params"]
    by_name = not set(names) <= _ROLES.keys() and set(names) <= {*variables.names(), *variables.constants}
    roles = [_ROLES.get(name) for name in names]
    if not names or (None in roles and not by_name):
        form = forms.get(len(names) or 4, "").split()
        if not form or any(role not in (None, usual) for role, usual in zip(roles, form, strict=False)):
            choices = ", ".join(f"({form.replace(' ', ', ')})" for form in forms.values())
            raise Refused(f"{what} takes ({', '.join(names)}), but must take one of {choices}")
        roles = list(form)

    def call(point: Point) -> Any:
        if by_name:
            return given(*((point | variables.constants)[name] for name in names))
        vectors = {"x": variables.states, "u": inputs, "r": variables.references}
        arguments = {role: variables.vector(point, entries) for role, entries in vectors.items()}
        arguments |= {"t": point[TIME], "params": variables.params(point)}
        return given(*(arguments[str(role)] for role in roles))

    return Source(call, call, getattr(given, "__globals__", None))


def _system(system: Any, variables: Variables, inputs: Any) -> Source:
    if not hasattr(system, "dynamics") or not system.nstates:
        raise Refused("the system has no states; give a transfer function as `transfer`, or make it a `control.ss`")
    if system.nstates != len(variables.states):
        raise Refused(f"the system has {system.nstates} states, but `states` has {len(variables.states)}")
    states = system.state_labels if set(system.state_labels) == set(variables.states) else variables.states
    if inputs is None:
        is_named = set(variables.controls) <= set(system.input_labels) <= {*variables.names(), *variables.constants}
        inputs = system.input_labels if is_named else variables.controls
    if len(inputs) != system.ninputs:
        labels = ", ".join(system.input_labels)
        raise Refused(f"the system has the inputs {labels}; say in `inputs` which variable or number each one is")

    def call(point: Point) -> Any:
        # A linear system warns of parameters, which it cannot have.
        params = [] if hasattr(system, "A") else [variables.params(point)]
        vectors = variables.vector(point, states), variables.vector(point, inputs)
        return dict(zip(states, system.dynamics(point[TIME], *vectors, *params), strict=True))

    return Source(call, call, getattr(system.updfcn, "__globals__", None))


def _casadi(what: str, function: Any, variables: Variables, inputs: Any) -> Source:
    if not hasattr(function, "n_in"):
        raise Refused(f"{what} is a CasADi expression; make it a `casadi.Function` of the states and the controls")
    groups = [variables.states, inputs, *filter(None, [variables.references, variables.parameters])]
    groups, sizes = groups[: function.n_in()], [function.nnz_in(index) for index in range(function.n_in())]
    if sizes != [len(group) for group in groups] or function.n_out() != 1:
        raise Refused(
            f"{what} must have one result, and take the states, the controls, and then any references and parameters; "
            f"its arguments have the sizes {sizes}, and not {[len(group) for group in groups]}"
        )
    return Source(
        lambda point: walk(function, [variables.vector(point, group) for group in groups]),
        lambda point: function(*(variables.vector(point, group) for group in groups)).full(),
    )


def _sympy(what: str, given: Any, variables: Variables) -> Source:
    import sympy
    from sympy.core.function import AppliedUndef

    matrix = sympy.Matrix(given if hasattr(given, "shape") else [given])
    # `sympy.physics.mechanics` writes a state as a function of time.
    matrix = matrix.xreplace({it: sympy.Symbol(it.name) for it in matrix.atoms(AppliedUndef)})
    used, known = sorted(matrix.free_symbols, key=str), [*variables.names(), *variables.constants]
    names = [TIME if str(it) == "t" and "t" not in known else str(it) for it in used]
    if unknown := [name for name in names if name not in [*known, TIME]]:
        raise Refused(f"{what} has the symbol `{unknown[0]}`, which is no state, control, reference or parameter")
    function = sympy.lambdify(used, list(matrix), [{"sign": np.sign}, math], cse=True)

    def call(point: Point) -> Any:
        return function(*((point | variables.constants)[name] for name in names))

    return Source(call, call, function.__globals__)
