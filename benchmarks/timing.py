"""Timing a call or a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# A child's peak starts at its parent's size, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def process(*arguments: str, runs: int = 1, **environment: str) -> Cost:
    """The time and peak memory of a whole Python process, at its quickest."""
    costs = []
    for _ in range(runs):
        command = [sys.executable, "-c", _MEASURE, sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        if done.returncode:
            raise RuntimeError(done.stderr)
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs)


def best(call: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))
