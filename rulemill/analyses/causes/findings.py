"""From causes to findings: each one's figures beside the others of its outcome."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from rulemill.analyses.causes import additive, estimates, gradient, periods, strata
from rulemill.analyses.causes.covering import Cause, Covering
from rulemill.analyses.causes.estimates import Estimate, Shift
from rulemill.analyses.causes.features import Categories, Scale
from rulemill.analyses.causes.strata import Check
from rulemill.analyses.causes.study import Study
from rulemill.analyses.causes.terms import Term, meeting, others
from rulemill.data.conditions import Condition, Range


class Counts(NamedTuple):
    records: int
    cases: int

    @classmethod
    def of(cls, chosen: np.ndarray, is_case: np.ndarray) -> Counts:
        return cls(int(np.count_nonzero(chosen)), int(np.count_nonzero(chosen & is_case)))

    @property
    def rate(self) -> float:
        return self.cases / max(self.records, 1)


class LaterRecords(NamedTuple):
    verdict: str
    inside: Counts


class Numbers(NamedTuple):
    """For a numeric target."""

    inside: float  # its typical value
    elsewhere: float
    shift: Shift  # in the direction of the outcome
    is_net: bool  # of other findings


class Doubt(NamedTuple):
    """A condition that does not stand within some other column, or within periods."""

    condition: Condition
    check: Check


@dataclass(frozen=True)
class Finding:
    cause: Cause
    target: str
    group: Condition | None  # with `mining.per`
    overall: Counts  # of the records that have a target, in its group
    inside: Counts
    alone: Counts  # of those, the ones that no other finding of its outcome covers
    new_cases: int  # that no earlier one covers
    cost: float | None  # of its cases, if they are defects and the findings rank by cost
    elsewhere: Counts  # the records that none covers; for a number, all that it does not cover
    rate: Estimate
    numbers: Numbers | None
    steps: list[tuple[gradient.Step, Counts]]
    later: LaterRecords | None
    doubt: Doubt | None
    seen: tuple[float, float] | None  # the times of its first and last record

    @property
    def conditions(self) -> list[Condition]:
        """By name, with a period last."""
        terms = sorted(self.cause.terms, key=lambda term: (term.is_period, term.condition.item))
        return [term.condition for term in terms]

    @property
    def antecedent(self) -> list[Condition]:
        return [self.group, *self.conditions] if self.group else self.conditions


def findings_of(
    causes: list[Cause], covering: Covering, labelled: np.ndarray, group: Condition | None, study: Study
) -> list[Finding]:
    """The figures are of the `labelled` records, with any that a known relation kept from the search."""
    causes = _refitted(causes, covering)
    if study.ranks_by_cost:  # so that `new_cases` follows the order in which they are shown
        causes = sorted(causes, key=lambda cause: -Counts.of(meeting(cause.terms, labelled), cause.outcome.cases).cases)
    listed = _Listed(causes, covering, labelled, study)
    return [finding for position in range(len(causes)) if (finding := listed.finding(position, group))]


@dataclass(frozen=True)
class _Listed:
    """The causes of one question."""

    causes: list[Cause]
    covering: Covering
    labelled: np.ndarray
    study: Study

    def finding(self, position: int, group: Condition | None) -> Finding | None:
        """None if, beside all the others, it is no worse than elsewhere."""
        cause, inside = self.causes[position], self._insides[position]
        outcome, timeline = cause.outcome, self.study.timeline
        in_rivals = self._covered_by(other is not cause and outcome.numbers is None for other in self.causes)
        in_earlier = self._covered_by(other.outcome.sign == outcome.sign for other in self.causes[:position])
        elsewhere = self.covering.question.records & ~inside & ~in_rivals
        counts, counts_elsewhere = Counts.of(inside, outcome.cases), Counts.of(elsewhere, outcome.cases)
        if not counts_elsewhere.records or counts.rate <= counts_elsewhere.rate:
            return None

        fitter = self.covering.fitter(outcome, inside | elsewhere)
        design_effect = fitter.compare(inside).design_effect
        alpha = self.covering.standard.alpha
        allowance = estimates.optimism(cause.z, cause.price, alpha, fitted=sum(map(_fitted, cause.terms)))
        numbers, steps = None, []
        if outcome.numbers is None:
            steps = gradient.further_steps(cause.terms, fitter, inside, elsewhere)
        else:
            net = outcome.sign * self._net_numbers[position]
            shift = estimates.shift(net[inside], net[elsewhere], design_effect, allowance)
            if shift.observed <= 0:
                return None
            (here, _), (there, _) = estimates.typical(outcome.numbers[inside], outcome.numbers[elsewhere])
            numbers = Numbers(here, there, shift, is_net=len(self.causes) > 1)
        return Finding(
            cause=cause,
            target=self.study.target.column,
            group=group,
            overall=Counts.of(self.labelled, outcome.cases),
            inside=counts,
            alone=Counts.of(inside & ~in_rivals, outcome.cases),
            new_cases=Counts.of(inside & ~in_earlier, outcome.cases).cases,
            cost=self._cost(counts.cases),
            elsewhere=counts_elsewhere,
            rate=estimates.rate(counts.cases, counts.records, design_effect, allowance),
            numbers=numbers,
            steps=[(step, Counts.of(step.records, outcome.cases)) for step in steps],
            later=self._later(cause, inside | elsewhere),
            doubt=_doubt(cause, self.labelled, self.study),
            seen=timeline.span(inside) if timeline else None,
        )

    def _cost(self, cases: int) -> float | None:
        if self.study.ranks_by_cost and self.covering.question.is_about_defects:
            return cases * (self.study.target.cost or 1)
        return None

    @cached_property
    def _insides(self) -> list[np.ndarray]:
        return [meeting(cause.terms, self.labelled) for cause in self.causes]

    @cached_property
    def _net_numbers(self) -> list[np.ndarray]:
        numbers = self.study.answers.numbers
        return [] if numbers is None else additive.net_of_the_others(numbers, self._insides, self.labelled)

    def _covered_by(self, chosen: Iterable[bool]) -> np.ndarray:
        return reduce(np.logical_or, compress(self._insides, chosen), np.zeros(len(self.labelled), bool))

    def _later(self, cause: Cause, compared: np.ndarray) -> LaterRecords | None:
        """The records of other findings' periods stay in the comparison, or there might be none that is later."""
        if not self.study.timeline:
            return None
        fitter = self.covering.fitter(cause.outcome, compared | self._covered_by(c.has_period for c in self.causes))
        verdict, rests_on = periods.held_later(cause.terms, fitter, self.study.timeline)
        return LaterRecords(verdict, Counts.of(rests_on, cause.outcome.cases))


def _doubt(cause: Cause, labelled: np.ndarray, study: Study) -> Doubt | None:
    """The gravest. Where a period is already named, time has nothing to add."""
    named = [*cause.terms, cause.coincides] if cause.coincides else cause.terms
    used = {column for term in named for column in term.condition.columns}
    doubts = []
    for term in cause.terms:
        among = meeting(others(cause.terms, term), labelled)
        for layers in study.strata:
            if layers.column not in used:
                doubts.append(Doubt(term.condition, strata.check(term.holds, among, cause.outcome.values, layers)))
    return min((doubt for doubt in doubts if doubt.check.verdict), key=lambda doubt: doubt.check.gravity, default=None)


def _refitted(causes: list[Cause], covering: Covering) -> list[Cause]:
    """Each one's limits are placed again without the records of the others, which had blurred them."""
    if len(causes) < 2:
        return causes
    records = covering.question.records
    refitted = list(causes)
    for position, cause in enumerate(causes):
        in_rivals = np.logical_or.reduce([meeting(other.terms, records) for other in refitted if other is not cause])
        inside = meeting(cause.terms, records)
        if 2 * np.count_nonzero(inside & ~in_rivals) > np.count_nonzero(inside):
            fitter = covering.fitter(cause.outcome, records & ~in_rivals)
            refitted[position] = replace(cause, terms=fitter.placed(cause.terms))
    return refitted


def _fitted(term: Term) -> int:
    """The number of limits, or of sets, that were chosen from many."""
    feature, condition = term.cut.feature, term.condition
    if isinstance(feature, Scale) and isinstance(condition, Range) and feature.size > 2:
        return (condition.lower > -math.inf) + (condition.upper < math.inf)
    return isinstance(feature, Categories) and feature.size > 2
