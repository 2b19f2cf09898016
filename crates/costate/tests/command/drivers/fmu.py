"""Validates and builds controller.fmu, and prints the position and the command of a closed loop through it."""

import os

import fmpy
from fmpy.build import build_platform_binary
from fmpy.fmi2 import FMU2Slave
from fmpy.validation import validate_fmu

assert validate_fmu("controller.fmu") == []
folder = fmpy.extract("controller.fmu", os.path.abspath("unzipped"))
build_platform_binary(folder)
model = fmpy.read_model_description(folder)
number = {variable.name: variable.valueReference for variable in model.modelVariables}
fmu = FMU2Slave(guid=model.guid, unzipDirectory=folder, modelIdentifier=model.coSimulation.modelIdentifier)
fmu.instantiate()

with open("runs.txt", "w") as runs:
    # A tool may read the outputs before a step or after it, and may take several steps in a sample.
    for reads_first, pieces in ((True, 1), (False, 1), (True, 4)):
        fmu.reset()
        fmu.setupExperiment(startTime=3.0)
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        x, v, late = 1.0, 0.0, 0.0
        for step in range(60):
            for piece in range(pieces):
                fmu.setReal([number["x"], number["v"], number["goal"]], [x + piece, v, 0.5])
                before = fmu.getReal([number["u"]])[0]
                fmu.doStep(3.0 + 0.1 * (step + piece / pieces), 0.1 / pieces)
                u = before if reads_first else fmu.getReal([number["u"]])[0]
            print(x, u, file=runs)
            x, v, late = x + 0.1 * v, v + 0.1 * (late - 0.3 * v * abs(v)), u
        assert fmu.getReal([number["bad_readings"]]) == [0.0]
        fmu.terminate()
fmu.freeInstance()
