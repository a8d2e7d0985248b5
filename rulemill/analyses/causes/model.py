"""The causes of a target: what to search, in whose turn, and the tables that tell of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulemill.analyses.causes import outcomes, parts, tables
from rulemill.analyses.causes.beam import Limits, Space
from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.cautions import gather
from rulemill.analyses.causes.covering import Cause, Covering, Standard
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Feature
from rulemill.analyses.causes.findings import Finding, Timeline, findings_of
from rulemill.analyses.causes.known import without_known
from rulemill.analyses.causes.outcomes import Answers, Question
from rulemill.config.analysis import Findings, Mining, Target
from rulemill.data import holdout
from rulemill.data.cautions import Caution
from rulemill.data.conditions import Condition
from rulemill.data.dataset import Dataset
from rulemill.data.splitting import UNDATED

LATER_SHARE = 0.3  # of the records, where the holdout is not the latest of them


@dataclass(frozen=True)
class CauseSettings:
    target: Target
    mining: Mining
    findings: Findings
    most_conditions: int
    binned: tuple[str, ...]  # the columns that the config gives bins
    all_are_binned: bool  # whether it says how to bin the others, the target aside
    time: str | None
    alpha: float
    min_effect: float
    seed: int


class _Search(NamedTuple):
    """For one question, in one group of `mining.per`."""

    covering: Covering
    labelled: np.ndarray
    group: Condition | None


@dataclass(frozen=True)
class Causes:
    dataset: Dataset
    findings: list[Finding]
    cautions: list[Caution]

    @classmethod
    def fit(cls, dataset: Dataset, settings: CauseSettings) -> Self | None:
        """None if the config lets no rule conclude the target."""
        target, wanted = settings.target.column, settings.findings
        answers = Answers.of(dataset, settings.target, binned=target in settings.binned)
        questions = outcomes.questions(dataset, answers, settings.target, settings.mining.consequent, wanted.count)
        if not questions:
            return None
        time = settings.time or next(iter(dataset.time_columns), None)
        binned = dataset.columns if settings.all_are_binned else settings.binned
        candidates = Candidates(dataset, settings.mining.antecedent, set(binned) - {time}, time)
        included = {name for term in wanted.include for name in candidates.names(term, ("findings", "include"))}

        features = candidates.features(barred={target, settings.mining.per} | ({dataset.split.group} - included))
        checked = [feature for feature in features if parts.name_of(feature) not in included]
        left_out = parts.find(checked, answers, dataset.records)
        features = [feature for feature in features if parts.name_of(feature) not in left_out]

        timeline = _timeline(dataset, time, answers.given)
        dependence = _dependence(dataset, timeline, answers, features)
        searches = list(_searches(dataset, settings, candidates, features, questions, dependence)) if features else []
        findings = []
        for search, causes in zip(searches, _by_turns(searches, settings.findings.count), strict=True):
            findings += findings_of(causes, search.covering, search.labelled, search.group, timeline)
        findings = [finding for finding in findings if _meets_thresholds(finding, settings.mining)]
        findings.sort(key=lambda finding: finding.later is not None and finding.later.verdict == "failed")
        return cls(dataset, findings, gather(dataset, questions, left_out, findings))

    def tables(self) -> dict[str, Any]:
        return tables.of(self.dataset, self.findings, self.cautions)


def _timeline(dataset: Dataset, time: str | None, labelled: np.ndarray) -> Timeline | None:
    split = dataset.split
    times = dataset.records.numbers(time) if time else None
    if times is not None and np.isnan(times).all():
        times = None
    order = split.timestamps if times is None else np.nan_to_num(times, nan=UNDATED)
    if order is None:
        return None
    if split.has_holdout and split.by == ("row" if times is None else "time"):
        return Timeline(order, split.holdout, times)
    later = np.zeros(len(order), bool)
    later[labelled] = holdout.latest(order[labelled], LATER_SHARE)
    return Timeline(order, later, times)


def _dependence(dataset: Dataset, timeline: Timeline | None, answers: Answers, features: list[Feature]) -> Dependence:
    """Without a time, the file's order counts: neighbours are often of one lot or one day. Sorting destroys that."""
    split = dataset.split
    timestamps = timeline.order if timeline else None
    if timestamps is None and not answers.are_sorted:
        timestamps = np.arange(len(dataset.records))
    is_searched = any(split.group in feature.columns for feature in features)
    return Dependence.of(timestamps, None if is_searched else split.clusters)


def _searches(
    dataset: Dataset,
    settings: CauseSettings,
    candidates: Candidates,
    features: list[Feature],
    questions: list[Question],
    dependence: Dependence,
) -> Iterator[_Search]:
    mining = settings.mining
    groups = _groups(dataset, mining.per if mining.per != settings.target.column else None)
    standard = Standard(
        settings.alpha, len(groups) * sum(len(asked.outcomes) for asked in questions), settings.min_effect
    )
    space = Space.of(features, Limits(settings.most_conditions, candidates.required(features)))
    draws = np.random.default_rng(settings.seed).random(len(dataset.records), np.float32)

    for question in questions:
        unknown, relations = without_known(question, settings.findings, candidates)
        limited = replace(space, limits=replace(space.limits, known=relations))
        for group, members in groups:
            within = replace(question, records=unknown & members)
            if within.records.any():
                covering = Covering(dataset, within, limited, dependence, standard, draws)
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
