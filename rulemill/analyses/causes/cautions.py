"""What a reader should know of the search. Each caution is a code and its facts; `sentences` has the words."""

from collections.abc import Iterator

import numpy as np

from rulemill.analyses.causes.findings import Finding
from rulemill.analyses.causes.outcomes import Question
from rulemill.analyses.causes.study import Study
from rulemill.data.cautions import Caution
from rulemill.data.dataset import Dataset

FEWEST_CASES, ERRORS_LEFT = 10, 0.1
CLEAR_Z = 3  # standard errors by which the groups' chi-square must exceed chance
WORST = 3  # groups that are named


def gather(study: Study, findings: list[Finding]) -> list[Caution]:
    split = study.dataset.split
    cautions = []
    if study.parts:
        cautions.append(Caution("fixes_target", "parts", {"names": study.parts, "target": " or ".join(split.targets)}))
    cautions += _nearly_fixed(findings)
    if split.noticed_group and split.group:
        cautions.append(Caution("groups", "groups", {"column": split.group}))
        for each in study.of_each_target:
            cautions += _uneven_groups(study.dataset, split.group, each.questions[0]) if each.questions else []
    return cautions


def _nearly_fixed(findings: list[Finding]) -> Iterator[Caution]:
    """One condition that gets nine tenths of a class right may be its cause, or else its definition."""
    for finding in findings:
        errors = (finding.inside.records - finding.inside.cases) + (finding.overall.cases - finding.inside.cases)
        is_exact = finding.overall.cases >= FEWEST_CASES and errors <= ERRORS_LEFT * finding.overall.cases
        in_one_period = finding.cause.coincides or finding.cause.has_period
        if is_exact and len(finding.conditions) == 1 and not finding.numbers and not in_one_period:
            facts = {
                "names": finding.conditions[0].columns,
                "target": finding.target,
                "told": 1 - errors / finding.overall.records,
            }
            yield Caution("fixes_target", "nearly_fixed", facts)


def _uneven_groups(dataset: Dataset, column: str, question: Question) -> Iterator[Caution]:
    """No finding names a group, so this says which have the most cases for their size, if they differ at all."""
    outcome = question.outcomes[0]
    groups, names = dataset.records.categories(column)
    known = question.records & (groups >= 0)
    sizes = np.bincount(groups[known], minlength=len(names))
    cases = np.bincount(groups[known], outcome.cases[known], minlength=len(names))
    rate = cases.sum() / max(sizes.sum(), 1)
    z = (cases - rate * sizes) / np.sqrt(np.maximum(sizes * rate * (1 - rate), 1e-9))
    if np.square(z).sum() > len(names) + CLEAR_Z * np.sqrt(2 * len(names)):
        worst = [f"{names[group]} ({cases[group]:,.0f} of {sizes[group]:,})" for group in np.argsort(-z)[:WORST]]
        facts = {"outcome": dataset.vocabulary.describe(outcome.conclusion), "column": column, "names": worst}
        yield Caution("groups", "uneven_groups", facts)
