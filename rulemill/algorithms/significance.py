"""Tests on 2 x 2 tables, for many at once.

Tables are an array of four rows, a, b, c and d, with a column for each table:

                                                 hits  misses
    the records of a rule                          a     b
    the other records of its parent rule           c     d
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri, xlogy

from rulemill.algorithms.threads import kernel

NEGLIGIBLE = 1e-17  # a term below this share of a sum no longer changes it
Z_95 = ndtri(0.975)  # standard errors on each side of a 95% interval


def two_by_two(both: Any, left: Any, right: Any, records: Any) -> np.ndarray:
    """The tables against independence, from the numbers of records that hold both sides, each side, and in all."""
    return np.array([both, left - both, right - both, records - left - right + both], float)


@kernel
def fisher(tables: np.ndarray) -> np.ndarray:
    """The one-sided p-value of Fisher's exact test: the chance of `a` hits or more, given the margins.

    Cells may be fractions, as after a design effect.
    """
    p_values = np.ones(tables.shape[1])
    for test in range(len(p_values)):
        a = tables[0, test]
        b = tables[1, test]
        c = tables[2, test]
        d = tables[3, test]
        if a * d > b * c:
            p_values[test] = min(1.0, _upper_tail(a, b, c, d))
        elif not (a < 1 or d < 1):
            # The terms would rise, so sum the chance of `a - 1` hits or fewer, which is `b + 1` misses or more.
            p_values[test] = max(0.0, 1 - _upper_tail(b + 1, a - 1, d - 1, c + 1))
    return p_values


@kernel
def _upper_tail(a: float, b: float, c: float, d: float) -> float:
    """The hypergeometric probability of a table, plus those of the tables with its margins and a larger `a`.

    That of one table is (a + b)! (c + d)! (a + c)! (b + d)! / (a! b! c! d! n!), and each next follows by a ratio.
    """
    log_margins = math.lgamma(a + b + 1) + math.lgamma(c + d + 1) + math.lgamma(a + c + 1) + math.lgamma(b + d + 1)
    log_cells = math.lgamma(a + 1) + math.lgamma(b + 1) + math.lgamma(c + 1) + math.lgamma(d + 1)
    probability = math.exp(log_margins - log_cells - math.lgamma(a + b + c + d + 1))
    term = 1.0  # in units of that probability
    total = 1.0
    while b > 0 and c > 0 and term > NEGLIGIBLE * total:
        term *= b * c / ((a + 1) * (d + 1))
        total += term
        a += 1
        b -= 1
        c -= 1
        d += 1
    return probability * total


def z_scores(tables: np.ndarray) -> np.ndarray:
    """The signed root of the likelihood-ratio statistic G = 2 Σ O ln(O / E): a quick stand-in for Fisher's test."""
    a, b, c, d = tables
    total = tables.sum(axis=0)
    cell_terms = xlogy(tables, tables).sum(axis=0)
    margin_terms = sum(xlogy(margin, margin) for margin in (a + b, c + d, a + c, b + d))
    g_statistic = 2 * np.maximum(cell_terms - margin_terms + xlogy(total, total), 0)
    return np.sign(a * d - b * c) * np.sqrt(g_statistic)


def odds_ratio_reaches(tables: np.ndarray, least: float) -> np.ndarray:
    """Whether ad / bc is at least `least`. An infinite ratio is, and 0 / 0 is not."""
    a, b, c, d = tables
    return (a * d >= least * b * c) & (a * d > 0)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment: the i-th smallest of m p-values times m - i + 1, and none below an earlier one."""
    order = np.argsort(p, kind="stable")
    remaining = np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * remaining)
    return np.minimum(adjusted, 1)


def wilson(hits: np.ndarray, trials: np.ndarray, z: float = Z_95) -> tuple[np.ndarray, np.ndarray]:
    """The Wilson score interval of a proportion, by default of 95%; from 0 to 1 where there are no trials.

    For k hits in n trials it is (k + z²/2 ± z √(k (n - k) / n + z²/4)) / (n + z²).
    """
    variance = np.divide(hits * (trials - hits), trials, out=np.zeros(np.shape(hits)), where=trials > 0)
    centre = hits + z**2 / 2
    half_width = z * np.sqrt(variance + z**2 / 4)
    lower = (centre - half_width) / (trials + z**2)
    upper = (centre + half_width) / (trials + z**2)
    return np.where(hits > 0, lower, 0), np.where(hits < trials, upper, 1)


def search_space(sizes: np.ndarray, longest: int) -> np.ndarray:
    """The number of antecedents of each length from 0 on, given the number of items in each column.

    An antecedent takes at most one item from a column, so these are the coefficients of Π (1 + size · x).
    """
    ways = np.zeros(longest + 1)
    ways[0] = 1
    for size in sizes.tolist():
        ways[1:] += size * ways[:-1]
    return ways
