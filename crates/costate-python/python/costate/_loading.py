"""Opens what costate has saved."""

from pathlib import Path
from typing import Any

from . import _native
from ._command import FilePath
from ._controller import Controller
from ._fitting import Model
from ._problem import Problem


def load(path: FilePath) -> Any:
    """The `Problem`, `Controller` or `Model` in a file, or the controller in a folder that `costate train` wrote."""
    path = Path(path, "controller.costate") if Path(path).is_dir() else Path(path)
    match _native.kind_of(path):
        case "controller":
            return Controller(path.read_bytes())
        case "model":
            return Model(f"<costate.Model from {path.name}>", "", path.read_bytes())
    return Problem._of_file(path)
