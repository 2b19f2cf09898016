"""Training, checking, simulating, proving and fitting; and the controller that results."""

import ctypes
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import control
import numpy as np
import pandas as pd
import pytest

import costate


def command(*arguments: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", "costate", *map(str, arguments)], capture_output=True, text=True)


def test_a_linear_plant_gets_python_controls_lqr() -> None:
    system = control.ss([[1, 0.1], [0, 0.95]], [[0], [0.1]], np.eye(2), 0, dt=0.1)
    states = {"x": {"start": (-1, 1)}, "v": {"start": (-1, 1)}}
    problem = costate.Problem(system, states=states, controls={"u": {}}, cost=lambda x, u: x @ x + u @ u, horizon=100)
    gain = control.dlqr(system, np.eye(2), 1)[0]
    assert costate.train(problem)(np.eye(2)) == pytest.approx(-gain.T, rel=1e-4)


def test_the_command_makes_the_same_controller(problem: Any, controller: Any, tmp_path: Path) -> None:
    problem.save(tmp_path / "problem.toml")
    assert command("train", tmp_path / "problem.toml", "--out", tmp_path / "out").returncode == 0
    controller.save(tmp_path / "own.costate")
    assert (tmp_path / "own.costate").read_bytes() == (tmp_path / "out/controller.costate").read_bytes()
    assert costate.load(tmp_path / "problem.toml").text == problem.text
    assert costate.load(tmp_path / "out")([1, 0.5]) == controller([1, 0.5])
    assert command("train", tmp_path / "none.toml", "--out", tmp_path / "out").returncode == 2


def test_steps_are_those_of_the_exported_c(servo_controller: Any, tmp_path: Path) -> None:
    servo_controller.export(tmp_path, format="c", name="servo")
    subprocess.run(["cc", "-shared", "-fPIC", "servo.c", "-o", "servo.so", "-lm"], cwd=tmp_path, check=True)
    code, memory, sent = ctypes.CDLL(str(tmp_path / "servo.so")), (ctypes.c_double * 512)(), ctypes.c_float()
    code.servo_init(memory)
    servo_controller.restart()
    state = None
    for reading, goal in np.random.default_rng(0).uniform(-0.05, 0.05, (30, 2)):
        code.servo_step(memory, *(ctypes.byref(ctypes.c_float(it)) for it in (reading, goal)), ctypes.byref(sent))
        action, state = servo_controller.predict([reading, goal], state)
        batch = servo_controller([[0.0], [reading]] * 10, [goal])
        for found in servo_controller([reading], [goal]), action, batch[19]:
            assert found == pytest.approx([sent.value], abs=1e-3)
    fresh = servo_controller.predict([0.1, 0.2])[0]
    assert servo_controller.predict([0.1, 0.2], state, episode_start=True)[0] == fresh
    assert servo_controller.predict([0.1, 0.2], state)[0] != fresh


def test_samples_may_come_in_any_form(controller: Any) -> None:
    batch = np.arange(40).reshape(2, 20).T % 3 - 1
    wanted = np.array([controller(row) for row in batch.tolist()])
    for form in batch, batch.astype(np.float32), batch.astype(">f8"), batch.astype(float), pd.DataFrame(batch):
        assert controller(form) == pytest.approx(wanted)
    assert controller(np.empty((0, 2))).shape == (0, 1)
    assert np.isfinite(controller([np.nan, 0]))
    with pytest.raises(costate.Refused, match="takes x, v; but a sample has 3 numbers"):
        controller([1, 2, 3])


def test_pickles_keep_the_memory_and_the_verdict(servo: Any, servo_controller: Any) -> None:
    servo_controller([0.3], [0.1])
    twin = pickle.loads(pickle.dumps(servo_controller))
    assert twin([0.3], [0.1]) == servo_controller([0.3], [0.1])
    assert twin.verdict.passed and "Passed" in twin._repr_html_()
    assert pickle.loads(pickle.dumps(servo)).text == servo.text


def test_a_simulation_is_python_controls(servo: Any, servo_controller: Any) -> None:
    goals = np.repeat([0.5, -0.5], 40)
    run = costate.simulate(servo, servo_controller, [0.2, 0], reference={"goal": goals}, no_noise=True)
    plant = control.ss([[0, 1], [0, -1]], [[0], [1]], [[1, 0]], 0, inputs="u", outputs="encoder").sample(0.05)
    regulator = servo_controller.to_control()
    loop = control.interconnect([plant, regulator], inplist="goal", outlist="encoder")
    response = control.input_output_response(loop, run["time"], goals, [0.2, 0] + [0] * regulator.nstates)
    assert run["x"] == pytest.approx(response.outputs, abs=1e-4)


def test_a_check_on_another_plant_can_fail(problem: Any, controller: Any) -> None:
    assert costate.check(problem, controller, seed=1)
    verdict = costate.check(problem, controller, set={"mu": 6})
    assert not verdict and verdict.causes


def test_a_controller_that_fails_is_not_handed_over(tmp_path: Path) -> None:
    weak = costate.Problem(
        lambda x, u: x + u, states={"x": {"start": (-3, 3)}}, controls={"u": {"limits": (-1, 1)}}, cost="x^2 + u^2",
        dt=0.1, horizon=50,
    )  # fmt: skip
    with pytest.raises(costate.Failed) as raised:
        costate.train(weak, effort=0.1)
    failure = pickle.loads(pickle.dumps(raised.value))
    assert not failure.verdict.passed and not failure.controller.passed
    with pytest.raises(costate.Refused, match="unchecked"):
        failure.controller.export(tmp_path)
    failure.controller.export(tmp_path, unchecked=True)
    with pytest.raises(costate.Refused, match="have no effect at rest"):
        costate.train(weak.replace(derivatives=lambda x: x))
    with pytest.raises(costate.Refused, match="sead"):
        costate.train(weak, sead=1)


def test_a_proof(problem: Any, controller: Any) -> None:
    proof = costate.prove(problem, controller, ask={"x": [0.1, 50.0], "v": [0.0, 0.0]})
    assert proof and proof.share == 1 and proof.asked == [True, False]


def test_ctrl_c_stops_training_and_other_threads_run_meanwhile(problem: Any) -> None:
    told = threading.Event()
    interrupter = threading.Thread(target=lambda: told.wait() and signal.raise_signal(signal.SIGINT), daemon=True)
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        costate.train(problem, effort=1e5, progress=lambda doing: told.set())


def logged(rows: int = 600) -> pd.DataFrame:
    """A lag with a gain of 2 and a time constant of 0.5."""
    rng = np.random.default_rng(0)
    heat, keep = np.repeat(rng.uniform(-1, 1, rows // 10), 10), np.exp(-0.1 / 0.5)
    level = np.zeros(rows)
    for row in range(rows - 1):
        level[row + 1] = keep * level[row] + 2 * (1 - keep) * heat[row]
    return pd.DataFrame({"time": 0.1 * np.arange(rows), "heat": heat, "level": level + rng.normal(0, 0.002, rows)})


def test_a_fitted_model_predicts_and_can_be_controlled(tmp_path: Path) -> None:
    log = logged()
    model = costate.fit(log.set_index("time"), inputs=["heat"], outputs=["level"], linear=True)
    assert model.predict(log)["level"][-100:] == pytest.approx(log["level"][-100:].to_numpy(), abs=0.02)
    keys = {"states": {"level": {"start": (-1, 1)}}, "controls": {"heat": {"limits": (-1, 1)}}, "horizon": 60}
    costate.Problem(model=model, cost=lambda x, u: (x[0] - 1) ** 2, **keys).save(tmp_path / "tank.toml")
    problem = pickle.loads(pickle.dumps(costate.load(tmp_path / "tank.toml")))
    assert costate.simulate(problem, costate.train(problem), no_noise=True)["heat"][-1] == pytest.approx(0.5, abs=0.02)

    from_arrays = costate.fit(inputs=log["heat"].to_numpy(), outputs=log["level"].to_numpy(), dt=0.1, linear=True)
    predicted = from_arrays.predict({"u": log["heat"], "y": log["level"]})["y"]
    assert predicted[-100:] == pytest.approx(log["level"][-100:].to_numpy(), abs=0.02)


def test_parameters_of_a_function_are_estimated() -> None:
    plant = costate.Problem(
        lambda t, x, u, params: (params["gain"] * u - x) / params["lag"],
        states={"level": {}},
        controls={"heat": {}},
        parameters={"gain": 1.0, "lag": 1.0},
    )
    estimation = costate.fit(logged(), equations=plant, estimate=["gain", "lag"])
    assert estimation.parameters == pytest.approx({"gain": 2, "lag": 0.5}, rel=0.01)
    assert estimation.problem.keys["parameters"] == estimation.parameters
