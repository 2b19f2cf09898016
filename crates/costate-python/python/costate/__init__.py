"""From equations, a log or a simulator to a checked, near-optimal controller in C."""

from ._controller import Controller, Failed
from ._fitting import Estimation, Model, fit
from ._learning import learn
from ._loading import load
from ._native import VERSION, Refused
from ._problem import Problem
from ._results import Proof, Run, Verdict
from ._training import check, prove, simulate, train

__version__ = VERSION
__all__ = [
    "Controller",
    "Estimation",
    "Failed",
    "Model",
    "Problem",
    "Proof",
    "Refused",
    "Run",
    "Verdict",
    "check",
    "fit",
    "learn",
    "load",
    "prove",
    "simulate",
    "train",
]
