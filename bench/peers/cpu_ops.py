"""NumKong, NumPy and PyTorch on the CPU. Each is imported only for its own rows."""

import os
import time
from collections.abc import Callable

import numpy as np
from timing import median

RANDOM = np.random.default_rng(1)


def numkong(metric: str, dtype: str, rows: int, width: int, paired: bool) -> float:
    """On one thread, by whichever of its calls is faster."""
    import numkong as nk

    def vectors(count: int) -> object:
        floats = RANDOM.uniform(-2, 2, (count, width)).astype(np.float32)
        forms = {
            "f16": (floats, "f2"),
            "bf16": (floats.view(np.uint32) >> 16, "u2"),
            "i8": (50 * floats, "i1"),
        }
        values = np.asarray(*forms[dtype]).ravel()
        # Aligned to a cache line, as Plait's buffers are.
        room = np.empty(values.size + 64, values.dtype)
        first = -room.ctypes.data % 64 // room.itemsize
        room[first : first + values.size] = values
        return room[first : first + values.size].reshape(count, width)

    a, b = vectors(rows), vectors(rows if paired else 1)
    options = {"dtype": "bf16"} if dtype == "bf16" else {}
    function = getattr(nk, metric)
    calls = [lambda: function(a, b, **options)]
    if not paired:
        calls.append(lambda: nk.cdist(b, a, metric=metric, **options))

    def among_ten(call: Callable[[], object]) -> float:
        return float(median(lambda: [call() for _ in range(10)])) / 10

    return min(map(among_ten, calls))


def settled(microseconds: float) -> float:
    """Waits until the peer's threads have stopped spinning."""
    time.sleep(0.3)
    return microseconds


def numpy_product(side: int) -> float:
    a, b, out = RANDOM.uniform(-2, 2, (3, side, side)).astype(np.float32)
    return settled(median(lambda: np.matmul(a, b, out=out), 15, 3))


def torch_product(side: int) -> float:
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    a, b, out = (4 * torch.rand(3, side, side) - 2).bfloat16()
    return settled(median(lambda: torch.mm(a, b, out=out), 15, 3))
