#!/usr/bin/env python3
"""Measures whole jobs from Python, beside torch.compile replayed from a CUDA graph and JAX's jit.

Each side starts from the same arrays, and the result of its first run is compared with Plait's.
"""

import functools
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import plait
from plait import ops
from report import Report, run_groups

Array = npt.NDArray[np.float32]
Tensor: TypeAlias = Any  # Of PyTorch or JAX, which are no dependencies.
STEPS, SWEEPS = 100, 200
STIFFNESS, DAMPING, TIME_STEP = 4.0, 0.1, 0.01
SECONDS = 0.25


@dataclass
class Job:
    name: str
    target: float
    shape: tuple[int, ...]
    arrays: int
    # Records it, and returns the buffer with the result.
    record: Callable[[plait.Commands, plait.Library, list[plait.Buffer]], plait.Buffer]
    # One step in an array library, from the arrays to the next ones. The first is the result.
    step: Callable[..., tuple[Tensor, ...]]
    steps: int = 1
    # How many steps PyTorch compiles as one graph. More let it fuse, and take it longer to compile.
    traced: int = 1


def record_formula(
    commands: plait.Commands, _: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    def apply(operation: Callable[..., None], *inputs: object) -> plait.Buffer:
        out = commands.temporary("f32", buffers[0].shape)
        operation(commands, *inputs, out=out)
        return out

    a, b, c = buffers
    mixed = apply(ops.add, apply(ops.multiply, a, b), c)
    gate = apply(ops.tanh, apply(ops.multiply, mixed, 0.5))
    size = apply(ops.sqrt, apply(ops.abs, apply(ops.subtract, a, c)))
    ops.maximum(commands, apply(ops.multiply, gate, size), -0.5, out=a)
    return a


def formula(xp: ModuleType, a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    return xp.clip(xp.tanh((a * b + c) * 0.5) * xp.sqrt(xp.abs(a - c)), -0.5, None), b, c


def record_springs(
    commands: plait.Commands, library: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    x, v = buffers
    pull, saxpy, grid = library.kernel("pull"), library.kernel("saxpy"), plait.threads(x.size)
    force = commands.temporary("f32", x.size)
    for _ in range(STEPS):
        commands.dispatch(pull, grid, x, v, force, STIFFNESS, DAMPING)
        commands.dispatch(saxpy, grid, force, v, TIME_STEP)
        commands.dispatch(saxpy, grid, v, x, TIME_STEP)
    return x


def springs(_: ModuleType, x: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    v = v + TIME_STEP * (-STIFFNESS * x - DAMPING * v)
    return x + TIME_STEP * v, v


def record_heat(
    commands: plait.Commands, library: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    before = buffers[0]
    side = before.shape[0]
    after = commands.temporary("f32", before.shape)
    for _ in range(SWEEPS):
        commands.dispatch(library.kernel("diffuse"), plait.threads(side, side), before, after, side)
        before, after = after, before
    return before


def sum_of_neighbours(xp: ModuleType, u: Tensor) -> Tensor:
    if xp.__name__ == "torch":
        edged = xp.nn.functional.pad(u[None], (1, 1, 1, 1), mode="replicate")[0]
    else:
        edged = xp.pad(u, 1, mode="edge")
    return edged[1:-1, :-2] + edged[1:-1, 2:] + edged[:-2, 1:-1] + edged[2:, 1:-1]


def heat(xp: ModuleType, u: Tensor) -> tuple[Tensor, ...]:
    return (0.2 * (u + sum_of_neighbours(xp, u)),)


def record_adam(
    commands: plait.Commands, _: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    weights, gradients, mean, spread = buffers
    squares, step = (commands.temporary("f32", weights.shape) for _ in range(2))
    length = commands.temporary("f32", 1)
    ops.multiply(commands, gradients, gradients, out=squares)
    ops.sum(commands, squares, out=length)
    ops.rsqrt(commands, length, out=length)
    ops.multiply(commands, gradients, length, out=step)
    ops.multiply(commands, mean, 0.9, out=mean)
    ops.multiply_add(commands, step, 0.1, mean, out=mean)
    ops.multiply(commands, step, step, out=step)
    ops.abs(commands, spread, out=spread)
    ops.multiply(commands, spread, 0.999, out=spread)
    ops.multiply_add(commands, step, 0.001, spread, out=spread)
    ops.sqrt(commands, spread, out=step)
    ops.add(commands, step, 0.01, out=step)
    ops.divide(commands, mean, step, out=step)
    ops.multiply_add(commands, step, -0.01, weights, out=weights)
    return weights


def adam(
    xp: ModuleType, weights: Tensor, gradients: Tensor, mean: Tensor, spread: Tensor
) -> tuple[Tensor, ...]:
    step = gradients / xp.sqrt(xp.sum(gradients * gradients))
    mean = 0.9 * mean + 0.1 * step
    spread = 0.999 * xp.abs(spread) + 0.001 * step * step
    return weights - 0.01 * mean / (xp.sqrt(spread) + 0.01), gradients, mean, spread


def record_image(
    commands: plait.Commands, library: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    red, green, blue = buffers
    height, width = red.shape
    grey, edges = (commands.temporary("f32", red.shape) for _ in range(2))
    commands.dispatch(library.kernel("to_grey"), plait.threads(red.size), red, green, blue, grey)
    commands.dispatch(library.kernel("laplace"), plait.threads(width, height), grey, edges)
    out = commands.device.buffer("f32", red.shape)
    ops.multiply_add(commands, edges, 0.5, red, out=out)
    commands.dispatch(library.kernel("tone"), plait.threads(red.size), out)
    return out


def image(xp: ModuleType, red: Tensor, green: Tensor, blue: Tensor) -> tuple[Tensor, ...]:
    grey = 0.3 * red + 0.6 * green + 0.1 * blue
    sharp = red + 0.5 * (4 * grey - sum_of_neighbours(xp, grey))
    return sharp / (1 + xp.abs(sharp)), green, blue


def record_paths(
    commands: plait.Commands, library: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    prices, *shocks = buffers
    mean = commands.device.buffer("f32", 1)
    value = commands.temporary("f32", prices.shape)
    ops.add(commands, prices, 1, out=value)
    for shock in shocks:
        commands.dispatch(library.kernel("wander"), plait.threads(value.size), shock, value, 0.2)
    ops.subtract(commands, value, 1, out=value)
    ops.relu(commands, value, out=value)
    ops.mean(commands, value, out=mean)
    return mean


def paths(xp: ModuleType, prices: Tensor, *shocks: Tensor) -> tuple[Tensor, ...]:
    value = prices + 1
    for shock in shocks:
        value = value * xp.exp(0.2 * shock - 0.02)
    return (xp.mean(xp.clip(value - 1, 0, None)),)


SPRINGS = record_springs, springs, STEPS, 10
JOBS = {
    "formula/small": Job(
        "9 element-wise operations on 2^16", 1.3, (1 << 16,), 3, record_formula, formula
    ),
    "formula/large": Job(
        "9 element-wise operations on 2^26", 1, (1 << 26,), 3, record_formula, formula
    ),
    "springs/small": Job("100 steps of 3 kernels on 2^14", 4, (1 << 14,), 2, *SPRINGS),
    "springs/large": Job("100 steps of 3 kernels on 2^24", 1.2, (1 << 24,), 2, *SPRINGS),
    "heat/small": Job(
        "200 steps of a stencil on 512^2", 1.2, (512, 512), 1, record_heat, heat, SWEEPS
    ),
    "heat/large": Job(
        "200 steps of a stencil on 4096^2", 0.95, (4096, 4096), 1, record_heat, heat, SWEEPS
    ),
    "adam": Job("a clipped step of Adam on 2^24", 0, (1 << 24,), 4, record_adam, adam),
    "image": Job("sharpening an image of 3840 by 2160", 0, (2160, 3840), 3, record_image, image),
    "paths": Job("a mean payoff over 2^22 paths of 8 steps", 0, (1 << 22,), 9, record_paths, paths),
}


@dataclass
class Side:
    run: Callable[[], object]  # Returns once the job has ended.
    result: Callable[[], Array]

    def microseconds(self) -> float:
        times: list[float] = []
        end = time.perf_counter() + SECONDS
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return statistics.median(times[len(times) // 3 :]) * 1e6


def with_plait(device: plait.Device, job: Job, arrays: list[Array]) -> Side:
    commands = device.commands()
    library = device.load(Path(__file__).resolve().with_name("jobs.slang"))
    result = job.record(commands, library, [device.buffer_from(each) for each in arrays])
    program = commands.finish()
    program.optimize()
    return Side(lambda: program.submit().wait(), result.numpy)


def with_torch(on_gpu: bool, job: Job, arrays: list[Array]) -> Side:
    torch = importlib.import_module("torch")
    state = [torch.tensor(each, device="cuda" if on_gpu else "cpu") for each in arrays]

    def several(*values: Tensor) -> tuple[Tensor, ...]:
        for _ in range(job.traced):
            values = job.step(torch, *values)
        return values

    torch.compiler.reset()
    compiled = torch.compile(several, dynamic=False, fullgraph=True)
    results: list[Tensor] = []

    def run() -> None:
        values = tuple(state)
        for _ in range(job.steps // job.traced):
            values = compiled(*values)
        results[:] = values

    run()
    if not on_gpu:
        return Side(run, lambda: results[0].numpy())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()

    def replay() -> None:
        graph.replay()
        torch.cuda.current_stream().synchronize()

    return Side(replay, lambda: results[0].cpu().numpy())


def with_jax(on_gpu: bool, job: Job, arrays: list[Array]) -> Side:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    place = jax.devices("gpu" if on_gpu else "cpu")[0]
    state = tuple(jax.device_put(each, place) for each in arrays)

    def whole(values: tuple[Tensor, ...]) -> Tensor:
        def turn(_: int, carried: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return job.step(jax.numpy, *carried)

        if job.steps == 1:
            results = turn(0, values)
        else:
            results = jax.lax.fori_loop(0, job.steps, turn, values, unroll=job.traced)
        # An input that is given back unchanged would be copied.
        return [new for new in results if not any(new is old for old in values)]

    compiled = jax.jit(whole)
    return Side(
        lambda: compiled(state)[0].block_until_ready(), lambda: np.asarray(compiled(state)[0])
    )


def measure(side: Side, expected: Array) -> float:
    side.run()
    if not np.allclose(side.result(), expected, rtol=1e-3, atol=1e-3):
        raise RuntimeError("wrong result: the sides disagree")
    return side.microseconds()


def run_job(report: Report, device: plait.Device, job: Job) -> None:
    random = np.random.default_rng(0)
    arrays = [random.random(job.shape, np.float32) - np.float32(0.5) for _ in range(job.arrays)]
    plain = with_plait(plait.Device(device.info.id, fuse=False), job, arrays)
    plain.run()
    expected = plain.result()
    own = measure(with_plait(device, job, arrays), expected)
    report.row(job.name, "us", own, "the plain list", plain.microseconds())
    backend = device.info.backend
    if backend not in ("cuda", "cpu"):
        if not any(one.name == "cuda" and one.available for one in plait.backends()):
            return
        on_cuda = measure(with_plait(plait.Device("cuda"), job, arrays), expected)
        report.row(job.name, "us", own, "Plait on CUDA", on_cuda, 0.7 if job.target else 0)
        return
    for name, make in (("torch.compile", with_torch), ("JAX", with_jax)):
        try:
            peer = measure(make(backend == "cuda", job, arrays), expected)
        except ImportError as error:
            report.row_without(job.name, "us", own, name, error)
            continue
        target = 1.5 if backend == "cpu" and job.target else job.target
        report.row(job.name, "us", own, name, peer, target)


GROUPS = {
    f"{backend}/jobs/{name}": functools.partial(run_job, job=job)
    for backend in ("cuda", "vulkan", "cpu")
    for name, job in JOBS.items()
}

if __name__ == "__main__":
    sys.exit(run_groups(__doc__, GROUPS))
