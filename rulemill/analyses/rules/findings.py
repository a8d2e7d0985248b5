"""The findings of a run without a target: which confirmed rules to lead with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Incidence, Sets, renumbered
from rulemill.algorithms.significance import wilson
from rulemill.analyses.rules.shortlist import Shortlist
from rulemill.analyses.rules.verdicts import Outcome, Verdicts
from rulemill.config.analysis import Findings
from rulemill.data.vocabulary import Vocabulary

POOL = 5_000  # the most promising rules of each group are weighed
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


def list_findings(rules: JudgedRules, tested: Incidence, vocabulary: Vocabulary, wanted: Findings) -> list[Finding]:
    """A rule's promise is its lower confidence bound above the base rate, times its cases."""
    eligible = (rules.verdicts.outcome == Outcome.CONFIRMED) & ~_known(rules, vocabulary, wanted)
    margin = np.maximum(rules.interval[0] - rules.base_rate, LEAST_MARGIN)
    by_promise = np.argsort(-margin * rules.verdicts.hits, kind="stable")
    pools = [by_promise[(eligible & (rules.group == group))[by_promise]][:POOL] for group in np.unique(rules.group)]
    if not pools:
        return []

    pooled = np.unique(np.concatenate(pools))
    items, (antecedent, consequent) = renumbered(rules.antecedent.take(pooled), rules.consequent.take(pooled))
    shortlist = Shortlist(tested.bitsets(items), antecedent, consequent, margin[pooled], rules.verdicts.hits[pooled])
    positions = [np.searchsorted(pooled, pool) for pool in pools]
    chosen = shortlist.by_turns(positions, wanted.count)
    return [_finding(rules, int(pooled[choice.rule]), choice.new_cases) for choice in chosen]


def _known(rules: JudgedRules, vocabulary: Vocabulary, wanted: Findings) -> np.ndarray:
    """Whether each rule has all the terms of some relation in `findings.known`."""
    known = np.zeros(len(rules.ids), bool)
    for position, terms in enumerate(wanted.known):
        named = [vocabulary.matching([term], ("findings", "known", position)) for term in terms]
        known |= np.all([rules.antecedent.holds_any(items) | rules.consequent.holds_any(items) for items in named], 0)
    return known


def _finding(rules: JudgedRules, rule: int, new_cases: int) -> Finding:
    lower, upper = rules.interval
    verdicts = rules.verdicts
    others = rules.records[rule] - verdicts.covered[rule]
    figures = {
        "rule_id": rules.ids[rule].as_py(),
        "covered": int(verdicts.covered[rule]),
        "cases": int(verdicts.hits[rule]),
        "confidence": rules.confidence[rule],
        "expected": rules.confidence[rule],
        "lower": lower[rule],
        "upper": upper[rule],
        "base_rate": rules.base_rate[rule],
        "rate_elsewhere": (verdicts.cases[rule] - verdicts.hits[rule]) / max(others, 1),
        "caught": verdicts.hits[rule] / verdicts.cases[rule],
        "new_cases": new_cases,
        "design_effect": verdicts.design_effect[rule],
        "p_value": verdicts.p[rule],
        "p_adjusted": verdicts.p_adjusted[rule],
    }
    return Finding(rules.antecedent[rule].tolist(), rules.consequent[rule].tolist(), figures)
