"""What a batch's rates are expected to be: their tail probabilities and control limits, allowing for overdispersion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr, rel_entr

from rulemill.algorithms.significance import z_scores

# The standard deviations of a rate's log odds between periods that are considered.
OVERDISPERSIONS = np.array([0, 0.04, 0.08, 0.13, 0.2, 0.3, 0.43, 0.6, 0.85, 1.3, 2.2])
OVERDISPERSION_MARGIN = 1.1  # periods that straddle a step in the rate show less of it than a batch may
BISECTIONS = 11  # they place a limit to within 0.001
LEAST_SECANT = 1e-3  # in log odds; over a shorter distance, rounding would swamp the curvature
RISE, FALL = 1, -1  # the two sides of a test


def log_odds(hits: np.ndarray | float, totals: np.ndarray | float) -> np.ndarray:
    """The empirical logit. Half a record is added to each side, so that it is always finite."""
    return logit((hits + 0.5) / (totals + 1))


@dataclass(frozen=True)
class Expectation:
    """Each rate's log odds as a mixture of normal distributions. The axes are the rate and the overdispersion."""

    records: np.ndarray  # that each rate's level is known from
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray  # beyond the sampling error of those records

    def tail(self, hits: np.ndarray, totals: np.ndarray, side: np.ndarray | int) -> np.ndarray:
        """The chance of so many hits or more where `side` is RISE, and of so many or fewer where it is FALL.

        Under each overdispersion, it is a likelihood-ratio test with a continuity correction, of the batch against
        the baseline at its effective sample size. The result is the weighted mean of those p-values.
        """
        # A fall in the hits is a rise in the misses.
        means = self.means * np.reshape(side, (-1, 1))
        hits = np.where(side > 0, hits, totals - hits)[:, None]
        totals = totals[:, None]

        expected = expit(means)
        effective_records = self._effective_records(means, expected, observed=(hits + 0.5) / (totals + 1))
        corrected_hits = (hits - 0.5).clip(0)
        cells = np.broadcast_arrays(
            corrected_hits, totals - corrected_hits, expected * effective_records, (1 - expected) * effective_records
        )
        return (self.weights * ndtr(-z_scores(np.array(cells)))).sum(axis=1)

    def limit(self, totals: np.ndarray, alpha: np.ndarray, side: int, nearest: np.ndarray) -> np.ndarray:
        """The first rate on one side, from `nearest` outward, that is significant; NaN if none is.

        The bisection is on the arcsine scale, which is finer near 0 and 1.
        """
        near = nearest
        far = np.full(len(totals), 1.0 if side == RISE else 0.0)
        reachable = self.tail(far * totals, totals, side) <= alpha
        for _ in range(BISECTIONS):
            middle = np.sin((np.arcsin(np.sqrt(near)) + np.arcsin(np.sqrt(far))) / 2) ** 2
            significant = self.tail(middle * totals, totals, side) <= alpha
            near = np.where(significant, near, middle)
            far = np.where(significant, middle, far)
        return np.where(reachable, far, np.nan)

    def _effective_records(self, means: np.ndarray, expected: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The size of a binomial sample that is as unsure of the rate: 1 / (1 / records + variance × curvature).

        The curvature of a record's log likelihood is p (1 - p) at the expected rate p. Here it is averaged over the
        way to the observed rate, as 2 KL(expected ‖ observed) / distance², so that it also holds far out in a tail.
        """
        distance = logit(observed) - means
        divergence = rel_entr(expected, observed) + rel_entr(1 - expected, 1 - observed)
        curvature = expected * (1 - expected)
        np.divide(2 * divergence, distance**2, out=curvature, where=np.abs(distance) > LEAST_SECANT)
        return 1 / (1 / np.maximum(self.records, 1e-9)[:, None] + self.variances * curvature)


@dataclass(frozen=True)
class Usual:
    """Each rate's usual level at one time of year. The axes are the rate and the overdispersion.

    Over many periods the overdispersion averages out, and the error of the level does not.
    """

    records: np.ndarray  # that each rate's level is known from
    weights: np.ndarray
    means: np.ndarray  # the log odds of many periods together
    skews: np.ndarray  # how far those are above a typical period's
    variances: np.ndarray  # of the means, beyond the sampling error of those records
    period_records: np.ndarray  # in one of the baseline's periods
    inflation: np.ndarray  # of the variance of many periods' mean, by their autocorrelation

    @property
    def rate(self) -> np.ndarray:
        return expit((self.weights * self.means).sum(axis=1))

    @cached_property
    def overdispersion(self) -> np.ndarray:
        return np.sqrt(self.weights @ OVERDISPERSIONS**2)

    def shift_level(self, position: int, shift: float, records: float) -> None:
        """Take a new level for one rate. It may be known from only one period, whose variance is therefore added."""
        self.means[position] += shift
        self.variances[position] += OVERDISPERSIONS**2
        self.records[position] = min(self.records[position], records)

    def periods(self, rates: np.ndarray, records: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """How many independent periods each stretch is worth.

        Batches count as records² / squares (Kish), but small ones make no more periods than they fill.
        """
        periods = np.minimum(records**2 / squares, records / self.period_records[rates])
        return np.maximum(periods / self.inflation[rates], 1)

    def of_batch(self) -> Expectation:
        ones = np.ones(len(self.records))
        return self.of_stretches(np.arange(len(ones)), records=ones, expected=self.rate, squares=ones)

    def of_stretches(
        self, rates: np.ndarray, records: np.ndarray, expected: np.ndarray, squares: np.ndarray
    ) -> Expectation:
        """For stretches of batches, given each one's rate and the sums of its sizes, usual hits and squared sizes."""
        remaining = 1 / self.periods(rates, records, squares)[:, None]  # of one period's overdispersion
        other_seasons = logit(expected / records) - logit(self.rate[rates])
        return Expectation(
            records=self.records[rates],
            weights=self.weights[rates],
            means=self.means[rates] + other_seasons[:, None] - remaining * self.skews[rates],
            variances=self.variances[rates] + remaining * (OVERDISPERSION_MARGIN * OVERDISPERSIONS) ** 2,
        )
