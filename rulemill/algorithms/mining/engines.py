"""The same itemsets from any of the three algorithms."""

from concurrent.futures import wait

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.itemsets import Search, Tree
from rulemill.algorithms.mining.rules import Itemsets
from rulemill.algorithms.threads import Cancel


def itemsets(tree: Tree, data: Incidence, search: Search, algorithm: str, cancel: Cancel) -> Itemsets:
    """mlxtend has no limit of its own, so it runs only after the bitset search has shown that the job fits."""
    if algorithm == "bitset" or not len(tree):
        return Itemsets(tree.sets(), tree.counts)
    from joblib.externals.loky import ProcessPoolExecutor

    items = np.sort(tree.items)
    flags = np.array([bits.unpack(row, data.records) for row in data.bitsets(items).words]).T
    pool = ProcessPoolExecutor(1)  # a process can be stopped when the step times out
    try:
        job = pool.submit(_mlxtend, flags, algorithm, search.min_count, search.max_length)
        while not wait([job], timeout=0.1).done:
            cancel.check()
        found = job.result()
    finally:
        pool.shutdown(kill_workers=True)
    groups = items if search.groups is None else search.groups[items]
    found = [(members, count) for members, count in found if len(set(groups[members])) == len(members)]
    sets = Sets.of(np.array([len(members) for members, _ in found]), items[[i for m, _ in found for i in m]])
    counts, kept = np.array([count for _, count in found], np.int64), np.ones(len(sets), bool)
    if search.clashes is not None:
        held = sets.matrix(data.size)
        kept = (held @ search.clashes).multiply(held).sum(axis=1) == 0
    return Itemsets(sets.take(kept), counts[kept])


def _mlxtend(flags: np.ndarray, algorithm: str, min_count: int, max_length: int | None) -> list[tuple[list[int], int]]:
    from mlxtend.frequent_patterns import apriori, fpgrowth

    # Half a record lower, because its rounding drops itemsets that are exactly at the threshold.
    frame, support = pd.DataFrame(flags), (min_count - 0.5) / len(flags)
    if algorithm == "apriori":
        found = apriori(frame, support, max_len=max_length, low_memory=True)
    else:
        found = fpgrowth(frame, support, max_len=max_length)
    counts = (found["support"] * len(flags)).round().astype(int)
    return sorted(zip((sorted(map(int, members)) for members in found["itemsets"]), counts, strict=True))
