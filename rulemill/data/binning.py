"""Fitting the edges of bins. A bin holds its lower edge, and the first and last bins are open."""

import math
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from rulemill.data import kmeans

MOST_SUPERVISED = 8
SLACK = 1000  # rounding an edge may move one record in this many of the smaller bin beside it


def fit_edges(
    values: np.ndarray, method: str, count: int | None = None, classes: np.ndarray | None = None
) -> tuple[list[float], str]:
    """The inner edges, which leave no bin empty, and the method that gave them. NaN is missing.

    `auto` is supervised if `classes` are given and some cut tells them apart, and then quantiles if none
    does. Without classes it is K-means, unless outliers leave a bin with under 2% of the values, or over a
    quarter of them are the lowest, such as 0, which then gets a bin of its own.
    """
    present = ~np.isnan(values)
    ordered = np.sort(values[present])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return [], method
    if method == "width":
        return _equal_width(ordered, count or kmeans.USUAL_COUNT), method
    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))  # of each distinct value
    cuts = np.empty(0, int)
    if classes is not None and method in ("auto", "supervised"):
        cuts, method = (_supervised(ordered[firsts], firsts, values[present], classes[present], count), "supervised")
    elif method in ("auto", "kmeans"):
        weights = np.diff(firsts, append=len(ordered))
        cuts = firsts[kmeans.cuts(ordered[firsts], weights, count or kmeans.natural_count(ordered))]
        lopsided = np.diff([0, *cuts, len(ordered)]).min() < 0.02 * len(ordered) or weights[0] > len(ordered) / 4
        cuts, method = cuts[:0] if method == "auto" and lopsided else cuts, "kmeans"
    if not len(cuts):
        cuts, method = _quantiles(firsts, len(ordered), count or kmeans.USUAL_COUNT), "quantile"
    middles = ordered[cuts - 1] / 2 + ordered[cuts] / 2
    windows = zip(_windows(ordered, cuts), middles, strict=True)
    return [_shortest(low, high, middle, high / 4 - low / 4) for (low, high), middle in windows], method


def _quantiles(firsts: np.ndarray, size: int, count: int) -> np.ndarray:
    """Equal values stay together. After a large tie, the rest is shared among the bins that remain."""
    if len(firsts) <= count:
        return firsts[1:]
    cuts = [0]
    for remaining in range(count, 1, -1):
        later = firsts[np.searchsorted(firsts, cuts[-1], "right") :]
        if len(later):
            ideal = cuts[-1] + (size - cuts[-1]) / remaining
            near = later[max(0, np.searchsorted(later, ideal) - 1) :][:2]
            cuts.append(near[np.abs(near - ideal).argmin()])
    return np.array(cuts[1:])


def _equal_width(ordered: np.ndarray, count: int) -> list[float]:
    """Each edge is rounded by at most a twentieth of the width. Of edges with no value between, one stays."""
    step = ordered[-1] / count - ordered[0] / count
    ideals = ordered[0] + step * np.arange(1, count)
    cuts, first = np.unique(np.searchsorted(ordered, ideals - step * 1e-9), return_index=True)
    inner = (cuts > 0) & (cuts < len(ordered))
    windows = zip(_windows(ordered, cuts[inner]), ideals[first[inner]], strict=True)
    return [_shortest(low, high, min(ideal, high), step / 20) for (low, high), ideal in windows]


def _supervised(
    distinct: np.ndarray, firsts: np.ndarray, values: np.ndarray, classes: np.ndarray, count: int | None
) -> np.ndarray:
    """Repeatedly make the cut that most raises the likelihood of the classes.

    Without a count, a cut must gain more than the log of the number of places tried, plus a half for each
    class, which noise seldom does. A bin keeps at least 1% of the values, and at least five.
    """
    by_class = [np.sort(values[classes == label]) for label in np.flatnonzero(np.bincount(classes))]
    bounds, least = np.append(firsts, len(values)), min(max(5, len(values) // 100), len(values) // 4)
    distinct = np.append(distinct, np.inf)

    def below(places: np.ndarray) -> np.ndarray:
        return np.array([np.searchsorted(members, distinct[places]) for members in by_class])

    def likelihood(counts: np.ndarray) -> np.ndarray:
        return xlogy(counts, counts / counts.sum(axis=0)).sum(axis=0)

    def best_cut(low: int, high: int) -> tuple[float, int]:
        first = max(low + 1, int(np.searchsorted(bounds, bounds[low] + least)))
        last = min(high - 1, int(np.searchsorted(bounds, bounds[high] - least, "right")) - 1)
        if first > last:
            return -math.inf, 0
        start, end = below(np.array([low])), below(np.array([high]))
        price = math.log(min(last - first + 1, 200)) + (np.count_nonzero(end - start) - 1) / 2 + 1
        while True:  # coarse to fine
            stride = 1 + (last - first) // 2000
            places = np.arange(first, last + 1, stride)
            counts = below(places)
            gains = likelihood(counts - start) + likelihood(end - counts) - likelihood(end - start)
            place = int(places[gains.argmax()])
            if stride == 1:
                return gains.max() - price, place
            first, last = max(first, place - stride), min(last, place + stride)

    offers = {(0, len(firsts)): best_cut(0, len(firsts))}
    while len(offers) < (count or MOST_SUPERVISED):
        (low, high), (gain, place) = max(offers.items(), key=lambda offer: offer[1])
        if gain <= (-math.inf if count else 0):
            break
        del offers[low, high]
        offers |= {span: best_cut(*span) for span in pairwise((low, place, high))}
    return firsts[sorted(low for low, _ in offers)[1:]]


def _windows(ordered: np.ndarray, cuts: np.ndarray) -> Iterator[tuple[float, float]]:
    """For each cut, the values that its edge must lie above, and at or below."""
    sizes = np.diff([0, *cuts, len(ordered)])
    slacks = np.minimum(sizes[:-1], sizes[1:]) // SLACK
    return zip(ordered[cuts - 1 - slacks], ordered[cuts + slacks], strict=True)


def _shortest(low: float, high: float, ideal: float, reach: float) -> float:
    """The number of fewest digits in (low, high] that is within `reach` of the ideal.

    Where the data has no finer digits, as between the whole numbers 3 and 4, it is `high` itself.
    """
    start, end = Decimal(repr(float(low))), Decimal(repr(float(high)))
    with localcontext(prec=60, rounding=ROUND_HALF_UP):
        first = max(abs(start), abs(end)).adjusted() + 1
        for exponent in range(first, first - 20, -1):
            step = Decimal(1).scaleb(exponent)
            if end - start == step and end % step == 0:
                break
            rounded = float(Decimal(float(ideal)).quantize(step))
            if low < rounded <= high and abs(rounded - ideal) <= reach:
                return rounded + 0.0
    return float(high)


def number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0").replace("e-0", "e-").replace("e+", "e")


def label(lower: float, upper: float, closed: str) -> str:
    """Such as `[1, 100)`, `(-inf, 1)` or, closed on the right, `(50, 100]`."""
    opening = "[" if closed == "left" and lower > -math.inf else "("
    ending = "]" if closed == "right" and upper < math.inf else ")"
    return f"{opening}{number(lower)}, {number(upper)}{ending}"
