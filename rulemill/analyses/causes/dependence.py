"""By how much groups and order weaken the evidence of a comparison: its design effect (Rao and Scott, 1981).

In the formulas, x says whether a record is inside a subgroup, and y is its outcome. Both are less their means.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rulemill.algorithms.dependence import Residuals, haar_step, moulton
from rulemill.analyses.causes import kernels

POOLED = 15  # the fewest Haar coefficients that a variance is estimated from; the coarsest scales are taken together
# Haar wavelets miss a quarter of the excess variance of autoregressive series, and a search meets the cases where
# the estimate is low by chance.
MARGIN = 1.7
CHANGES_QUICKLY = 0.5  # from one record to the next, compared with independent values
EXACT = 1e-9  # the share of a variance that rounding may leave


class _Sums(NamedTuple):
    """Each has an entry per cluster."""

    records: np.ndarray
    x: np.ndarray
    y: np.ndarray
    xx: np.ndarray
    yy: np.ndarray
    xy: np.ndarray


@dataclass(frozen=True)
class Dependence:
    """Each record's cluster, of both kinds."""

    stretches: (
        np.ndarray | None
    )  # of the records in order, of one or two each. Haar wavelets need a power of two of them.
    groups: np.ndarray | None

    @classmethod
    def of(cls, timestamps: np.ndarray | None, groups: np.ndarray | None) -> Self:
        stretches = None
        if timestamps is not None:
            records = len(timestamps)
            count = 2 ** (records.bit_length() - 1)
            stretches = np.empty(records, np.int64)
            stretches[np.argsort(timestamps, kind="stable")] = np.arange(records) * count // records
        return cls(stretches, None if groups is None else groups.astype(np.int64))

    def design_effect(self, inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray) -> float:
        """For a subgroup against the rest of some records. Each kind of dependence adds its own excess over 1."""
        records, covered, total, _ = kernels.tally(inside, among, outcomes)
        if covered in (0, records):
            return 1.0

        def sums(clusters: np.ndarray) -> _Sums:
            means = covered / records, total / records
            return _Sums(*kernels.sums_by_cluster(clusters, clusters.max() + 1, inside, among, outcomes, *means))

        effect = 1.0
        if self.stretches is not None:
            effect += _of_order(sums(self.stretches), len(self.stretches)) - 1
        if self.groups is not None:
            effect += _of_groups(sums(self.groups)) - 1
        return effect


def _of_groups(sums: _Sums) -> float:
    """Moulton's factor; or where that is less, what is lost by comparing records only within their own groups.

    The second is Cochran, Mantel and Haenszel's test, which holds however much the groups differ.
    """
    x = Residuals(sums.x[None], sums.xx.sum(keepdims=True))
    y = Residuals(sums.y[None], sums.yy.sum(keepdims=True))
    between = max(moulton(x, y, sums.records).item(), 1)

    sizes = np.maximum(sums.records, 1)
    score = (sums.xy - sums.x * sums.y / sizes).sum()
    spreads = (sums.xx - sums.x**2 / sizes) * (sums.yy - sums.y**2 / sizes)
    variance = (spreads / np.maximum(sizes - 1, 1)).sum()
    if score <= 0 or variance < 1:  # with less, the score is nowhere near normal
        return between
    overall_chi_square = sums.records.sum() * sums.xy.sum() ** 2 / (sums.xx.sum() * sums.yy.sum())
    return min(between, max(overall_chi_square * variance / score**2, 1))


def _of_order(sums: _Sums, records: int) -> float:
    """The least of three factors, each of which suits one kind of series.

    Bartlett's is for x and y as they are. The second is what is lost by leaning on the scales at which y is least
    autocorrelated, which is sound only where x changes quickly.

    The third is for a relation that is itself what makes y autocorrelated, as an excursion among independent records
    is. It is Bartlett's for what is left of each beside the other. The search has fitted away the largest episodes of
    those residuals, so that is too low, and it is squared. The power was set on simulated noise.
    """
    xx, yy, xy = sums.xx.sum(), sums.yy.sum(), sums.xy.sum()
    if xx * yy - xy**2 <= EXACT * xx * yy:
        return 1.0
    correlation = xy / np.sqrt(xx * yy)
    x = sums.x / np.sqrt(xx)
    y = sums.y / np.sqrt(yy)
    residuals = np.array([x - correlation * y, y - correlation * x]) / np.sqrt(1 - correlation**2)
    (x, y, x_residuals, y_residuals), white = _spectra(np.vstack([x, y, residuals]), records)
    factors = [_bartlett(x, y, white), _bartlett(x_residuals, y_residuals, white) ** 2]
    if correlation > 0 and x[0] >= CHANGES_QUICKLY * white[0]:
        products = (x + correlation**2 * y - (1 - correlation**2) * x_residuals) / (2 * correlation)
        variances = _variances(y, white).clip(min=1)
        score = (products / variances).sum()
        if score > 0:
            factors.append(correlation**2 * (x / variances).sum() / score**2)
    return max(min(factors), 1)


def _spectra(series: np.ndarray, records: int) -> tuple[np.ndarray, np.ndarray]:
    """For series whose sum of squares is 1: its share at each scale, from fine to coarse, and that of white noise."""
    shares: list[np.ndarray] = []
    coefficients: list[int] = []
    while series.shape[1] > 1:
        share, series = haar_step(series, records)
        if coefficients and coefficients[-1] < POOLED:
            shares[-1] += share
            coefficients[-1] += series.shape[1]
        else:
            shares.append(share)
            coefficients.append(series.shape[1])
    # What lies within the stretches joins the finest scale.
    shares[0] += 1 - sum(shares)
    coefficients[0] += records - 1 - sum(coefficients)
    return np.array(shares).T, np.array(coefficients) / (records - 1)


def _variances(y: np.ndarray, white: np.ndarray) -> np.ndarray:
    """At each scale, over that of white noise. It is taken not to fall, since the coarse scales have little to show."""
    return 1 + MARGIN * (np.maximum.accumulate(y / white) - 1)


def _bartlett(x: np.ndarray, y: np.ndarray, white: np.ndarray) -> float:
    """1 + Σ (x's share at a scale, beyond that of white noise) (y's variance there - 1)."""
    return max(1 + ((x - white) * (_variances(y, white) - 1)).sum(), 1)
