"""Which rules are real, after Webb, "Discovering significant patterns" (2007).

A rule must beat chance and each rule with one antecedent item fewer. Candidates are chosen on the mined
records alone, and tested on the holdout.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from scipy.special import ndtri

from rulemill.algorithms import significance
from rulemill.algorithms.dependence import FEWEST_CLUSTERS, SamplingClusters
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.lattice import Lattice
from rulemill.algorithms.threads import Cancel

SCREENING_SLACK = 0.3  # standard errors by which a candidate's expected result may fall short


class Outcome(IntEnum):
    CONFIRMED = 0
    REDUNDANT = 1
    NO_BETTER = 2  # than `parent`
    CHANCE = 3  # already on the mined records
    DID_NOT_HOLD = 4
    TOO_FEW = 5
    TOO_FEW_CLUSTERS = 6
    VOID = 7


@dataclass(frozen=True)
class Sample:
    """Some records, and the ways in which they depend on each other."""

    data: Incidence
    clusters: list[SamplingClusters] = field(default_factory=list)


@dataclass(frozen=True)
class TestSettings:
    """`families` has a number per rule; the families of all `searches` get equal shares of alpha.

    Where the tested records are not independent of the mined ones, `space` gives the number of rules that
    could have been found for each antecedent length, and the correction is for all of those.
    """

    alpha: float
    min_effect: float
    families: np.ndarray
    searches: int
    space: np.ndarray | None
    void: np.ndarray  # the rules that no test on these records could speak for


@dataclass(frozen=True)
class Verdicts:
    """An entry per rule. Counts are of the tested records; p is NaN for a rule that was not a candidate."""

    outcome: np.ndarray
    parent: np.ndarray  # the lattice node that it is no better than
    covered: np.ndarray
    hits: np.ndarray
    cases: np.ndarray  # records that hold the consequent
    design_effect: np.ndarray
    p: np.ndarray
    p_adjusted: np.ndarray

    @classmethod
    def blank(cls, size: int) -> "Verdicts":
        return cls(*[*np.zeros((5, size), np.int64), np.ones(size), *np.full((2, size), np.nan)])


class _Evidence:
    """The tables of every comparison on one sample."""

    def __init__(self, lattice: Lattice, sample: Sample, cancel: Cancel) -> None:
        self.lattice, self.sample, self.cancel = lattice, sample, cancel
        self.covered, self.hits = lattice.count(sample.data, cancel)

    def tables(self, nodes: np.ndarray, dependent: bool = False) -> tuple[np.ndarray, Sets, np.ndarray]:
        """The tables of the nodes' comparisons, who they are with, and the design effects they are divided by."""
        parents = self.lattice.comparisons(nodes)
        own, other = np.repeat(nodes, parents.lengths), parents.items
        a, c = self.hits[own], self.hits[other] - self.hits[own]
        tables = np.array([a, self.covered[own] - a, c, self.covered[other] - self.covered[own] - c], float)
        effects = np.ones(len(own))
        if dependent and self.sample.clusters and len(own):
            sides = [self.lattice.antecedent.take(own), self.lattice.antecedent.take(other)]
            sides.append(self.lattice.consequent.take(own))
            used = np.unique(np.concatenate([side.items for side in sides]))
            rule, simpler, consequent = (Sets.of(s.lengths, np.searchsorted(used, s.items)) for s in sides)
            data = self.sample.data.bitsets(used)
            for units in self.sample.clusters:
                effects += units.design_effects(data, rule, simpler, consequent, self.cancel) - 1
        return tables / effects, parents, effects


def judge(lattice: Lattice, mined: Sample, tested: Sample, standard: TestSettings, cancel: Cancel) -> Verdicts:
    nodes, size = lattice.given, len(lattice.given)
    before = _Evidence(lattice, mined, cancel)
    after = before if tested is mined else _Evidence(lattice, tested, cancel)
    confidence = before.hits / np.maximum(before.covered, 1)
    parent = lattice.best_below(confidence)[nodes]
    redundant = (parent >= 0) & (confidence[parent] >= confidence[nodes])
    outcome, rest = np.full(size, Outcome.REDUNDANT), np.flatnonzero(~redundant)
    outcome[rest], parent[rest], promising = _shortfalls(before, after, nodes[rest], standard.min_effect)

    outcome[rest[standard.void[rest]]], promising = Outcome.VOID, promising & ~standard.void[rest]
    p, adjusted, effect = np.full(size, np.nan), np.full(size, np.nan), np.ones(size)
    if any(units.count < FEWEST_CLUSTERS for units in tested.clusters):
        outcome[rest] = Outcome.TOO_FEW_CLUSTERS
    else:
        chosen = rest[promising]
        if standard.space is None:
            chosen = _screen(before, chosen, standard, tested.data.records / mined.data.records)
        else:  # spare the design effects of those that would fail even without them
            tables, parents, _ = after.tables(nodes[chosen])
            least = _worst(np.maximum, significance.fisher(tables), parents)
            chosen = chosen[least * standard.space[lattice.antecedent.lengths[nodes[chosen]]] < 1]
        tables, parents, effects = after.tables(nodes[chosen], dependent=True)
        p[chosen] = _worst(np.maximum, significance.fisher(tables), parents)
        effect[chosen] = effects[parents.starts[:-1]]
        families = standard.families[chosen]
        if standard.space is None:
            for family in (labels := np.unique(families)):
                members = chosen[families == family]
                adjusted[members] = np.minimum(significance.holm(p[members]) * len(labels) * standard.searches, 1)
        else:
            adjusted[chosen] = np.minimum(p[chosen] * standard.space[lattice.antecedent.lengths[nodes[chosen]]], 1)
        strong = _worst(np.minimum, significance.odds_ratio_reaches(tables, standard.min_effect), parents)
        outcome[chosen[strong & (adjusted[chosen] <= standard.alpha)]] = Outcome.CONFIRMED
    counts = after.covered[nodes], after.hits[nodes], after.hits[lattice.base[nodes]]
    return Verdicts(outcome, parent, *counts, effect, p, adjusted)


def _shortfalls(before: _Evidence, after: _Evidence, nodes: np.ndarray, min_effect: float) -> tuple[np.ndarray, ...]:
    """Why each rule would go unconfirmed, its closest parent, and whether its effect was large enough when mined."""
    (mined, parents, _), (tested, _, _) = before.tables(nodes), after.tables(nodes)
    was, still = (significance.odds_ratio_reaches(tables, min_effect) for tables in (mined, tested))
    base = parents.starts[:-1]
    odds = np.minimum(*((t[0] + 0.5) * (t[3] + 0.5) / ((t[1] + 0.5) * (t[2] + 0.5)) for t in (mined, tested)))
    odds[base] = np.inf
    weakest = np.flatnonzero(odds == np.repeat(_worst(np.minimum, odds, parents), parents.lengths))
    parent = parents.items[weakest[np.searchsorted(weakest, base)]]

    def excess(tables: np.ndarray) -> np.ndarray:
        return tables[0] / np.maximum(tables[0] + tables[1], 1) - tables[2] / np.maximum(tables[2] + tables[3], 1)

    faded = (excess(tested[:, base]) < excess(mined[:, base]) / 2) & (significance.z_scores(tested[:, base]) < 2)
    outcome = np.select(
        [~was[base], after.covered[nodes] < 5, ~still[base] | faded, ~_worst(np.minimum, was & still, parents)],
        [Outcome.CHANCE, Outcome.TOO_FEW, Outcome.DID_NOT_HOLD, Outcome.NO_BETTER],
        Outcome.TOO_FEW,
    )
    return outcome, parent, _worst(np.minimum, was, parents)


def _screen(before: _Evidence, rules: np.ndarray, standard: TestSettings, ratio: float) -> np.ndarray:
    """The rules that have a fair chance on a holdout of this size. Each one more makes all the tests harder.

    In each family, the best k are kept, for the largest k at which the k-th could expect to pass.
    """
    for dependent in (False, True)[: 1 + bool(before.sample.clusters)]:  # the quick pass spares the slow one most
        tables, parents, _ = before.tables(before.lattice.given[rules], dependent)
        expected = _worst(np.minimum, significance.z_scores(tables), parents) * np.sqrt(ratio)
        labels, kept = np.unique(standard.families[rules]), np.zeros(len(rules), bool)
        for family in labels:
            members = np.flatnonzero(standard.families[rules] == family)
            members = members[np.argsort(-expected[members], kind="stable")]
            needed = -ndtri(standard.alpha / len(labels) / standard.searches / np.arange(1, len(members) + 1))
            passing = np.flatnonzero(expected[members] >= needed - SCREENING_SLACK)
            kept[members[: passing.max(initial=0) + 1]] = True
        rules = rules[kept]
    return rules


def _worst(pick: np.ufunc, values: np.ndarray, parents: Sets) -> np.ndarray:
    """From a value per comparison to one per rule."""
    return pick.reduceat(values, parents.starts[:-1]) if len(parents) else values
