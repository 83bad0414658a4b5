"""Compares devices with a model, on seeded random kernels whose results are all defined."""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from queue import SimpleQueue

import plait
from generate import MORE_SCALARS, generate
from indices import IndexKernel, check_indices
from kernel import Kernel
from outcome import Outcome, opened, upload
from planted import check_planted, plant
from shrink import shrink

FEATURES = {"int64_t": "int64", "int16_t": "int16", "int8_t": "int8", "double": "float64"}


def compare(device_name: str, kernel: Kernel) -> Outcome:
    device, expected, arrays = opened(device_name), kernel.model(), kernel.arguments()
    buffers = {name: upload(device, array) for name, array in arrays.items() if array.ndim}
    arguments = {name: array.tobytes() for name, array in arrays.items()} | buffers
    try:
        compiled = device.compile(str(kernel)).kernel("run")
        used = {each.name: arguments[each.name] for each in compiled.parameters}
        with device.commands() as commands:
            commands.dispatch(compiled, plait.threads(kernel.threads), **used)
        actual = {name: buffers[name].numpy() for name in expected}
    except plait.Error as error:
        return outcome_of(error)
    difference = kernel.difference(actual, expected)
    return Outcome("wrong", difference) if difference else Outcome("right")


def outcome_of(error: plait.Error) -> Outcome:
    if error.code == plait.Errc.device_lost:
        raise error
    return Outcome(error.code.name, str(error))


def check_seed(device_name: str, seed: int, kind: str) -> Outcome:
    scalars = () if kind == "indices" else MORE_SCALARS[seed % len(MORE_SCALARS)]
    if scalars and not opened(device_name).supports(plait.Feature[FEATURES[scalars[0].name]]):
        return Outcome("skipped")
    if kind == "defined":
        return compare(device_name, generate(seed))
    try:
        return (check_planted if kind == "planted" else check_indices)(device_name, seed)
    except plait.Error as error:
        return outcome_of(error)


def source_of(seed: int, kind: str) -> str:
    if kind == "indices":
        return str(IndexKernel(seed, wide=True))
    return str(plant(seed)[0] if kind == "planted" else generate(seed))


class Worker:
    """A process that a kernel may crash. The next call gets a new one."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, get_context("spawn"))

    def check(self, device: str, what: int | Kernel, kind: str = "defined") -> Outcome:
        try:
            if isinstance(what, int):
                return self.pool.submit(check_seed, device, what, kind).result()
            return self.pool.submit(compare, device, what).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1, get_context("spawn"))
            return Outcome("crashed", "the process ended")


def check_all(
    device: str, seeds: Sequence[int], kind: str, jobs: int
) -> Iterator[tuple[int, Outcome]]:
    idle: SimpleQueue[Worker] = SimpleQueue()
    for _ in range(jobs):
        idle.put(Worker())

    def check(seed: int) -> tuple[int, Outcome]:
        worker = idle.get()
        try:
            return seed, worker.check(device, seed, kind)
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
    parser.add_argument(
        "--kind",
        choices=("defined", "planted", "indices"),
        default="defined",
        help="kernels without mistakes, the same with wrong indices planted, or kernels that only"
        " compute indices",
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=500, help="how many, on each device")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes")
    parser.add_argument("--shrink", type=int, default=0, metavar="N", help="the first N failures")
    parser.add_argument("--shrink-seconds", type=float, default=120, help="the limit for each")
    parser.add_argument("--print", action="store_true", help="print the first seed's source")
    options = parser.parse_args()
    if options.shrink and options.kind != "defined":
        parser.error("only kernels without mistakes can be shrunk")
    if options.print:
        print(source_of(options.first, options.kind), end="")
        return 0
    seeds, status = range(options.first, options.first + options.seeds), 0
    for device in options.devices or devices_under_test():
        counts, failed = Counter[str](), []
        for seed, outcome in check_all(device, seeds, options.kind, options.jobs):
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
