"""Learning from a Gymnasium environment."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from . import _native
from ._command import thread_count
from ._controller import Controller, Failed
from ._native import Refused
from ._progress import Progress, shown
from ._results import Verdict


def learn(
    env: Any,
    steps: int,
    *,
    seed: int = 0,
    cost: Callable[[Any, Any], float] | None = None,
    effort: float = 1.0,
    threads: int | None = None,
    progress: Progress = True,
) -> Controller:
    """Learns a controller from `env.reset` and at most `steps` calls of `env.step`, with no equations and no hints.

    Both spaces must be a `Box` of one dimension, and that of the actions bounded. `cost(observation, action)` takes the
    place of the rewards. The controller is returned, with its `verdict`, only if it did its job in real episodes.
    Raises `Failed` with the verdict if it has not learnt, and `Refused` for spaces that it cannot take.
    """
    for name, value in ("steps", steps), ("seed", seed):
        if not (isinstance(value, Integral) and 0 <= value < 2**63):
            raise Refused(f"`{name}` is {value!r}, but must be a whole number, and not negative")
    spaces = _bounds(env, "observation_space"), _bounds(env, "action_space")
    # Far from the small seeds that people evaluate on.
    seeds = [int(np.random.SeedSequence(seed).generate_state(1)[0])]
    seen = np.zeros(0)

    def reset() -> Any:
        nonlocal seen
        seen = np.array(env.reset(seed=seeds.pop() if seeds else None)[0], float)
        return seen.ravel().tolist()

    def step(action: list[float]) -> Any:
        nonlocal seen
        before, (observation, reward, terminated, truncated, _) = seen, env.step(np.array(action, dtype))
        seen, reward = np.array(observation, float), reward if cost is None else -cost(before, np.array(action))
        return seen.ravel().tolist(), np.asarray(reward, float).item(), bool(terminated), bool(truncated)

    dtype, dt = env.action_space.dtype, getattr(getattr(env, "unwrapped", env), "dt", None)
    dt = float(dt) if isinstance(dt, Real) and 0 < float(dt) < math.inf else 1.0
    with shown(progress) as show:
        learnt = _native.learn((reset, step), spaces, (steps, seed, effort), dt, thread_count(threads), show)
    content, summary, figures = learnt
    verdict = Verdict(summary.rstrip(), "", figures["passed"], figures["causes"], figures["cautions"], figures)
    controller = None if content is None else Controller(content, verdict)
    if controller is None or not verdict:
        raise Failed(verdict.summary, verdict, controller)
    return controller


def _bounds(env: Any, name: str) -> list[list[float]]:
    space = getattr(env, name, None)
    if space is None:
        raise Refused(f"{env!r:.80} has no `{name}`; give an environment, as `gymnasium.make` returns")
    if not (hasattr(space, "low") and np.dtype(space.dtype).kind == "f"):
        remedy = "; `gymnasium.wrappers.FlattenObservation` makes one of a `Dict`" * hasattr(space, "spaces")
        raise Refused(f"the `{name}` is {space!r:.80}, but only a `Box` of floats is supported{remedy}")
    if len(space.shape) != 1:
        raise Refused(f"the `{name}` has the shape {space.shape}, but must be a vector: no image, and no batch")
    return [[float(low), float(high)] for low, high in zip(space.low, space.high, strict=True)]
