"""The profile grader, and how well any grader does."""

from dataclasses import dataclass

import numpy as np

from rulemill.algorithms.dependence import FEWEST_CLUSTERS, SamplingClusters
from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.significance import fisher, two_by_two
from rulemill.algorithms.threads import Cancel

LEAST_GAIN = 0.02  # of balanced accuracy over guessing


@dataclass(frozen=True)
class Performance:
    confusion: np.ndarray  # a row per actual class, a column per answer
    p: float | None  # against answers that are independent of the class; None if that cannot be tested

    @property
    def recall(self) -> np.ndarray:
        """NaN for a class without records."""
        records = self.confusion.sum(axis=1)
        return np.diag(self.confusion) / np.where(records > 0, records, np.nan)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def guessing(self) -> float:
        """The best balanced accuracy that answering without looking can expect."""
        return 1 / int(np.count_nonzero(self.confusion.sum(axis=1)))

    def beats_guessing(self, alpha: float) -> bool | None:
        return None if self.p is None else self.p <= alpha and self.balanced_accuracy >= self.guessing + LEAST_GAIN


def assess(
    actual: np.ndarray, answers: np.ndarray, size: int, units: list[SamplingClusters], cancel: Cancel
) -> Performance:
    """Each answer is tested as a rule that concludes its class, and the best p is corrected for their number."""
    confusion = np.bincount(actual * size + answers, minlength=size**2).reshape(size, size)
    if any(kind.count < FEWEST_CLUSTERS for kind in units):
        return Performance(confusion, None)
    given = np.flatnonzero(confusion.sum(axis=0))
    hits, answered, cases = (np.diag(confusion)[given], confusion.sum(axis=0)[given], confusion.sum(axis=1)[given])
    tables = two_by_two(hits, answered, cases, len(actual))
    effects, places = np.ones(len(given)), np.arange(len(given))
    for kind in units:
        data = Bitsets(
            np.array([bits.pack(side == label) for side in (answers, actual) for label in given]), len(actual)
        )
        sides = Sets.singles(places), Sets.of(0 * places, places[:0]), Sets.singles(places + len(given))
        effects += kind.design_effects(data, *sides, cancel) - 1
    tests = len(given) if size > 2 else 1  # with two classes, the two tables are one
    return Performance(confusion, min(1.0, float(fisher(tables / effects).min()) * tests))
