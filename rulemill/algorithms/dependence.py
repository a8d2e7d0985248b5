"""Design effects: by how much dependent records inflate the variance of a comparison.

A table is divided by its design effect before it is tested (Rao and Scott, 1981), so that a site with fifty
identical records counts as one. Two estimates are made, and the larger is used:

- The cluster-robust (sandwich) variance over whole groups, or over BLOCKS stretches of time. It assumes
  little, but is too low when a rule rests on a few groups or episodes.
- The variance that follows from how the antecedent and the consequent each cling together: Moulton's
  factor for groups; for time, the product of their spectra (Bartlett's formula), by Haar wavelets.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges

BLOCKS = 32
FINEST = 2048  # the most stretches that time is cut into
FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class SamplingClusters:
    """Records that belong together: `order` puts them side by side, and `starts` cuts that order up."""

    order: np.ndarray
    starts: np.ndarray
    serial: bool
    count: int  # of groups, or of distinct moments

    @classmethod
    def groups(cls, labels: np.ndarray) -> Self:
        order = np.argsort(labels, kind="stable")
        starts = np.concatenate([[0], np.flatnonzero(np.diff(labels[order])) + 1, [len(labels)]])
        return cls(order, starts, False, len(starts) - 1)

    @classmethod
    def periods(cls, moments: np.ndarray) -> Self:
        stretches = min(FINEST, 1 << max(len(moments).bit_length() - 1, 0))
        starts = np.linspace(0, len(moments), stretches + 1).astype(np.int64)
        return cls(np.argsort(moments, kind="stable"), starts, True, len(np.unique(moments)))

    def design_effects(self, data: Bitsets, rule: Sets, simpler: Sets, consequent: Sets, cancel: Cancel) -> np.ndarray:
        """One for each comparison of a rule's antecedent with a simpler one. None is below 1."""
        words = data.words
        if (np.diff(self.order) != 1).any():
            words = np.array([bits.pack(bits.unpack(row, data.records)[self.order]) for row in words])

        def batch(span: tuple[int, int]) -> np.ndarray:
            cancel.check()
            sides = [(sets.starts[span[0] : span[1] + 1], sets.items) for sets in (rule, simpler, consequent)]
            return self._effects(*_unit_counts(words, self.starts, *sides).astype(float))

        per_core = 1 + len(rule) * len(self.starts) // 200_000
        return np.concatenate([np.ones(0), *parallel_map(batch, ranges(len(rule), per_core))])

    def _effects(self, x: np.ndarray, xy: np.ndarray, m: np.ndarray, my: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Per comparison and unit: the records of the rule (x), the simpler rule (m) and the consequent (y)."""
        sizes = np.diff(self.starts).astype(float)
        share, rate = _ratio(x, m), _ratio(y, sizes[None])
        x_sums, y_sums = x - share * m, y - rate * sizes
        x_squares = (m.sum(1, keepdims=True) * share * (1 - share))[:, 0]
        y_squares = (sizes.sum() * rate * (1 - rate))[:, 0]
        if self.serial:
            clinging = _spectral(x_sums, y_sums, x_squares, y_squares, sizes)
        else:
            x_pairs = (x_sums**2).sum(1) - x_squares
            # The mean's own error hides a little of the correlation; the two terms after the sum restore it.
            lost = (sizes**2).sum() / sizes.sum() ** 2
            y_pairs = (y_sums**2).sum(1) / max(1 - lost, 1e-9) - y_squares
            correlation = np.clip(_divide(y_pairs * sizes.sum(), y_squares * (sizes * (sizes - 1)).sum()), 0, 1)
            clinging = 1 + correlation * _divide(x_pairs, x_squares)

        inside, outside = _ratio(xy, x), _ratio(my - xy, m - x)
        scores = (1 - share) * (xy - inside * x) - share * (my - xy - outside * (m - x))
        plain = ((1 - share) ** 2 * inside * (1 - inside) * x + share**2 * outside * (1 - outside) * (m - x)).sum(1)
        if self.serial:
            scores = scores.reshape(len(scores), min(BLOCKS, len(sizes)), -1).sum(2)
        robust = _divide((scores**2).sum(1) * scores.shape[1], plain * (scores.shape[1] - 1))
        return np.maximum(np.maximum(clinging, robust), 1)


def _spectral(
    x: np.ndarray, y: np.ndarray, x_squares: np.ndarray, y_squares: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The share of x's variance at each time scale, times y's variance at that scale over its average."""
    records = sizes.sum()
    variance, x_left, y_left, freedom = (np.zeros(len(x)), x_squares.copy(), y_squares.copy(), records - len(sizes))
    while x.shape[1] > 1:
        width = 2 * records / x.shape[1]
        x_energy, y_energy = (((z[:, ::2] - z[:, 1::2]) ** 2).sum(1) / width for z in (x, y))
        x, y = x[:, ::2] + x[:, 1::2], y[:, ::2] + y[:, 1::2]
        variance += x_energy * y_energy / x.shape[1]
        x_left, y_left = x_left - x_energy, y_left - y_energy
    variance += np.maximum(x_left, 0) * np.maximum(y_left, 0) / max(freedom, 1)  # within the finest stretches
    return _divide(variance * (records - 1), x_squares * y_squares)


def _divide(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    return np.divide(top, bottom, np.zeros(np.shape(top)), where=np.asarray(bottom) > 0)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return _divide(top.sum(1, keepdims=True), bottom.sum(1, keepdims=True))


Spans = tuple[np.ndarray, np.ndarray]


@kernel
def _unit_counts(words: np.ndarray, starts: np.ndarray, rule: Spans, simpler: Spans, consequent: Spans) -> np.ndarray:
    """Per unit, the records of: the rule, its hits, the simpler rule, its hits, and the consequent."""
    counts = np.empty((5, len(rule[0]) - 1, len(starts) - 1), np.int32)
    rows = np.empty((5, words.shape[1]), np.uint64)
    for test in range(counts.shape[1]):
        for row, (bounds, items) in ((0, rule), (2, simpler), (4, consequent)):
            bits.all_of(words, items[bounds[test] : bounds[test + 1]], rows[row])
        bits.intersect(rows, 0, 4, 1)
        bits.intersect(rows, 2, 4, 3)
        for row in range(5):
            bits.run_counts(rows[row], starts, counts[row, test])
    return counts
