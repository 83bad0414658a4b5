#!/usr/bin/env python3
"""Measures whole jobs from Python, beside torch.compile replayed from a CUDA graph and JAX's jit.

Each side starts from the same arrays, and the result of its first run is compared with Plait's.
"""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import plait
from plait import ops
from report import Report, run_groups

Array = npt.NDArray[np.float32]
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
    step: Callable[..., tuple[Any, ...]]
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


def formula(xp: Any, a: Any, b: Any, c: Any) -> tuple[Any, ...]:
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


def springs(_: Any, x: Any, v: Any) -> tuple[Any, ...]:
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


def heat(xp: Any, u: Any) -> tuple[Any, ...]:
    if xp.__name__ == "torch":
        edged = xp.nn.functional.pad(u[None], (1, 1, 1, 1), mode="replicate")[0]
    else:
        edged = xp.pad(u, 1, mode="edge")
    return (0.2 * (u + edged[1:-1, :-2] + edged[1:-1, 2:] + edged[:-2, 1:-1] + edged[2:, 1:-1]),)


def record_saxpy(
    commands: plait.Commands, library: plait.Library, buffers: list[plait.Buffer]
) -> plait.Buffer:
    y, x = buffers
    commands.dispatch(library.kernel("saxpy"), plait.threads(y.size), x, y, 0.5)
    return y


def saxpy(_: Any, y: Any, x: Any) -> tuple[Any, ...]:
    return y + 0.5 * x, x


JOBS = [
    Job("9 element-wise operations on 2^16", 1.3, (1 << 16,), 3, record_formula, formula),
    Job("9 element-wise operations on 2^26", 1, (1 << 26,), 3, record_formula, formula),
    Job("100 steps of 3 kernels on 2^14", 4, (1 << 14,), 2, record_springs, springs, STEPS, 10),
    Job("100 steps of 3 kernels on 2^24", 1.2, (1 << 24,), 2, record_springs, springs, STEPS, 10),
    Job("200 steps of a stencil on 512^2", 1.2, (512, 512), 1, record_heat, heat, SWEEPS),
    Job("200 steps of a stencil on 4096^2", 0.95, (4096, 4096), 1, record_heat, heat, SWEEPS),
    Job("saxpy of 2^26", 0, (1 << 26,), 2, record_saxpy, saxpy),
]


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

    def several(*values: Any) -> tuple[Any, ...]:
        for _ in range(job.traced):
            values = job.step(torch, *values)
        return values

    torch.compiler.reset()
    compiled = torch.compile(several, dynamic=False, fullgraph=True)
    results: list[Any] = []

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

    def whole(values: tuple[Any, ...]) -> Any:
        def turn(_: int, carried: tuple[Any, ...]) -> tuple[Any, ...]:
            return job.step(jax.numpy, *carried)

        if job.steps == 1:
            return turn(0, values)[0]
        return jax.lax.fori_loop(0, job.steps, turn, values, unroll=job.traced)[0]

    compiled = jax.jit(whole)
    return Side(lambda: compiled(state).block_until_ready(), lambda: np.asarray(compiled(state)))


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
        on_cuda = measure(with_plait(plait.Device("cuda"), job, arrays), expected)
        return report.row(job.name, "us", own, "Plait on CUDA", on_cuda, 0.7 if job.target else 0)
    for name, make in (("torch.compile", with_torch), ("JAX", with_jax)):
        try:
            peer = measure(make(backend == "cuda", job, arrays), expected)
        except ImportError as error:
            report.row_without(job.name, "us", own, name, error)
            continue
        target = 1.5 if backend == "cpu" and job.target else job.target
        report.row(job.name, "us", own, name, peer, target)


def run_jobs(report: Report, device: plait.Device) -> None:
    for job in JOBS:
        run_job(report, device, job)


if __name__ == "__main__":
    groups = dict.fromkeys(["cuda/jobs", "vulkan/jobs", "cpu/jobs"], run_jobs)
    sys.exit(run_groups(__doc__, groups))
