"""Ranking the columns by the best condition on each, beside what the best condition on a column of noise would score.

A condition is tried on all the records. A column that a finding uses is also tried among the records that meet the
finding's other conditions, so that one which matters only together with others is seen too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import entr, ndtri_exp

from rulemill.algorithms.threads import parallel_map
from rulemill.analyses.causes import kernels, parts
from rulemill.analyses.causes.beam import totals_of
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Feature, Scale
from rulemill.analyses.causes.outcomes import Answers
from rulemill.analyses.causes.study import Study
from rulemill.data.conditions import Condition, Present
from rulemill.data.dataset import Dataset

SAMPLE = 100_000  # records
MOST_CLASSES = 20  # the commonest are taken


@dataclass(frozen=True)
class Driver:
    """A row of the table `drivers`."""

    column: str
    score: float
    noise: float
    design_effect: float
    together_with: list[str]

    @property
    def standing(self) -> float:
        """Above 0, its lead over noise. Below 0, the share of the way to that level that it falls short by."""
        return self.score - self.noise if self.score > self.noise else self.score / self.noise - 1


class _Trial(NamedTuple):
    feature: Feature
    among: np.ndarray  # whether it is tried on each record
    others: list[Condition]  # which those records meet


class _Cut(NamedTuple):
    """The best condition of a trial, for one outcome."""

    evidence: float
    price: float
    chosen: np.ndarray  # whether it takes each code
    outcome: np.ndarray


def rank(
    study: Study, features: list[Feature], findings: list[list[Condition]], random: np.random.Generator
) -> list[Driver]:
    """The most telling first."""
    dataset, answers = study.dataset, study.answers
    rows = np.flatnonzero(answers.given)
    if len(rows) > SAMPLE:
        rows = np.sort(random.choice(rows, SAMPLE, replace=False))
    features = [replace(feature, codes=feature.codes[rows]) for feature in features]
    outcomes, uncertainty = _outcomes(answers, rows)
    if not features or not uncertainty:
        return []
    # A subgroup that is high in one of two outcomes is low in the other, and the price of a cut counts both.
    comparisons = len(features) * (len(outcomes) if len(outcomes) > 2 else 1)
    scorer = _Scorer(outcomes, uncertainty, _among(study.dependence, rows), study.settings.alpha / comparisons)

    trials = [_Trial(feature, np.ones(len(rows), bool), others=[]) for feature in features]
    trials += _within_findings(dataset, features, findings, rows)
    by_trial = parallel_map(partial(scorer.drivers, dataset), trials)
    best: dict[str, Driver] = {}
    for driver in sorted((driver for drivers in by_trial for driver in drivers), key=lambda driver: -driver.standing):
        best.setdefault(driver.column, driver)
    return list(best.values())


@dataclass(frozen=True)
class _Scorer:
    outcomes: list[np.ndarray]
    uncertainty: float  # the evidence of knowing every record's answer
    dependence: Dependence
    alpha: float  # for one feature and one outcome

    def drivers(self, dataset: Dataset, trial: _Trial) -> list[Driver]:
        """One for each column of the trial's feature."""
        dataset.cancel.check()
        feature = trial.feature
        rows = np.flatnonzero(trial.among)
        cuts = [_best_cut(feature, rows, outcome) for outcome in self.outcomes]
        cut = max(cuts, key=lambda cut: (cut.evidence > 0, cut.evidence - cut.price))
        inside = cut.chosen[feature.codes]
        design_effect = self.dependence.design_effect(inside, trial.among, cut.outcome)
        # Twice the evidence of a chance cut is about the square of a normal score, times the design effect.
        critical_z = ndtri_exp(math.log(min(self.alpha, 0.25)) - cut.price)
        noise = design_effect * critical_z**2 / 2

        names = _names(feature)
        involved = [*names, *(name for other in trial.others for name in _names_in(other))]
        return [
            Driver(
                column=name,
                score=float(np.clip(cut.evidence / self.uncertainty, 0, 1)),
                noise=min(noise / self.uncertainty, 1.0),
                design_effect=design_effect,
                together_with=[other for other in dict.fromkeys(involved) if other != name],
            )
            for name in names
        ]


def _best_cut(feature: Feature, rows: np.ndarray, outcome: np.ndarray) -> _Cut:
    sizes = np.array([feature.size])
    ordered = np.array([isinstance(feature, Scale)])
    values = outcome[rows].astype(float)  # as the search passes them, so that the kernel is compiled once
    [evidence], [price], [chosen] = kernels.best_cuts(
        feature.codes[None], sizes, ordered, np.ones(1), rows, values, totals_of(values)
    )
    return _Cut(evidence, price, chosen, outcome)


def _outcomes(answers: Answers, rows: np.ndarray) -> tuple[list[np.ndarray], float]:
    """Each class, and a number's ranks from either end; and the evidence of knowing every record's answer."""
    labels = answers.labels[rows]
    sizes = np.bincount(labels[labels >= 0])
    commonest = np.argsort(-sizes, kind="stable")[:MOST_CLASSES]
    outcomes = [labels == label for label in commonest]
    if answers.numbers is None:
        return outcomes, len(rows) * entr(sizes / len(rows)).sum()

    numbers = answers.numbers[rows]
    present = ~np.isnan(numbers)
    _, positions, ties = np.unique(numbers[present], return_inverse=True, return_counts=True)
    ranks = np.full(len(rows), 0.5)  # a word among the numbers is neither high nor low
    ranks[present] = (np.cumsum(ties) - ties / 2)[positions] / present.sum()
    # The evidence of a cut is about n R² / 2.
    return [*outcomes, ranks, 1 - ranks], len(rows) / 2


def _among(dependence: Dependence, rows: np.ndarray) -> Dependence:
    positions = None if dependence.order is None else np.argsort(dependence.order, kind="stable")[rows]
    return Dependence.of(positions, None if dependence.groups is None else dependence.groups[rows])


def _within_findings(
    dataset: Dataset, features: list[Feature], findings: list[list[Condition]], rows: np.ndarray
) -> Iterator[_Trial]:
    for finding in findings:
        if len(finding) == 1:
            continue
        holds = {condition: _holders(dataset, condition)[rows] for condition in finding}
        for condition in finding:
            others = [other for other in finding if other != condition]
            among = np.all([holds[other] for other in others], axis=0)
            if among.any():
                names = _names_in(condition)
                yield from (_Trial(feature, among, others) for feature in features if _names(feature) == names)


def _holders(dataset: Dataset, condition: Condition) -> np.ndarray:
    if not isinstance(condition, Present):
        return condition.holds(dataset.records)
    [item] = dataset.vocabulary.numbers([condition.name])
    return dataset.incidence.holding(dataset.vocabulary.only(item)) != condition.negated


def _names(feature: Feature) -> tuple[str, ...]:
    return feature.columns if isinstance(feature, Scale) else (parts.name_of(feature),)


def _names_in(condition: Condition) -> tuple[str, ...]:
    return (condition.name,) if isinstance(condition, Present) else condition.columns
