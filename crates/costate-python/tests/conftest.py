"""Problems that several tests share."""

from typing import Any

import pytest

import costate


def oscillator(t: Any, x: Any, u: Any, params: Any) -> list[Any]:
    return [x[1], params["mu"] * (1 - x[0] ** 2) * x[1] - x[0] + u[0]]


@pytest.fixture(scope="session")
def problem() -> costate.Problem:
    return costate.Problem(
        oscillator,
        states={"x": {"start": (-2, 2)}, "v": {"start": (-2, 2)}},
        controls={"u": {"limits": (-1, 1)}},
        parameters={"mu": 1.0},
        cost=lambda x, u: x @ x + u[0] ** 2,
        dt=0.1,
        horizon=150,
    )


@pytest.fixture(scope="session")
def controller(problem: costate.Problem) -> costate.Controller:
    return costate.train(problem, seed=0)


@pytest.fixture(scope="session")
def servo() -> costate.Problem:
    """It has a reference, and its controller a memory."""
    return costate.Problem(
        lambda x, u: [x[1], u[0] - x[1]],
        states={"x": {"start": (-1, 1)}, "v": {"start": (-1, 1)}},
        controls={"u": {"limits": (-4, 4), "rate": 20}},
        references={"goal": {"range": (-1, 1)}},
        measurements={"encoder": {"value": lambda x: x[0], "noise": 0.001}},
        cost=lambda x, u, r: (x[0] - r[0]) ** 2 + 0.1 * u[0] ** 2,
        dt=0.05,
        horizon=150,
    )


@pytest.fixture(scope="session")
def servo_controller(servo: costate.Problem) -> costate.Controller:
    return costate.train(servo, effort=0.3)
