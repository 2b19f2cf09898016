"""A finished controller."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._command import FilePath, scratch
from ._native import Refused
from ._results import Array, Verdict

_FILE = "controller.costate"


class Controller(_native.Program):
    """A controller, which computes as its exports do: in single precision, or in integers.

    `controller(states)` or `controller(states, references)` takes one step, as the C's `controller_step` does. So a
    controller with a memory, such as an estimator's, goes on from its last call until `restart()`. In a batch, each row
    is a run of its own. `predict` keeps nothing, and hands the memory to its caller.
    """

    #: The verdict that it was given, unless it was loaded from a file.
    verdict: Verdict | None
    _content: bytes

    def __new__(cls, content: bytes, verdict: Verdict | None = None) -> Self:
        """The controller whose saved file has this content. `train`, `learn` and `load` make one."""
        with scratch() as folder:
            self = super().__new__(cls, folder.put({_FILE: content}))
        self._content, self.verdict = content, verdict
        return self

    def predict(
        self,
        observation: ArrayLike,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[np.float32], Array]:
        """The action and the next memory, as in Stable-Baselines3. An observation ends with the references, if any.

        `state` is the memory, or `None` at first. A true `episode_start` restarts its run. A randomised controller
        draws its action unless `deterministic`, from the generator that `numpy.random.seed` seeds.
        """
        if state is not None and episode_start is not None:
            restarts = np.reshape(episode_start, (*np.shape(state)[:-1], 1)).astype(bool)
            state = np.where(restarts & ~np.array(self._learnt, bool), 0.0, state)
        draws = None
        if self.randomised and not deterministic:
            rows = len(np.atleast_2d(observation))
            draws = np.c_[np.random.normal(size=(rows, len(self.controls))), np.random.random(rows)].ravel().tolist()
        action, state = self._step(observation, state, draws)
        return action.astype(np.float32), state

    def fields(self, memory: ArrayLike | None = None) -> dict[str, Any]:
        """The named fields of the C's memory, such as a task's `done` and an adaptive controller's estimates.

        They are those of the single run under way, or of a `memory` from `predict`, with an array for a batch.
        """
        cells = np.asarray(self._memories[0] if memory is None else memory, float)
        if cells.shape[-1:] != (len(self._learnt),):
            raise Refused("the memory is not one that this controller returned")
        return {name: cells.T[place] for name, place in self._public}

    def set_fields(self, **fields: float) -> None:
        """Writes named fields of the single run under way, such as `freeze=1`."""
        places, (single, batch) = dict(self._public), self._memories
        for name, value in fields.items():
            if name not in places:
                raise Refused(f"the controller has no field `{name}`, but only {', '.join(places)}")
            single[places[name]] = value
        self._memories = [single, batch]

    def export(self, folder: FilePath, format: str = "c", **options: Any) -> None:
        """Writes it into a folder as `costate export` does, whose options are keywords: `name`, `unchecked`.

        One that failed its verdict is refused, unless `unchecked`.
        """
        with scratch() as own:
            own.run("export", own.put(self._contents()), out=Path(folder), format=format, threads=1, **options)

    def save(self, path: FilePath) -> None:
        """Writes the file that `costate.load` and the command read."""
        _native.write_files([(Path(path), self._content)])

    def to_control(self, name: str = "controller") -> Any:
        """It as a sampled python-control system, from the measurements and references to the commands."""
        import control

        return control.nlsys(
            lambda t, memory, seen, params: self._step(seen, memory, None)[1],
            lambda t, memory, seen, params: self._step(seen, memory, None)[0],
            inputs=self.measurements + self.references,
            outputs=self.controls,
            states=len(self._learnt),
            dt=self.dt,
            name=name,
        )

    def _contents(self) -> dict[str, bytes]:
        return {_FILE: self._content}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content, self.verdict), (self.__dict__, {"_memories": self._memories})

    def __repr__(self) -> str:
        ports = f"{', '.join(self.measurements + self.references)} -> {', '.join(self.controls)}"
        return f"<costate.Controller: {ports}; {'passed' if self.passed else 'FAILED'}>"

    def _repr_html_(self) -> str | None:
        return None if self.verdict is None else self.verdict._repr_html_()


class Failed(RuntimeError):
    """A controller failed its `verdict`, or a run was lost. `controller` is the one that failed, if there is one."""

    def __init__(self, cause: str, verdict: Verdict | None = None, controller: Controller | None = None) -> None:
        super().__init__(cause)
        self.verdict, self.controller = verdict, controller
