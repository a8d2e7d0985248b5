"""How well a classifier does, and whether that is better than guessing."""

from dataclasses import dataclass

import numpy as np

from rulemill.algorithms.dependence import FEWEST_CLUSTERS, SamplingClusters
from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.significance import fisher, two_by_two
from rulemill.algorithms.threads import Cancel

LEAST_GAIN = 0.02  # of balanced accuracy over guessing; with many records, even a useless gain is significant


@dataclass(frozen=True)
class Performance:
    confusion: np.ndarray  # a row per actual class, a column per predicted class
    p: float | None  # against predictions that are independent of the class; None if that cannot be tested

    @property
    def recall(self) -> np.ndarray:
        """The share of each class that is predicted right; NaN for a class without records."""
        records = self.confusion.sum(axis=1)
        return np.diag(self.confusion) / np.where(records > 0, records, np.nan)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have records."""
        return float(np.nanmean(self.recall))

    @property
    def guessing(self) -> float:
        """The best balanced accuracy that answering without looking can expect."""
        return 1 / int(np.count_nonzero(self.confusion.sum(axis=1)))

    def beats_guessing(self, alpha: float) -> bool | None:
        """Both significantly and by enough to matter. None if that cannot be tested."""
        if self.p is None:
            return None
        return self.p <= alpha and self.balanced_accuracy >= self.guessing + LEAST_GAIN


def assess(
    actual: np.ndarray, answers: np.ndarray, size: int, units: list[SamplingClusters], cancel: Cancel
) -> Performance:
    """Compare the actual and the predicted classes, which are numbered from 0 to `size` - 1.

    Each predicted class is tested like the rule "predicted c → actually c", by Fisher's test with the design effects of
    the sampling clusters in `units`. The least p-value gets Bonferroni's correction.
    """
    confusion = np.bincount(actual * size + answers, minlength=size**2).reshape(size, size)
    if any(clusters.count < FEWEST_CLUSTERS for clusters in units):
        return Performance(confusion=confusion, p=None)

    predicted_classes = np.flatnonzero(confusion.sum(axis=0))
    tables = two_by_two(
        both=np.diag(confusion)[predicted_classes],
        left=confusion.sum(axis=0)[predicted_classes],
        right=confusion.sum(axis=1)[predicted_classes],
        records=len(actual),
    )
    effects = np.ones(len(predicted_classes))
    for clusters in units:
        effects += _design_effects(actual, answers, predicted_classes, clusters, cancel) - 1
    least_p = float(fisher(tables / effects).min())
    tests = len(predicted_classes) if size > 2 else 1  # with two classes, the two tables are one
    return Performance(confusion=confusion, p=min(1.0, least_p * tests))


def _design_effects(
    actual: np.ndarray, predicted: np.ndarray, classes: np.ndarray, clusters: SamplingClusters, cancel: Cancel
) -> np.ndarray:
    """For each class c, that of the rule "predicted c → actually c" against the rule with no antecedent."""
    predicted_as = [bits.pack(predicted == label) for label in classes]
    actually = [bits.pack(actual == label) for label in classes]
    data = Bitsets(np.array(predicted_as + actually), len(actual))
    positions = np.arange(len(classes))
    antecedents = Sets.singles(positions)
    no_antecedents = Sets.of(lengths=np.zeros(len(classes), int), items=np.zeros(0, int))
    consequents = Sets.singles(len(classes) + positions)
    return clusters.design_effects(data, antecedents, no_antecedents, consequents, cancel)
