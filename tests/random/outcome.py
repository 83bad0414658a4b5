"""What a run of one kernel came to, and the device's side of such a run."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import plait
from numpy.typing import NDArray

MARGIN = 64  # Elements.
PATTERN = 0x5A


@dataclass(frozen=True)
class Outcome:
    kind: str  # "right", "skipped", "wrong", "crashed" or an error's code.
    detail: str = ""

    @property
    def failed(self) -> bool:
        return self.kind not in ("right", "skipped")


@cache
def opened(name: str) -> plait.Device:
    return plait.Device(name)


def is_real_gpu(device: plait.Device) -> bool:
    """There a wrong index must stay in the test's own allocation, in case a check is missing."""
    return device.info.backend != "cpu" and not device.info.software


def upload(device: plait.Device, array: NDArray[Any]) -> plait.Buffer:
    """Records go as bytes, since the model's have a field for each element of an array."""
    return device.buffer_from(array.view(f"V{array.itemsize}") if array.dtype.names else array)


class Fenced:
    """An array on a device, as a view with a margin of a known pattern on both sides."""

    def __init__(self, device: plait.Device, array: NDArray[Any]) -> None:
        margin = np.frombuffer(bytes([PATTERN]) * (MARGIN * array.itemsize), array.dtype)
        content = margin.tobytes() + array.tobytes() + margin.tobytes()
        self.whole = upload(device, np.frombuffer(content, array.dtype))
        self.view = self.whole[MARGIN:-MARGIN]

    def is_intact(self) -> bool:
        sides = (self.whole[:MARGIN], self.whole[-MARGIN:])
        return all(set(side.numpy().tobytes()) == {PATTERN} for side in sides)


def mistake_in(
    device: plait.Device, kernel: plait.Kernel, grid: plait.Grid, arguments: dict[str, Any]
) -> str:
    """Runs it, and returns the message of its wrong index, if it has one."""
    commands = device.commands()
    commands.dispatch(
        kernel, grid, **{each.name: arguments[each.name] for each in kernel.parameters}
    )
    try:
        commands.submit().wait()
    except plait.Error as error:
        if error.code != plait.Errc.out_of_bounds:
            raise
        return str(error)
    return ""
