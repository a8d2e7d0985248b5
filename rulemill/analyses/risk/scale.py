"""The risk scale: indicators with their weights and ranges, the grades, and the values that force a grade."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.data.tables import Tables

DIGITS = 12  # of a score, so that rounding cannot take it across a grade's edge
NO_GRADE = -1  # in place of a grade's level, which counts from 0 for the least risk


@dataclass(frozen=True)
class RiskScale:
    """score = Σ weight × scaled indicator, where an indicator runs from 0 at the safe end of its range to 1."""

    indicators: pd.DataFrame  # their rows of `risk_weights`
    grades: pd.Series  # the lowest score of each, rising
    forces: list[dict]  # the table `risk_forces`

    @classmethod
    def load(cls, tables: Tables) -> Self | None:
        if "risk_weights" not in tables.names:
            return None
        indicators = tables.frame("risk_weights").dropna(subset="direction")
        grades = tables.frame("risk_grades").set_index("grade")["lower"]
        return cls(indicators, grades, tables.rows("risk_forces"))

    @property
    def names(self) -> list[str]:
        return self.indicators["variable"].tolist()

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """The terms of each record's score. `x` has a column for each indicator.

        A value that is p ranges from the safe end is scaled to (1 - tail) p up to p = 1, and to 1 - tail / p beyond.
        """
        lower, upper, tail, weights = self.indicators[["lower", "upper", "tail", "weight"]].to_numpy(float).T
        from_safe_end = np.where(self._higher_is_worse, x - lower, upper - x)
        width = np.where(upper > lower, upper - lower, np.inf)  # a constant adds nothing
        position = np.maximum(from_safe_end / width, 0)
        scaled = np.where(position <= 1, (1 - tail) * position, 1 - tail / np.maximum(position, 1))
        return weights * scaled

    def outside(self, x: np.ndarray) -> np.ndarray:
        return (x < self.indicators["lower"].to_numpy()) | (x > self.indicators["upper"].to_numpy())

    def assess(self, x: np.ndarray) -> pd.DataFrame:
        """The columns of `grade`, and each record's `driver`.

        A record that lacks an indicator has no score, since a guess could hide the very hazard.
        """
        contributions = self.contributions(x)
        assessed = self.grade(contributions.sum(axis=1), *self._forced(x))
        drivers = pd.Index(self.names)[contributions.argmax(axis=1)]
        return assessed.assign(driver=drivers.where(assessed["score"] > 0))

    def grade(self, scores: np.ndarray, forced_levels: np.ndarray, forcing: np.ndarray) -> pd.DataFrame:
        """A `score`, `level` and `grade` for each, beside its `forced_level` and the indicator `forcing` that.

        The grade is the higher of the score's and the forced one. `forced_by` is `forcing`, where that gave the grade.
        """
        scores = scores.round(DIGITS)
        bands = np.searchsorted(self.grades.to_numpy(), scores, "right") - 1
        levels = np.maximum(np.where(np.isnan(scores), NO_GRADE, bands), forced_levels)
        return pd.DataFrame(
            {
                "score": scores,
                "level": levels,
                "grade": self.grades.index[levels].where(levels != NO_GRADE),
                "forced_level": forced_levels,
                "forcing": pd.Series(forcing, dtype="str"),
                "forced_by": pd.Series(forcing, dtype="str").where(forced_levels == levels),
            }
        )

    def meets(self, force: dict, x: np.ndarray) -> np.ndarray:
        """Whether each record is at the threshold of one of the `forces`, or on its riskier side."""
        column = self.names.index(force["indicator"])
        if self._higher_is_worse[column]:
            return x[:, column] >= force["threshold"]
        return x[:, column] <= force["threshold"]

    @property
    def _higher_is_worse(self) -> np.ndarray:
        return (self.indicators["direction"] == "higher_is_worse").to_numpy()

    def _forced(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each record, the highest level that an indicator forces, and which indicator that is."""
        levels = np.full(len(x), NO_GRADE)
        forcing = np.full(len(x), None)
        for force in self.forces:
            level = self.grades.index.get_loc(force["grade"])
            raised = self.meets(force, x) & (level > levels)
            levels[raised] = level
            forcing[raised] = force["indicator"]
        return levels, forcing


def ranks(graded: pd.DataFrame) -> pd.Series:
    """From 1 for the riskiest: by grade, then by score. Equals share a rank, and what has no grade has none."""
    by_score = graded["score"].rank(method="dense").fillna(0)
    risk = graded["level"] * (len(graded) + 1) + by_score
    return risk.where(graded["level"] != NO_GRADE).rank(method="min", ascending=False).astype("Int64")
