"""What the tests of DLPack have in common."""

import functools
import os
from pathlib import Path

import numpy as np
import plait
import pytest

SIZE = 64
PRELUDE = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import sharing"


@functools.cache
def opened(backend):
    """Skips the test if the back end is absent, unless the run requires it."""
    try:
        return plait.Device(backend)
    except plait.Error as error:
        if backend in os.environ.get("PLAIT_TEST_DEVICES", "").split(","):
            raise
        pytest.skip(str(error))


@functools.cache
def late_kernel(backend):
    return opened(backend).load(Path(__file__).with_name("late.slang")).kernel("late_copy")


def late_copy(source, target, *, overlap=False):
    """Submits a copy that reads and writes about a tenth of a second from now."""
    backend = target.device.info.backend
    commands = target.device.commands()
    rounds = 8_000_000 if backend in ("cuda", "rocm") else 300_000
    commands.dispatch(late_kernel(backend), plait.threads(target.size), source, target, rounds)
    return commands.submit(overlap=overlap)


def filled(device, value):
    return device.buffer_from(np.full(SIZE, value, np.float32))


def fill(buffer, value):
    commands = buffer.device.commands()
    commands.fill(buffer, value)
    return commands.submit()


def held_fill(buffer, value):
    """Submits a fill that waits for the returned event to reach 1."""
    event = buffer.device.event()
    commands = buffer.device.commands()
    commands.wait(event, 1)
    commands.fill(buffer, value)
    commands.submit()
    return event


def distinct(array):
    return np.unique(array).tolist()


class Offer:
    """Gives a consumer what `export` makes of its arguments."""

    def __init__(self, place, export):
        self.__dlpack_device__ = lambda: place
        self.__dlpack__ = export
