"""From causes to findings: each one's figures beside the others of its outcome."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from rulemill.analyses.causes import estimates, periods, strata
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
    def of(cls, chosen: np.ndarray, is_case: np.ndarray) -> "Counts":
        return cls(int(np.count_nonzero(chosen)), int(np.count_nonzero(chosen & is_case)))

    @property
    def rate(self) -> float:
        return self.cases / max(self.records, 1)


class LaterRecords(NamedTuple):
    verdict: str
    inside: Counts


class Doubt(NamedTuple):
    """A condition that does not stand within some other column, or within periods."""

    condition: Condition
    check: Check


@dataclass(frozen=True)
class Finding:
    cause: Cause
    group: Condition | None  # with `mining.per`
    overall: Counts  # of the records that have a target, in its group
    inside: Counts
    alone: Counts  # of those, the ones that no other finding of its outcome covers
    new_cases: int  # that no earlier one covers
    elsewhere: Counts  # the records that none covers
    rate: Estimate
    shift: Shift | None  # for a numeric target; its size is in the direction of the outcome
    later: LaterRecords | None
    doubt: Doubt | None
    seen: tuple[float, float] | None  # the times of its first and last record

    @property
    def conditions(self) -> list[Condition]:
        """By name, with a period last."""
        terms = sorted(self.cause.terms, key=lambda term: (term.is_period, term.condition.item))
        return [term.condition for term in terms]


def findings_of(
    causes: list[Cause], covering: Covering, labelled: np.ndarray, group: Condition | None, study: Study
) -> list[Finding]:
    """The figures are of the `labelled` records, with any that a known relation kept from the search."""
    timeline = study.timeline
    causes = _refitted(causes, covering)
    insides = [meeting(cause.terms, labelled) for cause in causes]

    def covered_by(chosen: Iterable[bool]) -> np.ndarray:
        return reduce(np.logical_or, compress(insides, chosen), np.zeros(len(labelled), bool))

    # Periods stay in the yardstick for the later records, or it might be empty.
    in_periods = covered_by(cause.has_period for cause in causes)
    findings = []
    for position, (cause, inside) in enumerate(zip(causes, insides, strict=True)):
        is_case = cause.outcome.cases
        in_rivals = covered_by(other is not cause and other.outcome is cause.outcome for other in causes)
        in_earlier = covered_by(other.outcome is cause.outcome for other in causes[:position])
        elsewhere = covering.question.records & ~inside & ~in_rivals
        counts, counts_elsewhere = Counts.of(inside, is_case), Counts.of(elsewhere, is_case)
        if not counts_elsewhere.records or counts.rate <= counts_elsewhere.rate:
            continue
        rate, shift = _estimates(cause, covering, inside, elsewhere)
        later = None
        if timeline:
            fitter = covering.fitter(cause.outcome, inside | elsewhere | in_periods)
            verdict, rests_on = periods.held_later(cause.terms, fitter, timeline)
            later = LaterRecords(verdict, Counts.of(rests_on, is_case))
        finding = Finding(
            cause=cause,
            group=group,
            overall=Counts.of(labelled, is_case),
            inside=counts,
            alone=Counts.of(inside & ~in_rivals, is_case),
            new_cases=Counts.of(inside & ~in_earlier, is_case).cases,
            elsewhere=counts_elsewhere,
            rate=rate,
            shift=shift,
            later=later,
            doubt=_doubt(cause, labelled, study),
            seen=timeline.span(inside) if timeline else None,
        )
        findings.append(finding)
    return findings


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


def _estimates(
    cause: Cause, covering: Covering, inside: np.ndarray, elsewhere: np.ndarray
) -> tuple[Estimate, Shift | None]:
    outcome = cause.outcome
    design_effect = covering.dependence.design_effect(inside, inside | elsewhere, outcome.values)
    allowance = estimates.optimism(cause.z, cause.price, covering.standard.alpha, sum(map(_fitted, cause.terms)))
    counts = Counts.of(inside, outcome.cases)
    rate = estimates.rate(counts.cases, counts.records, design_effect, allowance)
    if outcome.numbers is None:
        return rate, None
    signed = outcome.sign * outcome.numbers
    return rate, estimates.shift(signed[inside], signed[elsewhere], design_effect, allowance)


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
