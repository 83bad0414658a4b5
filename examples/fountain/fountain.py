#!/usr/bin/env python3
"""Moves the drops of a fountain by four small kernels, as recorded and then fused."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
import plait

DROP = np.dtype([("position", "f4", 3), ("velocity", "f4", 3), ("bounces", "u4")])
STEPS, TIME_STEP = 100, 0.03


def spray(count: int) -> npt.NDArray[np.void]:
    drops = np.zeros(count, DROP)
    drops["velocity"] = np.random.default_rng(1).normal((0, 6, 0), 1, (count, 3))
    return drops


def record_steps(device: plait.Device, drops: plait.Buffer) -> plait.Program:
    library = device.load(Path(__file__).with_name("fountain.slang"))
    weigh, blow, advance, bounce = map(library.kernel, ("weigh", "blow", "advance", "bounce"))
    grid = plait.threads(drops.size)
    commands = device.commands()
    force = commands.temporary("f32", (drops.size, 3))
    for step in range(STEPS):
        commands.dispatch(weigh, grid, force, gravity=9.8)
        commands.dispatch(blow, grid, drops, force, wind=(step / 20, 0, 0), drag=0.3)
        commands.dispatch(advance, grid, force, drops, time=TIME_STEP)
        commands.dispatch(bounce, grid, drops, spring=0.6)
    return commands.finish()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--drops", type=int, default=1 << 18)
    options = parser.parse_args()
    if options.drops < 1:
        parser.error("--drops must be at least 1")
    device = plait.Device(options.device)
    start = spray(options.drops)
    drops = device.buffer_from(start)
    program = record_steps(device, drops)

    def run(name: str) -> bytes:
        drops.write(start)
        began = time.perf_counter()
        program.submit().wait()
        print(f"{name}: {(time.perf_counter() - began) * 1e3:.2f} ms")
        return drops.numpy().tobytes()

    plain = run("as recorded")
    program.optimize()
    fused = run("fused")
    for launch in program.schedule().launches:
        print(f"launch of {launch.name}")
    bounces = np.frombuffer(fused, DROP)["bounces"].mean()
    print(f"{bounces:.1f} bounces a drop, with {'the same' if fused == plain else 'OTHER'} bits")
    return 0 if fused == plain else 1


if __name__ == "__main__":
    sys.exit(main())
