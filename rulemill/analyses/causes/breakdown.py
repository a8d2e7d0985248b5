"""A subgroup's outcome, broken down: along its conditions, over time, and within other columns."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise, product
from typing import Any, NamedTuple, Self

import numpy as np

from rulemill.analyses.causes import strata
from rulemill.analyses.causes.outcomes import Outcome
from rulemill.analyses.causes.rounding import rounded
from rulemill.analyses.causes.strata import Check, Strata
from rulemill.data.binning import number
from rulemill.data.conditions import Among, Condition, Measure, Period, Present, Range, Word, moment
from rulemill.data.dataset import Dataset
from rulemill.language import _

STEPS = 8  # along a measure, of equally many records
LEEWAY = 0.35  # the share of a step by which its edge may move to a round number
PAIR_STEPS = 5  # along each of two measures
TIME_STEPS = 12
MOST_CATEGORIES = 20  # the commonest
MOST_STRATA = 8  # of one column, those with most of the subgroup's records
MOST_STRATIFIERS = 2  # columns


@dataclass(frozen=True)
class Part:
    """One condition of a subgroup. The user's own is one part, whatever it has in it."""

    words: str
    holds: np.ndarray
    measures: list[Measure]  # what it looks at
    limits: tuple[float, ...] = ()
    closed: str = "left"
    item: str | None = None  # whose presence or absence is all that it asks for
    by_category: bool = False  # whether it names values, which may be codes that are written as numbers

    @classmethod
    def of(cls, condition: Condition, dataset: Dataset) -> Self:
        words = dataset.vocabulary.describe(condition)
        if isinstance(condition, Present):
            holds = dataset.vocabulary.meeting(condition, dataset.records, dataset.incidence)
            return cls(words, holds, [Measure(condition.column)], item=condition.name)
        holds = condition.holds(dataset.records)
        if isinstance(condition, Range):
            return cls(words, holds, [condition.measure], (condition.lower, condition.upper), condition.closed)
        if isinstance(condition, Word):
            return cls(words, holds, [Measure(condition.column)], item=condition.item)
        return cls(words, holds, [Measure(condition.column)], by_category=isinstance(condition, Among))

    def name_of(self, measure: Measure) -> str:
        """Items share a column, so each goes by its own name."""
        return self.item or measure.name


class Step(NamedTuple):
    """A band of a measure, or a category."""

    label: str
    holds: np.ndarray
    start: str | None = None  # where a band meets the one before it
    median: float = math.nan  # of a band's values


class Context(NamedTuple):
    """What a subgroup is broken down by, beside its own conditions."""

    dataset: Dataset
    strata: list[Strata]
    time: str | None
    times: np.ndarray | None

    @classmethod
    def without_a_target(cls, dataset: Dataset) -> Self:
        time = next(iter(dataset.time_columns), None)
        layers = strata.all_strata(dataset, features=[], barred=[dataset.split.group or ""], order=None, time=None)
        return cls(dataset, layers, time, dataset.records.numbers(time) if time else None)


@dataclass(frozen=True)
class Breakdown:
    context: Context
    outcome: Outcome
    conclusion: str  # in words
    labelled: np.ndarray
    parts: list[Part]

    @classmethod
    def of_rule(cls, context: Context, rule: dict[str, Any]) -> Self:
        """For a row of the table `rules`, on all the records."""
        dataset, vocabulary = context.dataset, context.dataset.vocabulary
        conditions = [vocabulary.condition(item) for item in vocabulary.numbers(rule["antecedent"])]
        conclusions = [vocabulary.condition(item) for item in vocabulary.numbers(rule["consequent"])]
        concluded = [Part.of(conclusion, dataset) for conclusion in conclusions]
        cases = np.all([part.holds for part in concluded], axis=0)
        barred = {*conclusion.columns for conclusion in conclusions}
        return cls(
            context=context._replace(strata=[layers for layers in context.strata if layers.column not in barred]),
            outcome=Outcome(conclusions[0], cases, values=cases),
            conclusion=_(" and ").join(part.words for part in concluded),
            labelled=np.ones(len(cases), bool),
            parts=[Part.of(condition, dataset) for condition in conditions],
        )

    @cached_property
    def inside(self) -> np.ndarray:
        return self._meeting(self.parts)

    @cached_property
    def columns(self) -> list[str]:
        """Those that its parts look at."""
        return list(dict.fromkeys(*measure.columns for part in self.parts for measure in part.measures))

    @cached_property
    def checks(self) -> list[tuple[Part, Check]]:
        """Each part within the strata of each other column, among the records that meet the other parts."""
        return [
            (part, strata.check(part.holds, self.beside(part), self.outcome.values, layers))
            for part in self.parts
            for layers in self.context.strata
            if layers.column not in self.columns
        ]

    def beside(self, *parts: Part) -> np.ndarray:
        """The records that meet all the other parts."""
        return self._meeting(other for other in self.parts if all(other is not part for part in parts))

    def figures(self, chosen: np.ndarray) -> dict[str, Any]:
        """Of some records: the cases and their rate, or for a numeric target, its median."""
        records = int(np.count_nonzero(chosen))
        if self.outcome.numbers is not None:
            return {"records": records, "median": np.median(self.outcome.numbers[chosen]) if records else math.nan}
        cases = int(np.count_nonzero(chosen & self.outcome.cases))
        return {"records": records, "cases": cases, "rate": cases / records if records else math.nan}

    def rows(self) -> list[dict[str, Any]]:
        """Every view, as in the table `evidence_rates`."""
        views = {"along": self.along(), "pair": self._pair(), "time": self._over_time(), "within": self._within()}
        return [{"view": view} | row for view, rows in views.items() for row in rows]

    def along(self) -> Iterator[dict[str, Any]]:
        """The outcome at each value of each part's measures, among the records that meet the other parts."""
        for part in self.parts:
            among = self.beside(part)
            for measure in part.measures:
                name = part.name_of(measure)
                for step in self._steps(measure, part, among, STEPS):
                    place = {"part": part.words, "measure": name, "value": step.label, "start": step.start}
                    yield from self._row(place, step.holds & among, part.holds)

    def _pair(self) -> Iterator[dict[str, Any]]:
        """Every cell of a grid of the first two measures. Those without records keep the axes in order."""
        measured = [(measure, part) for part in self.parts for measure in part.measures]
        if len(measured) < 2:
            return
        (across, first), (up, second) = measured[:2]
        among = self.beside(first, second)
        columns = self._steps(across, first, among, PAIR_STEPS)
        rows = self._steps(up, second, among, PAIR_STEPS)
        names = {"measure": first.name_of(across), "other": second.name_of(up)}
        for column, row in product(columns, rows):
            place = names | {"value": column.label, "other_value": row.label}
            chosen = column.holds & row.holds & among
            inside = np.count_nonzero(chosen & self.inside) / (np.count_nonzero(chosen) or 1)
            yield place | {"inside": inside} | self.figures(chosen)

    def _over_time(self) -> Iterator[dict[str, Any]]:
        """In each period, where the parts hold and where they do not. A part that is a period only cuts them."""
        time, times = self.context.time, self.context.times
        if time is None or times is None:
            return
        periods = [part for part in self.parts if part.measures == [Measure(time)]]
        holds = self.beside(*periods)
        limits = tuple(*part.limits for part in periods)
        for step in _bands(Period(Measure(time)), times, self.labelled, limits, TIME_STEPS):
            place = {"measure": time, "value": step.label, "time": moment(step.median)}
            for side in (holds, ~holds):
                yield from self._row(place, step.holds & self.labelled & side, holds)

    def _within(self) -> Iterator[dict[str, Any]]:
        """In the strata that test it hardest. Where one part does not stand, it is that part among the others."""
        by_column: dict[str, tuple[Part, Check]] = {}
        for part, check in sorted(self.checks, key=lambda pair: _severity(pair[1])):
            if check.strata.column and not check.strata.is_time:
                by_column.setdefault(check.strata.column, (part, check))
        for column, (part, check) in list(by_column.items())[:MOST_STRATIFIERS]:
            among = self.beside(part) if check.verdict else self.labelled
            codes = check.strata.codes
            labels = [_("no value"), *check.strata.values]
            for code in _commonest(codes[self.inside], MOST_STRATA):
                place = {"part": part.words if check.verdict else None, "measure": column, "value": labels[code]}
                for side in (self.inside, ~self.inside):
                    yield from self._row(place, among & (codes == code) & side, self.inside)

    def _row(self, place: dict[str, Any], chosen: np.ndarray, holds: np.ndarray) -> Iterator[dict[str, Any]]:
        """Nothing where there are no records."""
        if chosen.any():
            yield place | {"inside": np.count_nonzero(chosen & holds) / np.count_nonzero(chosen)} | self.figures(chosen)

    def _meeting(self, parts: Iterable[Part]) -> np.ndarray:
        return reduce(np.logical_and, (part.holds for part in parts), self.labelled)

    def _steps(self, measure: Measure, part: Part, among: np.ndarray, count: int) -> list[Step]:
        """Those that have some of the records."""
        dataset = self.context.dataset
        if part.item or measure.column == dataset.layout.item:
            steps = [Step(_("the others"), ~part.holds), Step(part.words, part.holds)]
        elif (kind := dataset.columns[measure.column]["type"]) in ("number", "count", "time") and not part.by_category:
            values = measure.values(dataset.records)
            everything = (Period if kind == "time" else Range)(measure, closed=part.closed)
            steps = [*_bands(everything, values, among, part.limits, count), Step(_("no value"), np.isnan(values))]
        else:
            steps = _categories(*dataset.records.categories(measure.column), among, among & part.holds)
        return [step for step in steps if (step.holds & among).any()]


def _severity(check: Check) -> tuple[int, float]:
    """For sorting: the gravest verdict, and then the column that leaves the least of the effect."""
    if check.verdict:
        return check.gravity
    return len(strata.VERDICTS), np.nan_to_num(check.within / (check.overall or 1), nan=math.inf)


def _commonest(codes: np.ndarray, most: int) -> list[int]:
    counts = np.bincount(codes)
    return [code for code in np.argsort(-counts, kind="stable")[:most].tolist() if counts[code]]


def _categories(codes: np.ndarray, names: list[str], among: np.ndarray, inside: np.ndarray) -> list[Step]:
    """The commonest inside the subgroup, however rare they are, and then the commonest of all. A gap's code is -1."""
    given = codes >= 0
    leading = _commonest(codes[inside & given], MOST_CATEGORIES // 2) + _commonest(
        codes[among & given], MOST_CATEGORIES
    )
    shown = list(dict.fromkeys(leading))[:MOST_CATEGORIES]
    steps = [Step(names[code], codes == code) for code in sorted(shown, key=lambda code: _in_order(names[code]))]
    return [*steps, Step(_("the others"), given & ~np.isin(codes, shown)), Step(_("no value"), ~given)]


def _in_order(name: str) -> tuple[int, str]:
    """For sorting, so that the code 9 comes before 10."""
    return len(name) if name.isdecimal() else 0, name


def _bands(
    everything: Range, values: np.ndarray, among: np.ndarray, limits: tuple[float, ...], count: int
) -> list[Step]:
    """Between round numbers near the quantiles, and cut at the condition's own limits too. None is empty."""
    known = np.sort(values[among & np.isfinite(values)])
    if not len(known):
        return []
    edges = {limit for limit in limits if known[0] <= limit <= known[-1]}
    for step in range(1, count):
        low, middle, high = known[(len(known) * (step + np.array([-LEEWAY, 0, LEEWAY])) / count).astype(int)].tolist()
        if not any(low < limit <= high for limit in limits):  # or it would leave a sliver beside the limit
            edges.add(rounded(everything, low, middle, high) if low < high else high)

    written = moment if isinstance(everything, Period) else number
    cuts = sorted(edges)
    members = np.split(known, np.searchsorted(known, cuts, side=everything.closed))  # type: ignore[call-overload]
    steps: list[Step] = []
    for (lower, upper), inside in zip(pairwise([-math.inf, *cuts, math.inf]), members, strict=True):
        if len(inside):
            band = replace(everything, lower=lower, upper=upper)
            label = written(inside[0]) if inside[0] == inside[-1] else _label(band)
            steps.append(
                Step(label, band.contains(values), written(lower) if steps else None, inside[len(inside) // 2])
            )
    return steps


def _label(band: Range) -> str:
    """Such as `< 20`, `20 to 35` or `≥ 35`."""
    written = moment if isinstance(band, Period) else number
    below, above = ("<", "≥") if band.closed == "left" else ("≤", ">")
    if band.lower == -math.inf:
        return _("any") if band.upper == math.inf else f"{below} {written(band.upper)}"
    if band.upper == math.inf:
        return f"{above} {written(band.lower)}"
    return _("%(low)s to %(high)s", low=written(band.lower), high=written(band.upper))
