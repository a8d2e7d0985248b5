"""The random forest that a rule list learns to agree with. It is tuned and judged on its out-of-bag predictions."""

from dataclasses import dataclass

import numpy as np

from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.classification.forest import Forest, fit_forest

RARE = 10  # a class with fewer records weighs no more than one with this many
TREES = 60
LEAF_SIZES = (20, 5, 1)  # the fewest records in a leaf, from the smoothest forest to the deepest
DEEPER_GAIN = 1.01  # the factor by which a deeper forest must raise the score
RARITY_POWERS = (1, 0.5)  # a deep forest is overconfident, so the full correction for rarity may overshoot
GUESSING_Z = 2.5  # standard errors by which the score must exceed that of guessing
NEARLY_PERFECT = 0.9  # a share of the highest possible score that is enough, however few the records
STANDS_OUT_Z = 4  # the z-score above which a single class is clearly recognised


@dataclass(frozen=True)
class Teacher:
    forest: Forest
    classes: np.ndarray  # the label of each of the forest's classes
    vote_weights: np.ndarray  # for each of the forest's classes, from its cost and its rarity

    def predict(self, indicators: np.ndarray) -> np.ndarray:
        """The class of each record. `indicators` has a row per item and a column per record."""
        votes = self.forest.votes(indicators)
        return self.classes[(votes * self.vote_weights).argmax(axis=1)]

    def out_of_bag(self) -> np.ndarray:
        """For each training record, the position among the forest's classes that the trees without it predict."""
        return (self.forest.out_of_bag_votes * self.vote_weights).argmax(axis=1)


def fit_teacher(
    indicators: np.ndarray, labels: np.ndarray, costs: np.ndarray, seed: int, cancel: Cancel
) -> Teacher | None:
    """The forest with the best score, or None if it does not beat guessing. `indicators` has a row per item.

    The score is a weighted count of the right predictions, in which each class can earn its cost.
    """
    classes, actual, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    floored_sizes = np.maximum(class_sizes, RARE)
    record_weights = costs[classes] / floored_sizes  # of one record of each class

    def score(teacher: Teacher) -> float:
        right = teacher.out_of_bag() == actual
        return record_weights[actual[right]].sum()

    best = None
    best_score = 0.0
    for leaf_size in LEAF_SIZES:
        cancel.check()
        forest = fit_forest(indicators, actual, TREES, leaf_size, seed)
        weightings = [Teacher(forest, classes, costs[classes] / floored_sizes**power) for power in RARITY_POWERS]
        teacher = max(weightings, key=score)
        teacher_score = score(teacher)
        if teacher_score <= DEEPER_GAIN * best_score:
            break
        best = teacher
        best_score = teacher_score

    if best is None:
        return None
    if best_score > _score_to_beat(record_weights, class_sizes):
        return best
    # Classes that look alike do worse than chance out of bag, which must not hide one that stands out.
    return best if _a_class_stands_out(best.out_of_bag(), actual, class_sizes) else None


def _score_to_beat(record_weights: np.ndarray, class_sizes: np.ndarray) -> float:
    """The most that guessing can expect, plus some standard errors; but never more than a nearly perfect score."""
    class_totals = record_weights * class_sizes
    standard_error = np.sqrt((record_weights**2 * class_sizes).sum() / len(class_sizes))
    return min(class_totals.max() + GUESSING_Z * standard_error, NEARLY_PERFECT * class_totals.sum())


def _a_class_stands_out(predicted: np.ndarray, actual: np.ndarray, class_sizes: np.ndarray) -> bool:
    """Whether the predictions of some class are right far more often than by chance, and on enough records."""
    right = np.bincount(predicted[predicted == actual], minlength=len(class_sizes))
    predictions = np.bincount(predicted, minlength=len(class_sizes))
    z = z_scores(two_by_two(both=right, left=predictions, right=class_sizes, records=len(actual)))
    return bool((z[right >= RARE] > STANDS_OUT_Z).any())
