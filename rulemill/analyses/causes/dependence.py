"""By how much groups and order weaken the evidence of a comparison: its design effect (Rao and Scott, 1981).

In the formulas, x says whether a record is inside a subgroup, and y is its outcome. Both are less their means, and 0
for a record that is not compared.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rulemill.algorithms.dependence import Residuals, moulton
from rulemill.algorithms.threads import kernel
from rulemill.analyses.causes import kernels

POOLED_SCALES = 4  # the coarsest, which have only 1, 2, 4 and 8 Haar coefficients, are taken together
# Haar wavelets miss a quarter of the excess variance of autoregressive series, and a search meets the cases in which
# the estimate is low by chance.
MARGIN = 1.7
CHANGES_QUICKLY = 0.5  # from one record to the next, compared with independent values
EXACT = 1e-9  # the share of a variance that rounding may leave


@dataclass(frozen=True)
class Dependence:
    order: np.ndarray | None  # the records, from first to last
    groups: np.ndarray | None  # each record's

    @classmethod
    def of(cls, timestamps: np.ndarray | None, groups: np.ndarray | None) -> Self:
        return cls(None if timestamps is None else np.argsort(timestamps, kind="stable"), groups)

    def design_effect(self, inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray) -> float:
        """For a subgroup against the rest of some records. Each kind of dependence adds its own excess over 1."""
        records, covered, total, _ = kernels.tally(inside, among, outcomes)
        if covered in (0, records):
            return 1.0
        share, mean = covered / records, total / records
        effect = 1.0
        if self.order is not None:
            effect += _of_order(_products_by_scale(self.order, inside, among, outcomes, share, mean)) - 1
        if self.groups is not None:
            effect += _of_groups(self.groups[among], inside[among] - share, outcomes[among] - mean) - 1
        return effect


def _of_groups(groups: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Moulton's factor; or where that is less, what is lost by comparing records only within their own groups.

    The second is Cochran, Mantel and Haenszel's test, which holds however much the groups differ.
    """
    sizes = np.bincount(groups).astype(float)
    x_sums, y_sums, xx, yy, xy = (np.bincount(groups, terms) for terms in (x, y, x * x, y * y, x * y))
    residuals = Residuals(x_sums[None], xx.sum(keepdims=True)), Residuals(y_sums[None], yy.sum(keepdims=True))
    between = max(moulton(*residuals, sizes).item(), 1)

    sizes = np.maximum(sizes, 1)
    score = (xy - x_sums * y_sums / sizes).sum()
    variance = ((xx - x_sums**2 / sizes) * (yy - y_sums**2 / sizes) / np.maximum(sizes - 1, 1)).sum()
    if score <= 0 or variance < 1:  # with less, the score is nowhere near normal
        return between
    overall_chi_square = len(x) * xy.sum() ** 2 / (xx.sum() * yy.sum())
    return min(between, max(overall_chi_square * variance / score**2, 1))


def _of_order(by_scale: np.ndarray) -> float:
    """The least of three factors, each of which suits one kind of series.

    Bartlett's is for x and y as they are. The second is what is lost by leaning on the scales at which y is least
    autocorrelated, which is sound only where x changes quickly.

    The third is for a relation that is itself what makes y autocorrelated, as an excursion among independent records
    is. It is Bartlett's for what is left of each beside the other. The search has fitted away the largest episodes of
    those residuals, so that is too low, and it is squared. The power was set on simulated noise.
    """
    pooled = np.vstack([by_scale[:-POOLED_SCALES], by_scale[-POOLED_SCALES:].sum(axis=0)])
    coefficients, xx, yy, xy = pooled.T
    if xx.sum() * yy.sum() - xy.sum() ** 2 <= EXACT * xx.sum() * yy.sum():
        return 1.0
    white = coefficients / coefficients.sum()
    x = xx / xx.sum()
    y = yy / yy.sum()
    products = xy / np.sqrt(xx.sum() * yy.sum())
    r = products.sum()
    x_residuals = (x - 2 * r * products + r**2 * y) / (1 - r**2)
    y_residuals = (y - 2 * r * products + r**2 * x) / (1 - r**2)

    factors = [_bartlett(x, y, white), _bartlett(x_residuals, y_residuals, white) ** 2]
    weights = 1 / _variances(y, white).clip(min=1)
    if x[0] >= CHANGES_QUICKLY * white[0] and (score := products @ weights) > 0:
        factors.append(r**2 * (x @ weights) / score**2)
    return max(min(factors), 1)


def _bartlett(x: np.ndarray, y: np.ndarray, white: np.ndarray) -> float:
    """From the share of the variance at each scale of x, of y and of white noise."""
    return max(1 + (x - white) @ (_variances(y, white) - 1), 1)


def _variances(y: np.ndarray, white: np.ndarray) -> np.ndarray:
    """At each scale, over that of white noise. It is taken not to fall, since the coarse scales have little to show."""
    return 1 + MARGIN * (np.maximum.accumulate(y / white) - 1)


@kernel
def _products_by_scale(
    order: np.ndarray, inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray, share: float, mean: float
) -> np.ndarray:
    """A row for each time scale, from fine to coarse: its number of Haar coefficients, and their Σx², Σy² and Σxy.

    The records are halved again and again. A coefficient is the contrast between the halves of one stretch.
    """
    size = len(order)
    x_sums = np.zeros(size + 1)
    y_sums = np.zeros(size + 1)
    for position in range(size):
        record = order[position]
        x_sums[position + 1] = x_sums[position] + among[record] * (inside[record] - share)
        y_sums[position + 1] = y_sums[position] + among[record] * (outcomes[record] - mean)

    scales = max(int(math.log2(size)), 1)
    products = np.zeros((scales, 4))
    for halvings in range(scales + 1):
        row = products[max(scales - 1 - halvings, 0)]  # the last halving reaches only some records, so it joins in
        for stretch in range(2**halvings):
            start = (stretch * size) >> halvings
            middle = ((2 * stretch + 1) * size) >> (halvings + 1)
            stop = ((stretch + 1) * size) >> halvings
            if start < middle < stop:
                earlier_share = (middle - start) / (stop - start)
                x = x_sums[middle] - x_sums[start] - earlier_share * (x_sums[stop] - x_sums[start])
                y = y_sums[middle] - y_sums[start] - earlier_share * (y_sums[stop] - y_sums[start])
                weight = 1 / (earlier_share * (stop - middle))
                row[0] += 1
                row[1] += weight * x * x
                row[2] += weight * y * y
                row[3] += weight * x * y
    return products
