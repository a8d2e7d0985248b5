"""The findings as rows."""

from typing import Any

import numpy as np

from rulemill.algorithms.mining.rules import item_hashes, rule_hashes
from rulemill.analyses.causes import sentences
from rulemill.analyses.causes.findings import Finding
from rulemill.data.cautions import Caution
from rulemill.data.conditions import as_row
from rulemill.data.dataset import Dataset
from rulemill.data.predicates import predicate
from rulemill.sources.extract import ROW


def of(dataset: Dataset, findings: list[Finding], target_parts: list[str], cautions: list[Caution]) -> dict[str, Any]:
    conditions = []
    for rank, finding in enumerate(findings, 1):
        sides = {"antecedent": finding.antecedent, "consequent": [finding.cause.outcome.conclusion]}
        conditions += [{"rank": rank, "side": side} | as_row(part) for side, parts in sides.items() for part in parts]
    return {
        "findings": [{"rank": rank} | _row(finding, dataset) for rank, finding in enumerate(findings, 1)],
        "conditions": conditions,
        "target_parts": [{"name": name} for name in target_parts],
        "cautions": [{"kind": caution.kind, "message": sentences.caution(caution)} for caution in cautions],
    }


def _row(finding: Finding, dataset: Dataset) -> dict[str, Any]:
    cause = finding.cause
    antecedent = item_hashes(condition.item for condition in finding.antecedent).sum(keepdims=True, dtype=np.uint64)
    [rule_id] = rule_hashes(antecedent, item_hashes([cause.outcome.conclusion.item])).tolist()
    row = {
        "rule_id": f"{rule_id:016x}",
        "sentence": sentences.finding(finding, dataset),
        "target": finding.target,
        "condition": predicate(finding.antecedent, dataset),
        "consequent": cause.outcome.consequent,
        "covered": finding.inside.records,
        "cases": finding.inside.cases,
        "confidence": finding.inside.rate,
        **finding.rate._asdict(),
        "base_rate": finding.overall.rate,
        "rate_elsewhere": finding.elsewhere.rate,
        "caught": finding.inside.cases / finding.overall.cases,
        "new_cases": finding.new_cases,
        "cost": finding.cost,
        "design_effect": cause.design_effect,
        "p_value": cause.p,
        "p_adjusted": max(cause.p_adjusted, cause.p),
    }
    if finding.numbers:
        effect, *ends = (cause.outcome.sign * size for size in finding.numbers.shift.estimate)
        row |= {"effect": effect, "effect_lower": min(ends), "effect_upper": max(ends)}
    if later := finding.later:
        row |= {"later": later.verdict, "later_covered": later.inside.records, "later_cases": later.inside.cases}
    if doubt := finding.doubt:
        row |= {"confounding": doubt.check.verdict, "confounded_by": doubt.check.strata.column or ROW}
    if cause.coincides:
        row["coincides"] = predicate([cause.coincides.condition], dataset)
    return row
