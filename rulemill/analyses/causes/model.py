"""The causes of the targets: what to search, in whose turn, and the tables that tell of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulemill.analyses.causes import tables
from rulemill.analyses.causes.beam import Limits, Space
from rulemill.analyses.causes.cautions import gather
from rulemill.analyses.causes.covering import Cause, Covering, Standard
from rulemill.analyses.causes.finder import Finder
from rulemill.analyses.causes.findings import Finding, findings_of
from rulemill.analyses.causes.known import without_known
from rulemill.analyses.causes.study import Study
from rulemill.config.analysis import Mining
from rulemill.data.cautions import Caution
from rulemill.data.conditions import Condition
from rulemill.data.dataset import Dataset


class _Search(NamedTuple):
    """For one question, in one group of `mining.per`."""

    covering: Covering
    labelled: np.ndarray
    group: Condition | None


@dataclass(frozen=True)
class Causes:
    dataset: Dataset
    findings: list[Finding]
    parts: list[str]
    cautions: list[Caution]

    @classmethod
    def fit(cls, study: Study) -> Self:
        findings = [*_findings(each) for each in study.of_each_target]
        if study.ranks_by_cost:
            findings.sort(key=lambda finding: -(finding.cost or 0))
        findings.sort(key=lambda finding: finding.later is not None and finding.later.verdict == "failed")
        return cls(study.dataset, findings, study.parts, gather(study, findings))

    def tables(self) -> dict[str, Any]:
        return tables.of(self.dataset, self.findings, self.parts, self.cautions)


def _findings(study: Study) -> list[Finding]:
    searches = list(_searches(study)) if study.possible_causes else []
    findings = []
    for search, causes in zip(searches, _by_turns(searches, study.settings.findings.count), strict=True):
        findings += findings_of(causes, search.covering, search.labelled, search.group, study)
    return [finding for finding in findings if _meets_thresholds(finding, study.settings.mining)]


def _searches(study: Study) -> Iterator[_Search]:
    dataset, settings = study.dataset, study.settings
    per = settings.mining.per
    groups = _groups(dataset, per if per != study.target.column else None)
    searches = len(groups) * sum(len(question.outcomes) for each in study.of_each_target for question in each.questions)
    standard = Standard(settings.alpha, searches, settings.min_effect)
    features = study.possible_causes
    space = Space.of(features, Limits(settings.most_conditions, study.candidates.required(features)))
    draws = np.random.default_rng(settings.seed).random(len(dataset.records), np.float32)

    for question in study.questions:
        unknown, relations = without_known(question, settings.findings, study.candidates)
        limited = replace(space, limits=replace(space.limits, known=relations))
        for group, members in groups:
            within = replace(question, records=unknown & members)
            if within.records.any():
                covering = Covering(Finder(dataset, within, limited, draws), study.dependence, standard)
                yield _Search(covering, question.records & members, group)


def _groups(dataset: Dataset, per: str | None) -> list[tuple[Condition | None, np.ndarray]]:
    vocabulary = dataset.vocabulary
    items = np.flatnonzero(vocabulary.of_column(per) & vocabulary.single).tolist()
    groups = [(vocabulary.condition(item), dataset.incidence.holding(vocabulary.only(item))) for item in items]
    return [*groups] or [(None, np.ones(len(dataset.records), bool))]


def _by_turns(searches: list[_Search], count: int) -> list[list[Cause]]:
    """Every search has a first turn. Later turns end once there are `count` causes in all."""
    queues = [search.covering.causes() for search in searches]
    causes: list[list[Cause]] = [[] for _ in searches]
    for turn in range(count):
        for search, queue, listed in zip(searches, queues, causes, strict=True):
            has_room = turn == 0 or (turn < search.covering.question.quota and sum(map(len, causes)) < count)
            if has_room and (cause := next(queue, None)):
                listed.append(cause)
    return causes


def _meets_thresholds(finding: Finding, mining: Mining) -> bool:
    """Those that the config states. With the target as `per`, they are of another kind of rule."""
    if mining.per and not finding.group:
        return True
    return (
        finding.inside.cases / finding.overall.records >= (mining.min_support or 0)
        and finding.inside.rate >= (mining.min_confidence or 0)
        and finding.inside.rate / finding.overall.rate >= mining.min_lift
    )
