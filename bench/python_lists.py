#!/usr/bin/env python3
"""Measures Plait from Python, beside what a user of Python would pick instead.

The list is that of chains.hpp: 1,024 dispatches of 4,096 threads, dealt out in turn to 8 chains.
Every side records it afresh each time and waits for its end, and its counts are checked.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import plait
from report import Report, run_groups

DISPATCHES, CHAINS, ELEMENTS, GROUP = 1024, 8, 4096, 256
RUNS, WARM_UPS, WARM_UP_SECONDS = 31, 10, 0.2

CUDA = """
extern "C" __global__ void bump(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1.0f; }
"""
WGSL = f"""
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@compute @workgroup_size({GROUP})
fn main(@builtin(global_invocation_id) id: vec3u) {{ y[id.x] += 1.0; }}
"""


class Absent(Exception):
    """A baseline is installed, but cannot use the device."""


@dataclass
class Side:
    run: Callable[[], object]
    read: Callable[[], Iterable[npt.NDArray[np.float32]]]

    def microseconds_per_dispatch(self) -> float:
        warm = time.perf_counter() + WARM_UP_SECONDS
        warm_ups = 0
        while warm_ups < WARM_UPS or time.perf_counter() < warm:
            self.run()
            warm_ups += 1
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        counts = np.full((CHAINS, ELEMENTS), (warm_ups + RUNS) * DISPATCHES // CHAINS)
        if not np.array_equal(list(self.read()), counts):
            raise RuntimeError("wrong result: a chain lost a count")
        return statistics.median(times) * 1e6 / DISPATCHES


def with_plait(same: plait.Device) -> Side:
    device = plait.Device(same.info.id, fuse=False)
    bump = device.load(Path(__file__).resolve().with_name("chains.slang")).kernel("bump")
    grid = plait.threads(ELEMENTS)
    chains = [device.buffer_from(np.zeros(ELEMENTS, np.float32)) for _ in range(CHAINS)]
    turns = chains * (DISPATCHES // CHAINS)

    def run() -> None:
        commands = device.commands()
        for y in turns:
            commands.dispatch(bump, grid, y, 0)
        commands.submit().wait()

    return Side(run, lambda: (y.numpy() for y in chains))


def with_torch(_: plait.Device) -> Side:
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        raise Absent("PyTorch has no CUDA")
    chains = [torch.zeros(ELEMENTS, device="cuda") for _ in range(CHAINS)]
    turns = chains * (DISPATCHES // CHAINS)

    def run() -> None:
        with torch.inference_mode():
            for y in turns:
                y.add_(1.0)
        torch.cuda.synchronize()

    return Side(run, lambda: (y.cpu().numpy() for y in chains))


def with_cupy(_: plait.Device) -> Side:
    cupy = importlib.import_module("cupy")
    bump = cupy.RawKernel(CUDA, "bump")
    grid, block = (ELEMENTS // GROUP,), (GROUP,)
    chains = [cupy.zeros(ELEMENTS, np.float32) for _ in range(CHAINS)]
    turns = [(y,) for y in chains] * (DISPATCHES // CHAINS)
    stream = cupy.cuda.get_current_stream()

    def run() -> None:
        for arguments in turns:
            bump(grid, block, arguments)
        stream.synchronize()

    return Side(run, lambda: (y.get() for y in chains))


def with_wgpu(same: plait.Device) -> Side:
    wgpu = importlib.import_module("wgpu")
    importlib.import_module("wgpu.backends.wgpu_native.extras").set_instance_extras(["Vulkan"])
    adapters = {each.info["device"]: each for each in wgpu.gpu.enumerate_adapters_sync()}
    if same.info.adapter not in adapters:
        raise Absent(f"wgpu-py has only the adapters {list(adapters)}")
    device = adapters[same.info.adapter].request_device_sync()
    pipeline = device.create_compute_pipeline(
        layout="auto", compute={"module": device.create_shader_module(code=WGSL)}
    )
    layout = pipeline.get_bind_group_layout(0)
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    chains = [device.create_buffer(size=4 * ELEMENTS, usage=usage) for _ in range(CHAINS)]
    turns = [
        device.create_bind_group(layout=layout, entries=[{"binding": 0, "resource": {"buffer": y}}])
        for y in chains
    ] * (DISPATCHES // CHAINS)
    groups = ELEMENTS // GROUP

    def run() -> None:
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        for bindings in turns:
            compute.set_bind_group(0, bindings)
            compute.dispatch_workgroups(groups)
        compute.end()
        device.queue.submit([encoder.finish()])
        device.queue.on_submitted_work_done_sync()

    return Side(run, lambda: (np.frombuffer(device.queue.read_buffer(y), "f4") for y in chains))


# Each baseline's name, and how many times as fast Plait is to be.
BASELINES: dict[str, list[tuple[str, int, Callable[[plait.Device], Side]]]] = {
    "cuda": [("PyTorch eager", 6, with_torch), ("CuPy raw kernels", 4, with_cupy)],
    "vulkan": [("wgpu-py", 3, with_wgpu)],
}


def run_lists(report: Report, device: plait.Device) -> None:
    case, unit = "8 chains from Python, recorded afresh", "us/dispatch"
    for name, target, make in BASELINES[device.info.backend]:
        own = with_plait(device).microseconds_per_dispatch()
        try:
            baseline = make(device).microseconds_per_dispatch()
        except (ImportError, Absent) as error:
            report.row_without(case, unit, own, name, error)
            continue
        report.row(case, unit, own, name, baseline, target)


if __name__ == "__main__":
    sys.exit(run_groups(__doc__, {f"{backend}/python": run_lists for backend in BASELINES}))
