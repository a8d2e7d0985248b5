"""A fitted model as plain numbers. Every kind has one hidden layer and a linear output."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from rulemill.algorithms.threads import chunks

Kind = Literal["bp", "rbf", "linear"]
LearningCurve = list[tuple[int, float, float | None]]  # steps so far, the training RMSE, and any validation RMSE


@dataclass(frozen=True)
class Network:
    """It predicts `intercept` + the sum over the hidden units of their `outputs` times their activations.

    A unit has a row w of `weights` and a bias b. By the kind of network, its activation for the inputs x is:

        bp      1 / (1 + exp(-(w·x + b)))
        rbf     exp(-|x - w|² / 2b²), so w is its centre and b its width
        linear  w·x + b
    """

    kind: Kind
    weights: np.ndarray
    biases: np.ndarray
    outputs: np.ndarray
    intercept: float
    curve: LearningCurve = field(default_factory=list)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """A prediction for each row. The activations of all the rows at once could fill the memory."""
        weighted_sums = np.empty(len(x))
        for low, high in chunks(len(x)):
            weighted_sums[low:high] = self._activations(x[low:high]) @ self.outputs
        return weighted_sums + self.intercept

    def _activations(self, x: np.ndarray) -> np.ndarray:
        if self.kind == "rbf":
            return gaussians(x, centres=self.weights, width=self.biases)
        sums = x @ self.weights.T + self.biases
        return expit(sums) if self.kind == "bp" else sums


def gaussians(x: np.ndarray, centres: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """exp(-|x - centre|² / 2 width²), with a row per row of `x` and a column per centre."""
    return np.exp(cdist(x, centres, "sqeuclidean") / (-2 * width**2))


def rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    """The root mean squared error."""
    return float(np.sqrt(np.mean((actual - predicted) ** 2)))


def fit_linear(x: np.ndarray, y: np.ndarray) -> Network:
    """Least squares, as a network of one linear unit. With no columns it predicts the mean."""
    column_means = x.mean(axis=0)
    slopes = np.linalg.lstsq(x - column_means, y - y.mean())[0]
    intercept = float(y.mean() - column_means @ slopes)
    return Network(kind="linear", weights=slopes[None], biases=np.zeros(1), outputs=np.ones(1), intercept=intercept)
