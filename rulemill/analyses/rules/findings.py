"""The findings: which confirmed rules to lead with, and how to say them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.significance import wilson
from rulemill.analyses.rules.shortlist import Shortlist
from rulemill.analyses.rules.verdicts import Outcome, Verdicts
from rulemill.config.analysis import Findings, Target
from rulemill.data.vocabulary import Vocabulary
from rulemill.text import percent

POOL = 5_000  # the most promising rules of each class are weighed
USUAL_QUOTA = 2  # findings for a class that is the best or the majority


@dataclass(frozen=True)
class Judged:
    """Rules with their figures on the tested records."""

    ids: pa.ChunkedArray
    antecedent: Sets
    consequent: Sets
    group: np.ndarray
    verdicts: Verdicts
    records: np.ndarray

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.verdicts.hits / np.maximum(self.verdicts.covered, 1)

    @cached_property
    def base_rate(self) -> np.ndarray:
        return self.verdicts.cases / np.maximum(self.records, 1)

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        found = self.verdicts
        return wilson(found.hits / found.design_effect, found.covered / found.design_effect)


def list_findings(
    rules: Judged,
    tested: Incidence,
    vocabulary: Vocabulary,
    target: Target | None,
    wanted: Findings,
    split: dict[str, Any],
    per: str | None,
) -> list[dict]:
    eligible = rules.verdicts.outcome == Outcome.CONFIRMED
    both = rules.antecedent.join(rules.consequent)
    for position, terms in enumerate(wanted.known):
        items = (vocabulary.matching([term], ("findings", "known", position)) for term in terms)
        eligible &= ~np.all([both.holds_any(item) for item in items], axis=0)
    margin = np.maximum(rules.interval[0] - rules.base_rate, 1e-9)
    classes, quotas = _classes(rules, tested, vocabulary, target, wanted.count)
    promise = np.argsort(-margin * rules.verdicts.hits, kind="stable")
    pools = [promise[(eligible & members)[promise]][:POOL] for members in classes]

    chosen = np.concatenate(pools)
    used = np.unique(both.take(chosen).items)
    sides = [Sets(sets.starts, np.searchsorted(used, sets.items)) for sets in (rules.antecedent, rules.consequent)]
    shortlist = Shortlist(tested.bitsets(used), sides[0], sides[1], margin, rules.verdicts.hits)
    rows = []
    for rank, finding in enumerate(shortlist.by_turns(pools, quotas, wanted.count), 1):
        rule = finding.rule
        row = {
            "rank": rank,
            "rule_id": rules.ids[rule].as_py(),
            "covered": int(rules.verdicts.covered[rule]),
            "confidence": rules.confidence[rule],
            "lower": rules.interval[0][rule],
            "upper": rules.interval[1][rule],
            "base_rate": rules.base_rate[rule],
            "caught": rules.verdicts.hits[rule] / rules.verdicts.cases[rule],
            "new_cases": finding.new_cases,
        }
        rows.append(row | {"sentence": _sentence(rules, rule, row, vocabulary, split, per)})
    return rows


def _classes(
    rules: Judged, tested: Incidence, vocabulary: Vocabulary, target: Target | None, count: int
) -> tuple[list[np.ndarray], list[int]]:
    """Each class's rules and its most findings: adverse first, then from rare to common, the best last."""
    classes, quotas, rest = [], [], np.ones(len(rules.consequent), bool)
    if target:
        adverse = [vocabulary.class_item(target.column, value, ("target", "adverse")) for value in target.adverse]
        best = target.best and vocabulary.class_item(target.column, target.best, ("target", "best"))
        items, counts = np.flatnonzero(vocabulary.of_column(target.column)).tolist(), tested.counts()
        for item in sorted(items, key=lambda item: (item not in adverse, item == best, counts[item])):
            classes.append(rules.consequent.holds_any(np.arange(len(vocabulary)) == item))
            usual = item not in adverse and (item == best or 2 * counts[item] > tested.records)
            quotas.append(USUAL_QUOTA if usual else count)
            rest &= ~classes[-1]
    for group in np.unique(rules.group) if rest.all() else ():  # rules about the target leave no room for others
        classes.append(rest & (rules.group == group))
        quotas.append(count)
    return classes or [rest], quotas or [count]


def _sentence(
    rules: Judged, rule: int, row: dict, vocabulary: Vocabulary, split: dict[str, Any], per: str | None
) -> str:
    conditions, conclusions = (
        sets.take(np.array([rule])).items.tolist() for sets in (rules.antecedent, rules.consequent)
    )
    group = [item for item in conditions if vocabulary.of_column(per)[item]]
    opening = f"Where {vocabulary.phrase(group[0])}: when" if group else "When"
    when, then = (
        " and ".join(vocabulary.phrase(i) for i in items if i not in group) for items in (conditions, conclusions)
    )
    unseen = "later" if split["by"] in ("time", "row") else "held-out"
    basis = f"{row['covered']:,} such {unseen if split['holdout'] else 'mined'} records"
    return (
        f"{opening} {when}, {then} in {percent(row['confidence'])} of records, against "
        f"{percent(row['base_rate'])} {'in that group' if group else 'overall'}. This held on {basis} (95% interval "
        f"{percent(row['lower'])} to {percent(row['upper'])}) and catches {percent(row['caught'])} of the cases."
    )
