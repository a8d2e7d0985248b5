"""Class profiles."""

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence


def match_profiles(data: Incidence, items: np.ndarray, classes: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Each record's class: the one whose profile it matches in most columns. Confidence breaks ties.

    The three arrays have an entry for each item of each profile.
    """
    best, answer = np.full(data.records, -1, np.float32), np.zeros(data.records, np.int64)
    for label in np.unique(classes):
        own, score = classes == label, np.zeros(data.records, np.float32)
        for row, sure in zip(data.bitsets(items[own]).words, confidence[own], strict=True):
            score += np.float32(1 + sure / (own.sum() + 1)) * bits.unpack(row, data.records)
        answer[score > best], best = label, np.maximum(score, best)
    return answer
