"""The main reasons why a record is more likely to be adverse than a usual one."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.incidence import Incidence
from rulemill.analyses.drivers.inputs import Input
from rulemill.data import remarks
from rulemill.data.conditions import Present, Range
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary

MOST = 3
NONE = -1  # in place of an input
LEAST_EFFECT = math.log(1.2)  # on the log-odds
LEAST_SHARE = 0.2  # of the effect of the first reason


def main(contributions: np.ndarray, inputs: list[Input]) -> np.ndarray:
    """For each record (a column), the inputs that do most to raise its odds.

    The strongest is first. The inputs that share a name count as one, for which the first of them stands.
    """
    first_of: dict[str, int] = {}
    effects = np.zeros_like(contributions)
    for number, one in enumerate(inputs):
        effects[first_of.setdefault(one.name, number)] += contributions[number]

    least = np.maximum(LEAST_SHARE * effects.max(axis=0), LEAST_EFFECT)
    records = np.arange(effects.shape[1])
    chosen = []
    for _ in range(MOST):
        strongest = effects.argmax(axis=0)
        chosen.append(np.where(effects[strongest, records] >= least, strongest, NONE))
        effects[strongest, records] = 0
    return np.array(chosen)


def in_words(
    chosen: np.ndarray, inputs: list[Input], records: Records, vocabulary: Vocabulary, held: Incidence
) -> pd.Series:
    """As in `voltage is low (0.8); line is B`. `chosen` is what `main` gives."""
    phrases = np.full(chosen.shape, None, object)
    for number in np.unique(chosen[chosen != NONE]):
        places, rows = np.nonzero(chosen == number)
        phrases[places, rows] = _phrases(inputs[number], rows, records, vocabulary, held)
    return remarks.joined((pd.Series(place, dtype="str") for place in phrases), len(records))


def _phrases(one: Input, rows: np.ndarray, records: Records, vocabulary: Vocabulary, held: Incidence) -> np.ndarray:
    """What some records have."""
    condition = one.condition
    if isinstance(condition, Present):
        present = vocabulary.describe(condition)
        absent = vocabulary.describe(replace(condition, negated=True))
        return np.array([absent, present], object)[vocabulary.meeting(condition, records, held)[rows].astype(int)]

    if one.coding == "scale" and isinstance(condition, Range):
        codes, numbers = pd.factorize(condition.measure.values(records)[rows])
        values = [_number(number, one) for number in numbers.tolist()]
    else:
        codes, values = records.categories(one.name)
        codes = codes[rows]
    phrases = np.array([f"{one.name} is {value}" for value in [*values, "blank"]], object)[codes]  # a gap is -1
    if len(condition.columns) == 1:
        codes, words = records.states(one.name)
        has_word = codes[rows] >= 0
        phrases[has_word] = np.array([f"{one.name} is {word}" for word in words], object)[codes[rows][has_word]]
    return phrases


def _number(value: float, scale: Input) -> str:
    if value < scale.low_below:
        return f"low ({value:g})"
    return f"high ({value:g})" if value >= scale.high_from else f"{value:g}"
