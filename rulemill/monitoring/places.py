"""Where a rate has risen: the subgroups that account for it, and whether their share or their rate changed.

The search for causes proposes subgroups in two ways: where the cases come from now that they did not before, and where
they gather now. Each proposal is then tested on both periods, and the rise is divided as by Kitagawa (1955).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp, rel_entr

from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.analyses.causes.beam import Limits, Search, Space
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Feature
from rulemill.analyses.causes.findings import Counts
from rulemill.analyses.causes.terms import Fitter, Term, meeting, price
from rulemill.data.conditions import Condition
from rulemill.data.records import Records

ALPHA = 0.05  # the chance of naming a place when the rise is the same everywhere
TESTS = 4  # two searches, and two tests of what each proposes
MOST_PLACES = 3
MOST_CONDITIONS = 2
LEAST_PART = 0.2  # of the rise, for a place to be named
FITTING_ROUNDS = 30
CLEAR_Z = 2.5  # from which a place that has passed one test is said to pass the other too


class Cells(NamedTuple):
    """The records of one period, inside a place and elsewhere."""

    inside: Counts
    outside: Counts

    @property
    def records(self) -> int:
        return self.inside.records + self.outside.records

    @property
    def rate(self) -> float:
        return (self.inside.cases + self.outside.cases) / self.records

    @property
    def share(self) -> float:
        return self.inside.records / self.records

    @property
    def table(self) -> np.ndarray:
        return two_by_two(self.inside.cases, self.inside.records, self.inside.cases + self.outside.cases, self.records)


@dataclass(frozen=True)
class Place:
    conditions: list[Condition]
    holds: np.ndarray  # for each record
    before: Cells
    now: Cells

    @property
    def rate_z(self) -> float:
        """That its odds rose by more than those elsewhere: the signed root of the likelihood-ratio statistic."""
        observed = np.array([self.before.table, self.now.table]).reshape(2, 2, 2)
        expected = _without_interaction(observed)
        statistic = 2 * rel_entr(observed, expected).sum()
        return math.copysign(math.sqrt(max(statistic, 0)), observed[1, 0, 0] - expected[1, 0, 0])

    @property
    def share_z(self) -> float:
        """That its share of the records rose, and that its rate is higher than elsewhere."""
        before, now = self.before, self.now
        inside, records = before.inside.records + now.inside.records, before.records + now.records
        grew = z_scores(two_by_two(now.inside.records, now.records, inside, records))
        is_worse = max(z_scores(before.table), z_scores(now.table))
        return float(min(grew, is_worse))

    @property
    def rate_rose(self) -> bool:
        return self.rate_z >= min(CLEAR_Z, self.share_z)

    @property
    def share_rose(self) -> bool:
        return self.share_z >= min(CLEAR_Z, self.rate_z)

    @property
    def rise(self) -> float:
        """What it adds to the overall rate: the whole rise, less that of the records elsewhere."""
        before, now = self.before, self.now
        rise_elsewhere = (1 - now.share) * (now.outside.rate - before.outside.rate)
        return now.rate - before.rate - rise_elsewhere


def _without_interaction(observed: np.ndarray) -> np.ndarray:
    """The counts with the same margins and one odds ratio in both periods, by iterative proportional fitting."""
    expected = np.ones(observed.shape)
    for _ in range(FITTING_ROUNDS):
        for axis in range(observed.ndim):
            expected *= observed.sum(axis, keepdims=True) / expected.sum(axis, keepdims=True).clip(min=1e-12)
    return expected


@dataclass(frozen=True)
class Contrast:
    """The records of the baseline and the recent ones, together. The arrays have an entry for each."""

    records: Records
    is_case: np.ndarray
    is_recent: np.ndarray

    def rise(self, among: np.ndarray) -> float:
        now, before = Counts.of(among & self.is_recent, self.is_case), Counts.of(among & ~self.is_recent, self.is_case)
        return now.rate - before.rate

    def places(self, features: list[Feature], among: np.ndarray) -> Iterator[Place]:
        """The clearest first. Each is sought, and its figures are counted, without the records of those before it."""
        whole_rise = self.rise(among)
        if not features or whole_rise <= 0:
            return
        space = Space.of(features, Limits(MOST_CONDITIONS))
        for _ in range(MOST_PLACES):
            proposals = self._proposals(space, among)
            terms = max(proposals, key=lambda terms: self._margin(terms, among), default=[])
            if not terms or self._margin(terms, among) <= 0:
                return
            place = self._place(terms, among)
            if place.rise < LEAST_PART * whole_rise:
                return
            yield place
            among = among & ~place.holds

    def _proposals(self, space: Space, among: np.ndarray) -> Iterator[list[Term]]:
        """The best on each column counts too, since a column that has merely drifted may lead a search."""
        for outcomes, searched in [(self.is_recent, among & self.is_case), (self.is_case, among & self.is_recent)]:
            search = Search(space, outcomes, np.flatnonzero(searched))
            fitter = Fitter(self.records, outcomes, searched, Dependence.of(None, None))
            for subgroup in [*search.narrowed((), len(space.features)), *search.best(by_halves=False)]:
                yield fitter.placed([*map(Term.of, subgroup.cuts)])

    def _margin(self, terms: list[Term], among: np.ndarray) -> float:
        """By how much it passes the better of its tests, which pay for the search."""
        place = self._place([Term.of(term.cut) for term in terms], among)
        if not (place.before.outside.records and place.now.outside.records and place.now.inside.records):
            return -math.inf
        critical_z = -ndtri_exp(math.log(ALPHA / TESTS) - price(terms))
        return max(place.rate_z, place.share_z) - critical_z

    def _place(self, terms: list[Term], among: np.ndarray) -> Place:
        inside = meeting(terms, among)

        def cells(period: np.ndarray) -> Cells:
            return Cells(Counts.of(period & inside, self.is_case), Counts.of(period & among & ~inside, self.is_case))

        return Place(
            [term.condition for term in terms], inside, before=cells(~self.is_recent), now=cells(self.is_recent)
        )
