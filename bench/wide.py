#!/usr/bin/env python3
"""Times every operation on shapes, types and strides that are drawn from a seed.

Each case runs through C++ and through Python, is checked, and is compared with PyTorch in a graph
on a GPU, and with the faster of NumPy and PyTorch on the CPU. Only what a peer can run is drawn.

On a GPU both sides replay up to 16 calls, Plait as an optimised Program. On the CPU its list is
recorded afresh, which is timed too. A time is for one call, and is the median of five rounds after
two that warm up, or of one for a slow case. No two calls may overlap or be fused. So element-wise
calls alternate between two overlapping outputs, and where that is not enough the calls are the
turns of a loop on a GPU, and separate lists on the CPU.
"""

import argparse
import multiprocessing
import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import plait
from wide_cases import DRAWERS, Case, draw_case
from wide_sides import NumPy, Peer, PyTorch, Sample, ThroughCpp, ThroughPython, numbers_of

# The geometric mean and the worst ratio that each back end is to reach.
TARGETS = {"cuda": (1.5, 0.8), "vulkan": (1.1, 0.5), "cpu": (1.5, 0.5)}
# Vulkan's targets leave out products with this many multiplications.
LARGE_PRODUCT = 1 << 28
# Of an element's size plus that of a typical one.
TOLERANCES = {"f16": 2e-3, "bf16": 1.6e-2, "f32": 2e-4, "f64": 1e-10}
INTERFACES = ("C++", "Python")


@dataclass
class Result:
    index: int
    case: Case
    peer: str
    baseline: float
    times: dict[str, float]  # By interface, in microseconds.

    def ratio(self, interface: str) -> float:
        return self.baseline / self.times[interface]

    def __str__(self) -> str:
        own = " ".join(f"{self.ratio(each):6.2f}x {self.times[each]:8.4g}" for each in INTERFACES)
        return f"{own} {self.baseline:8.4g} {self.peer:<7} #{self.index} {self.case}"


def chosen_cases(options: argparse.Namespace, on_gpu: bool) -> list[tuple[int, Case]]:
    largest = 1 << (options.largest or (25 if on_gpu else 23))
    cases = [(index, draw_case(options.seed, index, largest)) for index in range(options.cases)]
    only = options.only
    return [(at, case) for at, case in cases if not only or case.name in only or str(at) in only]


def compile_share(options: argparse.Namespace, name: str, share: int, shares: int) -> None:
    device = plait.Device(name)
    for _, case in chosen_cases(options, name != "cpu")[share::shares]:
        try:
            ThroughPython(device, case, filled=False).prepare()
        except plait.Error:
            continue  # The timed pass reports it.


def compile_all(options: argparse.Namespace) -> None:
    """Fills the cache of kernels from several processes, since each compiles one at a time."""
    shares = max(1, options.jobs // len(options.devices))
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        tasks = [
            pool.submit(compile_share, options, name, share, shares)
            for name in options.devices
            for share in range(shares)
        ]
    for task in tasks:
        task.result()


def check(case: Case, samples: list[Sample], reference: list[Sample]) -> None:
    for view, raw, expected in zip(case.outputs, samples, reference, strict=False):
        got, wanted = numbers_of(raw, view.dtype).astype("f8"), expected.astype("f8")
        if case.agrees:
            if not case.agrees(got, wanted):
                raise RuntimeError("wrong result: it does not agree with the peer's")
            continue
        typical = np.sqrt(np.mean(wanted * wanted))
        allowed = TOLERANCES.get(view.dtype, 0) * (np.abs(wanted) + typical)
        if view.dtype == "f16":
            allowed += 2**-24
        if (wrong := np.flatnonzero(~(np.abs(got - wanted) <= allowed))).size:
            at = wrong[0]
            raise RuntimeError(f"wrong result: {got[at]} where {wanted[at]} is right")


def settle() -> None:
    """Waits until the threads of the last side have stopped spinning, which would slow the next."""
    for _ in range(100):
        busy = time.process_time()
        time.sleep(0.002)
        if time.process_time() - busy < 0.001:
            return


class Side:
    """One device, and what has been measured on it."""

    def __init__(self, name: str, program: str) -> None:
        self.name, self.device, self.cpp = name, plait.Device(name), ThroughCpp(program, name)
        self.results: list[Result] = []
        self.failures = 0
        self.settle = settle if name == "cpu" else lambda: None

    def run(self, result: Result, reference: list[Sample]) -> None:
        case = result.case
        try:
            python = ThroughPython(self.device, case)
            repeats = python.prepare()
            self.settle()
            result.times["Python"], samples = python.measure(repeats)
            check(case, samples, reference)
            del python
            self.settle()
            result.times["C++"], samples = self.cpp.measure(case, repeats)
            check(case, samples, reference)
        except (plait.Error, RuntimeError) as error:
            self.failures += 1
            print(f"{self.name} FAILED #{result.index} {case}: {error}", flush=True)
            return
        self.results.append(result)

    def summarise(self, drawn: int, worst: int) -> None:
        backend, adapter = self.device.info.backend, self.device.info.adapter
        results = [
            each
            for each in self.results
            if backend != "vulkan" or each.case.multiplications < LARGE_PRODUCT
        ]
        print(f"{self.name} on {adapter}: {len(self.results)} of {drawn} cases measured,", end=" ")
        print(f"{len(results)} counted, {self.failures} failed")
        if not results:
            return
        for interface in INTERFACES:
            ratios = [each.ratio(interface) for each in results]
            mean = statistics.geometric_mean(ratios)
            line = f"  through {interface}: geometric mean {mean:.2f}x, worst {min(ratios):.2f}x"
            if backend in TARGETS:
                least_mean, least = TARGETS[backend]
                below = sum(ratio < least for ratio in ratios)
                line += f"; target {least_mean}x: {'met' if mean >= least_mean else 'MISSED'}"
                line += f"; none below {least}x: {f'MISSED by {below}' if below else 'met'}"
            print(line)
        print(f"  {'C++':>7} {'us':>8} {'Python':>7} {'us':>8} {'peer, us':>8}")
        for each in sorted(results, key=lambda each: min(map(each.ratio, INTERFACES)))[:worst]:
            print(f"  {each}")


def peers_for(on_gpu: bool) -> list[Peer]:
    """The first that has a formula gives the reference."""
    if on_gpu:
        return [PyTorch(on_gpu)]
    try:
        return [PyTorch(on_gpu), NumPy()]
    except ImportError as error:
        print(f"without PyTorch: {error}")
        return [NumPy()]


def run_all(options: argparse.Namespace, names: list[str], program: str) -> bool:
    """For devices that have the same baseline. Returns whether all results were right."""
    on_gpu = names != ["cpu"]
    sides = [Side(name, program) for name in names]
    peers, cases = peers_for(on_gpu), chosen_cases(options, on_gpu)
    drawn, end = len(cases), time.monotonic() + options.seconds
    while cases and time.monotonic() < end:
        index, case = cases.pop(0)
        baselines: dict[str, float] = {}
        reference: list[Sample] = []
        for peer in peers:
            if not on_gpu:
                settle()
            try:
                measured = peer.run(case, with_reference=not reference)
            except RuntimeError as error:
                print(f"{peer.name} cannot run #{index} {case}: {error}")
                continue
            if measured:
                baselines[peer.name], reference = measured[0], reference or measured[1]
        for side in sides if baselines else ():
            best = min(baselines, key=baselines.__getitem__)
            result = Result(index, case, best.split()[0], baselines[best], {})
            side.run(result, reference)
            if options.verbose and result in side.results[-1:]:
                print(f"{side.name:<6} {result}", flush=True)
        for view in case.views:
            vars(view).pop("tile", None)
    for side in sides:
        side.summarise(drawn, options.worst)
    return not any(side.failures for side in sides)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("devices", nargs="+", help="such as cuda, vulkan or cpu")
    add("--seed", type=int, default=0)
    add("--cases", type=int, default=len(DRAWERS), help="default: enough for every operation")
    add("--only", nargs="+", metavar="CASE", help="operations' names or cases' numbers")
    add(
        "--largest",
        type=int,
        metavar="N",
        help="views have up to 2^N elements; 25, or 23 on the CPU",
    )
    add("--seconds", type=float, default=3600, help="begin no case after this long")
    add("--worst", type=int, default=15, help="how many cases to list")
    add("--verbose", action="store_true", help="print every case")
    add("--jobs", type=int, default=os.cpu_count(), help="processes that compile first; 0 for none")
    add("--compile-only", action="store_true", help="fill the cache of kernels, and time nothing")
    options = parser.parse_args()
    built = Path(plait.__file__).parents[2] / "bin"
    program = shutil.which("plait_wide") or shutil.which("plait_wide", path=built)
    if program is None:
        sys.exit("the program plait_wide is not on the PATH; build it first")
    if options.jobs:
        compile_all(options)
    if options.compile_only:
        return 0
    gpus = [name for name in options.devices if name != "cpu"]
    groups = [each for each in (gpus, ["cpu"] * ("cpu" in options.devices)) if each]
    try:
        return 0 if all([run_all(options, names, program) for names in groups]) else 1
    except ImportError as error:
        sys.exit(f"a GPU's baseline is PyTorch on CUDA: {error}")


if __name__ == "__main__":
    sys.exit(main())
