"""The baseline for the rule list: a CART tree with as many leaves as it may have rules, on the unbinned numbers."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from rulemill.algorithms.mining import bits
from rulemill.analyses.classification import rule_list
from rulemill.data.dataset import Dataset

MOST_RECORDS, MOST_ITEMS = 30_000, 300


def answers(
    dataset: Dataset, labels: np.ndarray, allowed: np.ndarray, costs: np.ndarray, leaves: int, seed: int
) -> np.ndarray:
    """For the tested records, by a tree that weighs the classes as the rule list does."""
    training, tested = dataset.split.training.copy(), dataset.split.tested
    training[training] = rule_list.even_sample(labels[training], MOST_RECORDS, np.random.default_rng(seed))
    single = allowed & dataset.vocabulary.single
    items = rule_list.telling_items(dataset.incidence.select(training), labels[training], single, MOST_ITEMS)
    used = training | tested
    features = _features(dataset, items, used)

    sizes = np.bincount(labels[training], minlength=len(costs))
    weights = costs / np.maximum(sizes, rule_list.RARE)
    tree = DecisionTreeClassifier(max_leaf_nodes=max(leaves, 2), random_state=seed)
    tree.fit(features[training[used]], labels[training], weights[labels[training]])
    return tree.predict(features[tested[used]])


def _features(dataset: Dataset, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The columns of the ranges, a flag for each other item, and a constant so that there is always a feature."""
    is_range = dataset.vocabulary.of_kind("range")[items]
    numeric = dataset.vocabulary.items["column"].iloc[items[is_range]].unique()
    flags = dataset.incidence.bitsets(items[~is_range]).words
    features = np.zeros((rows.sum(), len(numeric) + len(flags) + 1), np.float32, order="F")
    largest = np.finfo(np.float32).max
    for position, name in enumerate(numeric):
        features[:, position] = dataset.records.numbers(name)[rows].clip(-largest, largest)
    for position, holders in enumerate(flags, len(numeric)):
        features[:, position] = bits.unpack(holders, len(rows))[rows]
    return features
