"""Which rules are real, after Webb, "Discovering significant patterns" (2007).

A rule must beat chance and each of its parent rules, which have one antecedent item fewer. Candidates are chosen on
the training records alone, and tested on the holdout.

In this module, `rules` are positions among the rules to be judged, and `nodes` are their numbers in the lattice, which
also holds their parents.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from scipy.special import ndtri

from rulemill.algorithms import significance
from rulemill.algorithms.dependence import FEWEST_CLUSTERS, SamplingClusters
from rulemill.algorithms.mining.incidence import Incidence, Sets, renumbered
from rulemill.algorithms.mining.lattice import Lattice
from rulemill.algorithms.threads import Cancel

SCREENING_SLACK = 0.3  # standard errors by which a candidate's expected result may fall short
FEWEST_COVERED = 5  # tested records, below which a rule cannot be said to have failed
FADED_SHARE = 0.5  # an effect has faded if less than this share of it is left on the tested records,
FADED_Z = 2  # and what is left is within this many standard errors of none


class Outcome(IntEnum):
    CONFIRMED = 0
    REDUNDANT = 1  # a rule with part of its antecedent is as confident on the training records
    NO_BETTER = 2  # than `Verdicts.parent`
    CHANCE = 3  # its effect was too small even on the training records
    DID_NOT_HOLD = 4  # its effect faded on the tested records
    TOO_FEW = 5  # it may be real, but there are too few records to show it
    TOO_FEW_CLUSTERS = 6  # the tested records come from too few groups or times
    VOID = 7  # see `TestSettings.void`


@dataclass(frozen=True)
class Sample:
    """Some records, and the ways in which they depend on each other."""

    data: Incidence
    clusters: list[SamplingClusters] = field(default_factory=list)


@dataclass(frozen=True)
class TestSettings:
    """What a rule must reach, and the multiple testing to correct for.

    Where the tested records are not independent of the training records, `space` gives the number of rules that could
    have been found for each antecedent length, and the correction is for all of those.
    """

    alpha: float  # the familywise error rate
    min_effect: float  # the least odds ratio
    families: np.ndarray  # a number for each rule; Holm's method corrects within a family
    searches: int  # the families of this many searches get equal shares of alpha
    space: np.ndarray | None
    void: np.ndarray  # the rules that no test on these records could speak for


@dataclass(frozen=True)
class Verdicts:
    """An entry per rule. Counts are of the tested records; p is NaN for a rule that was not a candidate."""

    outcome: np.ndarray
    parent: np.ndarray  # the lattice node that it is no better than
    covered: np.ndarray  # records that hold the antecedent
    hits: np.ndarray  # records that hold both sides
    cases: np.ndarray  # records that hold the consequent
    design_effect: np.ndarray
    p: np.ndarray
    p_adjusted: np.ndarray

    @classmethod
    def blank(cls, size: int) -> Verdicts:
        """Entries that are yet to be filled in."""
        return cls(
            outcome=np.zeros(size, np.int64),
            parent=np.zeros(size, np.int64),
            covered=np.zeros(size, np.int64),
            hits=np.zeros(size, np.int64),
            cases=np.zeros(size, np.int64),
            design_effect=np.ones(size),
            p=np.full(size, np.nan),
            p_adjusted=np.full(size, np.nan),
        )


@dataclass(frozen=True)
class _Comparisons:
    """Some rules, each compared first with chance and then with each of its parents."""

    parents: Sets  # for each rule, the nodes that it is compared with; chance is the one without an antecedent
    tables: np.ndarray  # a 2 x 2 table for each comparison, divided by its design effect
    design_effects: np.ndarray

    @property
    def with_chance(self) -> np.ndarray:
        """The position of each rule's first comparison."""
        return self.parents.starts[:-1]

    def least(self, values: np.ndarray) -> np.ndarray:
        """From a value for each comparison to the least of each rule."""
        return np.minimum.reduceat(values, self.with_chance)

    def p_values(self) -> np.ndarray:
        """A rule must pass every one of its Fisher tests, so its p-value is the largest of theirs."""
        return np.maximum.reduceat(significance.fisher(self.tables), self.with_chance)

    def always_reach(self, odds_ratio: float) -> np.ndarray:
        """Whether each rule has at least this odds ratio in all its comparisons."""
        return self.least(significance.odds_ratio_reaches(self.tables, odds_ratio))

    def beat_chance_by(self, odds_ratio: float) -> np.ndarray:
        """Whether each rule has at least this odds ratio against the records that it does not cover."""
        return significance.odds_ratio_reaches(self.tables[:, self.with_chance], odds_ratio)


class _Evidence:
    """What one sample says of every node of the lattice."""

    def __init__(self, lattice: Lattice, sample: Sample, cancel: Cancel) -> None:
        self.lattice = lattice
        self.sample = sample
        self._cancel = cancel
        self.covered, self.hits = lattice.count(sample.data, cancel)

    def compare(self, rules: np.ndarray, *, dependent: bool = False) -> _Comparisons:
        """The records of each rule against the other records of each parent.

        Design effects are slow to estimate, so records are taken as independent unless `dependent` is set.
        """
        nodes = self.lattice.given[rules]
        parents = self.lattice.comparisons(nodes)
        children = np.repeat(nodes, parents.lengths)
        tables = significance.two_by_two(
            both=self.hits[children],
            left=self.covered[children],
            right=self.hits[parents.items],
            records=self.covered[parents.items],
        )
        effects = self._design_effects(children, parents.items) if dependent else np.ones(len(children))
        return _Comparisons(parents=parents, tables=tables / effects, design_effects=effects)

    def _design_effects(self, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """One for each pair of nodes. Each kind of dependence adds its own excess over 1."""
        effects = np.ones(len(children))
        if not self.sample.clusters or not len(children):
            return effects
        used, (antecedents, parent_antecedents, consequents) = renumbered(
            self.lattice.antecedent.take(children),
            self.lattice.antecedent.take(parents),
            self.lattice.consequent.take(children),
        )
        data = self.sample.data.bitsets(used)
        for clusters in self.sample.clusters:
            effects += clusters.design_effects(data, antecedents, parent_antecedents, consequents, self._cancel) - 1
        return effects


def judge(lattice: Lattice, mined: Sample, tested: Sample, standard: TestSettings, cancel: Cancel) -> Verdicts:
    """A verdict on each rule that the lattice was built from. Without a holdout, `tested` is `mined` itself."""
    training = _Evidence(lattice, mined, cancel)
    holdout = training if tested is mined else _Evidence(lattice, tested, cancel)
    nodes = lattice.given
    verdicts = Verdicts.blank(len(nodes))
    verdicts.covered[:] = holdout.covered[nodes]
    verdicts.hits[:] = holdout.hits[nodes]
    verdicts.cases[:] = holdout.hits[lattice.base[nodes]]

    rules = _set_aside_redundant(verdicts, training)
    promising = _explain_shortfalls(verdicts, rules, training, holdout, standard)
    if any(clusters.count < FEWEST_CLUSTERS for clusters in tested.clusters):
        verdicts.outcome[rules] = Outcome.TOO_FEW_CLUSTERS
        return verdicts
    candidates = _candidates(promising, training, holdout, standard)
    _test(verdicts, candidates, holdout, standard)
    return verdicts


def _set_aside_redundant(verdicts: Verdicts, training: _Evidence) -> np.ndarray:
    """Give the redundant rules their verdict, and return the others."""
    nodes = training.lattice.given
    confidence = training.hits / np.maximum(training.covered, 1)
    best_simpler = training.lattice.best_below(confidence)[nodes]
    redundant = (best_simpler >= 0) & (confidence[best_simpler] >= confidence[nodes])
    verdicts.outcome[redundant] = Outcome.REDUNDANT
    verdicts.parent[redundant] = best_simpler[redundant]
    return np.flatnonzero(~redundant)


def _explain_shortfalls(
    verdicts: Verdicts, rules: np.ndarray, training: _Evidence, holdout: _Evidence, settings: TestSettings
) -> np.ndarray:
    """Give each rule the outcome that stands unless a test confirms it, and return those worth testing."""
    before = training.compare(rules)
    after = holdout.compare(rules)
    was_strong = before.always_reach(settings.min_effect)
    is_strong = after.always_reach(settings.min_effect)
    void = settings.void[rules]
    reasons = {  # the first that applies is given
        Outcome.VOID: void,
        Outcome.CHANCE: ~before.beat_chance_by(settings.min_effect),
        Outcome.TOO_FEW: verdicts.covered[rules] < FEWEST_COVERED,
        Outcome.DID_NOT_HOLD: ~after.beat_chance_by(settings.min_effect) | _faded(before, after),
        Outcome.NO_BETTER: ~(was_strong & is_strong),
    }
    verdicts.outcome[rules] = np.select(list(reasons.values()), list(reasons), default=Outcome.TOO_FEW)
    verdicts.parent[rules] = _closest_parents(before, after)
    return rules[was_strong & ~void]


def _faded(before: _Comparisons, after: _Comparisons) -> np.ndarray:
    """Whether each rule's effect against chance has both shrunk and become unclear."""
    training_tables = before.tables[:, before.with_chance]
    holdout_tables = after.tables[:, after.with_chance]
    shrunk = _risk_differences(holdout_tables) < FADED_SHARE * _risk_differences(training_tables)
    return shrunk & (significance.z_scores(holdout_tables) < FADED_Z)


def _closest_parents(before: _Comparisons, after: _Comparisons) -> np.ndarray:
    """For each rule, the parent against which its odds ratio is least, on either sample. A tie goes to the first."""
    parents = before.parents
    odds_ratios = np.minimum(_odds_ratios(before.tables), _odds_ratios(after.tables))
    odds_ratios[before.with_chance] = np.inf
    least_of_rule = np.repeat(before.least(odds_ratios), parents.lengths)
    weakest = np.flatnonzero(odds_ratios == least_of_rule)
    first_weakest = weakest[np.searchsorted(weakest, parents.starts[:-1])]
    return parents.items[first_weakest]


def _odds_ratios(tables: np.ndarray) -> np.ndarray:
    """With the Haldane-Anscombe correction: a half is added to each cell, so that none is empty."""
    a, b, c, d = tables + 0.5
    return a * d / (b * c)


def _risk_differences(tables: np.ndarray) -> np.ndarray:
    """The rate of the consequent among a rule's records, less its rate among the others."""
    a, b, c, d = tables
    return a / np.maximum(a + b, 1) - c / np.maximum(c + d, 1)


def _candidates(rules: np.ndarray, training: _Evidence, holdout: _Evidence, settings: TestSettings) -> np.ndarray:
    """The rules to be tested. A pass without design effects comes first, which spares estimating most of them."""
    if settings.space is not None:
        bonferroni = holdout.compare(rules).p_values() * _search_space(rules, holdout.lattice, settings.space)
        return rules[bonferroni < 1]
    size_ratio = holdout.sample.data.records / training.sample.data.records
    rules = _screen(rules, training.compare(rules), size_ratio, settings)
    if training.sample.clusters:
        rules = _screen(rules, training.compare(rules, dependent=True), size_ratio, settings)
    return rules


def _screen(rules: np.ndarray, comparisons: _Comparisons, size_ratio: float, settings: TestSettings) -> np.ndarray:
    """The rules that have a fair chance on the holdout. Each one more makes all the tests harder.

    A z-score grows with the root of the number of records, and the holdout has `size_ratio` times as many as the
    training sample. In each family, the best k rules are kept, for the largest k at which the k-th could expect to
    pass one of k tests. The best rule is always kept.
    """
    expected_z = comparisons.least(significance.z_scores(comparisons.tables)) * np.sqrt(size_ratio)
    family_of_rule = settings.families[rules]
    families = np.unique(family_of_rule)
    kept = np.zeros(len(rules), bool)
    for family in families:
        members = np.flatnonzero(family_of_rule == family)
        best_first = members[np.argsort(-expected_z[members], kind="stable")]
        family_alpha = settings.alpha / len(families) / settings.searches
        critical_z = -ndtri(family_alpha / np.arange(1, len(members) + 1))
        likely = np.flatnonzero(expected_z[best_first] >= critical_z - SCREENING_SLACK)
        kept[best_first[: likely.max(initial=0) + 1]] = True
    return rules[kept]


def _test(verdicts: Verdicts, candidates: np.ndarray, holdout: _Evidence, settings: TestSettings) -> None:
    """Confirm the candidates that are significant after the correction, and whose effect is large enough."""
    comparisons = holdout.compare(candidates, dependent=True)
    p = comparisons.p_values()
    if settings.space is None:
        p_adjusted = _holm_by_family(p, settings.families[candidates], settings.searches)
    else:
        p_adjusted = np.minimum(p * _search_space(candidates, holdout.lattice, settings.space), 1)
    confirmed = (p_adjusted <= settings.alpha) & comparisons.always_reach(settings.min_effect)

    verdicts.p[candidates] = p
    verdicts.p_adjusted[candidates] = p_adjusted
    verdicts.design_effect[candidates] = comparisons.design_effects[comparisons.with_chance]
    verdicts.outcome[candidates[confirmed]] = Outcome.CONFIRMED


def _holm_by_family(p: np.ndarray, family_of_rule: np.ndarray, searches: int) -> np.ndarray:
    """Holm's adjustment within each family, and Bonferroni's between the families and the searches."""
    families = np.unique(family_of_rule)
    adjusted = np.empty(len(p))
    for family in families:
        members = family_of_rule == family
        adjusted[members] = significance.holm(p[members]) * len(families) * searches
    return np.minimum(adjusted, 1)


def _search_space(rules: np.ndarray, lattice: Lattice, space: np.ndarray) -> np.ndarray:
    """For each rule, the number of tests that a rule of its length is corrected for."""
    return space[lattice.antecedent.lengths[lattice.given[rules]]]
