"""Closed loops on threads of one process."""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple


class Pace(NamedTuple):
    per_second: float
    cpu_us_each: float


def run_round(tasks: Sequence[Callable[[], object]], seconds: float) -> Pace:
    """Repeats each task on a thread of its own."""

    def loop(task: Callable[[], object]) -> tuple[int, float]:
        count, start = 0, time.monotonic()
        while True:
            task()
            count += 1
            if (elapsed := time.monotonic() - start) >= seconds:
                return count, elapsed

    cpu_start = time.process_time()
    with ThreadPoolExecutor(len(tasks)) as pool:
        loops = list(pool.map(loop, tasks))
    cpu_us = (time.process_time() - cpu_start) * 1e6
    return Pace(sum(count / elapsed for count, elapsed in loops), cpu_us / sum(count for count, _ in loops))


def median_pace(tasks: Sequence[Callable[[], object]], seconds: float, rounds: int) -> Pace:
    """After a warm-up."""
    run_round(tasks, min(seconds, 0.1))
    return statistics.median_low(run_round(tasks, seconds) for _ in range(rounds))
