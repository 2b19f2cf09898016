"""`train`, `check`, `simulate` and `prove`: each is the subcommand of its name, with keywords for its options."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._command import FilePath, Folder, Outcome, scratch
from ._controller import Controller, Failed
from ._native import Refused
from ._problem import Problem
from ._results import Proof, Run, Verdict


def train(problem: Problem | FilePath, *, seed: int = 0, effort: float = 1.0, **options: Any) -> Controller:
    """Trains a controller and checks it. It is returned, with its `verdict`, only if it passed.

    Further keywords: `set={"mass": 1.2}`, `adaptive`, `threads`, `progress`, and any other option of the command.
    Raises `Refused` if no controller can do what is asked, and `Failed` with the verdict if this one does not.
    """
    with scratch() as folder:
        out = folder.path / "out"
        outcome = folder.run("train", path_of(problem, folder), out=out, seed=seed, effort=effort, **options)
        saved = (out / "failed" if outcome.status else out) / "controller.costate"
        if not saved.exists():
            raise Failed(outcome.cause, Verdict(outcome.cause, "", False, [outcome.cause]))
        controller = Controller(saved.read_bytes(), _verdict(outcome, saved.parent))
    if outcome.status:
        raise Failed(outcome.cause, controller.verdict, controller)
    return controller


def check(problem: Problem | FilePath, controller: Controller | FilePath, **options: Any) -> Verdict:
    """The verdict on a controller, perhaps on another plant. One that fails is returned too, and is false."""
    with scratch() as folder:
        out = folder.path / "out"
        paths = path_of(problem, folder), path_of(controller, folder)
        outcome = folder.run("check", *paths, out=out, **options)
        return _verdict(outcome, out / "failed" if outcome.status else out)


def simulate(
    problem: Problem | FilePath,
    controller: Controller | FilePath,
    state: ArrayLike | None = None,
    *,
    reference: ArrayLike | Mapping[str, ArrayLike] | None = None,
    steps: int | None = None,
    **options: Any,
) -> Run:
    """One run of the closed loop from `state`: its time, states, references, commands and cost.

    `reference` has a number for each reference, or under each one's name a value for every step. Further keywords:
    `set`, `seed`, `no_noise`. Raises `Failed` if a state does not stay finite.
    """
    with scratch() as folder:
        if reference is not None and hasattr(reference, "items"):
            options["reference_file"] = folder.put_table("references.csv", dict(reference.items()))
        elif reference is not None:
            options["reference"] = np.asarray(reference, float).ravel()
        state = None if state is None else np.asarray(state, float).ravel()
        paths = path_of(problem, folder), path_of(controller, folder)
        outcome = folder.run("simulate", *paths, state=state, steps=steps, **options)
    if outcome.status:
        raise Failed(outcome.cause)
    return Run(outcome.output)


def prove(
    problem: Problem | FilePath,
    controller: Controller | FilePath,
    *,
    seconds: float = 60.0,
    ask: Mapping[str, ArrayLike] | None = None,
    **options: Any,
) -> Proof:
    """Proves from which starts the controller keeps its limits and comes to rest, for as long as `seconds`.

    `ask` has a column of starts for each state and reference.
    """
    with scratch() as folder:
        out, asked = folder.path / "out", None if ask is None else folder.put_table("ask.csv", dict(ask.items()))
        paths = path_of(problem, folder), path_of(controller, folder)
        outcome = folder.run("prove", *paths, out=out, seconds=seconds, ask=asked, **options)
        figures, page = json.loads((out / "proof.json").read_bytes()), (out / "proof.html").read_text("utf-8")
    found = {key: figures[key] for key in ("whole", "share", "failure", "asked")}
    return Proof(outcome.summary(), page, **found, figures=figures)


def path_of(given: Problem | Controller | FilePath, folder: Folder) -> FilePath:
    """A path as it is, and anything else as a file in the folder."""
    if isinstance(given, (Problem, Controller)):
        return folder.put(given._contents())
    if not isinstance(given, (str, os.PathLike)):
        raise Refused(f"{given!r:.80} is no costate.Problem, costate.Controller or path")
    return given


def _verdict(outcome: Outcome, folder: Path) -> Verdict:
    figures, page = json.loads((folder / "report.json").read_bytes()), (folder / "report.html").read_text("utf-8")
    return Verdict(outcome.summary(), page, figures["passed"], figures["causes"], figures["cautions"], figures)
