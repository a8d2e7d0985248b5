"""Running kernels on all cores.

Kernels release the GIL and run on a thread pool. Numba's own `parallel=True` is avoided because its
fallback threading layer aborts the process when two threads enter it at once.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from rulemill.algorithms.compiling import kernel as kernel

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The cores this process may use; `NUMBA_NUM_THREADS` overrides it."""
    config: Any = numba.config
    return config.NUMBA_NUM_THREADS


def parallel_map(function: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """`function` of each job, in the jobs' order."""
    waiting, results = deque(enumerate(jobs)), {}

    def work() -> None:  # a future per job would cost more than a small job does
        try:
            while True:
                try:
                    position, job = waiting.popleft()
                except IndexError:
                    return
                results[position] = function(job)
        finally:
            waiting.clear()

    with ThreadPoolExecutor(cores()) as pool:
        helpers = [pool.submit(work) for _ in range(min(cores(), len(waiting)) - 1)]
        work()
    for helper in helpers:
        helper.result()
    return [results[position] for position in range(len(results))]


def ranges(size: int, per_core: int = 1) -> list[tuple[int, int]]:
    """Consecutive ranges that cover `range(size)`, a few for each core."""
    cuts = np.linspace(0, size, min(size, per_core * cores()) + 1).astype(int)
    return list(pairwise(cuts.tolist()))


def chunks(size: int, length: int = 4096) -> list[tuple[int, int]]:
    """As `ranges`, but the same on every machine, and short enough for the processor's cache."""
    return [(low, min(low + length, size)) for low in range(0, size, length)]


class _SteadyBlas:
    """Matrix products round differently on different numbers of threads, so inside this they use one.

    The setting is the whole process's, and steps overlap, so only the last to leave puts it back.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits = threadpool_limits(1, "blas")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()


steady_blas = _SteadyBlas()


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
