"""Exact K-means in one dimension, by dynamic programming (Wang and Song, 2011), so bins depend on no seed."""

import numpy as np

from rulemill.algorithms.threads import kernel

USUAL_COUNT = 4  # of bins, where nothing speaks for another number
MOST_CLUSTERS = 8
SAMPLE_SIZE = 2000  # evenly spaced values, which are enough to count clusters
CLEAR_DROP = 2  # times the steepest drop in the sum of squares that smooth data gives
SMALLEST_CLUSTER = 0.01  # a smaller share of the values is taken for outliers


def cuts(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Where to cut ascending distinct values, for the least weighted sum of squares within the clusters."""
    starts, _ = _solve(values, weights, min(count, len(values)))
    return _backtrack(starts)


def natural_count(ordered: np.ndarray) -> int:
    """The number of clear clusters in sorted values, or USUAL_COUNT if they have none.

    On smooth data, going from k - 1 clusters to k divides the sum of squares by at most (k / (k - 1))².
    A much steeper drop shows a gap.
    """
    stride = max(1, len(ordered) // SAMPLE_SIZE)
    values, weights = np.unique(ordered[::stride], return_counts=True)
    if len(values) <= USUAL_COUNT:
        return USUAL_COUNT
    starts, squares = _solve(values, weights, min(MOST_CLUSTERS, len(values) - 1))
    for k in range(len(squares), 1, -1):
        smooth_drop = (k / (k - 1)) ** 2
        shows_gap = squares[k - 2] > CLEAR_DROP * smooth_drop * squares[k - 1]
        sizes = np.add.reduceat(weights, [0, *_backtrack(starts[:k])])
        if shows_gap and sizes.min() >= SMALLEST_CLUSTER * weights.sum():
            return k
    return USUAL_COUNT


def _solve(values: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The table of the dynamic programme, and the least sum of squares, rescaled, for 1 to `count` clusters.

    `starts[k, n]` is where the last cluster starts when the first n values make k + 1 clusters. The sum of squares
    within clusters is a constant less the sum between them, Σ (a cluster's sum)² / (its weight), so that is maximised.
    """
    centred = values / 2 - values[len(values) // 2] / 2  # halved first, so that nothing overflows
    centred /= np.abs(centred).max() or 1
    running_sum = np.concatenate([[0.0], np.cumsum(centred * weights)])
    running_weight = np.concatenate([[0.0], np.cumsum(weights)])

    starts = np.zeros((count, len(values) + 1), np.int32)
    between = running_sum**2 / np.maximum(running_weight, 1)  # for each n, with one cluster so far
    between_by_count = [between[-1]]
    for clusters in range(1, count):
        is_last = clusters == count - 1  # then only the answer for all the values is needed
        least_n = len(values) if is_last else clusters + 1
        between = _add_cluster(between, running_sum, running_weight, clusters, least_n, starts[clusters])
        between_by_count.append(between[-1])
    total_squares = (centred**2 * weights).sum()
    return starts, total_squares - np.array(between_by_count)


def _backtrack(starts: np.ndarray) -> np.ndarray:
    """Where each cluster but the first starts, read from the table of `_solve` from the last cluster back."""
    backwards = []
    end = starts.shape[1] - 1
    for row in reversed(starts[1:]):
        end = row[end]
        backwards.append(end)
    return np.array(backwards[::-1], int)


@kernel
def _add_cluster(
    before: np.ndarray,
    running_sum: np.ndarray,
    running_weight: np.ndarray,
    clusters: int,
    least_n: int,
    starts: np.ndarray,
) -> np.ndarray:
    """From the greatest sum of squares between some clusters of the first n values, that with one cluster more.

    It fills `starts` from `least_n` on. The best start never moves left as n grows, so divide and conquer takes
    O(n log n) in all.
    """
    after = np.zeros(len(before))
    pending = [(least_n, len(before) - 1, clusters, len(before) - 2)]  # a range of n, and the range of its starts
    while pending:
        low, high, first_start, last_start = pending.pop()
        n = (low + high) // 2
        best = -1.0
        best_start = first_start
        for start in range(first_start, min(last_start, n - 1) + 1):
            cluster_sum = running_sum[n] - running_sum[start]
            cluster_weight = running_weight[n] - running_weight[start]
            between = before[start] + cluster_sum**2 / cluster_weight
            if between > best:
                best = between
                best_start = start
        after[n] = best
        starts[n] = best_start
        if low < n:
            pending.append((low, n - 1, first_start, best_start))
        if n < high:
            pending.append((n + 1, high, best_start, last_start))
    return after
