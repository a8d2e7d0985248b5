"""Keeping the relations of `findings.known` out of a search."""

import numpy as np

from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.outcomes import Question
from rulemill.config.analysis import Findings

Relation = list[frozenset[str]]  # for each of its terms, the column or the items that it names


def without_known(question: Question, wanted: Findings, candidates: Candidates) -> tuple[np.ndarray, list[Relation]]:
    """The records to search, and the relations that no subgroup may have all the terms of.

    A relation of values, such as `machine=7 -> bad`, is like a finding that came first: its records are set aside. One
    that names a column bars that column, or that combination of columns.
    """
    dataset = candidates.dataset
    vocabulary = dataset.vocabulary
    conclusion = question.outcomes[0].conclusion
    [target] = conclusion.columns
    of_targets = {*dataset.split.targets, *vocabulary.items["item"][vocabulary.of_columns(dataset.split.targets)]}
    records = question.records
    relations = []
    for position, terms in enumerate(wanted.known):
        named = [candidates.names(term, ("findings", "known", position)) for term in terms]
        causes = [names for names in named if not names & {target, conclusion.item}]
        if any(names & of_targets for names in causes):  # it is about another class or target
            continue
        relations.append(causes)
        if not any(names & dataset.columns.keys() for names in causes):
            holders = [dataset.incidence.holding(vocabulary.items["item"].isin(names).to_numpy()) for names in causes]
            records = records & ~np.logical_and.reduce(holders)
    return records, relations
