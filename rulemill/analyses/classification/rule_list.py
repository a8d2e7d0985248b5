"""A short ordered list of rules, in which the first that fits a record gives its class.

Fitted straight to a few hundred records, such a list learns their accidents. So a random forest, the teacher, is fitted
first, and the list learns to agree with it on many synthetic records, made by mixing real ones (Breiman and Shang,
"Born again trees", 1996).
"""

from dataclasses import dataclass

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence, holding_all
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.classification.list_search import ListSearch
from rulemill.analyses.classification.teacher import RARE, Teacher, fit_teacher

REAL_RECORDS = 12_000  # about the most that the teacher learns from
SYNTHETIC_RECORDS = 16_000  # which the teacher labels
MIXING = 0.25  # the share of a synthetic record's columns that come from a second real one
MOST_ITEMS = 1_000  # that conditions are chosen from


@dataclass(frozen=True)
class RuleList:
    """Each rule's items, and the class that it gives. The last rule, the default, has no conditions."""

    conditions: list[np.ndarray]
    classes: list[int]

    def first_match(self, data: Incidence) -> np.ndarray:
        """For each record, the position of the rule that classifies it."""
        matches = np.zeros(data.records, np.int32)
        for position in reversed(range(len(self.conditions))):  # so an earlier rule overwrites a later one
            matches[holding_all(data, self.conditions[position])] = position
        return matches


def telling_items(data: Incidence, labels: np.ndarray, allowed: np.ndarray, most: int) -> np.ndarray:
    """The allowed items that best tell some class from the rest, by their z-scores. They come in ascending order."""
    totals = data.counts()
    strength = np.zeros(data.size)
    for label in np.unique(labels):
        in_class = labels == label
        tables = two_by_two(
            both=data.select(in_class).counts(), left=totals, right=np.count_nonzero(in_class), records=data.records
        )
        strength = np.maximum(strength, np.abs(z_scores(tables)))
    varies = (totals > 0) & (totals < data.records)
    usable = np.flatnonzero(allowed & varies)
    strongest_first = usable[np.argsort(-strength[usable], kind="stable")]
    return np.sort(strongest_first[:most])


def even_sample(labels: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Whether each record is drawn. Only the classes that exceed an equal share of `size` are thinned."""
    counts = np.bincount(labels)
    equal_share = size / np.count_nonzero(counts)
    chance_by_class = equal_share / np.maximum(counts, 1)
    return random.random(len(labels)) < chance_by_class[labels]


def fit(
    data: Incidence,
    labels: np.ndarray,
    groups: np.ndarray,
    allowed: np.ndarray,
    costs: np.ndarray,
    limits: tuple[int, int],
    seed: int,
    cancel: Cancel,
) -> RuleList:
    """A list for records whose classes are `labels`. If nothing beats guessing, it only gives the commonest class.

    `groups` has each item's column, and `allowed` says whether it may be a condition. Every class counts alike however
    rare, times its entry in `costs`. `limits` are the most rules, and the most conditions in a rule.
    """
    most_rules, most_conditions = limits
    random = np.random.default_rng(seed)
    no_conditions = np.zeros(0, np.int64)
    guess = RuleList(conditions=[no_conditions], classes=[_commonest(labels)])

    drawn = even_sample(labels, REAL_RECORDS, random)
    data = data.select(drawn)
    labels = labels[drawn]
    items = telling_items(data, labels, allowed, MOST_ITEMS)
    if not len(items):
        return guess
    columns = groups[items]
    real = np.array([bits.unpack(row, data.records) for row in data.bitsets(items).words])
    teacher = fit_teacher(real, labels, costs, seed, cancel)
    if teacher is None:
        return guess

    synthetic = _mix_records(real, labels, columns, costs, random)
    taught = teacher.predict(synthetic)
    searches = [
        ListSearch(synthetic, taught, columns, most_conditions=most_conditions, default=default, cancel=cancel)
        for default in _default_classes(teacher, taught, columns)
    ]
    for search in searches:
        search.run(most_rules=most_rules - 1)  # the default is a rule too
    best = max(searches, key=ListSearch.agreement)
    conditions = [np.sort(items[rule.conditions]) for rule in best.rules]
    classes = [rule.label for rule in best.rules]
    return RuleList(conditions=[*conditions, no_conditions], classes=[*classes, best.default])


def _mix_records(
    real: np.ndarray, labels: np.ndarray, columns: np.ndarray, costs: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Synthetic records. Like `real`, they are indicators with a row per item and a column per record.

    Each copies a real record, drawn so that the classes count as in `fit`, and takes some of its columns from a donor.
    """
    class_sizes = np.bincount(labels, minlength=len(costs))
    weights = (costs / np.maximum(class_sizes, RARE))[labels]
    originals = random.choice(len(labels), SYNTHETIC_RECORDS, p=weights / weights.sum())
    donors = random.choice(len(labels), SYNTHETIC_RECORDS)
    synthetic = np.empty((len(real), SYNTHETIC_RECORDS), bool)
    for column in np.unique(columns):
        in_column = columns == column
        sources = np.where(random.random(SYNTHETIC_RECORDS) < MIXING, donors, originals)
        synthetic[in_column] = real[in_column].take(sources, axis=1)
    return synthetic


def _default_classes(teacher: Teacher, taught: np.ndarray, columns: np.ndarray) -> list[int]:
    """The classes worth trying for the last rule.

    One is the commonest. Where an item is alone in its column, no condition can say that it is absent, so the class of
    a record without any items is another.
    """
    defaults = [_commonest(taught)]
    _, items_per_column = np.unique(columns, return_counts=True)
    if (items_per_column == 1).any():
        empty_record = np.zeros((len(columns), 1), bool)
        class_of_empty = int(teacher.predict(empty_record)[0])
        if class_of_empty not in defaults:
            defaults.append(class_of_empty)
    return defaults


def _commonest(labels: np.ndarray) -> int:
    return int(np.bincount(labels).argmax())
