"""Tests on 2 x 2 tables, for many at once.

A table has the hits and misses of a rule (a, b), and of the other records that a simpler rule covers (c, d).
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri, xlogy

from rulemill.algorithms.threads import kernel


def two_by_two(both: Any, left: Any, right: Any, records: Any) -> np.ndarray:
    """The tables against independence, from the records that hold both sides, each side, and any."""
    return np.array([both, left - both, right - both, records - left - right + both], float)


@kernel
def fisher(tables: np.ndarray) -> np.ndarray:
    """The one-sided p-value of Fisher's exact test. Cells may be fractions, as after a design effect."""
    p = np.ones(tables.shape[1])
    for test in range(len(p)):
        a, b, c, d = tables[0, test], tables[1, test], tables[2, test], tables[3, test]
        upper = a * d > b * c
        if not upper:  # sum the other tail, whose terms fall
            if a < 1 or d < 1:
                continue
            a, b, c, d = b + 1, a - 1, d - 1, c + 1
        margins = math.lgamma(a + b + 1) + math.lgamma(c + d + 1) + math.lgamma(a + c + 1) + math.lgamma(b + d + 1)
        cells = math.lgamma(a + 1) + math.lgamma(b + 1) + math.lgamma(c + 1) + math.lgamma(d + 1)
        first, term, total = math.exp(margins - cells - math.lgamma(a + b + c + d + 1)), 1.0, 1.0
        while b > 0 and c > 0 and term > 1e-17 * total:
            term *= b * c / ((a + 1) * (d + 1))
            total += term
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        p[test] = min(1.0, first * total) if upper else max(0.0, 1 - first * total)
    return p


def z_scores(tables: np.ndarray) -> np.ndarray:
    """The signed root of the likelihood-ratio statistic: a quick stand-in for the test."""
    a, b, c, d = tables
    cells, margins = xlogy(tables, tables).sum(axis=0), sum(xlogy(m, m) for m in (a + b, c + d, a + c, b + d))
    total = tables.sum(axis=0)
    return np.sign(a * d - b * c) * np.sqrt(2 * np.maximum(cells - margins + xlogy(total, total), 0))


def odds_ratio_reaches(tables: np.ndarray, least: float) -> np.ndarray:
    a, b, c, d = tables
    return (a * d >= least * b * c) & (a * d > 0)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment."""
    order, adjusted = np.argsort(p, kind="stable"), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def wilson(hits: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Wilson interval of a proportion; from 0 to 1 where there are no trials."""
    z = ndtri(0.975)
    variance = np.divide(hits * (trials - hits), trials, np.zeros(np.shape(hits)), where=trials > 0)
    centre, reach = hits + z**2 / 2, z * np.sqrt(variance + z**2 / 4)
    lower, upper = (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)
    return np.where(hits > 0, lower, 0), np.where(hits < trials, upper, 1)


def search_space(sizes: np.ndarray, longest: int) -> np.ndarray:
    """The number of antecedents of each length from 0 on, given the number of items in each column."""
    ways = np.zeros(longest + 1)
    ways[0] = 1
    for size in sizes.tolist():
        ways[1:] += size * ways[:-1]
    return ways
