"""Comparing a subgroup with the other records of its own strata (Mantel and Haenszel, 1959)."""

from typing import NamedTuple

import numpy as np

REVERSED_Z = -2.5  # it is tried in several columns, so this is stricter than the usual -2


class StrataSums(NamedTuple):
    """The last axis of each is the strata. There may be others before it, for many subgroups at once."""

    records: np.ndarray
    covered: np.ndarray  # the records inside the subgroup
    total: np.ndarray  # the sum of the outcomes
    cases: np.ndarray  # that inside the subgroup
    squares: np.ndarray  # the sum of the squared outcomes

    def pooled(self) -> StrataSums:
        """As one stratum."""
        return StrataSums(*(sums.sum(axis=-1, keepdims=True) for sums in self))


class Within(NamedTuple):
    difference: np.ndarray  # the mean outcome inside less that outside, averaged over the strata; 0 if none has both
    error: np.ndarray  # its standard error if there is no effect
    weight: np.ndarray  # Σ n₁n₀ / n, which says how much there is to compare

    @property
    def z(self) -> np.ndarray:
        return _divide(self.difference, self.error)


def within(sums: StrataSums) -> Within:
    weights = _divide(sums.covered * (sums.records - sums.covered), sums.records)
    score = sums.cases - sums.covered * _divide(sums.total, sums.records)
    spread = _divide(sums.squares - sums.total * _divide(sums.total, sums.records), sums.records - 1)
    weight = weights.sum(axis=-1)
    error = np.sqrt((weights * spread.clip(min=0)).sum(axis=-1))
    return Within(_divide(score.sum(axis=-1), weight), _divide(error, weight), weight)


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """0 where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator > 0)
