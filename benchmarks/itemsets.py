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
from pathlib import Path
from typing import Any

import fim
import numpy as np
import pandas as pd
import rusket
from scipy import sparse

import rulemill

FIMI = {"chess": 0.6, "mushroom": 0.1, "T10I4D100K": 0.001, "retail": 0.001}
Case = tuple[str, list[list[int]], float, int | None]


def cases(folder: Path | None) -> Iterator[Case]:
    for name, support in FIMI.items() if folder else ():
        with gzip.open(f"{folder}/{name}.dat.gz", "rt") as lines:
            yield f"{name}, {support}", [list(map(int, line.split())) for line in lines], support, None
    random = np.random.default_rng(0)
    for records, columns in ((2_000, 10), (50_000, 12), (1_000_000, 20)):
        items = random.integers(4, size=(records, columns)) + 4 * np.arange(columns)
        yield f"simulated {records:,} x {columns} x 4 bins, 0.01, length 4", items.tolist(), 0.01, 4


def forms(baskets: list[list[int]]) -> dict[str, Any]:
    starts = np.cumsum([0, *map(len, baskets)])
    items = np.concatenate(baskets).astype(np.int32)
    matrix = sparse.csr_matrix((np.ones(len(items), bool), items, starts))
    found = {"lists": baskets, "sparse": matrix}
    if matrix.shape[1] <= 1000:
        found |= {"array": matrix.toarray(), "frame": pd.DataFrame(matrix.toarray())}
    return found


def best_time(call: Callable[[], Any]) -> tuple[float, int]:
    """The least time of up to 15 runs after the first, and the number of itemsets found."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 16 and sum(times) < 3):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        found = len(result)
        del result
    return min(times[1:]), found


def finishes(call: Callable[[], Any]) -> bool:
    """Whether a peer finishes within 20 s, tried in a child process, since some need many minutes."""
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(20)
    child.kill()
    return child.exitcode == 0


def compare(name: str, baskets: list[list[int]], support: float, length: int | None) -> None:
    inputs = forms(baskets)
    peers = {
        f"pyfim {miner.__name__}, lists": partial(miner, baskets, supp=100 * support, zmax=length or 999)
        for miner in (fim.fpgrowth, fim.eclat, fim.apriori)
    } | {
        f"rusket {miner.__name__}, {form}": partial(miner, data, min_support=support, max_len=length)
        for miner in (rusket.fpgrowth, rusket.eclat)
        for form, data in inputs.items()
        if form != "lists"
    }
    peers = {label: call for label, call in peers.items() if finishes(call)}
    (peer_time, peer_found), peer = min((best_time(call), label) for label, call in peers.items())
    print(f"{name}\n  best peer: {peer}: {peer_time * 1000:,.1f} ms, {peer_found:,} itemsets")
    for form, data in inputs.items():
        seconds, found = best_time(partial(rulemill.frequent_itemsets, data, support, length))
        print(f"  rulemill, {form}: {seconds * 1000:,.1f} ms, {found:,} itemsets, {peer_time / seconds:.1f}x")


if __name__ == "__main__":
    for case in cases(Path(sys.argv[1]) if len(sys.argv) > 1 else None):
        # rusket's threads do not survive a fork, so each case starts from a process that has none.
        worker = multiprocessing.get_context("fork").Process(target=compare, args=case)
        worker.start()
        worker.join()
