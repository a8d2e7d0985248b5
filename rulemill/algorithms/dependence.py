"""Design effects: by how much dependent records inflate the variance of a comparison.

A table is divided by its design effect before it is tested (Rao and Scott, 1981), so that a site with fifty
identical records counts as one. Two estimates are made, and the larger is used:

- The cluster-robust (sandwich) variance over whole groups, or over BLOCKS stretches of time. It assumes
  little, but is too low when a rule rests on a few groups or episodes.
- The variance that follows from how the antecedent and the consequent are each correlated within clusters:
  Moulton's factor for groups; for time, the product of their spectra (Bartlett's formula), by Haar wavelets.

In the formulas, x says whether a record of the parent rule also meets the rule, and y whether a record holds the
consequent.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges

BLOCKS = 32
MOST_STRETCHES = 2048  # that time is cut into
FEWEST_CLUSTERS = 10  # with fewer, a variance between them means little
CELLS_AT_ONCE = 200_000  # comparisons times clusters in one job, which bounds the memory
TINY = 1e-9  # in place of a divisor of 0

COUNT_KINDS = 5
RULE, RULE_HITS, PARENT, PARENT_HITS, CONSEQUENT = range(COUNT_KINDS)  # the fields of _Counts, for the kernel
SetArrays = tuple[np.ndarray, np.ndarray]  # the `starts` and `items` of Sets


class _Counts(NamedTuple):
    """Numbers of records, with a row per comparison and a column per cluster. A hit also holds the consequent."""

    rule: np.ndarray
    rule_hits: np.ndarray
    parent: np.ndarray
    parent_hits: np.ndarray
    consequent: np.ndarray


class Residuals(NamedTuple):
    """A variable of 0 and 1, less its mean. There is a row per comparison."""

    sums: np.ndarray  # a column per cluster
    squares: np.ndarray  # the sum of squares over all the records

    @classmethod
    def of(cls, ones: np.ndarray, records: np.ndarray) -> Self:
        mean = _pooled_rate(ones, records)
        squares = records.sum(axis=1, keepdims=True) * mean * (1 - mean)
        return cls(sums=ones - mean * records, squares=squares[:, 0])


@dataclass(frozen=True)
class SamplingClusters:
    """Records that belong together: `order` puts them side by side, and `starts` cuts that order up."""

    order: np.ndarray
    starts: np.ndarray
    serial: bool  # whether the clusters are consecutive stretches of time
    count: int  # of groups, or of distinct timestamps

    @classmethod
    def groups(cls, labels: np.ndarray) -> Self:
        """A cluster for each label."""
        order = np.argsort(labels, kind="stable")
        changes = np.flatnonzero(np.diff(labels[order])) + 1
        starts = np.concatenate([[0], changes, [len(labels)]])
        return cls(order, starts, serial=False, count=len(starts) - 1)

    @classmethod
    def periods(cls, moments: np.ndarray) -> Self:
        """Stretches of equally many records, by their timestamps. Haar wavelets need a power of two of them."""
        halvings = max(len(moments).bit_length() - 1, 0)
        stretches = min(MOST_STRETCHES, 2**halvings)
        starts = np.linspace(0, len(moments), stretches + 1).astype(np.int64)
        return cls(np.argsort(moments, kind="stable"), starts, serial=True, count=len(np.unique(moments)))

    def design_effects(self, data: Bitsets, rule: Sets, simpler: Sets, consequent: Sets, cancel: Cancel) -> np.ndarray:
        """One for each comparison of a rule's antecedent with a simpler one, its parent's. None is below 1."""
        words = data.words
        if (np.diff(self.order) != 1).any():
            words = np.array([bits.pack(bits.unpack(row, data.records)[self.order]) for row in words])

        def effects_of(span: tuple[int, int]) -> np.ndarray:
            cancel.check()
            low, high = span
            sides = [(sets.starts[low : high + 1], sets.items) for sets in (rule, simpler, consequent)]
            counts = _count_by_cluster(words, self.starts, *sides).astype(float)
            return self._effects(_Counts(*counts))

        per_core = 1 + len(rule) * len(self.starts) // CELLS_AT_ONCE
        parts = parallel_map(effects_of, ranges(len(rule), per_core))
        return np.concatenate([np.ones(0), *parts])

    def _effects(self, counts: _Counts) -> np.ndarray:
        sizes = np.diff(self.starts).astype(float)
        x = Residuals.of(counts.rule, counts.parent)
        y = Residuals.of(counts.consequent, sizes[None])
        modelled = _bartlett(x, y, sizes) if self.serial else moulton(x, y, sizes)
        robust = _sandwich(counts, in_blocks=self.serial)
        return np.maximum(np.maximum(modelled, robust), 1)


def moulton(x: Residuals, y: Residuals, sizes: np.ndarray) -> np.ndarray:
    """1 + ρ Σ xᵢxⱼ / Σ xᵢ², over the pairs of records in one cluster. ρ is the intraclass correlation of y."""
    records = sizes.sum()
    pairs = (sizes * (sizes - 1)).sum()
    x_products = (x.sums**2).sum(axis=1) - x.squares
    # The mean's own error hides this share of the variance between clusters.
    hidden = (sizes**2).sum() / records**2
    y_products = (y.sums**2).sum(axis=1) / max(1 - hidden, TINY) - y.squares
    intraclass = np.clip(_divide(y_products * records, y.squares * pairs), 0, 1)
    return 1 + intraclass * _divide(x_products, x.squares)


def _bartlett(x: Residuals, y: Residuals, sizes: np.ndarray) -> np.ndarray:
    """The sum over time scales of x's share of its variance there, times y's variance there over its average."""
    records = sizes.sum()
    variance = np.zeros(len(x.sums))
    x_sums = x.sums
    y_sums = y.sums
    x_remainder = x.squares.copy()
    y_remainder = y.squares.copy()
    while x_sums.shape[1] > 1:
        x_energy, x_sums = _haar_step(x_sums, records)
        y_energy, y_sums = _haar_step(y_sums, records)
        coefficients = x_sums.shape[1]
        variance += x_energy * y_energy / coefficients
        x_remainder -= x_energy
        y_remainder -= y_energy

    # What remains of the sums of squares lies within the finest stretches.
    degrees_of_freedom = max(records - len(sizes), 1)
    variance += np.maximum(x_remainder, 0) * np.maximum(y_remainder, 0) / degrees_of_freedom
    return _divide(variance * (records - 1), x.squares * y.squares)


def _haar_step(sums: np.ndarray, records: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair neighbouring stretches. Returns the sum of squares that lies between partners, and each pair's sum."""
    earlier = sums[:, ::2]
    later = sums[:, 1::2]
    pair_size = 2 * records / sums.shape[1]
    energy = ((earlier - later) ** 2).sum(axis=1) / pair_size
    return energy, earlier + later


def _sandwich(counts: _Counts, in_blocks: bool) -> np.ndarray:
    """The cluster-robust variance of a difference of two rates, over its variance for independent records.

    The rates are the rule's, and that of the rest of its parent's records. A cluster's score is Σ (x - x̄) e, where e is
    y less the rate on the record's side. With G clusters, the robust variance goes as G / (G - 1) Σ score².
    """
    rest = counts.parent - counts.rule
    rest_hits = counts.parent_hits - counts.rule_hits
    share = _pooled_rate(counts.rule, counts.parent)
    rule_rate = _pooled_rate(counts.rule_hits, counts.rule)
    rest_rate = _pooled_rate(rest_hits, rest)

    scores = (1 - share) * (counts.rule_hits - rule_rate * counts.rule) - share * (rest_hits - rest_rate * rest)
    if in_blocks:
        blocks = min(BLOCKS, scores.shape[1])
        scores = scores.reshape(len(scores), blocks, -1).sum(axis=2)
    clusters = scores.shape[1]

    rule_variance = (1 - share) ** 2 * rule_rate * (1 - rule_rate) * counts.rule
    rest_variance = share**2 * rest_rate * (1 - rest_rate) * rest
    independent = (rule_variance + rest_variance).sum(axis=1)
    return _divide((scores**2).sum(axis=1) * clusters, independent * (clusters - 1))


def _pooled_rate(hits: np.ndarray, records: np.ndarray) -> np.ndarray:
    """The rate over all the clusters, as a column."""
    return _divide(hits.sum(axis=1, keepdims=True), records.sum(axis=1, keepdims=True))


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """0 where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


@kernel
def _count_by_cluster(
    words: np.ndarray, starts: np.ndarray, rule: SetArrays, parent: SetArrays, consequent: SetArrays
) -> np.ndarray:
    """The fields of _Counts, stacked."""
    comparisons = len(rule[0]) - 1
    counts = np.empty((COUNT_KINDS, comparisons, len(starts) - 1), np.int32)
    rows = np.empty((COUNT_KINDS, words.shape[1]), np.uint64)
    for comparison in range(comparisons):
        for kind, (bounds, items) in ((RULE, rule), (PARENT, parent), (CONSEQUENT, consequent)):
            bits.all_of(words, items[bounds[comparison] : bounds[comparison + 1]], rows[kind])
        bits.intersect(rows, RULE, CONSEQUENT, RULE_HITS)
        bits.intersect(rows, PARENT, CONSEQUENT, PARENT_HITS)
        for kind in range(COUNT_KINDS):
            bits.run_counts(rows[kind], starts, counts[kind, comparison])
    return counts
