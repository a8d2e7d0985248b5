"""Cutting a numeric column where the classes of its records change.

A place is a position among the ascending distinct values, and a cut there falls just below that value.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

MOST_BINS = 8
FEWEST_IN_BIN = 5  # values, but a small column asks for no more than a quarter of its own
SMALLEST_BIN_ONE_IN = 100  # of the values
MOST_INDEPENDENT_PLACES = 200  # close places cut almost alike, so more of them give noise no more chances
PLACES_AT_ONCE = 2000  # of more, evenly spaced ones are tried first


class _Cut(NamedTuple):
    gain: float  # in log-likelihood, less the penalty
    place: int


NO_CUT = _Cut(gain=-math.inf, place=0)


def cuts(
    distinct: np.ndarray, firsts: np.ndarray, values: np.ndarray, classes: np.ndarray, count: int | None
) -> np.ndarray:
    """Positions in the sorted values, by repeatedly making the cut that most raises the likelihood of the classes.

    `firsts` is the position of each of the `distinct` values. Without a `count` of bins, a cut must gain more than
    its penalty, which noise seldom does.
    """
    column = _Column(distinct, firsts, values, classes)
    gain_to_beat = -math.inf if count else 0
    best_cuts = {(0, len(distinct)): column.best_cut(0, len(distinct))}  # of each bin, by its first place and its end
    while len(best_cuts) < (count or MOST_BINS):
        low, high = max(best_cuts, key=lambda span: best_cuts[span])
        cut = best_cuts[low, high]
        if cut.gain <= gain_to_beat:
            break
        del best_cuts[low, high]
        for half in pairwise([low, cut.place, high]):
            best_cuts[half] = column.best_cut(*half)
    bin_starts = sorted(low for low, _ in best_cuts)
    return firsts[bin_starts[1:]]


class _Column:
    """The values sorted within each class, so that any cut can be judged by binary search."""

    def __init__(self, distinct: np.ndarray, firsts: np.ndarray, values: np.ndarray, classes: np.ndarray) -> None:
        self._by_class = [np.sort(values[classes == label]) for label in np.flatnonzero(np.bincount(classes))]
        self._value_at = np.append(distinct, np.inf)
        self._values_below = np.append(firsts, len(values))
        self._smallest_bin = min(max(FEWEST_IN_BIN, len(values) // SMALLEST_BIN_ONE_IN), len(values) // 4)

    def best_cut(self, low: int, high: int) -> _Cut:
        """Of the bin between two places. The penalty is ln(places tried) + (classes in the bin - 1) / 2 + 1."""
        first, last = self._allowed_places(low, high)
        if first > last:
            return NO_CUT
        below_bin = self._class_counts_below(np.array([low]))
        through_bin = self._class_counts_below(np.array([high]))
        in_bin = through_bin - below_bin
        places_tried = min(last - first + 1, MOST_INDEPENDENT_PLACES)
        penalty = math.log(places_tried) + (np.count_nonzero(in_bin) - 1) / 2 + 1

        while True:  # coarse to fine
            stride = 1 + (last - first) // PLACES_AT_ONCE
            places = np.arange(first, last + 1, stride)
            below_cut = self._class_counts_below(places)
            when_cut = _log_likelihood(below_cut - below_bin) + _log_likelihood(through_bin - below_cut)
            gains = when_cut - _log_likelihood(in_bin)
            place = int(places[gains.argmax()])
            if stride == 1:
                return _Cut(gain=gains.max() - penalty, place=place)
            first = max(first, place - stride)
            last = min(last, place + stride)

    def _allowed_places(self, low: int, high: int) -> tuple[int, int]:
        """The first and the last place where a cut leaves both halves of a bin large enough."""
        below = self._values_below
        first = int(np.searchsorted(below, below[low] + self._smallest_bin))
        last = int(np.searchsorted(below, below[high] - self._smallest_bin, side="right")) - 1
        return max(first, low + 1), min(last, high - 1)

    def _class_counts_below(self, places: np.ndarray) -> np.ndarray:
        """A row per class and a column per place."""
        return np.array([np.searchsorted(members, self._value_at[places]) for members in self._by_class])


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    """The multinomial Σ nₖ ln(nₖ / n) of each column of class counts."""
    return xlogy(counts, counts / counts.sum(axis=0)).sum(axis=0)
