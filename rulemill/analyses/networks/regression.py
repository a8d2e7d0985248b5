"""A network with its inputs' names and scales, to and from the tables `model_inputs` and `model_units`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulemill.analyses.networks.network import Network
from rulemill.analyses.networks.scaling import Scaling
from rulemill.data.tables import Tables


@dataclass(frozen=True)
class Regression:
    """The model that is applied for one target."""

    target: str
    scaling: Scaling
    network: Network
    shortfall: float | None = None  # for a count: the Pearson residual below which a record has far too few

    @classmethod
    def load_all(cls, tables: Tables) -> list[Self]:
        models = [row for row in tables.rows("models") if row["applied"]]
        if not models:
            return []
        inputs, units = tables.frame("model_inputs").groupby("target"), tables.frame("model_units").groupby("target")
        regressions = []
        for model in models:
            hidden = units.get_group(model["target"])
            network = Network(
                kind=model["applied"],
                weights=np.stack(hidden["weights"]),
                biases=hidden["bias"].to_numpy(),
                outputs=hidden["output"].to_numpy(),
                intercept=model["intercept"],
            )
            scaling = Scaling(inputs.get_group(model["target"]))
            regressions.append(cls(model["target"], scaling, network, model["shortfall"]))
        return regressions

    def units(self) -> list[dict]:
        units = zip(self.network.weights.tolist(), self.network.biases, self.network.outputs, strict=True)
        return [
            {"target": self.target, "weights": weights, "bias": bias, "output": output}
            for weights, bias, output in units
        ]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """`x` is as the scaling encodes it."""
        return self.scaling.predict(self.network, self.scaling.apply(x))


def pearson_residuals(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(actual - predicted) / √predicted, since counts scatter with the root of their size."""
    return (actual - predicted) / np.sqrt(np.maximum(predicted, 1))
