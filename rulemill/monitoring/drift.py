"""Lasting change inside the baseline: a steady trend, or one step.

Left in, it would pass for overdispersion or for a season, and widen the limits for good.
"""

from typing import NamedTuple

import numpy as np

MOST_STEPS = 100  # the places at which a step is tried
SHORTEST_SIDE = 2  # in periods; a single odd one at either end is no step
PRIOR_SD = 1  # of the whole change, in log odds
LEAST_LOG_BAYES_FACTOR = np.log(100)  # over overdispersion and seasons


class Drift(NamedTuple):
    """For each rate, under one overdispersion."""

    log_bayes_factor: np.ndarray  # over a steady rate
    curves: np.ndarray  # the likeliest trend or step, in log odds about its mean, by period


def fit(deviations: np.ndarray, precision: np.ndarray) -> Drift:
    """Weighted regression of each rate's periods on each shape in turn. The trend has half the prior probability."""
    shapes = _shapes(deviations.shape[1])
    total = np.maximum(precision.sum(axis=1, keepdims=True), 1e-9)
    means = precision @ shapes.T / total
    squares = precision @ (shapes**2).T - total * means**2
    products = (precision * deviations) @ shapes.T - means * (precision * deviations).sum(axis=1, keepdims=True)
    slopes = products / (squares + PRIOR_SD**-2)

    prior = np.full(len(shapes), 0.5 / max(len(shapes) - 1, 1))
    prior[0] = 0.5
    log_factors = np.log(prior) + (slopes * products - np.log1p(PRIOR_SD**2 * squares)) / 2
    rates, best = np.arange(len(deviations)), log_factors.argmax(axis=1)
    curves = slopes[rates, best, None] * (shapes[best] - means[rates, best, None])
    return Drift(np.logaddexp.reduce(log_factors, axis=1), curves)


def autocorrelation(residuals: np.ndarray) -> np.ndarray:
    """Of each row, from its successive differences (von Neumann 1941); 0 where it is within a standard error of 0."""
    differences = (np.diff(residuals) ** 2).sum(axis=1)
    squares = (residuals**2).sum(axis=1)
    estimate = (squares - differences / 2) / np.maximum(squares, 1e-9)
    return np.where(estimate > residuals.shape[1] ** -0.5, estimate, 0)


def _shapes(periods: int) -> np.ndarray:
    """A row for the trend, and one for each step. They go from 0 to 1."""
    places = np.arange(SHORTEST_SIDE, periods - SHORTEST_SIDE + 1)
    places = places[:: len(places) // MOST_STEPS + 1]
    return np.vstack([np.linspace(0, 1, periods), np.arange(periods) >= places[:, None]])
