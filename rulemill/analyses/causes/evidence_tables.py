"""The findings' evidence as tables. It is counted while the records are at hand, so the report only draws it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.analyses.causes.breakdown import Breakdown, Context
from rulemill.analyses.causes.evidence import Evidence
from rulemill.analyses.causes.findings import Finding
from rulemill.analyses.causes.outcomes import Question
from rulemill.analyses.causes.study import Study
from rulemill.data.dataset import Dataset
from rulemill.sources.extract import FILE, ROW

SAMPLE = 8  # records of each finding


def of_causes(study: Study, listed: list[Finding]) -> dict[str, Any]:
    findings = [Evidence.of_finding(study, each.antecedent, each.cause.outcome.conclusion.item) for each in listed]
    stand_ins = [{"rank": rank} | row for rank, finding in enumerate(findings, 1) for row in finding.stand_ins()]
    outcomes = [_outcome(each, question, findings) for each in study.of_each_target for question in each.questions]
    return _tables(study.dataset, [*findings]) | {"evidence_stand_ins": stand_ins, "outcomes": outcomes}


def of_rules(dataset: Dataset, findings: list[dict[str, Any]]) -> dict[str, Any]:
    """For the findings of a run without a target, which are mined rules."""
    if not findings:
        return {}
    context = Context.without_a_target(dataset)
    rules = rules_of(dataset, [finding["rule_id"] for finding in findings])
    return _tables(dataset, [Breakdown.of_rule(context, rule) for rule in rules])


def rules_of(dataset: Dataset, ids: list[str]) -> list[dict[str, Any]]:
    rules = dataset.tables.table("rules", ["rule_id", "antecedent", "consequent"])
    wanted = rules.filter(pc.is_in(rules["rule_id"], pa.array(ids))).to_pylist()
    return sorted(wanted, key=lambda rule: ids.index(rule["rule_id"]))


def _tables(dataset: Dataset, findings: list[Breakdown]) -> dict[str, Any]:
    ranked = list(enumerate(findings, 1))
    return {
        "evidence": [{"rank": rank} | _summary(finding) for rank, finding in ranked],
        "evidence_rates": [{"rank": rank} | row for rank, finding in ranked for row in finding.rows()],
        "evidence_records": list(_samples(dataset, findings)),
    }


def _summary(finding: Breakdown) -> dict[str, Any]:
    checked = [check for _, check in finding.checks if check.strata.column]
    doubted = {check.strata.column for check in checked if check.verdict}
    return {
        "conditions": [part.words for part in finding.parts],
        "conclusion": finding.conclusion,
        "stands_within": sorted({check.strata.column for check in checked} - doubted, key=str),
    }


def _samples(dataset: Dataset, findings: list[Breakdown]) -> Iterator[dict[str, Any]]:
    """Of each finding, records at even intervals, with the cells that identify them and those that it looks at."""
    records, layout = dataset.records, dataset.layout
    load = cache(records.load)
    for rank, finding in enumerate(findings, 1):
        names = [FILE, ROW, *layout.record, dataset.id_column, finding.context.time]
        names += [*finding.columns, *finding.outcome.conclusion.columns]
        columns = [name for name in dict.fromkeys(names) if name and name in records.names and name != layout.item]
        inside = np.flatnonzero(finding.inside)
        chosen = inside[np.linspace(0, len(inside) - 1, min(len(inside), SAMPLE)).astype(int)]
        cells = [load(name).take(records.first_rows[chosen]).to_pylist() for name in columns]
        for record, values in zip(chosen, zip(*cells, strict=True), strict=True):
            is_case = bool(finding.outcome.cases[record])
            yield {"rank": rank, "is_case": is_case, "columns": columns, "cells": list(map(_written, values))}


def _written(value: object) -> str:
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _outcome(study: Study, question: Question, findings: list[Evidence]) -> dict[str, Any]:
    """How large the problem is, and how much of it the findings account for."""
    outcome, labelled = question.outcomes[0], question.records
    insides = [finding.inside for finding in findings if finding.outcome.consequent == outcome.consequent]
    covered = np.any([np.zeros_like(labelled), *insides], axis=0)
    whole = Evidence.of(study, outcome, labelled, parts=[])
    figures = whole.figures(labelled)
    if outcome.numbers is None:
        explained = np.count_nonzero(covered & outcome.cases) / max(figures["cases"], 1)
    else:
        explained = _variance_explained(outcome.values, insides, labelled)
    return figures | {
        "target": study.target.column,
        "consequent": outcome.consequent,
        "conclusion": whole.conclusion,
        "is_defect": outcome.numbers is None and question.is_about_defects,
        "unit_cost": study.target.cost,
        "covered": int(np.count_nonzero(covered)),
        "explained": explained,
    }


def _variance_explained(values: np.ndarray, insides: list[np.ndarray], among: np.ndarray) -> float:
    """R² of the least-squares fit in which each subgroup adds a constant."""
    centred = values - values[among].mean()
    indicators = [among, *insides]
    overlaps = [[np.count_nonzero(first & second) for second in indicators] for first in indicators]
    sums = np.array([centred[chosen].sum() for chosen in indicators])
    effects = np.linalg.lstsq(np.array(overlaps, float), sums)[0]
    return float(np.clip(effects @ sums / np.square(centred[among]).sum(), 0, 1).round(9))
