"""Learning from Gymnasium's environments."""

import pickle
import threading
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pytest

import costate


class Watched(gym.Wrapper):
    """Counts the steps, and checks that they are fit and come from the caller's thread."""

    steps = 0

    def step(self, action: Any) -> Any:
        self.steps += 1
        assert self.action_space.contains(action) and threading.current_thread() is threading.main_thread()
        return super().step(action)


def last_observation(env: Any, controller: costate.Controller, seed: int) -> Any:
    observation, memory, over = env.reset(seed=seed)[0], None, False
    while not over:
        action, memory = controller.predict(observation, memory, deterministic=True)
        observation, _, _, over, _ = env.step(action)
    return observation


def test_the_pendulum_is_swung_up_and_the_controller_exports(tmp_path: Path) -> None:
    env = Watched(gym.make("Pendulum-v1"))
    controller = pickle.loads(pickle.dumps(costate.learn(env, steps=400, seed=0)))
    assert env.steps == controller.verdict.figures["steps"] <= 400
    assert controller.dt == 0.05
    for seed in range(5):
        assert last_observation(env, controller, seed) == pytest.approx([1, 0, 0], abs=0.01)
    controller.export(tmp_path)
    assert "observation_2" in (tmp_path / "controller.h").read_text()


def test_a_cost_takes_the_place_of_the_rewards() -> None:
    def hanging(observation: Any, action: Any) -> float:
        return 1 + observation[0] + 0.1 * observation[2] ** 2 + 0.01 * action[0] ** 2

    env = gym.make("Pendulum-v1")
    controller = costate.learn(env, steps=600, cost=hanging)
    assert last_observation(env, controller, 0) == pytest.approx([-1, 0, 0], abs=0.01)


def test_not_to_have_learnt_is_a_failure() -> None:
    with pytest.raises(costate.Failed, match="has not learnt") as raised:
        costate.learn(gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda _: 0.0), steps=200)
    assert not raised.value.verdict


def test_an_error_of_the_environment_reaches_the_caller() -> None:
    with pytest.raises(ZeroDivisionError):
        costate.learn(gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda _: 1 // 0), steps=200)


@pytest.mark.parametrize(
    ("env", "steps", "message"),
    [
        (gym.make("CartPole-v1"), 100, r"`action_space` is Discrete\(2\)"),
        (gym.make("FrozenLake-v1"), 100, r"`observation_space` is Discrete\(16\)"),
        (gym.make_vec("Pendulum-v1", 2), 100, "no batch"),
        (gym.wrappers.ClipAction(gym.make("Pendulum-v1")), 100, "must be finite"),
        ("Pendulum-v1", 100, "gymnasium.make"),
        (gym.make("Pendulum-v1"), 5, "at least 32"),
        (gym.make("Pendulum-v1"), np.inf, "whole number"),
    ],
)
def test_what_is_not_supported_is_named(env: Any, steps: Any, message: str) -> None:
    with pytest.raises(costate.Refused, match=message):
        costate.learn(env, steps=steps)
