"""Times a peer as plait_bench times Plait. Results are in microseconds."""

import statistics
import time
from collections.abc import Callable


def median(call: Callable[[], object], runs: int = 31, warm_ups: int = 10) -> float:
    times = []
    for _ in range(warm_ups + runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_ups:]) * 1e6


def back_to_back(call: Callable[[], object], synchronize: Callable[[], object]) -> float:
    """The time of one call among ten in a row."""

    def run() -> None:
        for _ in range(10):
            call()
        synchronize()

    run()
    warm = time.perf_counter() + 0.1
    while time.perf_counter() < warm:
        run()
    return median(run, 9, 0) / 10
