"""The same itemsets from any of three algorithms: the bitset search, and mlxtend's Apriori and FP-growth."""

from concurrent.futures import wait

import numpy as np
import pandas as pd
lazy from joblib.externals.loky import ProcessPoolExecutor
lazy from mlxtend.frequent_patterns import apriori, fpgrowth

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.itemsets import Search, Tree
from rulemill.algorithms.mining.rules import Itemsets
from rulemill.algorithms.threads import Cancel

POLL_SECONDS = 0.1  # between looks at whether the work was cancelled
Counted = list[tuple[list[int], int]]  # each itemset's columns, ascending, and its count


def itemsets(tree: Tree, data: Incidence, search: Search, algorithm: str, cancel: Cancel) -> Itemsets:
    """mlxtend has no limit of its own, so it runs only after the bitset search has shown that the job fits."""
    if algorithm == "bitset" or not len(tree):
        return Itemsets(tree.sets(), tree.counts)
    items = np.sort(tree.items)
    flags = np.array([bits.unpack(row, data.records) for row in data.bitsets(items).words]).T
    counted = _in_another_process(flags, algorithm, search, cancel)

    # mlxtend knows nothing of the items that must not be combined.
    groups = items if search.groups is None else search.groups[items]
    counted = [(columns, count) for columns, count in counted if len(set(groups[columns])) == len(columns)]
    lengths = np.array([len(columns) for columns, _ in counted])
    sets = Sets.of(lengths, items[[column for columns, _ in counted for column in columns]])
    counts = np.array([count for _, count in counted], np.int64)
    if search.clashes is None:
        return Itemsets(sets, counts)
    membership = sets.matrix(data.size)
    clashing_pairs = (membership @ search.clashes).multiply(membership).sum(axis=1)
    kept = clashing_pairs == 0
    return Itemsets(sets.take(kept), counts[kept])


def _in_another_process(flags: np.ndarray, algorithm: str, search: Search, cancel: Cancel) -> Counted:
    """A process can be stopped when the step times out.

    The standard library's processes would fork a program that has threads, or run the user's script again.
    """
    pool = ProcessPoolExecutor(max_workers=1)
    try:
        job = pool.submit(_mlxtend, flags, algorithm, search.min_count, search.max_length)
        while not wait([job], timeout=POLL_SECONDS).done:
            cancel.check()
        return job.result()
    finally:
        pool.shutdown(kill_workers=True)


def _mlxtend(flags: np.ndarray, algorithm: str, min_count: int, max_length: int | None) -> Counted:
    frame = pd.DataFrame(flags)
    # Half a record lower, because its rounding drops itemsets that are exactly at the threshold.
    min_support = (min_count - 0.5) / len(flags)
    if algorithm == "apriori":
        table = apriori(frame, min_support, max_len=max_length, low_memory=True)
    else:
        table = fpgrowth(frame, min_support, max_len=max_length)
    columns = [sorted(map(int, itemset)) for itemset in table["itemsets"]]
    counts = (table["support"] * len(flags)).round().astype(int)
    return sorted(zip(columns, counts, strict=True))
