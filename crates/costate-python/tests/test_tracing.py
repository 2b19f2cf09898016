"""Functions become the equations that they compute, or are refused with their line."""

import itertools
import math
import random
from math import cos, sin
from typing import Any

import casadi
import control
import numpy as np
import pytest
import scipy.special
import sympy

import costate

STATES = {"a": {"start": (-1, 1)}, "b": {"start": (-1, 1)}}
BUFFER = np.zeros(2)


def posed(dynamics: Any, **keys: Any) -> costate.Problem:
    usual = {"states": STATES, "controls": {"w": {"limits": (-1, 1)}}, "cost": "a^2 + w^2", "dt": 0.1, "horizon": 50}
    return costate.Problem(dynamics, **(usual | keys))


def equations_at(problem: costate.Problem, **values: float) -> list[float]:
    """Evaluates the file's text as Python, which shares nothing with the tracer or the reader."""
    names = vars(math) | {"ln": math.log, "sign": np.sign, "mod": np.mod, "where": lambda c, a, b: a if c else b}
    keys = problem.keys
    names |= keys.get("parameters", {}) | values
    for name, table in keys.get("tables", {}).items():
        names[name] = lambda x, table=table: np.interp(x, table["axes"][0], table["values"])

    def value(text: Any) -> float:
        return eval(str(text).replace("^", "**").replace("if(", "where("), names)

    for name, text in keys.get("define", {}).items():
        names[name] = value(text)
    equations = keys.get("derivatives") or keys["next"]
    return [value(equations[name]) for name in keys["states"]]


def filled(x: Any, u: Any) -> Any:
    slope = np.zeros(2)
    slope[0] = x[1]
    slope[1:] += np.tanh(u) - np.sin(np.array([x[0], 0.5])).sum()
    return slope


def branching(x: Any, u: Any) -> Any:
    if x[0] > 0.3 and u[0] < 0:
        push = math.sqrt(x[0])
    elif x[1] == 0:
        push = 1.0
    else:
        push = sin(x[1]) / x[1]
    return x[1] * cos(push), push + u[0]


def guarded(x: Any, u: Any) -> Any:
    assert abs(u[0]) < 50
    if not np.all(np.isfinite(x)) or x[0] > 40:
        raise ValueError("out of range")
    return x[1], u[0]


def masked(x: Any, u: Any) -> Any:
    y = np.array(x, dtype=float)
    y[y < 0] = 0.0
    return y.astype(np.float64) + u


def closed_over(root: Any = math.exp) -> Any:
    return lambda x, u, _=None, tan=math.tan: [root(x[0]), tan(u[0] / 3)]


def integrated(x: Any, u: Any) -> Any:
    for _ in range(400):
        x = x + 1e-3 * np.array([x[1], u[0] - np.sin(x[0])])
    return x


def solved(size: int, symmetric: bool) -> Any:
    def function(x: Any, u: Any) -> Any:
        matrix = np.eye(size) * 3 if symmetric else np.roll(np.eye(size), 1, axis=0) * 3
        matrix[0, 2] = matrix[2, 0] = np.cos(x[0])
        matrix[1, 1] += x[1] / 4
        return np.linalg.solve(matrix, np.concatenate([x, u, np.ones(size - 3)]))[:2]

    return function


FUNCTIONS = {
    "filled": filled,
    "branching": branching,
    "guarded": guarded,
    "masked": masked,
    "closure": closed_over(),
    "integrated": integrated,
    "cofactors": solved(3, False),
    "mass matrix": solved(5, True),
    "pivoting": solved(4, False),
    "builtins": lambda x, u: [max(-0.5, min(float(u[0]), 0.5)), sum(x) + abs(x[0]) ** 1.5 + round(x[1], 1)],
    "signs": lambda x, u: [-(x[0] ** 2) - (x[1] - u[0]) / -2, (-x[0]) ** 2 - 2 ** -x[1] + x[0] / (x[1] * 3 + 20) % 0.3],
    "matrices": lambda x, u: np.array([[0, 1], [-2, -3]]) @ x + np.array([[0.0], [1.0]]).dot(u) * (x.T @ x),
    "inverse": lambda x, u: np.linalg.inv([[4 + x[0], x[1]], [0.1, 5]]) @ np.hstack([u, np.linalg.norm(x)]),
    "choices": lambda x, u: np.where((x > 0) & (u < 0.5), x, 0.1 * x) + np.select([x < -0.5, x < 0], [1, u[0]], 2),
    "clipped": lambda x, u: np.clip(x, -0.3, None) + u.clip(0, 0.5) + np.maximum(x, u).max() + np.sign(x[0]),
    "table": lambda x, u: [np.interp(x[0], [-0.5, 0, 0.7], [1, 0, 3]), np.polyval([1, 2, 3], u[0])],
    "vectors": lambda x, u: np.cross([*x, 1.0], np.r_[u, 2.0, x[0]])[:2] + np.diag(np.outer(x, x)) + np.mean(x),
    "angles": lambda x, u: [math.atan2(x[0], x[1]) + np.deg2rad(u[0]), math.hypot(*x, 1) + math.log(9 + x[0], 3)],
    "special": lambda x, u: scipy.special.expit(x) + np.sinc(u) + math.copysign(2, x[1]),
    "many choices": lambda x, u: [sum(x[0] * k if x[1] > k / 9 else u[0] for k in range(8)), 0],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_file_computes_what_the_function_does(name: str) -> None:
    problem, rng = posed(FUNCTIONS[name]), np.random.default_rng(1)
    for a, b, w in rng.uniform(-1, 1, (20, 3)):
        wanted = FUNCTIONS[name](np.array([a, b]), np.array([w]))
        assert equations_at(problem, a=a, b=b, w=w) == pytest.approx(list(wanted), rel=1e-9, abs=1e-12)


def test_a_saturation_written_with_branches_has_no_jump() -> None:
    def saturated(x: Any, u: Any) -> Any:
        force = u[0]
        if force > 0.5:
            force = 0.5
        return [x[0] if x[0] >= 0 else -x[0], force]

    assert posed(saturated).keys["derivatives"] == {"a": "abs(a)", "b": "min(0.5, w)"}


def test_stand_ins_are_gone_afterwards() -> None:
    before = math.sin, np.array, np.linalg.solve, dict(globals())
    posed(branching)
    with pytest.raises(costate.Refused):
        posed(lambda x, u: [math.gamma(x[0]), 0])
    assert before == (math.sin, np.array, np.linalg.solve, dict(globals()))


def endless(x: Any, u: Any) -> Any:
    root = x[0] + 5
    while abs(root * root - 2) > 1e-9:  # to blame
        root = (root + 2 / root) / 2
    return root, u[0]


def compiled(x: Any, u: Any) -> Any:
    return math.gamma(x[0] + 5), u[0]  # to blame


def buffered(x: Any, u: Any) -> Any:
    BUFFER[0] = x[1]  # to blame
    return BUFFER


def indexed(x: Any, u: Any) -> Any:
    return [1, 2, 3][int(u[0])], x[0]  # to blame


def swallowed(x: Any, u: Any) -> Any:
    try:
        return math.erf(x[0]), u[0]  # to blame
    except Exception:
        return 0, 0


def mistaken(x: Any, u: Any) -> Any:
    return x[2], u[0]  # to blame


@pytest.mark.parametrize("function", [endless, compiled, buffered, indexed, swallowed, mistaken])
def test_what_cannot_be_traced_is_refused_with_its_line(function: Any) -> None:
    with pytest.raises(costate.Refused, match=rf'test_tracing.py", line \d+, in {function.__name__}\n.*# to blame'):
        posed(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, u: [x[1], u[0] + random.random()],
        lambda x, u, count=itertools.count(): [x[1], u[0] * next(count)],  # noqa: B008
        lambda x, u: [x[1], u[0] if type(u[0]) is np.float64 else 0],
    ],
)
def test_a_trace_that_differs_from_its_function_is_refused(function: Any) -> None:
    with pytest.raises(costate.Refused, match="not the same when traced"):
        posed(function)


def pendulum(a: Any, b: Any, w: Any, sin: Any) -> list[Any]:
    return [b, 3 * sin(a) - 0.1 * b + w]


def in_casadi(kind: Any) -> Any:
    x, u = kind.sym("x", 2), kind.sym("u")
    slope = casadi.vertcat(*pendulum(x[0], x[1], casadi.if_else(u > 2, 2, u), casadi.sin))
    return casadi.Function("f", [x, u], [slope])


def in_control(**labels: Any) -> Any:
    return control.nlsys(lambda t, x, u, params: pendulum(x[1], x[0], u[0], np.sin)[::-1], inputs=1, **labels)


def connected() -> Any:
    gain = control.nlsys(None, lambda t, x, u, params: u / 2, inputs="w", outputs="half")
    plant = control.nlsys(lambda t, x, u, params: pendulum(*x, 2 * u[0], np.sin), inputs="half", states=2, outputs=2)
    return control.interconnect([gain, plant], inplist="w", outlist=["y[0]", "y[1]"])


A, B, W, T = sympy.symbols("a b w t")
MODELS = {
    "SX": lambda: in_casadi(casadi.SX),
    "MX": lambda: in_casadi(casadi.MX),
    "states by name": lambda: in_control(states=["b", "a"]),
    "interconnected": connected,
    "SymPy": lambda: sympy.Matrix(pendulum(A, B, sympy.Piecewise((2, W > 2), (sympy.Max(W, -2), True)), sympy.sin)),
    "SymPy in time": lambda: sympy.Matrix(pendulum(sympy.Function("a")(T), B, W, sympy.sin)),
    "by name": lambda: lambda w, a, b: pendulum(a, b, w, math.sin),
}


@pytest.mark.parametrize("name", MODELS)
def test_other_libraries_models(name: str) -> None:
    found = equations_at(posed(MODELS[name]()), a=0.3, b=-0.2, w=0.7)
    assert found == pytest.approx(pendulum(0.3, -0.2, 0.7, math.sin))


def test_a_sampled_system_gives_next_values_and_its_sample_time() -> None:
    system = control.ss([[1, 0.2], [0, 0.9]], [[0], [0.5]], np.eye(2), 0, dt=0.25)
    keys = {"states": STATES, "controls": {"w": {}}, "cost": A**2 + W**2, "horizon": 50}
    problem = costate.Problem(system, **keys)
    assert problem.keys["dt"] == 0.25
    assert problem.keys["next"] == {"a": "a + 0.2*b", "b": "0.9*b + 0.5*w"}
    with pytest.raises(costate.Refused, match=r"sampled every 0\.25"):
        costate.Problem(system, dt=0.1, **keys)


def geared(t: Any, x: Any, u: Any, params: Any) -> Any:
    return [x[1], params.get("ratios", [4, 3, 2])[int(u[1]) - 1] * u[0] / params["mass"] - u[2]]


def test_inputs_may_be_references_numbers_and_whole_parameters() -> None:
    keys = {"references": {"load": {"range": (0, 1)}}, "parameters": {"mass": 2.0}}
    by_number = posed(geared, inputs=["w", 2, "load"], **keys)
    assert by_number.keys["derivatives"]["b"] == "3*w/mass - load"
    system = control.nlsys(geared, states=2, inputs=["w", "gear", "load"], params={"ratios": [9, 7]})
    by_name = posed(system, **(keys | {"parameters": {"mass": 2.0, "gear": 2}}))
    assert by_name.keys["derivatives"]["b"] == "7*w/mass - load"
    assert by_name.keys["parameters"] == {"mass": 2.0}


def test_any_expression_may_be_a_function() -> None:
    problem = posed(
        None,
        next=lambda x, u: [x[1], u[0]],
        parameters={"k": {"value": 2, "range": (1, 3)}, "twice": "2*k"},
        define={"reach": lambda t, x, u, params: params["twice"] * x[0]},
        limits={"reach": (-np.inf, 50)},
        noise=lambda x: [0.01, 0.01 * abs(x[0])],
        measurements={"gap": {"value": lambda a, b: a - b}},
    )
    assert problem.keys["define"] == {"reach": "twice*a"}
    assert problem.keys["noise"] == {"a": 0.01, "b": "0.01*abs(a)"}
    assert problem.keys["measurements"] == {"gap": {"value": "a - b"}}


@pytest.mark.parametrize(
    ("dynamics", "keys", "message"),
    [
        (filled, {"horizont": 3}, "did you mean `horizon`"),
        (filled, {"controls": {"w": {"limit": (0, 1)}}}, "did you mean `limits`"),
        (filled, {"states": ["a", "b"]}, "`states` must be a dictionary"),
        (filled, {"dt": 1j}, "`dt` has 1j"),
        (filled, {"states": {"a[0]": STATES["a"], "b": STATES["b"]}}, "cannot stand in an equation"),
        (lambda x, u: [x[0]], {}, r"gives 1 values, but must give one for each of the states \(a, b\)"),
        (lambda x, u: None, {}, "None is not a real number"),
        (lambda state, t, u: state, {}, "must take one of"),
        (sympy.Matrix([B, sympy.Symbol("mass")]), {}, "`mass`, which is no state"),
        (control.tf(1, [1, 1]), {}, "`transfer`"),
        (3, {}, "must be a function"),
    ],
)
def test_mistakes_are_named(dynamics: Any, keys: dict[str, Any], message: str) -> None:
    with pytest.raises(costate.Refused, match=message):
        posed(dynamics, **keys)
