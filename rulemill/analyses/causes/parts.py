"""Columns that are parts of the target, or that fix it. They would be found first, and explain nothing.

A single limit on a measurement is never taken for one: that a product fails exactly below 2 bar is a finding.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulemill.analyses.causes.features import Feature, Flag, Scale, is_time
from rulemill.analyses.causes.kernels import CODES, NO_VALUE
from rulemill.analyses.causes.outcomes import Answers
from rulemill.data.conditions import Present, Word
from rulemill.data.records import Records

NEARLY_ALL = 0.98  # real records have a few slips
FEWEST_CASES = 10  # for a match to be no accident
FEWEST_OF_A_PART = 3
GLIMPSE, MOSTLY = 200, 0.9  # a column is passed over unless that many records mostly have one value
GRADED = 0.9  # of the errors of always guessing the commonest class; the cells of a measure blur its limits
RECORDS_PER_CELL = 10  # with fewer, a column would tell the class by chance
SAMPLE = 2_000  # records that a formula is fitted to
SAME_RANKS = 0.999  # the rank correlation of a column with the target in another unit
UNEXPLAINED = 0.01  # the most that rounding leaves of a formula, as a share of the target's spread


def name_of(feature: Feature) -> str:
    """Its column. Each event stands for itself."""
    if isinstance(feature, Flag) and isinstance(feature.holds, Present):
        return feature.holds.name
    return feature.columns[0]


def find(features: list[Feature], answers: Answers, records: Records) -> list[str]:
    """Their names. `features` are on single columns."""
    features = [feature for feature in features if _could_be_a_part(feature)]
    if answers.numbers is not None:
        columns = [feature.columns[0] for feature in features if isinstance(feature, Scale)]
        return _in_a_formula(columns, answers.numbers, records)
    given = np.flatnonzero(answers.given)
    labels = answers.labels[given]
    sizes = np.bincount(labels)
    kinds = [labels == label for label in np.flatnonzero(sizes) if label != sizes.argmax()]
    parts: list[Feature] = []
    if len(kinds) > 1:
        kinds.append(labels != sizes.argmax())
        parts += [feature for feature in features if _grades(feature.codes[given], labels)]
    for cases in kinds:
        parts += _marks(features, given[cases], given[~cases])
    return list(dict.fromkeys(map(name_of, parts)))


def _could_be_a_part(feature: Feature) -> bool:
    """A period, a word among numbers and a group of a taxonomy are no columns that someone worked out."""
    if not isinstance(feature, Flag):
        return not is_time(feature)
    is_group = isinstance(feature.holds, Present) and feature.holds.members
    return not is_group and not isinstance(feature.holds, Word)


def _marks(features: list[Feature], cases: np.ndarray, others: np.ndarray) -> list[Feature]:
    """Features that have one usual value outside a class, such as 0 or a blank, if every case departs from it in some.

    `cases` and `others` are rows.
    """
    marks = []
    marked = np.zeros(len(cases), bool)
    glimpse = others[:: 1 + len(others) // GLIMPSE]
    for feature in features:
        counts = np.bincount(feature.codes[glimpse], minlength=CODES)[:NO_VALUE]
        if counts.max() < MOSTLY * max(int(counts.sum()), 1) or (isinstance(feature, Scale) and feature.fixed):
            continue
        departs = (feature.codes != counts.argmax()) & (feature.codes != NO_VALUE)
        in_cases = np.count_nonzero(departs[cases])
        if in_cases >= max(FEWEST_OF_A_PART, NEARLY_ALL * (in_cases + np.count_nonzero(departs[others]))):
            marks.append(feature)
            marked |= departs[cases]
    return marks if len(cases) >= FEWEST_CASES and marked.mean() >= NEARLY_ALL else []


def _grades(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a feature tells every one of several classes, as a score does a grade (Goodman and Kruskal's lambda)."""
    classes = labels.max() + 1
    counts = np.bincount(codes * np.int64(classes) + labels, minlength=CODES * classes).reshape(CODES, classes)
    if len(labels) < RECORDS_PER_CELL * np.count_nonzero(counts.sum(axis=1)):
        return False
    told = np.bincount(counts.argmax(axis=1), counts.max(axis=1), minlength=classes)
    errors_without = len(labels) - counts.sum(axis=0).max()
    return bool(len(labels) - told.sum() <= (1 - GRADED) * errors_without) and len(told[told > 0]) > 2


def _in_a_formula(columns: list[str], numbers: np.ndarray, records: Records) -> list[str]:
    """The target in another unit; or the terms of a sum, or the factors of a product or ratio, that gives it."""
    rows = np.flatnonzero(~np.isnan(numbers))
    rows = rows[:: 1 + len(rows) // SAMPLE]
    if not columns or len(rows) < FEWEST_CASES:
        return []
    target = pd.Series(numbers[rows])
    measures = pd.DataFrame({name: records.numbers(name)[rows] for name in columns})
    measures = measures.loc[:, measures.nunique() > 1]
    with np.errstate(all="ignore"):
        agreement = measures.rank().fillna(len(rows) / 2).corrwith(target.rank()).abs()
        copies = list(agreement.index[agreement >= SAME_RANKS])
        measures = measures.drop(columns=copies)
        terms = [*_terms(measures, target), *_terms(np.log(measures), np.log(target))]
    return list(dict.fromkeys(copies + terms))


def _terms(measures: pd.DataFrame, target: pd.Series) -> Iterator[str]:
    """The columns that count in a least-squares fit, if it leaves nothing but rounding."""
    measures = measures.loc[:, np.isfinite(measures).mean() >= NEARLY_ALL]
    complete = np.isfinite(measures).all(axis=1) & np.isfinite(target)
    if measures.empty or complete.sum() < 3 * measures.shape[1] + FEWEST_CASES:
        return
    measures, target = measures[complete], target[complete]
    scores = ((measures - measures.mean()) / measures.std()).fillna(0)
    weights, *_ = np.linalg.lstsq(scores.to_numpy(), (target - target.mean()).to_numpy())
    left = (target - target.mean() - scores @ weights).std()
    spread = (target - target.median()).abs().mean()
    if left <= UNEXPLAINED * spread:
        yield from measures.columns[np.abs(weights) > max(left, 1e-6 * spread)]
