"""The model's inputs: the search's features without their records, so that they can be stored and code new ones."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.incidence import Incidence
from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.features import Categories, Feature, Scale
from rulemill.data import conditions
from rulemill.data.conditions import Among, Condition, Present, Range
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary

QUARTILES = np.array([0.25, 0.75])


@dataclass(frozen=True)
class Input:
    """A scale has a range without limits as its condition, and categories have the list of them all."""

    coding: str  # scale, categories or flag
    condition: Condition
    edges: list[float] | None = None  # between the cells of a scale
    low_below: float = -math.inf  # in a reason, a value beyond these is called low or high
    high_from: float = math.inf

    @classmethod
    def of(cls, feature: Feature) -> Self:
        if isinstance(feature, Categories):
            return cls("categories", Among(feature.column, tuple(feature.values)))
        if not isinstance(feature, Scale):
            return cls("flag", feature.holds)
        up_to_cell = np.cumsum(np.bincount(feature.codes)[: feature.size])
        first_quartile, third_quartile = np.searchsorted(up_to_cell, up_to_cell[-1] * QUARTILES)
        limits = [-math.inf, *feature.edges.tolist(), math.inf]
        return cls("scale", feature.everything, limits[1:-1], limits[first_quartile], limits[third_quartile + 1])

    @classmethod
    def of_row(cls, row: dict[str, Any], vocabulary: Vocabulary) -> Self:
        condition = conditions.of_row(row)
        if isinstance(condition, Present):  # only the vocabulary knows the members of a group
            [item] = vocabulary.numbers([condition.name])
            condition = vocabulary.condition(item)
        return cls(row["coding"], condition, row["edges"], row["low_below"], row["high_from"])

    def as_row(self) -> dict[str, Any]:
        scale = {"edges": self.edges, "low_below": self.low_below, "high_from": self.high_from}
        return {"coding": self.coding} | conditions.as_row(self.condition) | scale

    @property
    def name(self) -> str:
        """Its column, pair of columns or event. A column may give several inputs."""
        if isinstance(self.condition, Range):
            return self.condition.measure.name
        return self.condition.name if isinstance(self.condition, Present) else self.condition.column

    def encode(self, records: Records, vocabulary: Vocabulary, held: Incidence) -> np.ndarray:
        """The codes that the feature would have given these records. `held` is their items."""
        match self.coding, self.condition:
            case "scale", Range(measure):
                return kernels.encode(np.array(measure.values(records)), np.array(self.edges, float))
            case "categories", Among(column, known):
                codes, values = records.categories(column)
                positions = np.append(pd.Index(known).get_indexer(values), -1)[codes]  # the last is for a gap
                return np.where(positions < 0, kernels.NO_VALUE, positions)
        return np.where(vocabulary.meeting(self.condition, records, held), 0, 1)
