"""The risk scale: indicators with their weights and ranges, and the grades."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.data.tables import Tables

DIGITS = 12  # of a score, so that rounding cannot take it across a grade's edge


@dataclass(frozen=True)
class RiskScale:
    """score = Σ weight × scaled indicator, where an indicator runs from 0 at the safe end of its range to 1."""

    indicators: pd.DataFrame  # their rows of `risk_weights`
    grades: pd.Series  # the lowest score of each, rising

    @classmethod
    def load(cls, tables: Tables) -> Self | None:
        if "risk_weights" not in tables.names:
            return None
        indicators = tables.frame("risk_weights").dropna(subset="direction")
        return cls(indicators, tables.frame("risk_grades").set_index("grade")["lower"])

    @property
    def names(self) -> list[str]:
        return self.indicators["variable"].tolist()

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """The terms of each record's score. `x` has a column for each indicator."""
        lower, upper, weights = self.indicators[["lower", "upper", "weight"]].to_numpy(float).T
        safe_end = np.where(self.indicators["direction"] == "higher_is_better", upper, lower)
        width = np.where(upper > lower, upper - lower, 1)
        return weights * np.abs(x.clip(lower, upper) - safe_end) / width

    def outside(self, x: np.ndarray) -> np.ndarray:
        return (x < self.indicators["lower"].to_numpy()) | (x > self.indicators["upper"].to_numpy())

    def assess(self, contributions: np.ndarray) -> pd.DataFrame:
        """A record that lacks an indicator has no score, since a guess could hide the very hazard."""
        scores = contributions.sum(axis=1).round(DIGITS)
        grades = self.grades.index[np.searchsorted(self.grades.to_numpy(), scores, "right") - 1]
        drivers = pd.Index(self.names)[contributions.argmax(axis=1)].where(scores > 0)
        assessed = pd.DataFrame({"score": scores, "grade": grades, "driver": drivers})
        return assessed.mask(pd.Series(np.isnan(scores)), axis=0)
