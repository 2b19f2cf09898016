"""Tasks, small controllers, adaptation and every export reach Python as the command has them."""

import ctypes
import subprocess
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import costate

EXAMPLES = sorted((Path(__file__).parents[2] / "costate/problems").glob("*.toml"))


class Compiled:
    """The exported C of a controller with one control."""

    def __init__(self, controller: costate.Controller, folder: Path) -> None:
        controller.export(folder)
        subprocess.run(["cc", "-shared", "-fPIC", "controller.c", "-o", "it.so", "-lm"], cwd=folder, check=True)
        self.code, self.memory = ctypes.CDLL(str(folder / "it.so")), (ctypes.c_double * 512)()
        self.code.controller_init(self.memory)

    def step(self, state: Any, reference: Any) -> float:
        sent = (ctypes.c_float * 1)()
        self.code.controller_step(self.memory, floats(state), floats(reference), sent)
        return sent[0]

    def track(self, applied: Any) -> None:
        self.code.controller_track(self.memory, floats(applied))


def floats(values: Any) -> Any:
    return (ctypes.c_float * len(values))(*values)


def slider(**keys: Any) -> costate.Problem:
    """`x' = u`."""
    usual = {"states": {"x": {"start": (-2, 2)}}, "controls": {"u": {"limits": (-1, 1)}}, "dt": 0.1, "horizon": 40}
    return costate.Problem(lambda x, u: u, **usual | keys)


def test_every_example_can_be_written_as_keywords(monkeypatch: pytest.MonkeyPatch) -> None:
    seen = set[str]()
    for path in EXAMPLES:
        monkeypatch.chdir(path.parent)
        keys = tomllib.loads(path.read_text("utf-8"))
        assert costate.Problem(**keys).keys == costate.load(path).keys, path
        seen |= keys.keys()
    assert seen >= {"goal", "final", "final_cost", "rests", "measurements", "ideal"}


def test_a_goal_is_reached_in_the_least_time_and_done_says_so() -> None:
    dash = slider(cost="dt", define={"gap": lambda x: x[0] - 0.5}, goal={"gap": (-0.1, 0.1)})
    controller, x, steps = costate.train(dash, effort=0.3), -1.45, 0
    while (command := controller([x])[0]) and not controller.fields()["done"]:
        x, steps = x + 0.1 * command, steps + 1
    assert steps == 19 and controller.fields()["done"] == 1
    assert costate.check(dash, controller) and costate.simulate(dash, controller, [-1.45])["x"][18] < 0.4
    controller.restart()
    assert controller.fields()["done"] == 0
    assert list(controller.fields(controller.predict([[0.5], [2.0]])[1])["done"]) == [1, 0]
    with pytest.raises(costate.Refused, match="task"):
        costate.train(dash, adaptive=True)


def test_a_function_may_read_the_time_and_give_a_final_cost() -> None:
    """Effort costs 1 + t, so the best command is proportional to 1 / (1 + t)."""
    problem = slider(
        cost=lambda t, x, u, params: (1 + t) * u[0] ** 2, final_cost=lambda x: 100 * x[0] ** 2, horizon=20,
        controls={"u": {"limits": (-4, 4)}},
    )  # fmt: skip
    shares = 1 / (1 + 0.1 * np.arange(20))
    best = -shares * 15 / (1 + shares.sum())
    assert costate.simulate(problem, costate.train(problem), [1.5])["u"][:20] == pytest.approx(best, abs=0.05)


def test_a_switch_takes_only_its_values() -> None:
    heater = costate.Problem(
        lambda x, u: 2 * u - x,
        states={"heat": {"start": (0, 2)}},
        controls={"on": {"values": np.array([0, 1]), "dwell": 3}},
        cost=lambda heat: (heat - 1) ** 2,
        dt=0.05,
        horizon=100,
    )
    run = costate.simulate(heater, costate.train(heater, effort=0.3), [0.2])
    assert set(run["on"]) == {0, 1} and np.diff(np.flatnonzero(np.diff(run["on"]))).min() >= 3
    assert run["heat"][50:] == pytest.approx(1, abs=0.2)


def test_a_preview_is_given_after_the_present_value() -> None:
    problem = slider(
        references={"path": {"range": (-1, 1), "preview": 2}}, goal={"gap": (-0.2, 0.2)}, cost="dt", horizon=100,
        define={"gap": lambda x, u, r: x[0] - r[0]},
    )  # fmt: skip
    try:
        controller = costate.train(problem, effort=0.1)
    except costate.Failed as failure:
        controller = failure.controller
    assert controller.references == ["path", "path+1", "path+2"]
    assert controller([-1.0], [0.5, 0.5, 0.5]) > 0.5


def test_a_controller_in_integers_matches_its_c_bit_for_bit(tmp_path: Path) -> None:
    problem = slider(
        controls={"u": {"limits": (-1, 1), "rate": 5}}, references={"goal": {"range": (-1, 1)}}, horizon=100,
        cost="(x - goal)^2 + u^2",
    )  # fmt: skip
    controller = costate.train(problem, within=5, fixed=True, effort=0.3)
    assert controller.verdict.figures["fixed"] and controller.verdict.figures["within"] == 5
    code = Compiled(controller, tmp_path)
    for step, (x, goal, applied) in enumerate(np.random.default_rng(0).uniform(-0.5, 0.5, (60, 3))):
        goal = np.nan if step % 7 == 3 else goal
        assert controller([x], [goal])[0] == code.step([x], [goal])
        assert controller.fields()["bad_references"] == np.isnan(goal)
        if step % 5 == 0:
            controller.track([round(8 * applied) / 8])
            code.track([round(8 * applied) / 8])
    with pytest.raises(costate.Refused, match="commands u; but 2 numbers"):
        controller.track([1, 2])


def test_an_adaptive_controller_shows_its_estimate_and_can_be_frozen() -> None:
    problem = costate.Problem(
        lambda t, x, u, params: params["gain"] * u - x,
        states={"x": {"start": (-1, 1)}},
        controls={"u": {"limits": (-5, 5)}},
        references={"goal": {"range": (-1, 1)}},
        parameters={"gain": 1.0},
        cost="(x - goal)^2 + 0.01*u^2",
        dt=0.05,
        horizon=100,
    )
    controller = costate.train(problem, adaptive=True, effort=0.3)

    def estimate_after_driving(gain: float) -> float:
        x, keep = 0.0, np.exp(-0.05)
        controller.restart()
        for goal in np.repeat([0.8, -0.5] * 10, 40):
            x = keep * x + (1 - keep) * gain * controller([x], [goal])[0]
        return controller.fields()["estimate_gain"]

    assert estimate_after_driving(0.6) == pytest.approx(0.6, rel=0.03)
    controller.set_fields(freeze=1)
    assert estimate_after_driving(0.9) == pytest.approx(0.6, rel=0.03)
    with pytest.raises(costate.Refused, match="no field `frozen`"):
        controller.set_fields(frozen=1)


def test_every_format_exports(controller: Any, tmp_path: Path) -> None:
    files = {"rust": "it.rs", "onnx": "it.onnx", "arduino": "src/it.c", "fmu": "it.fmu"}
    for format, file in files.items():
        controller.export(tmp_path / format, format=format, name="it")
        assert (tmp_path / format / file).stat().st_size > 0
    assert "modelDescription.xml" in zipfile.ZipFile(tmp_path / "fmu/it.fmu").namelist()
    with pytest.raises(costate.Refused, match="arduino"):
        controller.export(tmp_path, format="fortran")
