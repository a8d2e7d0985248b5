"""The findings: which confirmed rules to lead with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Incidence, Sets, renumbered
from rulemill.algorithms.significance import wilson
from rulemill.analyses.rules.shortlist import Shortlist
from rulemill.analyses.rules.verdicts import Outcome, Verdicts
from rulemill.config.analysis import Findings, Target
from rulemill.data.vocabulary import Vocabulary

POOL = 5_000  # the most promising rules of each class are weighed
USUAL_QUOTA = 2  # findings for a class that is the best or the majority
LEAST_MARGIN = 1e-9  # so that a rule whose interval reaches the base rate still ranks by its cases


@dataclass(frozen=True)
class JudgedRules:
    """Rules with their figures on the tested records. Each field has an entry per rule."""

    ids: pa.ChunkedArray
    antecedent: Sets
    consequent: Sets
    group: np.ndarray
    verdicts: Verdicts
    records: np.ndarray  # that were tested in its group
    parents: pa.Array  # the name of the simpler rule that it is no better than, or ""

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.verdicts.hits / np.maximum(self.verdicts.covered, 1)

    @cached_property
    def base_rate(self) -> np.ndarray:
        return self.verdicts.cases / np.maximum(self.records, 1)

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, on the effective number of records."""
        verdicts = self.verdicts
        return wilson(verdicts.hits / verdicts.design_effect, verdicts.covered / verdicts.design_effect)


class Finding(NamedTuple):
    conditions: list[int]
    conclusions: list[int]
    figures: dict[str, Any]  # its row of the table `findings`, but for its rank and sentence


class _Queue(NamedTuple):
    """The rules of one class or group, which takes its turn with the others."""

    rules: np.ndarray  # a boolean each
    quota: int


def list_findings(
    rules: JudgedRules, tested: Incidence, vocabulary: Vocabulary, target: Target | None, wanted: Findings
) -> list[Finding]:
    """A rule's promise is its lower confidence bound above the base rate, times its cases."""
    eligible = (rules.verdicts.outcome == Outcome.CONFIRMED) & ~_known(rules, vocabulary, wanted)
    margin = np.maximum(rules.interval[0] - rules.base_rate, LEAST_MARGIN)
    by_promise = np.argsort(-margin * rules.verdicts.hits, kind="stable")
    queues = _queues(rules, tested, vocabulary, target, wanted.count)
    pools = [by_promise[(eligible & queue.rules)[by_promise]][:POOL] for queue in queues]

    pooled = np.unique(np.concatenate(pools))
    items, (antecedent, consequent) = renumbered(rules.antecedent.take(pooled), rules.consequent.take(pooled))
    shortlist = Shortlist(tested.bitsets(items), antecedent, consequent, margin[pooled], rules.verdicts.hits[pooled])
    positions = [np.searchsorted(pooled, pool) for pool in pools]
    chosen = shortlist.by_turns(positions, [queue.quota for queue in queues], wanted.count)
    return [_finding(rules, int(pooled[choice.rule]), choice.new_cases) for choice in chosen]


def _known(rules: JudgedRules, vocabulary: Vocabulary, wanted: Findings) -> np.ndarray:
    """Whether each rule has all the terms of some relation in `findings.known`."""
    known = np.zeros(len(rules.ids), bool)
    for position, terms in enumerate(wanted.known):
        named = [vocabulary.matching([term], ("findings", "known", position)) for term in terms]
        known |= np.all([rules.antecedent.holds_any(items) | rules.consequent.holds_any(items) for items in named], 0)
    return known


def _queues(
    rules: JudgedRules, tested: Incidence, vocabulary: Vocabulary, target: Target | None, count: int
) -> list[_Queue]:
    """One for each class. Only if no rule concludes a class is there one for each group of the other rules."""
    queues = _class_queues(rules, tested, vocabulary, target, count) if target else []
    if not any(queue.rules.any() for queue in queues):
        queues += [_Queue(rules.group == group, count) for group in np.unique(rules.group)]
    return queues or [_Queue(np.zeros(0, bool), count)]


def _class_queues(
    rules: JudgedRules, tested: Incidence, vocabulary: Vocabulary, target: Target, count: int
) -> list[_Queue]:
    """The adverse classes first, then from rare to common, and the best last."""
    adverse = [vocabulary.class_item(target.column, value, ("target", "adverse")) for value in target.adverse]
    best = vocabulary.class_item(target.column, target.best, ("target", "best")) if target.best else None
    classes, sizes = np.flatnonzero(vocabulary.of_column(target.column)).tolist(), tested.counts()
    queues = []
    for item in sorted(classes, key=lambda item: (item not in adverse, item == best, sizes[item])):
        usual = item not in adverse and (item == best or 2 * sizes[item] > tested.records)
        queues.append(_Queue(rules.consequent.holds_any(vocabulary.only(item)), USUAL_QUOTA if usual else count))
    return queues


def _finding(rules: JudgedRules, rule: int, new_cases: int) -> Finding:
    lower, upper = rules.interval
    figures = {
        "rule_id": rules.ids[rule].as_py(),
        "covered": int(rules.verdicts.covered[rule]),
        "confidence": rules.confidence[rule],
        "lower": lower[rule],
        "upper": upper[rule],
        "base_rate": rules.base_rate[rule],
        "caught": rules.verdicts.hits[rule] / rules.verdicts.cases[rule],
        "new_cases": new_cases,
    }
    return Finding(rules.antecedent[rule].tolist(), rules.consequent[rule].tolist(), figures)
