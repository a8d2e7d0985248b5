"""A class's profile is its most likely range or value in each column (He, Liu and Zhang)."""

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence
from rulemill.data.vocabulary import Vocabulary


def fit(training: Incidence, classes: np.ndarray, vocabulary: Vocabulary, allowed: np.ndarray) -> pd.DataFrame:
    """The table `profiles`. `classes` has each record's class, as an item."""
    eligible = allowed & vocabulary.of_kind("range", "category", "state") & vocabulary.single
    items = vocabulary.items[["column", "item"]].assign(base_rate=training.counts() / training.records)
    profiles = []
    for item in np.unique(classes):
        members = training.select(classes == item)
        shares = items.assign(consequent=items["item"][item], confidence=members.counts() / members.records)[eligible]
        likeliest = shares.loc[shares.groupby("column")["confidence"].idxmax()]
        profiles.append(likeliest[likeliest["confidence"] > 0])
    return pd.concat(profiles, ignore_index=True)


def match(profiles: pd.DataFrame, data: Incidence, vocabulary: Vocabulary) -> np.ndarray:
    """Each record's class, by its place among the profiles: the one that it matches in most columns.

    Confidence breaks ties.
    """
    best_score = np.full(data.records, -1, np.float32)
    best_class = np.zeros(data.records, np.int64)
    for position, (_, profile) in enumerate(profiles.groupby("consequent", sort=False)):
        score = np.zeros(data.records, np.float32)
        holders = data.bitsets(vocabulary.numbers(profile["item"])).words
        for holding, confidence in zip(holders, profile["confidence"], strict=True):
            score += np.float32(1 + confidence / (len(profile) + 1)) * bits.unpack(holding, data.records)
        best_class[score > best_score] = position
        best_score = np.maximum(score, best_score)
    return best_class
