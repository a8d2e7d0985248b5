"""Causes in time: a column that changed together with a period, and whether a finding held on later records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.beam import Cut, Search, Space, Subgroup
from rulemill.analyses.causes.comparison import Comparison
from rulemill.analyses.causes.features import is_time
from rulemill.analyses.causes.terms import Fitter, Term, meeting, others
from rulemill.data import holdout
from rulemill.data.conditions import Period, Range
from rulemill.data.dataset import Dataset
from rulemill.data.splitting import UNDATED

LATER_SHARE = 0.3  # of the records, where the holdout is not the latest of them
SAME_RECORDS = 0.8  # the correlation from which a column's condition and a period coincide
MOST_EXCURSIONS, EXCURSION_SCORE = 4, 10  # beside one that is being tested
MOSTLY_CALM = 0.7  # of the records; with fewer, the episodes are no exceptions
CLEARLY_BETTER = 5  # the evidence by which a column must beat a period that has not ended, to lead
FEWEST_COVERED = 5  # records on one side of the boundary, below which nothing can be said of it
FADED_SHARE = 0.5  # an effect has faded if less than this share of it is left
CLEAR_Z = 2


@dataclass(frozen=True)
class Timeline:
    """The arrays have an entry per record."""

    order: np.ndarray
    later: np.ndarray
    times: np.ndarray | None  # NaN if it is undated; None where the order is the file's

    @classmethod
    def of(cls, dataset: Dataset, time: str | None, labelled: np.ndarray) -> Self | None:
        """None if the records are in no order, or all of one time."""
        split = dataset.split
        times = dataset.records.numbers(time) if time else None
        if times is not None and np.isnan(times).all():
            times = None
        order = split.timestamps if times is None else np.nan_to_num(times, nan=UNDATED)
        if order is None:
            return None
        if split.has_holdout and split.by == ("row" if times is None else "time"):
            return cls(order, split.holdout, times)
        later = np.zeros(len(order), bool)
        later[labelled] = holdout.latest(order[labelled], LATER_SHARE)
        return cls(order, later, times) if later.any() else None

    def span(self, chosen: np.ndarray) -> tuple[float, float] | None:
        """The times of the first and last of some records."""
        if self.times is None or np.isnan(self.times[chosen]).all():
            return None
        return np.nanmin(self.times[chosen]), np.nanmax(self.times[chosen])


@dataclass(frozen=True)
class Coincidence:
    """A column's condition and a period that select much the same records."""

    terms: list[Term]  # the subgroup, with one of the two
    other: Term


def coincidence(terms: list[Term], fitter: Fitter, space: Space) -> Coincidence | None:
    """Which of the two should lead?

    A column that left its usual range and came back has matched the period twice, so it leads. One that changed for
    good has matched once, like all else that arrived then, so the period leads unless the column is clearly better.
    """
    periods = [term for term in terms if term.is_period]
    for term in periods or terms:
        rest = others(terms, term)
        if space.limits.missing(other.cut.feature for other in rest):
            continue
        twin = _stand_in(term, rest, fitter, space)
        if twin is None or not _coincide(meeting(terms, fitter.among), meeting([*rest, twin], fitter.among), fitter):
            continue
        period, column = (term, twin) if term.is_period else (twin, term)
        dates = period if _is_bounded(period) else _stand_in(column, rest, fitter, space) or period
        is_excursion = _is_bounded(dates) and not _is_bounded(column)  # a counter has a range for any period
        advantage = fitter.evidence([*rest, column]) - fitter.evidence([*rest, period])
        if is_excursion or advantage > CLEARLY_BETTER:
            return Coincidence(fitter.placed([*rest, column]), dates)
        return Coincidence(fitter.placed([*rest, period]), column)
    return None


def _is_bounded(term: Term) -> bool:
    return isinstance(term.condition, Range) and term.condition.is_bounded


def _stand_in(term: Term, rest: list[Term], fitter: Fitter, space: Space) -> Term | None:
    """For a period, the condition that best matches it, and for any other condition, the period."""
    used = [other.cut.feature for other in rest]
    features = [
        feature
        for feature in space.features
        if is_time(feature) != term.is_period and feature not in used and not space.limits.is_known([*used, feature])
    ]
    if not features:
        return None
    search = Search(space.only(features), term.holds, np.flatnonzero(fitter.among))
    for subgroup in search.narrowed((), count=1):
        [twin] = replace(fitter, outcomes=term.holds).placed([Term.of(subgroup.cuts[0])])
        if _coincide(term.holds, twin.holds, fitter):
            return twin
    return None


def _coincide(first: np.ndarray, second: np.ndarray, fitter: Fitter) -> bool:
    return Comparison(first, fitter.among, second, fitter.dependence).correlation > SAME_RECORDS


def tightened(subgroup: Subgroup, fitter: Fitter, space: Space) -> Subgroup:
    """A period that spans several excursions is cut down to one."""
    for period in (cut for cut in subgroup.cuts if is_time(cut.feature)):
        inside = np.flatnonzero(meeting(map(Term.of, subgroup.cuts), fitter.among))
        worst = Search(space.only([period.feature]), fitter.outcomes, inside).narrowed((), count=1)
        if worst and worst[0].score >= EXCURSION_SCORE:
            _, range_price = kernels.run_prices(period.feature.size)
            price = space.prices[space.positions[period.feature]] + range_price
            tighter = Cut(period.feature, period.chosen & worst[0].cuts[0].chosen, price)
            return tightened(replace(subgroup, cuts=(*subgroup.without(period), tighter)), fitter, space)
    return subgroup


def without_excursions(inside: np.ndarray, fitter: Fitter, space: Space) -> Iterator[np.ndarray]:
    """The fitter's records without the period that stands out the most outside a subgroup, then without the next."""
    times = [feature for feature in space.features if is_time(feature)]
    calm = fitter.among
    for _ in range(MOST_EXCURSIONS) if times else ():
        outside = replace(fitter, among=calm & ~inside)
        worst = Search(space.only(times), fitter.outcomes, np.flatnonzero(outside.among)).narrowed((), count=1)
        if not worst or worst[0].score < EXCURSION_SCORE:
            return
        [period] = outside.placed([*map(Term.of, tightened(worst[0], outside, space).cuts)])
        calm = calm & (inside | ~period.holds)
        if np.count_nonzero(calm & ~inside) < MOSTLY_CALM * fitter.totals.records:
            return
        yield calm


class Later(NamedTuple):
    verdict: str  # as in `findings.later`
    inside: np.ndarray  # the later records that it rests on


def held_later(terms: Sequence[Term], fitter: Fitter, timeline: Timeline) -> Later:
    """Whether the conditions came up again in the later records, and had their effect there.

    Where one of the conditions is a period that ended, the question is about the others, after its end.
    """
    later, times = timeline.later, timeline.times
    lasting = [term for term in terms if not term.is_period]
    for term in terms:
        if isinstance(term.condition, Period) and term.condition.upper < math.inf and times is not None:
            later = times >= term.condition.upper
            if not lasting:
                return Later("did_not_recur", np.zeros(len(later), bool))
            terms = lasting
    inside = meeting(terms, fitter.among)
    before = fitter.compare(inside, fitter.among & ~later)
    # If the later records are all inside, as after a lasting change, the earlier ones outside are the yardstick.
    has_outside = np.count_nonzero(fitter.among & later & ~inside) >= FEWEST_COVERED
    after = fitter.compare(inside & later, fitter.among & (later if has_outside else later | ~inside))
    return Later(_verdict(before, after), inside & later)


def _verdict(before: Comparison, after: Comparison) -> str:
    if after.records < FEWEST_COVERED:
        return "did_not_recur"
    if before.records < FEWEST_COVERED:
        return "new"
    if after.z(after.design_effect) >= CLEAR_Z:
        return "held"
    has_faded = after.difference < FADED_SHARE * before.difference
    return "failed" if has_faded and _falls_short(after, before.difference) else "unclear"


def _falls_short(after: Comparison, expected: float) -> bool:
    """Whether a difference is clearly less than expected, by the variance that it would have if it were not."""
    _, _, c, d = after.table
    outside = c / max(c + d, 1)
    inside = min(outside + expected, 1)
    variance = inside * (1 - inside) / after.records + outside * (1 - outside) / max(c + d, 1)
    error = math.sqrt(variance * after.totals.dispersion * after.design_effect)
    return expected - after.difference > CLEAR_Z * error
