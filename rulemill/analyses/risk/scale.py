"""The risk scale: indicators with their weights and ranges, and the grades."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.data.tables import Tables


@dataclass(frozen=True)
class Scale:
    indicators: pd.DataFrame  # their rows of `risk_weights`
    grades: pd.Series  # the lowest score of each, rising

    @classmethod
    def stored(cls, tables: Tables) -> Self | None:
        if "risk_weights" not in tables.names:
            return None
        return cls(
            tables.frame("risk_weights").dropna(subset="direction"),
            tables.frame("risk_grades").set_index("grade")["lower"],
        )

    @property
    def names(self) -> list[str]:
        return self.indicators["variable"].tolist()

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Each indicator's weight times its value, which runs from 0 at the safe end of its range to 1."""
        lower, upper, weights = self.indicators[["lower", "upper", "weight"]].to_numpy(float).T
        turned = (self.indicators["direction"] == "higher_is_better").to_numpy()
        return (
            weights
            * np.abs(x.clip(lower, upper) - np.where(turned, upper, lower))
            / np.where(upper > lower, upper - lower, 1)
        )

    def outside(self, x: np.ndarray) -> np.ndarray:
        return (x < self.indicators["lower"].to_numpy()) | (x > self.indicators["upper"].to_numpy())

    def assess(self, contributions: np.ndarray) -> pd.DataFrame:
        """A record that lacks an indicator has no score, since a guess could hide the very hazard."""
        scores = contributions.sum(axis=1).round(12)
        grades = np.searchsorted(self.grades.to_numpy(), scores, "right") - 1
        found = {"score": scores, "grade": self.grades.index[grades]}
        return pd.DataFrame(
            found | {"driver": pd.Index(self.names)[contributions.argmax(axis=1)].where(scores > 0)}
        ).mask(pd.Series(np.isnan(scores)), axis=0)
