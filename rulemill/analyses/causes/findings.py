"""From causes to findings: each one's figures beside the others of its outcome."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulemill.analyses.causes import estimates, periods
from rulemill.analyses.causes.covering import Cause, Covering
from rulemill.analyses.causes.estimates import Estimate, Shift
from rulemill.analyses.causes.features import Categories, Scale
from rulemill.analyses.causes.terms import Term, meeting
from rulemill.data.conditions import Condition, Range


@dataclass(frozen=True)
class Timeline:
    """The arrays have an entry per record."""

    order: np.ndarray
    later: np.ndarray
    times: np.ndarray | None  # NaN if it is undated; None where the order is the file's


@dataclass(frozen=True)
class LaterRecords:
    verdict: str
    covered: int
    cases: int


@dataclass(frozen=True)
class Finding:
    cause: Cause
    group: Condition | None  # with `mining.per`
    records: int  # that have a target, in its group
    all_cases: int
    covered: int
    cases: int
    new_cases: int  # that no earlier finding covers
    rate_elsewhere: float  # among the records that no finding of its outcome covers
    rate: Estimate
    shift: Shift | None  # for a numeric target; its size is in the direction of the outcome
    later: LaterRecords | None
    seen: tuple[float, float] | None  # the times of its first and last record

    @property
    def conditions(self) -> list[Condition]:
        """By name, with a period last."""
        terms = sorted(self.cause.terms, key=lambda term: (term.is_period, term.condition.item))
        return [term.condition for term in terms]


def findings_of(
    causes: list[Cause], covering: Covering, labelled: np.ndarray, group: Condition | None, timeline: Timeline | None
) -> list[Finding]:
    """The figures are of the `labelled` records, with any that a known relation kept from the search."""
    causes = _refitted(causes, covering)
    insides = [meeting(cause.terms, labelled) for cause in causes]
    in_periods = np.zeros(len(labelled), bool)  # they stay in the yardstick for later records, or it might be empty
    for cause, inside in zip(causes, insides, strict=True):
        if any(term.is_period for term in cause.terms):
            in_periods |= inside
    findings = []
    explained = np.zeros(len(labelled), bool)
    for cause, inside in zip(causes, insides, strict=True):
        alike = [other for rival, other in zip(causes, insides, strict=True) if rival.outcome is cause.outcome]
        elsewhere = covering.question.records & ~np.logical_or.reduce(alike)
        is_case = cause.outcome.cases
        if not elsewhere.any() or not inside.any() or is_case[inside].mean() <= is_case[elsewhere].mean():
            continue
        design_effect = covering.dependence.design_effect(inside, inside | elsewhere, cause.outcome.values)
        allowance = estimates.optimism(cause.z, cause.price, covering.standard.alpha, sum(map(_fitted, cause.terms)))
        covered, cases = _count(inside), _count(inside & is_case)
        shift = None
        if cause.outcome.numbers is not None:
            signed = cause.outcome.sign * cause.outcome.numbers
            shift = estimates.shift(signed[inside], signed[elsewhere], design_effect, allowance)
        later = seen = None
        if timeline:
            fitter = covering.fitter(cause.outcome, inside | elsewhere | in_periods)
            verdict, rests_on = periods.held_later(cause.terms, fitter, timeline.later, timeline.times)
            later = LaterRecords(verdict, _count(rests_on), _count(rests_on & is_case))
        if timeline and timeline.times is not None and not np.isnan(timeline.times[inside]).all():
            seen = np.nanmin(timeline.times[inside]), np.nanmax(timeline.times[inside])
        finding = Finding(
            cause=cause,
            group=group,
            records=_count(labelled),
            all_cases=_count(labelled & is_case),
            covered=covered,
            cases=cases,
            new_cases=_count(inside & is_case & ~explained),
            rate_elsewhere=is_case[elsewhere].mean(),
            rate=estimates.rate(cases, covered, design_effect, allowance),
            shift=shift,
            later=later,
            seen=seen,
        )
        findings.append(finding)
        explained |= inside & is_case
    return findings


def _refitted(causes: list[Cause], covering: Covering) -> list[Cause]:
    """Each one's limits are placed again without the records of the others, which had blurred them."""
    if len(causes) < 2:
        return causes
    records = covering.question.records
    refitted = list(causes)
    for position, cause in enumerate(causes):
        rivals = [meeting(other.terms, records) for other in refitted if other is not cause]
        own = meeting(cause.terms, records) & ~np.logical_or.reduce(rivals)
        if 2 * _count(own) > _count(meeting(cause.terms, records)):
            fitter = covering.fitter(cause.outcome, records & ~np.logical_or.reduce(rivals))
            refitted[position] = replace(cause, terms=fitter.placed(cause.terms))
    return refitted


def _fitted(term: Term) -> int:
    """The number of limits, or of sets, that were chosen from many."""
    feature, condition = term.cut.feature, term.condition
    if isinstance(feature, Scale) and isinstance(condition, Range) and feature.size > 2:
        return (condition.lower > -math.inf) + (condition.upper < math.inf)
    return isinstance(feature, Categories) and feature.size > 2


def _count(records: np.ndarray) -> int:
    return int(np.count_nonzero(records))
