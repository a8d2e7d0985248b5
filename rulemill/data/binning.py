"""Fitting the edges of bins. A bin holds its lower edge, and the first and last bins are open.

A method chooses cuts, which are positions in the sorted values. Each cut then gets an edge that is short to write.
"""

import math
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext

import numpy as np

from rulemill.data import kmeans, supervised_cuts

SMALLEST_KMEANS_BIN = 0.02  # of the values; a smaller one shows that outliers took it
LARGEST_LOWEST_TIE = 0.25  # if more of the values are the lowest, such as 0, they need a bin of their own
SLACK = 1000  # rounding an edge may move one record in this many of the smaller bin beside it
WIDTH_SLACK = 20  # and may move an edge of equal widths by one part in this many of the width
ON_EDGE = 1e-9  # a value this share of the width below an edge is on it, but for a rounding error
MOST_DIGITS = 20  # more than a float has
DECIMAL_PRECISION = 60  # ample for exact arithmetic on that many digits


def fit_edges(
    values: np.ndarray, method: str, count: int | None = None, classes: np.ndarray | None = None
) -> tuple[list[float], str]:
    """The inner edges, which leave no bin empty, and the method that gave them. NaN is missing.

    `auto` is supervised if `classes` are given, and otherwise K-means. It falls back on quantiles if no cut tells the
    classes apart, or if the bins of K-means are lopsided.
    """
    present = ~np.isnan(values)
    ordered = np.sort(values[present])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return [], method
    if method == "width":
        return _equal_width(ordered, count or kmeans.USUAL_COUNT), method

    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    firsts = np.flatnonzero(is_new)  # the position of each distinct value
    if classes is not None and method in ("auto", "supervised"):
        cuts = supervised_cuts.cuts(ordered[firsts], firsts, values[present], classes[present], count)
        if len(cuts):
            return _edges_at(ordered, cuts), "supervised"
    elif method in ("auto", "kmeans"):
        ties = np.diff(firsts, append=len(ordered))
        cuts = firsts[kmeans.cuts(ordered[firsts], ties, count or kmeans.natural_count(ordered))]
        if len(cuts) and (method == "kmeans" or not _is_lopsided(cuts, ties)):
            return _edges_at(ordered, cuts), "kmeans"
    cuts = _quantile_cuts(firsts, len(ordered), count or kmeans.USUAL_COUNT)
    return _edges_at(ordered, cuts), "quantile"


def _is_lopsided(cuts: np.ndarray, ties: np.ndarray) -> bool:
    """`ties` is how often each distinct value occurs."""
    size = ties.sum()
    return _bin_sizes(cuts, size).min() < SMALLEST_KMEANS_BIN * size or ties[0] > LARGEST_LOWEST_TIE * size


def _bin_sizes(cuts: np.ndarray, size: int) -> np.ndarray:
    return np.diff([0, *cuts, size])


def _quantile_cuts(firsts: np.ndarray, size: int, count: int) -> np.ndarray:
    """Equal values stay together. After a large tie, the rest is shared among the bins that remain."""
    if len(firsts) <= count:
        return firsts[1:]
    cuts = []
    previous = 0
    for bins_left in range(count, 1, -1):
        candidates = firsts[np.searchsorted(firsts, previous, side="right") :]
        if not len(candidates):
            break
        ideal = previous + (size - previous) / bins_left
        below = max(0, int(np.searchsorted(candidates, ideal)) - 1)
        neighbours = candidates[below : below + 2]
        previous = neighbours[np.abs(neighbours - ideal).argmin()]
        cuts.append(previous)
    return np.array(cuts)


def _equal_width(ordered: np.ndarray, count: int) -> list[float]:
    """Of edges with no value between them, the first stays."""
    width = ordered[-1] / count - ordered[0] / count  # divided first, so that nothing overflows
    ideals = ordered[0] + width * np.arange(1, count)
    cuts, first_ideal = np.unique(np.searchsorted(ordered, ideals - width * ON_EDGE), return_index=True)
    inner = (cuts > 0) & (cuts < len(ordered))
    edges = []
    for (low, high), ideal in zip(_windows(ordered, cuts[inner]), ideals[first_ideal[inner]], strict=True):
        edges.append(shortest(low, high, ideal=min(ideal, high), reach=width / WIDTH_SLACK))
    return edges


def _edges_at(ordered: np.ndarray, cuts: np.ndarray) -> list[float]:
    """Each edge is within a quarter of its window from halfway between the two values that it parts."""
    midpoints = ordered[cuts - 1] / 2 + ordered[cuts] / 2  # divided first, so that nothing overflows
    edges = []
    for (low, high), midpoint in zip(_windows(ordered, cuts), midpoints, strict=True):
        edges.append(shortest(low, high, ideal=midpoint, reach=high / 4 - low / 4))
    return edges


def _windows(ordered: np.ndarray, cuts: np.ndarray) -> Iterator[tuple[float, float]]:
    """For each cut, the values that its edge must lie above, and at or below."""
    sizes = _bin_sizes(cuts, len(ordered))
    slacks = np.minimum(sizes[:-1], sizes[1:]) // SLACK
    return zip(ordered[cuts - 1 - slacks], ordered[cuts + slacks], strict=True)


def shortest(low: float, high: float, ideal: float, reach: float) -> float:
    """The number of fewest digits in (low, high] that is within `reach` of the ideal.

    Where the data has no finer digits, as between the whole numbers 3 and 4, it is `high` itself.
    """
    written_low = Decimal(repr(float(low)))
    written_high = Decimal(repr(float(high)))
    with localcontext(prec=DECIMAL_PRECISION, rounding=ROUND_HALF_UP):
        coarsest = max(abs(written_low), abs(written_high)).adjusted() + 1
        for exponent in range(coarsest, coarsest - MOST_DIGITS, -1):
            step = Decimal(1).scaleb(exponent)
            if written_high - written_low == step and written_high % step == 0:
                break
            rounded = float(Decimal(float(ideal)).quantize(step))
            if low < rounded <= high and abs(rounded - ideal) <= reach:
                return _without_negative_zero(rounded)
    return float(high)


def _without_negative_zero(value: float) -> float:
    return value + 0.0


def number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    text = repr(_without_negative_zero(float(value)))
    return text.removesuffix(".0").replace("e-0", "e-").replace("e+", "e")


def label(lower: float, upper: float, closed: str) -> str:
    """Such as `[1, 100)`, `(-inf, 1)` or, closed on the right, `(50, 100]`."""
    opening = "[" if closed == "left" and lower > -math.inf else "("
    ending = "]" if closed == "right" and upper < math.inf else ")"
    return f"{opening}{number(lower)}, {number(upper)}{ending}"
