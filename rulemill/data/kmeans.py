"""Exact K-means in one dimension (Wang and Song, 2011), so bins depend on no seed."""

import numpy as np

from rulemill.algorithms.threads import kernel

USUAL_COUNT, MOST = 4, 8


def cuts(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Where to cut ascending distinct values, for the least weighted sum of squares within the parts."""
    starts, _ = _solve(values, weights, min(count, len(values)))
    return _trace(starts)


def natural_count(ordered: np.ndarray) -> int:
    """The number of clear clusters in sorted values, or USUAL_COUNT if they have none.

    On smooth data, going from k - 1 parts to k divides the sum of squares by at most (k / (k - 1))².
    A drop twice as steep shows a gap. A cluster of under 1% of the values is taken for outliers.
    """
    values, weights = np.unique(ordered[:: max(1, len(ordered) // 2000)], return_counts=True)
    if len(values) <= USUAL_COUNT:
        return USUAL_COUNT
    starts, costs = _solve(values, weights, min(MOST, len(values) - 1))
    for k in range(len(costs), 1, -1):
        sizes = np.add.reduceat(weights, [0, *_trace(starts[:k])])
        if costs[k - 2] > 2 * (k / (k - 1)) ** 2 * costs[k - 1] and sizes.min() >= 0.01 * weights.sum():
            return k
    return USUAL_COUNT


def _solve(values: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`starts[k, n]` is where the last of k + 1 parts of the first n values starts. Also each count's cost.

    The sum of squares is a constant less the sum over parts of (total)² / weight, so that is maximised.
    """
    centred = values / 2 - values[len(values) // 2] / 2  # halved first, so that nothing overflows
    centred /= np.abs(centred).max() or 1
    totals, mass = (np.concatenate([[0.0], np.cumsum(terms)]) for terms in (centred * weights, weights))
    starts = np.zeros((count, len(values) + 1), np.int32)
    best = totals**2 / np.maximum(mass, 1)
    gains = [best[-1]]
    for parts in range(1, count):
        best = _add_part(best, totals, mass, parts, len(values) if parts == count - 1 else parts + 1, starts[parts])
        gains.append(best[-1])
    return starts, (centred**2 * weights).sum() - np.array(gains)


def _trace(starts: np.ndarray) -> np.ndarray:
    found = [starts.shape[1] - 1]
    for row in starts[:0:-1]:
        found.append(row[found[-1]])
    return np.array(found[:0:-1], int)


@kernel
def _add_part(
    before: np.ndarray, totals: np.ndarray, mass: np.ndarray, parts: int, shortest: int, starts: np.ndarray
) -> np.ndarray:
    """The best start never moves left as n grows, so halving the range of n takes O(n log n) in all."""
    best = np.zeros(len(before))
    stack = [(shortest, len(before) - 1, parts, len(before) - 2)]
    while stack:
        low, high, first, last = stack.pop()
        n, top, start = (low + high) // 2, -1.0, first
        for candidate in range(first, min(last, n - 1) + 1):
            gain = before[candidate] + (totals[n] - totals[candidate]) ** 2 / (mass[n] - mass[candidate])
            if gain > top:
                top, start = gain, candidate
        best[n], starts[n] = top, start
        if low < n:
            stack.append((low, n - 1, first, start))
        if n < high:
            stack.append((n + 1, high, start, last))
    return best
