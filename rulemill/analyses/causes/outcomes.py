"""What is to be explained: each class of the target, or for a number, that it is high or low."""

from dataclasses import dataclass, replace

import numpy as np

from rulemill.algorithms.mining import incidence
from rulemill.config.analysis import Side, Target
from rulemill.data import conditions, encoding
from rulemill.data.conditions import Condition, Measure, Range
from rulemill.data.dataset import Dataset
from rulemill.errors import ConfigError

USUAL_QUOTA = 2  # findings for the best class


@dataclass(frozen=True)
class Outcome:
    """The arrays have an entry per record."""

    conclusion: Condition
    cases: np.ndarray  # whether a record meets the conclusion
    values: np.ndarray  # what the search raises, from 0 to 1: the cases themselves, or a number's ranks
    numbers: np.ndarray | None = None  # of a numeric target
    sign: int = 1  # -1 where its low values are to be explained

    @property
    def consequent(self) -> str:
        return self.conclusion.item if self.numbers is None else self.conclusion.columns[0]


@dataclass(frozen=True)
class Question:
    """A class, or both sides of a number, the low one first."""

    outcomes: list[Outcome]
    records: np.ndarray  # whether each has an answer
    quota: int  # of findings
    is_about_defects: bool = False


@dataclass(frozen=True)
class Answers:
    """Each record's class as a position in `classes`, or -1; and its number, if the target is taken as one."""

    classes: list[int]  # items
    labels: np.ndarray
    numbers: np.ndarray | None

    @classmethod
    def of(cls, dataset: Dataset, target: Target, binned: bool) -> Answers:
        """A number has classes only where the config bins it, or names some. A word among numbers is always one."""
        vocabulary = dataset.vocabulary
        is_class = vocabulary.of_column(target.column)
        numbers = None
        if dataset.columns[target.column]["type"] == "number" and not (binned or target.adverse or target.best):
            numbers = dataset.records.numbers(target.column)
            is_class = is_class & vocabulary.of_kind("state")
        classes = np.flatnonzero(is_class)
        labels = np.full(len(dataset.records), -1)
        if len(classes):
            held = encoding.encode(vocabulary.items.iloc[classes].reset_index(drop=True), dataset.records)
            labels = incidence.labels(held, np.arange(len(classes)))
        return cls(classes.tolist(), labels, numbers)

    @property
    def given(self) -> np.ndarray:
        has_class = self.labels >= 0
        return has_class if self.numbers is None else has_class | ~np.isnan(self.numbers)

    @property
    def are_sorted(self) -> bool:
        """Whether the numbers only rise or only fall, or each class has its records in one run."""
        if self.numbers is not None:
            steps = np.diff(self.numbers[~np.isnan(self.numbers)])
            return bool((steps >= 0).all() or (steps <= 0).all())
        return bool(np.count_nonzero(np.diff(self.labels[self.labels >= 0])) < len(self.classes))


def questions(dataset: Dataset, answers: Answers, target: Target, side: Side, count: int) -> list[Question]:
    """In the order of their findings. `side` is what the config lets a rule conclude."""
    vocabulary = dataset.vocabulary
    permitted = vocabulary.permitted(side, "consequent")
    adverse = [vocabulary.class_item(target.column, value, ("target", "adverse")) for value in target.adverse]
    best = vocabulary.class_item(target.column, target.best, ("target", "best")) if target.best else None
    given = answers.given
    sizes = dict(
        zip(answers.classes, np.bincount(answers.labels + 1, minlength=len(answers.classes) + 1)[1:], strict=True)
    )

    classes = [item for item in answers.classes if permitted[item]]
    classes.sort(key=lambda item: (item not in adverse, item == best, sizes[item]))
    if answers.numbers is None and len(answers.classes) == 2:
        classes = classes[:1]  # the findings of the other would be their mirror images
    elif len(classes) > 1:
        # A majority class is what is left where no cause applies.
        classes = [item for item in classes if 2 * sizes[item] <= given.sum() or item in (*adverse, best)]

    if target.cost and answers.numbers is not None:
        message = f"is that of a case, but {target.column} is a number. Give it `bins`, and name the `adverse` ones."
        raise ConfigError(message, ("target", "cost"))
    asked = []
    if answers.numbers is not None and permitted[vocabulary.of_column(target.column)].any():
        asked.append(_about_a_number(target.column, answers.numbers, count))
    for item in classes:
        cases = answers.labels == answers.classes.index(item)
        outcome = Outcome(conditions.of_item(vocabulary.items.iloc[item]), cases, values=cases)
        quota = USUAL_QUOTA if item == best and len(classes) > 1 else count
        asked.append(Question([outcome], given, quota, is_about_defects=item in adverse if adverse else item != best))
    return asked


def ranked_apart(sides: list[Outcome], inside: np.ndarray, among: np.ndarray) -> list[Outcome]:
    """A number's two sides, with a subgroup's records and the others each ranked among themselves.

    That takes out the subgroup's effect, whether it shifts the values or stretches them.
    """
    low, high = sides
    ranks = np.zeros(len(among))
    for stratum in (among & inside, among & ~inside):
        _, positions, ties = np.unique(high.values[stratum], return_inverse=True, return_counts=True)
        ranks[stratum] = (np.cumsum(ties) - ties / 2)[positions] / len(positions)
    return [replace(low, values=1 - ranks), replace(high, values=ranks)]


def _about_a_number(column: str, numbers: np.ndarray, quota: int) -> Question:
    """Ranks make the search robust to outliers. The cases are the records on one side of the mean rank."""
    present = ~np.isnan(numbers)
    distinct, positions, ties = np.unique(numbers[present], return_inverse=True, return_counts=True)
    midranks = np.cumsum(ties) - ties / 2
    scaled = (midranks - midranks[0]) / (midranks[-1] - midranks[0])
    ranks = np.zeros(len(numbers))
    ranks[present] = scaled[positions]

    middle = float(distinct[np.searchsorted(scaled, ranks[present].mean(), side="right")])
    high = Range(Measure(column), lower=middle)
    low = Range(Measure(column), upper=middle)
    outcomes = [
        Outcome(low, low.contains(numbers), 1 - ranks, numbers, sign=-1),
        Outcome(high, high.contains(numbers), ranks, numbers, sign=1),
    ]
    return Question(outcomes, present, quota)
