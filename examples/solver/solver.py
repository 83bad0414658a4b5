#!/usr/bin/env python3
"""Solves a screened Poisson equation on a square grid by conjugate gradients.

The device repeats the iteration until the residual is small, so a solve is one submission.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
import plait
from plait import ops

SHIFT, TOLERANCE, MOST_TURNS = 0.01, 1e-4, 10_000


class Solver:
    """Each submission of `program` solves A x = b for what `b` holds then."""

    def __init__(self, device: plait.Device, side: int) -> None:
        library = device.load(Path(__file__).with_name("solver.slang"))
        apply, advance, redirect, judge = map(
            library.kernel, ("apply", "advance", "redirect", "judge")
        )
        count = side * side
        self.b, self.x = device.buffer("f32", count), device.buffer("f32", count)
        self.turns = device.buffer("u32", 1)

        commands = device.commands()
        r, p, ap = (commands.temporary("f32", count) for _ in range(3))
        bb, rr, next_rr, pap = (commands.temporary("f32", 1) for _ in range(4))
        unsolved = commands.temporary("i32", 1)

        def dot(a: plait.Buffer, b: plait.Buffer, out: plait.Buffer) -> None:
            ops.dot(commands, a.reshape((1, count)), b.reshape((1, count)), out)

        commands.fill(self.x, 0)
        commands.fill(self.turns, 0)
        commands.copy(self.b, r)
        commands.copy(self.b, p)
        dot(self.b, self.b, bb)
        commands.copy(bb, rr)
        ops.greater(commands, bb, 0, unsolved)
        with commands.repeat_while(unsolved, at_most=MOST_TURNS):
            commands.dispatch(apply, plait.threads(side, side), p, ap, side, SHIFT)
            dot(p, ap, pap)
            commands.dispatch(advance, plait.threads(count), rr, pap, p, ap, self.x, r)
            dot(r, r, next_rr)
            commands.dispatch(redirect, plait.threads(count), rr, next_rr, r, p)
            commands.dispatch(
                judge, plait.threads(1), next_rr, bb, rr, unsolved, self.turns, TOLERANCE
            )
        self.program = commands.finish()
        self.program.optimize()


def right_hand_side(side: int) -> npt.NDArray[np.float32]:
    return np.random.default_rng(1).standard_normal((side, side), dtype=np.float32)


def relative_residual(x: npt.ArrayLike, b: npt.NDArray[np.float32]) -> float:
    """|b - A x| / |b|, in doubles on the host."""
    grid = np.pad(np.asarray(x, np.float64).reshape(b.shape), 1)
    around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    return float(np.linalg.norm(b - (4 + SHIFT) * grid[1:-1, 1:-1] + around) / np.linalg.norm(b))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--side", type=int, default=256, help="cells along each side of the grid")
    options = parser.parse_args()
    if not 1 <= options.side <= 2**15:
        parser.error("--side must be from 1 to 32768")
    device = plait.Device(options.device)
    solver = Solver(device, options.side)
    b = right_hand_side(options.side)
    solver.b.write(b.ravel())
    start = time.perf_counter()
    solver.program.submit().wait()
    milliseconds = (time.perf_counter() - start) * 1e3
    residual = relative_residual(solver.x.numpy(), b)
    print(
        f"{solver.turns.numpy()[0]} turns in {milliseconds:.1f} ms on {device.info.adapter}; "
        f"relative residual {residual:.1e}"
    )
    return 0 if residual < 2 * TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
