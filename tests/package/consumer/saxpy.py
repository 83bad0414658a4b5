"""Runs saxpy from the given file, and leaves its inputs in x.npy and y.npy."""

import sys

import numpy as np
import plait

device = plait.Device("cpu")
saxpy = device.load(sys.argv[1]).kernel("saxpy")
np.save("x.npy", np.array([1, 2, 3], np.float32))
np.save("y.npy", np.array([10, 20, 30], np.float32))
x, y = device.buffer_from(np.load("x.npy")), device.buffer_from(np.load("y.npy"))
with device.commands() as commands:
    commands.dispatch(saxpy, plait.threads(x.size), x, y, a=2.0)
print(*(f"{value:g}" for value in y.numpy()))
