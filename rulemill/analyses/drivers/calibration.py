"""From the trees' sum to log-odds: Platt's scaling (1999), with a line that may bend where the records say so."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

SEGMENTS = 8
LEAST_SLOPE = 0.01  # trees that are no better than chance move the probability by next to nothing, but keep an order
STIFFNESS = 2.0  # the log loss that it costs to give one segment a slope that is 1 off the mean


@dataclass(frozen=True)
class Calibration:
    """A rising curve through some points, which is level beyond them."""

    sums: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def constant(cls, log_odds: float) -> Self:
        return cls(np.zeros(1), np.array([log_odds]))

    @classmethod
    def fit(cls, sums: np.ndarray, cases: np.ndarray) -> Self:
        """A case counts as a little less than certain, as Platt has it, so that no slope is infinite."""
        count = np.count_nonzero(cases)
        targets = np.where(cases, (count + 1) / (count + 2), 1 / (len(cases) - count + 2))
        knots = np.linspace(sums.min(), sums.max(), SEGMENTS + 1)

        def terms(values: np.ndarray) -> np.ndarray:
            """A row for each segment, with how far each value gets along it from 0."""
            lower, upper = knots[:-1, None], knots[1:, None]
            return np.clip(values, lower, upper) - np.clip(0, lower, upper)

        along = terms(sums)

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            intercept, slopes = parameters[0], parameters[1:]
            log_odds = intercept + np.einsum("s,sr->r", slopes, along)  # BLAS would round differently on more cores
            errors = expit(log_odds) - targets
            bends = slopes - slopes.mean()
            loss = log_loss(log_odds, targets) + STIFFNESS * bends @ bends
            return loss, np.append(errors.sum(), np.einsum("sr,r->s", along, errors) + 2 * STIFFNESS * bends)

        start = np.append(logit(cases.mean()), np.ones(SEGMENTS))
        bounds = [(None, None), *((LEAST_SLOPE, None) for _ in range(SEGMENTS))]
        parameters = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
        return cls(knots, parameters[0] + parameters[1:] @ terms(knots))

    def probability(self, sums: np.ndarray) -> np.ndarray:
        return expit(np.interp(sums, self.sums, self.log_odds))

    @property
    def slope(self) -> float:
        """From end to end."""
        width = np.ptp(self.sums)
        return np.ptp(self.log_odds) / width if width else 0.0


def log_loss(log_odds: np.ndarray, targets: np.ndarray) -> float:
    return float((np.logaddexp(0, log_odds) - targets * log_odds).sum())
