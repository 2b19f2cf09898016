"""A plant and what is wanted of it."""

import copy
import re
import tomllib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from . import _native
from ._command import FilePath, scratch
from ._keys import Keys
from ._native import Refused
from ._trace.sources import library


class Problem:
    """A control problem. Every key of a problem file is a keyword, with the same meaning.

    `dynamics` is a function `f(t, x, u, params)` written with `math` or NumPy, a python-control system, a CasADi
    function of the states and the controls, or a SymPy matrix. It gives derivatives, or next values if `discrete`.
    Its `u` holds the controls, or the variables and numbers that `inputs` lists.

    Wherever a file has an expression, there may be a function of `(x)`, `(x, u)`, `(x, u, r)` or
    `(t, x, u, params)`, or of variables by their names. `params` has the parameters and the references.

    Raises `Refused` if a key is wrong, or if a function cannot be traced or differs from its trace.
    """

    #: The problem file.
    text: str

    def __init__(
        self,
        dynamics: Any = None,
        /,
        *,
        inputs: Sequence[str | float] | None = None,
        discrete: bool | None = None,
        **keys: Any,
    ) -> None:
        dynamics = keys.pop("dynamics", None) if dynamics is None else dynamics
        if library(dynamics) == "control":
            discrete = _timebase(dynamics, discrete, keys)
        self._name, self._files = "problem.toml", dict[str, bytes]()
        self._build(keys, dynamics, "next" if discrete else "derivatives", inputs)

    def _build(self, given: dict[str, Any], dynamics: Any, section: str, inputs: Any) -> None:
        if hasattr(given.get("model"), "_content"):
            given["model"] = self._keep(Path("plant.model"), given["model"]._content)
        keys = Keys(given, dynamics, section, inputs)
        self._gather(keys.keys, Path())
        self.text = _native.problem_text(keys.keys)
        keys.compare(self._read())

    @classmethod
    def _of_file(cls, path: Path) -> Self:
        problem = cls.__new__(cls)
        problem._name, problem._files, problem.text = f"{path.stem}.toml", {}, _native.read_problem(path)
        keys = problem.keys
        if problem._gather(keys, path.parent):
            problem.text = _native.problem_text(keys)
        return problem

    def _gather(self, keys: dict[str, Any], folder: Path) -> bool:
        """Takes in the files that `keys` name, and renames them there. Returns whether there are any."""
        places = [(keys, "model")] + [(it, "file") for it in keys.get("tables", {}).values() if isinstance(it, dict)]
        for owner, key in places:
            if isinstance(name := owner.get(key), str) and name not in self._files:
                try:
                    owner[key] = self._keep(Path(name), (folder / name).read_bytes())
                except OSError as error:
                    raise Refused(f"cannot read {folder / name}: {error.strerror}") from error
        return bool(self._files)

    def _keep(self, path: Path, content: bytes) -> str:
        # With its checksum in its name, saving it cannot replace another file of the user's.
        name = f"{re.sub(r'-[0-9a-f]{8}$', '', path.stem)}-{zlib.crc32(content):08x}{path.suffix}"
        self._files[name] = content
        return name

    def _read(self) -> dict[str, tuple[float, float]]:
        with scratch() as folder:
            try:
                # A plant alone will do for `fit`.
                alone = not self.keys.keys() & {"horizon", "cost", "model"}
                ranges = _native.ranges(folder.put(self._contents()), alone)
            except Refused as refusal:
                raise Refused(str(refusal).replace(str(folder.path / self._name), self._name)) from None
        return {name: (low, high) for name, low, high in ranges}

    def _contents(self) -> dict[str, bytes]:
        return {self._name: self.text.encode(), **self._files}

    @property
    def keys(self) -> dict[str, Any]:
        """A copy of the file's keys."""
        return tomllib.loads(self.text.removeprefix("\ufeff"))

    def replace(self, **keys: Any) -> Self:
        """A copy with these keys in place of its own. `None` removes one."""
        problem = copy.deepcopy(self)
        if isinstance(keys.get("define"), dict):
            # Its equations may still need what tracing defined.
            keys["define"] = self.keys.get("define", {}) | keys["define"]
        problem._build(self.keys | keys, None, "derivatives", None)
        return problem

    def save(self, path: FilePath) -> None:
        """Writes the problem file, and beside it any model or tables that it names."""
        beside = [(Path(path).parent / name, content) for name, content in self._files.items()]
        _native.write_files([(Path(path), self.text.encode()), *beside])

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        keys = self.keys
        groups = [f"{key} {', '.join(keys[key])}" for key in ("states", "controls", "references") if keys.get(key)]
        return f"<costate.Problem: {'; '.join(groups)}>"


def _timebase(system: Any, discrete: bool | None, keys: dict[str, Any]) -> bool:
    """Whether a python-control system gives next values. If it has a sample time, that goes into `keys`."""
    if system.dt is None:
        return bool(discrete)
    if discrete not in (None, bool(system.dt)):
        raise Refused(f"`discrete` is {discrete}, but the system's `dt` is {system.dt}")
    if system.dt is not True and system.dt and keys.setdefault("dt", system.dt) != system.dt:
        raise Refused(f"`dt` is {keys['dt']}, but the system is sampled every {system.dt}")
    return bool(system.dt)
