"""Control limits for many rates at once, which allow for how each varied between the baseline's periods.

In a period, a rate's log odds are its level, plus a yearly wave, plus normal wander; its count is binomial around
that. A few periods cannot pin the wander down, so each size in WANDER is weighed by how well it explains them, and
a tail probability is the weighted mean of theirs. Where most rates wander, each is taken to be likelier to.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr, rel_entr, softmax

from rulemill.algorithms.significance import z_scores

WANDER = np.array([0, 0.04, 0.08, 0.13, 0.2, 0.3, 0.43, 0.6, 0.85, 1.3, 2.2])  # standard deviations of the log odds
WANDER_PRIOR = (np.exp(-WANDER / 0.09) + 0.001) / (np.exp(-WANDER / 0.09) + 0.001).sum()
PRIOR_RATES = 10  # in each, the prior so far counts for this many rates
WAVES = {0: 0.4, 0.1: 0.2, 0.25: 0.2, 0.6: 0.15, 1.2: 0.05}  # the same for the yearly wave, with their priors
POOLING = 3  # rounds of EM in which the rates lend each other evidence
SEASONS = 24
MARGIN = 1.1  # on the wander, since periods that straddle its steps show less of it


@dataclass(frozen=True)
class Reference:
    """The axes are the rate, the size of wander, and the season, of which there is one unless a year was seen."""

    records: np.ndarray
    weights: np.ndarray
    means: np.ndarray  # log odds
    variances: np.ndarray  # of a new period's log odds about the mean, beyond the baseline's sampling error

    @classmethod
    def fit(
        cls,
        hits: np.ndarray,
        totals: np.ndarray,
        phases: np.ndarray | None = None,
        prior: np.ndarray | None = None,
        waves: np.ndarray | None = None,
    ) -> Self:
        """From counts with a column per period. `phases` say how far into its year each period lies, from 0 to 1.

        Other rates may lend a `prior` over WANDER, and for each rate the `waves` to expect before its own are seen.
        """
        records = totals.sum(axis=1)
        level = ((hits.sum(axis=1) + 0.5) / (records + 1))[:, None]
        information, padding = totals * level * (1 - level), 1 / (level * (1 - level))
        # Empirical log odds where counts are large, and their linear stand-in where they are small.
        shifts = (logit((hits + padding * level) / (totals + padding)) - logit(level)) * (
            1 + padding / np.maximum(totals, 1)
        )
        seen, wanted = np.ones((totals.shape[1], 1)), np.ones((1, 1))
        centres = logit(level)
        if phases is not None and waves is not None:
            lent = waves[:, (phases * SEASONS).astype(int)]
            typical = (information * lent).sum(axis=1, keepdims=True) / np.maximum(
                information.sum(axis=1, keepdims=True), 1e-9
            )
            shifts, centres = shifts - (lent - typical), centres + waves - typical
        if phases is not None:
            seen, wanted = _harmonics(phases), _harmonics((np.arange(SEASONS) + 0.5) / SEASONS)
        size = seen.shape[1]
        products, evidence, means, variances = (seen[:, :, None] * seen[:, None]).reshape(len(seen), -1), [], [], []
        for wander in WANDER:
            precision = information / (1 + wander**2 * information)
            plain = -(np.log1p(wander**2 * information) + precision * shifts**2).sum(axis=1) / 2
            gram, pull, fits = (precision @ products).reshape(-1, size, size), (precision * shifts) @ seen, []
            for wave, chance in WAVES.items() if size > 1 else [(0, 1)]:
                scale = np.array([10, *[wave] * (size - 1)])  # the level itself is all but free
                system = gram * np.outer(scale, scale) + np.eye(size)
                covariance = np.linalg.inv(system) * np.outer(scale, scale)
                fitted = (covariance @ pull[:, :, None])[:, :, 0]
                fit = np.log(chance) + ((pull * fitted).sum(axis=1) - np.linalg.slogdet(system)[1]) / 2
                fits.append((fit, fitted @ wanted.T, ((wanted @ covariance) * wanted).sum(axis=2)))
            logs, mean, variance = map(np.array, zip(*fits, strict=True))
            shares = softmax(logs, axis=0)[:, :, None]
            evidence.append(plain + np.logaddexp.reduce(logs, axis=0))
            means.append(centre := (shares * mean).sum(axis=0))
            unsure = (shares * (variance + (mean - centre) ** 2)).sum(axis=0) - padding / np.maximum(records, 1)[
                :, None
            ]
            variances.append((MARGIN * wander) ** 2 + unsure.clip(0))
        likelihoods, prior = np.stack(evidence, axis=1), WANDER_PRIOR if prior is None else prior
        for _ in range(POOLING):
            weights = softmax(likelihoods + np.log(prior), axis=1)
            prior = (weights.sum(axis=0) + PRIOR_RATES * prior) / (len(weights) + PRIOR_RATES)
        return cls(records, weights, centres[:, None] + np.stack(means, axis=1), np.stack(variances, axis=1))

    @property
    def waves(self) -> np.ndarray:
        """Each rate's log odds by season, about their mean."""
        means = (self.weights[:, :, None] * self.means).sum(axis=1)
        return means - means.mean(axis=1, keepdims=True)

    def at(self, phases: np.ndarray) -> "Expectation":
        """For a batch whose records lie at these points of the year. With none, it may be of any season."""
        seasons = self.means.shape[2]
        shares = np.bincount((phases * seasons).astype(int), minlength=seasons) if len(phases) else np.ones(seasons)
        means, variances = (values @ shares / shares.sum() for values in (self.means, self.variances))
        return Expectation(
            self.records.astype(float), self.weights, means, variances + (0 if len(phases) else self.means.var(axis=2))
        )


@dataclass(frozen=True)
class Expectation:
    records: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def rate(self) -> np.ndarray:
        return expit((self.weights * self.means).sum(axis=1))

    def move(self, rate: int, shift: float, records: float) -> None:
        """Take a new level for one rate, known from some records and perhaps from only one period."""
        self.means[rate] += shift
        self.variances[rate] += WANDER**2
        self.records[rate] = min(self.records[rate], records)

    def tail(self, hits: np.ndarray, totals: np.ndarray, side: np.ndarray | int) -> np.ndarray:
        """The chance of so many hits or more where `side` is 1, and of so few where it is -1.

        It compares the batch with as many baseline records as would be no surer of the rate than the wander allows.
        """
        means, hits = self.means * np.reshape(side, (-1, 1)), np.where(side > 0, hits, totals - hits)[:, None]
        usual, seen = expit(means), (hits + 0.5) / (totals[:, None] + 1)
        gap, divergence = logit(seen) - means, rel_entr(usual, seen) + rel_entr(1 - usual, 1 - seen)
        curvature = np.divide(2 * divergence, gap**2, usual * (1 - usual), where=np.abs(gap) > 1e-3)
        worth = 1 / (1 / np.maximum(self.records, 1e-9)[:, None] + self.variances * curvature)
        hits = (hits - 0.5).clip(0)
        tables = np.array(np.broadcast_arrays(hits, totals[:, None] - hits, usual * worth, (1 - usual) * worth))
        return (self.weights * ndtr(-z_scores(tables))).sum(axis=1)

    def limit(self, totals: np.ndarray, alpha: np.ndarray, side: int, min_effect: float) -> np.ndarray:
        """The nearest rate on one side that is both unlikely and large enough; NaN if none is."""
        near, far = expit(logit(self.rate) + side * np.log(min_effect)), np.full(len(totals), (1 + side) / 2)
        reachable = self.tail(far * totals, totals, side) <= alpha
        for _ in range(11):
            middle = np.sin((np.arcsin(np.sqrt(near)) + np.arcsin(np.sqrt(far))) / 2) ** 2
            unlikely = self.tail(middle * totals, totals, side) <= alpha
            near, far = np.where(unlikely, near, middle), np.where(unlikely, middle, far)
        return np.where(reachable, far, np.nan)


def _harmonics(phases: np.ndarray) -> np.ndarray:
    waves = [wave(2 * np.pi * order * phases) / order**1.5 for order in (1, 2, 3) for wave in (np.cos, np.sin)]
    return np.column_stack([np.ones(len(phases)), *waves])
