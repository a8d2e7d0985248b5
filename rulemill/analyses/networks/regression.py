"""A network with its inputs' names and scales, to and from the tables `model_inputs` and `model_units`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.analyses.networks.network import Network
from rulemill.data.tables import Tables


@dataclass(frozen=True)
class Scaling:
    """A row per input: its `mean` and `scale`, the `lower` and `upper` seen, and a `floor` and `ceiling` to cut at."""

    inputs: pd.DataFrame

    @classmethod
    def fit(
        cls, names: list[str], x: np.ndarray, floor: np.ndarray | float = -np.inf, ceiling: np.ndarray | float = np.inf
    ) -> Self:
        seen = pd.DataFrame(x.clip(floor, ceiling))
        scale = seen.std(ddof=0).where(seen.max() > seen.min(), 1)
        columns = {"mean": seen.mean().fillna(0), "scale": scale, "lower": seen.min(), "upper": seen.max()}
        return cls(pd.DataFrame({"input": names, **columns, "floor": floor, "ceiling": ceiling}))

    @property
    def names(self) -> list[str]:
        return self.inputs["input"].tolist()

    def apply(self, x: np.ndarray) -> np.ndarray:
        """A missing value counts as the mean."""
        floor, ceiling, mean, scale = self.inputs[["floor", "ceiling", "mean", "scale"]].to_numpy(float).T
        return np.nan_to_num((x.clip(floor, ceiling) - mean) / scale, copy=False)

    def outside(self, x: np.ndarray) -> np.ndarray:
        return (x < self.inputs["lower"].to_numpy()) | (x > self.inputs["upper"].to_numpy())


@dataclass(frozen=True)
class Model:
    target: str
    scaling: Scaling
    network: Network
    shortfall: float | None = None  # for a count: the scaled residual below which a record has far too few

    @classmethod
    def stored(cls, tables: Tables) -> list[Self]:
        """The model that is applied for each target of a run."""
        models = []
        for row in tables.rows("models"):
            if row["applied"]:
                inputs, units = (
                    frame[frame["target"] == row["target"]]
                    for frame in map(tables.frame, ("model_inputs", "model_units"))
                )
                weights = np.stack(units["weights"])
                biases = units["bias"].to_numpy()
                outputs = units["output"].to_numpy()
                network = Network(row["applied"], weights, biases, outputs, row["intercept"])
                models.append(cls(row["target"], Scaling(inputs), network, row["shortfall"]))
        return models

    def units(self) -> list[dict]:
        units = zip(self.network.weights.tolist(), self.network.biases, self.network.outputs, strict=True)
        return [{"target": self.target, "weights": own, "bias": bias, "output": output} for own, bias, output in units]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.network.predict(self.scaling.apply(x))


def scaled_residuals(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Counts scatter with the root of their size."""
    return (actual - predicted) / np.sqrt(np.maximum(predicted, 1))
