"""Finding the subgroup with the most evidence for its price, by a beam search and then by refitting its conditions.

Limits are chosen locally and finely, one binary split at a time (Meeng and Knobbe, "For real", 2021).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rulemill.algorithms.threads import parallel_map, ranges
from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.features import Feature, Scale, names_of
from rulemill.analyses.causes.kernels import CODES, Totals

WIDTH = 6  # subgroups that are carried from one length to the next
BRANCHES = 3  # that each of them contributes
HALVED = 24  # measures whose halves are searched too, since a cause may have no effect in one column alone
HOPELESS = 6  # a search stops at a length whose best score is this far below the best so far
REFITTED = 3  # of the best subgroups
PARALLEL_CELLS = 400_000  # rows times features, from which one scan is worth sharing among the cores
LEAST_DISPERSION = 1 / 3  # that of ranks without ties. Ties in the middle lower it, but make the tails heavier.
ROUNDING = 1e-6  # a score must rise by more than this


@dataclass(frozen=True, eq=False)
class Cut:
    """A condition, as the codes that it chooses of a feature."""

    feature: Feature
    chosen: np.ndarray
    price: float

    def opposite(self) -> Cut | None:
        """None for a range with two ends, and for a flag that has no opposite."""
        cells = self.chosen[: self.feature.size]
        if len(cells) == 1 or (isinstance(self.feature, Scale) and not cells[0] and not cells[-1]):
            return None
        return replace(self, chosen=~self.chosen & (np.arange(CODES) < len(cells)))

    def opened(self) -> list[Cut]:
        """For a range, each of its limits alone."""
        limit_price, range_price = kernels.run_prices(self.feature.size)
        codes, cells = np.arange(CODES), np.flatnonzero(self.chosen)
        sides = codes <= cells[-1], (codes >= cells[0]) & (codes < self.feature.size)
        return [Cut(self.feature, chosen, self.price - range_price + limit_price) for chosen in sides]


@dataclass(frozen=True)
class Subgroup:
    cuts: tuple[Cut, ...] = ()
    score: float = -math.inf  # its evidence less its price

    @cached_property
    def features(self) -> frozenset[Feature]:
        return frozenset(cut.feature for cut in self.cuts)

    def without(self, cut: Cut) -> tuple[Cut, ...]:
        return tuple(other for other in self.cuts if other is not cut)


@dataclass(frozen=True)
class Limits:
    """What the config asks of a subgroup. A term is the set of features that would stand for it."""

    most_conditions: int
    required: Sequence[frozenset[Feature]] = ()  # it must have every one of these terms
    known: Sequence[Sequence[frozenset[str]]] = ()  # and not all the terms of any of these, which hold names

    def missing(self, features: Iterable[Feature]) -> frozenset[Feature] | None:
        """The first required term that some features lack."""
        features = set(features)
        return next((term for term in self.required if not term & features), None)

    def is_known(self, features: Iterable[Feature]) -> bool:
        if not self.known:
            return False
        names = {name for feature in features for name in names_of(feature)}
        return any(all(term & names for term in relation) for relation in self.known)


@dataclass(frozen=True)
class Space:
    """The features to search, side by side."""

    features: list[Feature]
    codes: np.ndarray
    prices: np.ndarray  # of choosing each feature, before any choice of its values
    inflations: np.ndarray  # how many times each feature's prices count
    limits: Limits

    @classmethod
    def of(cls, features: list[Feature], limits: Limits) -> Self:
        """Half of what is left of alpha goes to each further condition, which doubles the choices."""
        surcharges = [feature.surcharge if isinstance(feature, Scale) else 0 for feature in features]
        prices = math.log(2 * len(features)) + np.array(surcharges)
        return cls(features, np.stack([feature.codes for feature in features]), prices, np.ones(len(features)), limits)

    def only(self, features: Sequence[Feature]) -> Self:
        """Some of its features, with nothing required."""
        kept = [self.positions[feature] for feature in features]
        return type(self)(list(features), self.codes[kept], self.prices[kept], self.inflations[kept], Limits(1))

    def extended(self, features: Sequence[Feature], price: float, margin: float) -> Self:
        """With features that are derived from its columns, and are as dependent as the most dependent of those.

        Their prices are inflated by about a `margin` more, which sways the choice and plays no part in a test.
        """
        inflations = [
            max(self.inflations[[bool(set(feature.columns) & set(plain.columns)) for plain in self.features]])
            for feature in features
        ]
        return replace(
            self,
            features=[*self.features, *features],
            codes=np.vstack([self.codes, *(feature.codes for feature in features)]),
            prices=np.append(self.prices, [price] * len(features)),
            inflations=np.append(self.inflations, np.array(inflations) + margin / price),
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([feature.size for feature in self.features])

    @cached_property
    def ordered(self) -> np.ndarray:
        return np.array([isinstance(feature, Scale) for feature in self.features])

    @cached_property
    def positions(self) -> dict[Feature, int]:
        return {feature: position for position, feature in enumerate(self.features)}


def totals_of(outcomes: np.ndarray) -> Totals:
    if outcomes.dtype == bool:
        return Totals(float(len(outcomes)), float(np.count_nonzero(outcomes)), 1.0)
    records = float(len(outcomes))
    cases = float(outcomes.sum())
    binomial = cases * (1 - cases / max(records, 1))
    variance = float(np.square(outcomes).sum()) - cases**2 / max(records, 1)
    return Totals(records, cases, max(variance / binomial, LEAST_DISPERSION) if binomial > 0 else 1.0)


@dataclass(frozen=True)
class Search:
    """Among some rows. `outcomes` has an entry for every record."""

    space: Space
    outcomes: np.ndarray
    rows: np.ndarray
    _scans: dict[frozenset, tuple[np.ndarray, ...]] = field(default_factory=dict, init=False)

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self.outcomes[self.rows])

    def best(self, *, by_halves: bool) -> list[Subgroup]:
        """A few subgroups, the best first."""
        singles = self.narrowed((), count=max(WIDTH, HALVED))
        seen = list(singles)
        parents = [subgroup.cuts for subgroup in singles[:WIDTH]]
        if by_halves:
            parents += self._halves(singles)
        for _ in range(1, self.space.limits.most_conditions):
            children = parallel_map(lambda cuts: self.narrowed(cuts, BRANCHES), parents)
            beam = _beam([child for branches in children for child in branches], seen)
            complete = [subgroup.score for subgroup in seen if self._is_complete(subgroup.cuts)]
            if not beam or _is_hopeless(beam, seen, max(complete, default=-math.inf)):
                break
            seen += beam
            parents = [subgroup.cuts for subgroup in beam]
        leading = [subgroup for subgroup in _distinct(seen) if self._is_complete(subgroup.cuts)][:REFITTED]
        return _distinct([self.refitted(subgroup.cuts) for subgroup in leading])

    def best_from(self, starts: list[Subgroup]) -> Subgroup:
        """The best of some subgroups of another search, refitted to these rows."""
        scored = [self.scored(subgroup.cuts) for subgroup in starts]
        return self.refitted(max(scored, key=lambda subgroup: subgroup.score).cuts) if scored else Subgroup()

    def refitted(self, cuts: tuple[Cut, ...]) -> Subgroup:
        """Replace, drop or add one condition at a time, for as long as that raises the score."""
        best = self.scored(cuts)
        while True:
            options = []
            for cut in best.cuts:
                options.append(self.scored(best.without(cut)))
                options += self.narrowed(best.without(cut), count=1)
            if len(best.cuts) < self.space.limits.most_conditions:
                options += self.narrowed(best.cuts, count=1)
            better = [option for option in options if option.score > best.score + ROUNDING]
            if not better:
                return best
            best = max(better, key=lambda option: option.score)

    def scored(self, cuts: tuple[Cut, ...]) -> Subgroup:
        if not self._is_complete(cuts):
            return Subgroup(cuts, -math.inf)
        return Subgroup(cuts, self.evidence(cuts) - self._price(cuts))

    def evidence(self, cuts: tuple[Cut, ...]) -> float:
        inside = self.rows_of(cuts)
        return kernels.evidence(float(len(inside)), float(self.outcomes[inside].sum()), self.totals)

    def narrowed(self, cuts: tuple[Cut, ...], count: int) -> list[Subgroup]:
        """The best subgroups that have one more condition, each on a different feature."""
        space = self.space
        ratios, prices, chosen = self._scan(cuts)
        prices = prices + space.prices
        scores = ratios - space.inflations * prices - self._price(cuts)
        used = [cut.feature for cut in cuts]
        wanted = space.limits.missing(used)
        subgroups: list[Subgroup] = []
        for position in np.argsort(-scores, kind="stable").tolist():
            feature = space.features[position]
            unwanted = feature in used or (wanted is not None and feature not in wanted)
            if unwanted or not chosen[position].any() or space.limits.is_known([*used, feature]):
                continue
            subgroups.append(Subgroup((*cuts, Cut(feature, chosen[position], prices[position])), scores[position]))
            if len(subgroups) == count:
                break
        return subgroups

    def rows_of(self, cuts: Iterable[Cut]) -> np.ndarray:
        rows = self.rows
        for cut in cuts:
            rows = kernels.select(rows, cut.feature.codes, cut.chosen)
        return rows

    def _scan(self, cuts: tuple[Cut, ...]) -> tuple[np.ndarray, ...]:
        """`kernels.best_cuts` on the rows of a subgroup. Refitting comes back to the same ones again and again."""
        key = frozenset((cut.feature, cut.chosen.tobytes()) for cut in cuts)
        if key not in self._scans:
            space, totals = self.space, self.totals
            rows = self.rows_of(cuts)
            outcomes = self.outcomes[rows].astype(float)

            def scan(span: tuple[int, int]) -> tuple[np.ndarray, ...]:
                part = slice(*span)
                about_features = space.codes[part], space.sizes[part], space.ordered[part], space.inflations[part]
                return kernels.best_cuts(*about_features, rows, outcomes, totals)

            if len(rows) * len(space.features) < PARALLEL_CELLS:
                self._scans[key] = scan((0, len(space.features)))
            else:
                parts = parallel_map(scan, ranges(len(space.features)))
                self._scans[key] = tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return self._scans[key]

    def _halves(self, singles: list[Subgroup]) -> list[tuple[Cut, ...]]:
        halves: list[tuple[Cut, ...]] = []
        for single in singles:
            feature = single.cuts[0].feature
            if isinstance(feature, Scale):
                price = self.space.prices[self.space.positions[feature]] + kernels.run_prices(feature.size)[0]
                lower = np.arange(CODES) < feature.size // 2
                upper = ~lower & (np.arange(CODES) < feature.size)
                halves += [(Cut(feature, lower, price),), (Cut(feature, upper, price),)]
        return halves

    def _price(self, cuts: Iterable[Cut]) -> float:
        return sum(cut.price * self.space.inflations[self.space.positions[cut.feature]] for cut in cuts)

    def _is_complete(self, cuts: tuple[Cut, ...]) -> bool:
        return bool(cuts) and self.space.limits.missing(cut.feature for cut in cuts) is None


def _beam(children: list[Subgroup], seen: list[Subgroup]) -> list[Subgroup]:
    """Those that beat their own parts come first, or one strong condition with idle partners would fill the beam."""
    return sorted(_distinct(children), key=lambda child: not _beats_its_parts(child, seen))[:WIDTH]


def _is_hopeless(beam: list[Subgroup], seen: list[Subgroup], best_score: float) -> bool:
    return not _beats_its_parts(beam[0], seen) and beam[0].score < best_score - HOPELESS


def _beats_its_parts(subgroup: Subgroup, seen: list[Subgroup]) -> bool:
    return all(subgroup.score > other.score for other in seen if other.features < subgroup.features)


def _distinct(subgroups: list[Subgroup]) -> list[Subgroup]:
    """The best for each set of features, the best first."""
    by_features: dict[frozenset[Feature], Subgroup] = {}
    for subgroup in sorted(subgroups, key=lambda subgroup: -subgroup.score):
        by_features.setdefault(subgroup.features, subgroup)
    return list(by_features.values())
