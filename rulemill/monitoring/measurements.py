"""What is usual for a column of measurements, by its ranks, so that skew and outliers do no harm.

Its centre and spread are watched as rates: the share of values above its median, and outside its usual range.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

FEWEST_VALUES = 20
USUAL_RANGE = (0.05, 0.95)  # as quantiles
MOST_TAIL_VALUES = 30  # that a tail is fitted to, which is at most a tenth of the values
FEWEST_TAIL_VALUES = 3
LEAST_EXCESS = 2  # an extreme value is at least this many times as far from the median as any in the baseline


@dataclass(frozen=True)
class Measurement:
    count: int
    median: float
    middle: float  # the value that the nearest to half of them are above; with ties it may not be the median
    lower: float  # of the usual range
    upper: float
    lowest: list[float]  # the tails, each from its far end
    highest: list[float]

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        """None if there are too few values."""
        values = np.sort(values[np.isfinite(values)])
        if len(values) < FEWEST_VALUES:
            return None
        distinct, counts = np.unique(values, return_counts=True)
        lower, upper = np.quantile(values, USUAL_RANGE, method="nearest").tolist()
        tail = min(MOST_TAIL_VALUES, len(values) // 10) + 1
        return cls(
            count=len(values),
            median=float(np.median(values)),
            middle=float(distinct[np.abs(np.cumsum(counts) - len(values) / 2).argmin()]),
            lower=lower,
            upper=upper,
            lowest=values[:tail].tolist(),
            highest=values[::-1][:tail].tolist(),
        )

    def fences(self, chance: float) -> tuple[float, float]:
        """A new value is below the first with at most this chance, and likewise above the second."""
        below = self._reach(self.median - np.array(self.lowest), chance)
        above = self._reach(np.array(self.highest) - self.median, chance)
        return self.median - below, self.median + above

    def _reach(self, distances: np.ndarray, chance: float) -> float:
        """From the largest distances to the median, taken for a Pareto tail (Hill 1975), which few tails outdo.

        If the k largest exceed the next, u, by logarithms that add up to s, a new one is beyond x with the chance
        k / count × (1 + log(x / u) / s) ** -k. That allows for how little k values tell of the tail.
        """
        distances = distances[distances > 0]
        if len(distances) < FEWEST_TAIL_VALUES:
            return np.inf
        k, start = len(distances) - 1, distances[-1]
        log_excess = np.log(distances / start).sum()
        with np.errstate(over="ignore"):
            reach = start * np.exp(log_excess * ((k / self.count / chance) ** (1 / k) - 1))
        return float(max(reach, LEAST_EXCESS * distances[0]))


def figure(value: float) -> str:
    return f"{value:,.6g}" if abs(value) < 1e6 else f"{value:,.0f}"


def describe(column: str, usual: Measurement, values: np.ndarray) -> str:
    """A batch's values beside the baseline's, in their own unit."""
    lower, median, upper = np.nanquantile(values, [USUAL_RANGE[0], 0.5, USUAL_RANGE[1]], method="nearest")
    return (
        f"In the latest batch the median of {column} is {figure(median)}, against {figure(usual.median)} in the "
        f"baseline, and nine in ten of its values are from {figure(lower)} to {figure(upper)}."
    )
