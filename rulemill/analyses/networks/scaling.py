"""From a model's inputs to the columns that it computes with. Numbers are standardised, and categories one-hot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.analyses.networks.network import Network
from rulemill.data.variables import Values

MOST_VALUES = 50  # of one category, that are learned
FEWEST_RECORDS = 5  # that a value is learned from
DRAWS = 50  # of the learned values, over which the prediction for an unknown one is averaged


@dataclass(frozen=True)
class Scaling:
    """A row for each number, and for each learned `value` of a category, as in the table `model_inputs`.

    It has a `mean` and `scale`, the `lower` and `upper` seen, and a `floor` and `ceiling` to cut at.
    """

    inputs: pd.DataFrame

    @classmethod
    def fit(
        cls,
        names: list[str],
        values: Values,
        training: np.ndarray,
        floor: np.ndarray | float = -np.inf,
        ceiling: np.ndarray | float = np.inf,
    ) -> Self:
        """`training` has the numbers of the records to learn from.

        A category's columns are centred but not scaled, or a rare value would lie far from all other records.
        """
        columns = [(name, value) for name in names for value in _learned_values(name, values, training)]
        inputs = pd.DataFrame(columns, columns=["input", "value"])
        seen = pd.DataFrame(cls(inputs).encode(values, training).clip(floor, ceiling))
        is_scaled = (seen.max() > seen.min()) & inputs["value"].isna()
        inputs = inputs.assign(
            mean=seen.mean().fillna(0),
            scale=seen.std(ddof=0).where(is_scaled, 1),
            lower=seen.min(),
            upper=seen.max(),
            floor=floor,
            ceiling=ceiling,
        )
        return cls(inputs)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """By input, the positions of its columns."""
        return self.inputs.groupby("input", sort=False).indices

    def encode(self, values: Values, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of every record, or of some. A missing number is NaN, and so is a category that was not learned."""
        blocks = []
        for name, columns in self.columns.items():
            learned = self.inputs["value"].iloc[columns].dropna()
            if learned.empty:
                blocks.append(values.of(name)[rows])
                continue
            positions = pd.Index(learned).get_indexer(values.categories(name)[rows])
            one_hot = np.eye(len(learned))[positions]
            one_hot[positions < 0] = np.nan
            blocks.append(one_hot)
        return np.column_stack(blocks)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The encoded inputs, standardised. NaN counts as the mean."""
        floor, ceiling, mean, scale = self.inputs[["floor", "ceiling", "mean", "scale"]].to_numpy(float).T
        return np.nan_to_num((x.clip(floor, ceiling) - mean) / scale, copy=False)

    def predict(self, network: Network, scaled: np.ndarray) -> np.ndarray:
        """For a category that is unknown, the mean of the predictions for its learned values, by their shares.

        The mean of its columns will do for a linear model only. A network has seen no record there, and may be far off.
        """
        predicted = network.predict(scaled)
        categories = [columns for columns in self.columns.values() if pd.notna(self.inputs["value"].iloc[columns[0]])]
        if network.kind == "linear" or not categories:
            return predicted
        # An unknown value is the only one that leaves all of a category's columns at their mean, which is 0.
        is_unknown = np.array([~scaled[:, columns].any(axis=1) for columns in categories])
        rows = np.flatnonzero(is_unknown.any(axis=0))
        random = np.random.default_rng(0)
        draws = [random.permutation(self._draws(columns)) for columns in categories]
        filled = scaled[rows]
        total = np.zeros(len(rows))
        for turn in range(DRAWS):
            for columns, unknown, drawn in zip(categories, is_unknown[:, rows], draws, strict=True):
                filled[np.ix_(unknown, columns)] = drawn[turn]
            total += network.predict(filled)
        predicted[rows] = total / DRAWS
        return predicted

    def missing(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """By input, the records for which the mean stands in."""
        return self._by_input(np.isnan(x))

    def outside(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """By input, the records that lie beyond all that were learned from."""
        return self._by_input((x < self.inputs["lower"].to_numpy()) | (x > self.inputs["upper"].to_numpy()))

    def _draws(self, columns: np.ndarray) -> np.ndarray:
        """DRAWS rows of a category's scaled columns, in which each value has its share."""
        shares = self.inputs["mean"].to_numpy()[columns]
        evenly_spaced = (np.arange(DRAWS) + 0.5) / DRAWS
        drawn = np.searchsorted(shares.cumsum(), evenly_spaced)
        return np.eye(len(columns))[drawn] - shares

    def _by_input(self, flags: np.ndarray) -> dict[str, np.ndarray]:
        return {name: np.asarray(flags[:, columns].any(axis=1)) for name, columns in self.columns.items()}


def _learned_values(name: str, values: Values, training: np.ndarray) -> list[str | None]:
    """A category's commonest values, of which blank may be one. A number has one column, without a value."""
    if not values.is_category(name):
        return [None]
    counts = values.categories(name)[training].value_counts().nlargest(MOST_VALUES)
    learned = counts.index[counts >= min(FEWEST_RECORDS, counts.max())]
    return sorted(learned)
