"""Reads steps and writes commands, in binary. The steps are the last of three samples in a batch."""

import sys

import numpy as np
import onnxruntime

model = onnxruntime.InferenceSession("controller.onnx")
feed = {port.name: np.zeros((3, port.shape[1]), np.float32) for port in model.get_inputs()}
signals = [feed[name] for name in ("state", "reference") if name in feed]
width = 2 + sum(signal.shape[1] for signal in signals) + model.get_outputs()[0].shape[1]
for row in np.frombuffer(sys.stdin.buffer.read(), np.float32).reshape(-1, width):
    start = 1
    for signal in signals:
        signal[-1] = row[start : start + signal.shape[1]]
        start += signal.shape[1]
    control, *memory = model.run(None, feed)
    feed.update(zip(["memory"], memory, strict=False))
    sys.stdout.buffer.write(control[-1].tobytes())
