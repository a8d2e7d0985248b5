"""The two classifiers, fitted on the training records and measured on the holdout beside two baselines."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import incidence
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import hexadecimal, rule_hashes, set_hashes
from rulemill.analyses.classification import profiles, rule_list, wording
from rulemill.analyses.classification.performance import Performance, assess
from rulemill.analyses.classification.rule_list import RuleList
from rulemill.config.analysis import Classify, Side
from rulemill.data.dataset import Dataset
from rulemill.data.vocabulary import Vocabulary
lazy from rulemill.analyses.classification import tree

PRIOR_RECORDS = 5  # what a rule's training accuracy is worth, beside its holdout records


@dataclass(frozen=True)
class ClassifierSettings:
    target: str
    side: Side  # which items may be conditions
    classify: Classify
    alpha: float
    seed: int


@dataclass(frozen=True)
class Evaluation:
    """Of a classifier or baseline on the tested records."""

    performance: Performance
    beats_guessing: bool | None  # None where that cannot be tested
    held_out: bool


@dataclass(frozen=True)
class Classifier:
    """Items are known by name, so that it applies under any vocabulary that has those of its rules."""

    target: str
    rules: pd.DataFrame  # the table `rule_list`
    profiles: pd.DataFrame  # the table `profiles`
    classes: list[str]
    evaluations: dict[str, Evaluation] = field(default_factory=dict)  # by model; only after `fit`

    @classmethod
    def fit(cls, dataset: Dataset, settings: ClassifierSettings) -> Self:
        vocabulary, data, split = dataset.vocabulary, dataset.incidence, dataset.split
        classes = np.flatnonzero(vocabulary.of_column(settings.target))
        labels = incidence.labels(data, classes)
        # What fixes a single target may be known in advance, and then grades it well. A total of several never is.
        parts = [row["name"] for row in dataset.tables.rows("target_parts") if len(split.targets) > 1]
        outcomes = vocabulary.of_columns([*split.targets, *parts]) | vocabulary.items["item"].isin(parts).to_numpy()
        allowed = ~outcomes & vocabulary.permitted(settings.side, "antecedent")
        costs = _costs(vocabulary, classes, settings)
        training, training_labels = data.select(split.training), labels[split.training]
        limits = settings.classify.max_rules, settings.classify.max_conditions

        rules = rule_list.fit(
            training, training_labels, vocabulary.groups, allowed, costs, limits, settings.seed, dataset.cancel
        )
        class_profiles = profiles.fit(training, classes[training_labels], vocabulary, allowed)
        positions = rules.first_match(data)
        answers = {"rule_list": np.array(rules.classes)[positions[split.tested]]}
        if len(class_profiles):
            profiled = vocabulary.numbers(class_profiles["consequent"].unique())
            matched = profiled[profiles.match(class_profiles, data, vocabulary)]
            answers["profile"] = np.searchsorted(classes, matched[split.tested])
        answers["tree"] = tree.answers(dataset, labels, allowed, costs, settings.classify.max_rules, settings.seed)
        answers["commonest"] = np.full(split.tested.sum(), np.bincount(training_labels).argmax())
        return cls(
            settings.target,
            _listed(rules, classes, positions, labels, dataset),
            class_profiles,
            vocabulary.items["item"].iloc[classes].tolist(),
            _evaluations(answers, labels[split.tested], len(classes), dataset, settings.alpha),
        )

    @classmethod
    def load(cls, dataset: Dataset) -> Self | None:
        if "rule_list" not in dataset.tables.names:
            return None
        target, vocabulary = dataset.tables.rows("split")[0]["target"], dataset.vocabulary
        classes = vocabulary.items["item"][vocabulary.of_column(target)].tolist()
        return cls(target, dataset.tables.frame("rule_list"), dataset.tables.frame("profiles"), classes)

    def columns_needed(self, vocabulary: Vocabulary) -> list[str]:
        return vocabulary.columns_behind(vocabulary.items["item"].isin(self.rules["antecedent"].explode()).to_numpy())

    def conditions(self, vocabulary: Vocabulary) -> list[np.ndarray]:
        return [vocabulary.numbers(items) for items in self.rules["antecedent"]]

    def first_match(self, data: Incidence, vocabulary: Vocabulary) -> np.ndarray:
        """For each record, the position of the rule that classifies it."""
        return RuleList(self.conditions(vocabulary), []).first_match(data)

    def apply(self, data: Incidence, vocabulary: Vocabulary) -> np.ndarray:
        """Each record's class, as an item."""
        return vocabulary.numbers(self.rules["consequent"])[self.first_match(data, vocabulary)]

    def tables(self) -> dict[str, Any]:
        metrics, recall, confusion = [], [], []
        for model, evaluation in self.evaluations.items():
            performance = evaluation.performance
            metrics.append(
                {
                    "model": model,
                    "accuracy": performance.accuracy,
                    "balanced_accuracy": performance.balanced_accuracy,
                    "p_value": None if evaluation.beats_guessing is None else performance.p,
                    "beats_guessing": evaluation.beats_guessing,
                    "sentence": wording.evaluation(model, evaluation, len(self.rules)),
                }
            )
            for actual, row, share in zip(self.classes, performance.confusion, performance.recall, strict=True):
                recall.append({"model": model, "actual": actual, "records": row.sum(), "recall": share})
                confusion += [
                    {"model": model, "actual": actual, "predicted": self.classes[answer], "count": row[answer]}
                    for answer in np.flatnonzero(row)
                ]
        return {
            "rule_list": self.rules.to_dict("records"),
            "profiles": self.profiles.to_dict("records"),
            "grader_metrics": metrics,
            "grader_recall": recall,
            "confusion": confusion,
        }


def _costs(vocabulary: Vocabulary, classes: np.ndarray, settings: ClassifierSettings) -> np.ndarray:
    costs = np.ones(len(classes))
    for value, cost in settings.classify.cost.items():
        costs[classes == vocabulary.class_item(settings.target, value, ("classify", "cost"))] = cost
    return costs


def _listed(
    rules: RuleList, classes: np.ndarray, positions: np.ndarray, labels: np.ndarray, dataset: Dataset
) -> pd.DataFrame:
    """A rule's probability is its holdout accuracy, shrunk towards its training accuracy with Laplace's correction."""
    vocabulary, split = dataset.vocabulary, dataset.split
    antecedent = Sets.of(np.array([len(items) for items in rules.conditions]), np.concatenate(rules.conditions))
    consequent = classes[rules.classes]
    correct = np.array(rules.classes)[positions] == labels

    def count(records: np.ndarray) -> np.ndarray:
        return np.bincount(positions[records], minlength=len(consequent))

    ids = rule_hashes(set_hashes(antecedent, vocabulary.hashes), vocabulary.hashes[consequent])
    table = pd.DataFrame(
        {
            "position": np.arange(1, len(consequent) + 1),
            "rule_id": hexadecimal(ids).to_pylist(),
            "antecedent": antecedent.to_arrow(vocabulary.names).to_pylist(),
            "consequent": vocabulary.names.take(consequent).to_pylist(),
            "covered": count(split.training),
            "count": count(split.training & correct),
            "holdout_covered": count(split.holdout),
            "holdout_count": count(split.holdout & correct),
        }
    )
    prior = (table["count"] + 1) / (table["covered"] + 2)
    table["probability"] = (table["holdout_count"] + PRIOR_RECORDS * prior) / (table["holdout_covered"] + PRIOR_RECORDS)
    return table


def _evaluations(
    answers: dict[str, np.ndarray], actual: np.ndarray, classes: int, dataset: Dataset, alpha: float
) -> dict[str, Evaluation]:
    split = dataset.split
    clusters = split.sampling_clusters(split.tested)
    evaluations = {}
    for model, answered in answers.items():
        performance = assess(actual, answered, classes, clusters, dataset.cancel)
        beats_guessing = performance.beats_guessing(alpha) if split.has_holdout else None
        evaluations[model] = Evaluation(performance, beats_guessing, split.has_holdout)
    return evaluations
