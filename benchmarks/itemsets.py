"""Time `rulemill.frequent_itemsets` against pyfim and rusket, each at its best algorithm and input form.

python -m benchmarks.itemsets [FOLDER]

FOLDER holds the FIMI sets as NAME.dat.gz; without it only the simulated inputs run. Inputs are built
before the clock starts. Each contender is warmed up, and its best of several runs is reported.
"""

import gzip
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import fim
import numpy as np
import pandas as pd
import rusket
from scipy import sparse

import rulemill

FIMI_SUPPORTS = {"chess": 0.6, "mushroom": 0.1, "T10I4D100K": 0.001, "retail": 0.001}
SIMULATED_SHAPES = [(2_000, 10), (50_000, 12), (1_000_000, 20)]  # records and columns
BINS = 4  # in each simulated column
SIMULATED_SUPPORT = 0.01
SIMULATED_LENGTH = 4
MOST_ONE_HOT_ITEMS = 1000  # a wider dense matrix takes too much memory
MOST_RUNS = 15
ENOUGH_SECONDS = 3  # of runs of one contender
PEER_TIMEOUT = 20  # seconds; some peers need many minutes
NO_LENGTH_LIMIT = 999  # for pyfim


class Case(NamedTuple):
    name: str
    baskets: list[list[int]]
    support: float
    max_length: int | None


class Timing(NamedTuple):
    seconds: float
    itemsets: int

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.1f} ms, {self.itemsets:,} itemsets"


def fimi_cases(folder: Path) -> Iterator[Case]:
    for name, support in FIMI_SUPPORTS.items():
        with gzip.open(folder / f"{name}.dat.gz", "rt") as lines:
            baskets = [list(map(int, line.split())) for line in lines]
        yield Case(f"{name}, {support}", baskets, support, max_length=None)


def simulated_cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    for records, columns in SIMULATED_SHAPES:
        items = random.integers(BINS, size=(records, columns)) + BINS * np.arange(columns)
        name = f"simulated {records:,} x {columns} x {BINS} bins, {SIMULATED_SUPPORT}, length {SIMULATED_LENGTH}"
        yield Case(name, items.tolist(), SIMULATED_SUPPORT, SIMULATED_LENGTH)


def input_forms(baskets: list[list[int]]) -> dict[str, Any]:
    starts = np.cumsum([0, *map(len, baskets)])
    items = np.concatenate(baskets).astype(np.int32)
    matrix = sparse.csr_matrix((np.ones(len(items), bool), items, starts))
    forms = {"lists": baskets, "sparse": matrix}
    if matrix.shape[1] <= MOST_ONE_HOT_ITEMS:
        forms["array"] = matrix.toarray()
        forms["frame"] = pd.DataFrame(matrix.toarray())
    return forms


def peer_calls(case: Case, forms: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    """Each of the peers' algorithms, on each form of input that it takes."""
    calls: dict[str, Callable[[], Any]] = {}
    for miner in (fim.fpgrowth, fim.eclat, fim.apriori):
        call = partial(miner, case.baskets, supp=100 * case.support, zmax=case.max_length or NO_LENGTH_LIMIT)
        calls[f"pyfim {miner.__name__}, lists"] = call
    for miner in (rusket.fpgrowth, rusket.eclat):
        for form, data in forms.items():
            if form != "lists":
                call = partial(miner, data, min_support=case.support, max_len=case.max_length)
                calls[f"rusket {miner.__name__}, {form}"] = call
    return calls


def timed(call: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    result = call()
    return Timing(seconds=time.perf_counter() - start, itemsets=len(result))


def best_time(call: Callable[[], Any]) -> Timing:
    warm_up = timed(call)
    runs = [timed(call)]
    while len(runs) < MOST_RUNS and warm_up.seconds + sum(run.seconds for run in runs) < ENOUGH_SECONDS:
        runs.append(timed(call))
    return min(runs)


def finishes(call: Callable[[], Any]) -> bool:
    """Whether a peer finishes in time, tried in a child process."""
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(PEER_TIMEOUT)
    child.kill()
    return child.exitcode == 0


def compare(case: Case) -> None:
    forms = input_forms(case.baskets)
    peers = {name: call for name, call in peer_calls(case, forms).items() if finishes(call)}
    peer_timing, peer = min((best_time(call), name) for name, call in peers.items())
    print(f"{case.name}\n  best peer: {peer}: {peer_timing}")
    for form, data in forms.items():
        timing = best_time(partial(rulemill.frequent_itemsets, data, case.support, case.max_length))
        print(f"  rulemill, {form}: {timing}, {peer_timing.seconds / timing.seconds:.1f}x")


def main() -> None:
    cases = simulated_cases()
    if len(sys.argv) > 1:
        cases = chain(fimi_cases(Path(sys.argv[1])), cases)
    for case in cases:
        # rusket's threads do not survive a fork, so each case starts from a process that has none.
        worker = multiprocessing.get_context("fork").Process(target=compare, args=[case])
        worker.start()
        worker.join()


if __name__ == "__main__":
    main()
