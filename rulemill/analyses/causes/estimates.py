"""A finding's figures, allowing for the fact that the same records chose it.

Two things make a chosen subgroup look better than it is. It was reported only because it passed its test, and its
limits were placed to take in cases. Both are measured in standard errors, and taken off the estimate.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from rulemill.algorithms.significance import Z_95, wilson

FITTED_LIMIT = 0.2  # the optimism of each limit or set that was fitted
TRIMMED = 0.1  # of the values at each end, for a typical value


class Optimism(NamedTuple):
    """Standard errors below the observed figure."""

    expected: float
    lower: float  # of a 95% interval


class Estimate(NamedTuple):
    expected: float
    lower: float
    upper: float


def optimism(z: float, price: float, alpha: float, fitted: int) -> Optimism:
    """The winner's curse, by inverting the normal distribution that is cut off at the test's threshold.

    That is Zhong and Prentice's (2008) correction. A result just past the threshold could then come from no effect at
    all, which the test has ruled out, so the lower end stops where the interval for the whole search does.
    """
    threshold = min(-ndtri_exp(math.log(alpha) - price), z)
    shortfalls = np.linspace(0, max(threshold, Z_95), 200)
    chances = np.exp(log_ndtr(-shortfalls) - log_ndtr(z - threshold - shortfalls))  # of so high a z, if it passed
    median, lower = np.interp([-0.5, -0.025], -chances, shortfalls)
    return Optimism(min(median, lower / 2) + FITTED_LIMIT * fitted, lower + FITTED_LIMIT * fitted)


def rate(cases: int, records: int, design_effect: float, allowance: Optimism) -> Estimate:
    """By Wilson's score interval."""
    hits, trials = np.array(cases / design_effect), np.array(records / design_effect)
    expected, _ = wilson(hits, trials, allowance.expected)
    lower, _ = wilson(hits, trials, allowance.lower)
    _, upper = wilson(hits, trials)
    observed = cases / records
    return Estimate(min(float(expected), observed), min(float(lower), observed), max(float(upper), observed))


class Shift(NamedTuple):
    """How much higher a number is inside a subgroup."""

    observed: float
    estimate: Estimate


def shift(inside: np.ndarray, outside: np.ndarray, design_effect: float, allowance: Optimism) -> Shift:
    """Between typical values, with Yuen's (1974) standard error."""
    (inside_mean, inside_variance), (outside_mean, outside_variance) = typical(inside, outside)
    difference = inside_mean - outside_mean
    error = math.sqrt((inside_variance + outside_variance) * design_effect)
    expected, lower = (max(difference - errors * error, min(difference, 0)) for errors in allowance)
    return Shift(difference, Estimate(expected, lower, difference + Z_95 * error))


def typical(inside: np.ndarray, outside: np.ndarray) -> list[tuple[float, float]]:
    """The trimmed mean of each, and its variance. Where nearly all values are equal, none is trimmed."""
    first, second = _trimmed_mean(inside, TRIMMED), _trimmed_mean(outside, TRIMMED)
    return [first, second] if first[0] != second[0] else [_trimmed_mean(inside, 0), _trimmed_mean(outside, 0)]


def _trimmed_mean(values: np.ndarray, share: float) -> tuple[float, float]:
    """And its variance."""
    ordered = np.sort(values)
    dropped = int(share * len(ordered))
    kept = ordered[dropped : len(ordered) - dropped]
    winsorised = ordered.clip(kept[0], kept[-1])
    return float(kept.mean()), float(winsorised.var() * len(ordered) / max(len(kept) * (len(kept) - 1), 1))
