"""Running kernels on all cores.

Kernels release the GIL and run on a thread pool. Numba's own `parallel=True` is avoided because its
fallback threading layer aborts the process when two threads enter it at once.
"""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from rulemill.algorithms.compiling import kernel as kernel

CHUNK_LENGTH = 4096  # rows that stay in the processor's cache


def cores() -> int:
    """The cores this process may use; `NUMBA_NUM_THREADS` overrides it."""
    config: Any = numba.config
    return config.NUMBA_NUM_THREADS


def parallel_map[T, R](function: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """`function` of each job, in the jobs' order."""
    waiting = deque(enumerate(jobs))
    results: dict[int, R] = {}

    def work() -> None:
        """Take jobs until none is left. A future per job would cost more than a small job does."""
        try:
            while True:
                try:
                    position, job = waiting.popleft()
                except IndexError:
                    return
                results[position] = function(job)
        finally:
            waiting.clear()  # after an error, the other threads stop too

    threads = min(cores(), len(waiting))
    with ThreadPoolExecutor(cores()) as pool:
        other_threads = [pool.submit(work) for _ in range(threads - 1)]
        work()
    for thread in other_threads:
        thread.result()  # raises its error, if it had one
    return [results[position] for position in range(len(results))]


def ranges(size: int, per_core: int = 1) -> list[tuple[int, int]]:
    """Consecutive ranges that cover `range(size)`, `per_core` of them for each core."""
    count = min(size, per_core * cores())
    cuts = np.linspace(0, size, count + 1).astype(int)
    return list(pairwise(cuts.tolist()))


def chunks(size: int, length: int = CHUNK_LENGTH) -> list[tuple[int, int]]:
    """As `ranges`, but the same on every machine."""
    return [(low, min(low + length, size)) for low in range(0, size, length)]


class Cancelled(Exception):
    """The work was stopped from outside, so there is no result."""


class Cancel:
    """A flag that compiled code polls, since nothing else can interrupt it."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)

    def set(self) -> None:
        self.flag[0] = 1

    def check(self) -> None:
        if self.flag[0]:
            raise Cancelled
