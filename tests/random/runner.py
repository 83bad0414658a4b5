"""Compares devices with a model, on seeded random kernels whose results are all defined."""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from queue import SimpleQueue

import plait
from generate import MORE_SCALARS, generate
from kernel import Kernel
from shrink import shrink
from values import Value

FEATURES = {"int64_t": "int64", "int16_t": "int16", "int8_t": "int8", "double": "float64"}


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


def same(a: Value, b: Value) -> bool:
    if isinstance(a, tuple):
        return all(map(same, a, b))
    return bool(a == b or (a != a and b != b))


def compare(device_name: str, kernel: Kernel) -> Outcome:
    device, expected, arrays = opened(device_name), kernel.model(), kernel.arguments()
    buffers = {name: device.buffer_from(array) for name, array in arrays.items() if array.ndim}
    arguments = {name: array.tobytes() for name, array in arrays.items()} | buffers
    try:
        compiled = device.compile(str(kernel)).kernel("run")
        used = {each.name: arguments[each.name] for each in compiled.parameters}
        with device.commands() as commands:
            commands.dispatch(compiled, plait.threads(kernel.threads), **used)
        actual = {
            name: buffers[name].numpy().view(arrays[name].dtype).tolist() for name in expected
        }
    except plait.Error as error:
        if error.code == plait.Errc.device_lost:
            raise
        return Outcome(error.code.name, str(error))
    for name, values in expected.items():
        for index, (wanted, got) in enumerate(zip(values, actual[name], strict=True)):
            if not same(wanted, got):
                return Outcome("wrong", f"{name}[{index}] is {got}, and should be {wanted}")
    return Outcome("right")


def check_seed(device_name: str, seed: int) -> Outcome:
    scalars = MORE_SCALARS[seed % len(MORE_SCALARS)]
    if scalars and not opened(device_name).supports(plait.Feature[FEATURES[scalars[0].name]]):
        return Outcome("skipped")
    return compare(device_name, generate(seed))


class Worker:
    """A process that a kernel may crash. The next call gets a new one."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, get_context("spawn"))

    def check(self, device: str, what: int | Kernel) -> Outcome:
        try:
            if isinstance(what, int):
                return self.pool.submit(check_seed, device, what).result()
            return self.pool.submit(compare, device, what).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1, get_context("spawn"))
            return Outcome("crashed", "the process ended")


def check_all(device: str, seeds: Sequence[int], jobs: int) -> Iterator[tuple[int, Outcome]]:
    idle: SimpleQueue[Worker] = SimpleQueue()
    for _ in range(jobs):
        idle.put(Worker())

    def check(seed: int) -> tuple[int, Outcome]:
        worker = idle.get()
        try:
            return seed, worker.check(device, seed)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(jobs) as threads:
        yield from threads.map(check, seeds)
    while not idle.empty():
        idle.get().pool.shutdown()


def shrunk(device: str, seed: int, seconds: float) -> str:
    worker, kernel, end = Worker(), generate(seed), time.monotonic() + seconds
    first = worker.check(device, kernel)

    def still_fails(candidate: Kernel) -> bool:
        if not first.failed or time.monotonic() > end:
            return False
        now = worker.check(device, candidate)
        # A change can make Slang refuse the source, which is another failure than the first.
        return now.kind == first.kind and ("error[" in now.detail) == ("error[" in first.detail)

    kernel = shrink(kernel, still_fails)
    last = worker.check(device, kernel)
    worker.pool.shutdown()
    return f"== seed {seed} on {device}, shrunk: {last.kind}: {last.detail}\n{kernel}"


def devices_under_test() -> list[str]:
    available = [backend.name for backend in plait.backends() if backend.available]
    names = os.environ.get("PLAIT_TEST_DEVICES", ",".join(available)).split(",")
    return [name.rstrip("?") for name in names if name[-1] != "?" or name[:-1] in available]


def main() -> int:
    parser = argparse.ArgumentParser("scripts/random-kernels", description=__doc__)
    parser.add_argument("devices", nargs="*", help="default: PLAIT_TEST_DEVICES, or all present")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=500, help="how many, on each device")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes")
    parser.add_argument("--shrink", type=int, default=0, metavar="N", help="the first N failures")
    parser.add_argument("--shrink-seconds", type=float, default=120, help="the limit for each")
    parser.add_argument("--print", action="store_true", help="print the first seed's source")
    options = parser.parse_args()
    if options.print:
        print(generate(options.first), end="")
        return 0
    seeds, status = range(options.first, options.first + options.seeds), 0
    for device in options.devices or devices_under_test():
        counts, failed = Counter[str](), []
        for seed, outcome in check_all(device, seeds, options.jobs):
            counts[outcome.kind] += 1
            if outcome.failed:
                failed.append(seed)
                print(
                    f"seed {seed} on {device}: {outcome.kind}: {outcome.detail[:600]}", flush=True
                )
        print(
            f"{device}:", ", ".join(f"{count} {kind}" for kind, count in counts.items()), flush=True
        )
        with ThreadPoolExecutor(options.jobs) as threads:
            chosen = failed[: options.shrink]
            for job in [threads.submit(shrunk, device, s, options.shrink_seconds) for s in chosen]:
                print(job.result(), flush=True)
        status |= bool(failed)
    return status


if __name__ == "__main__":
    sys.exit(main())
