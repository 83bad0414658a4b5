#!/usr/bin/env python3
"""Measures Plait from Python, beside what a user of Python would pick instead.

The list is that of chains.hpp: 1,024 dispatches of 4,096 threads, dealt out in turn to 8 chains.
Every side records it afresh each time and waits for its end, and its counts are checked.
"""

import argparse
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import plait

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


def with_plait(device: plait.Device) -> Side:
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
GROUPS: dict[str, list[tuple[str, int, Callable[[plait.Device], Side]]]] = {
    "cuda/python": [("PyTorch eager", 6, with_torch), ("CuPy raw kernels", 4, with_cupy)],
    "vulkan/python": [("wgpu-py", 3, with_wgpu)],
}


class Report:
    """Prints as harness.cpp does."""

    def __init__(self, as_json: bool) -> None:
        self.text = sys.stderr if as_json else sys.stdout
        self.rows: list[dict[str, object]] = []

    def say(self, line: str) -> None:
        print(line, file=self.text, flush=True)

    def run_group(self, group: str) -> bool:
        """Returns whether its results were right."""
        try:
            device = plait.Device(group.partition("/")[0])
        except plait.Error as error:
            self.say(f"{group} skipped: {error}")
            return True
        self.say(f"{group} on {device.info.adapter}")
        try:
            for baseline in GROUPS[group]:
                self.run_row(group, device, *baseline)
        except Exception as error:
            self.say(f"{group} FAILED: {error!r}")
            return False
        return True

    def run_row(
        self,
        group: str,
        device: plait.Device,
        name: str,
        target: int,
        make: Callable[[plait.Device], Side],
    ) -> None:
        case, unit = "8 chains from Python, recorded afresh", "us/dispatch"
        own = with_plait(device).microseconds_per_dispatch()
        row = {"group": group, "adapter": device.info.adapter, "case": case, "unit": unit}
        line = f"  {case:<52} {own:>9.4g} {unit:<12}"
        try:
            baseline = make(device).microseconds_per_dispatch()
        except (ImportError, Absent) as error:
            self.say(f"{line} without {name}: {error}")
            self.rows.append({**row, "plait": own})
            return
        speedup, goal = baseline / own, f"{target}x faster"
        met = speedup >= target
        self.say(
            f"{line} {speedup:.2f}x as fast as {name} ({baseline:.4g}); "
            f"target {goal}: {'met' if met else 'MISSED'}"
        )
        figures = {"plait": own, "baseline_name": name, "baseline": baseline, "speedup": speedup}
        self.rows.append({**row, **figures, "target": goal, "met": met})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help="run only the groups that start with one of these"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, and the text to stderr")
    parser.add_argument("--list", action="store_true", help="print the names of the groups")
    options = parser.parse_args()
    groups = [name for name in GROUPS if name.startswith(tuple(options.groups or [""]))]
    if not groups:
        sys.exit("no group has such a name; see --list")
    if options.list:
        print(*groups, sep="\n")
        return 0
    report = Report(options.json)
    results = [report.run_group(group) for group in groups]
    if options.json:
        print(json.dumps(report.rows, indent=2))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
