"""A fitted model as plain numbers. Every kind has one hidden layer and a linear output."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from rulemill.algorithms.threads import chunks

Kind = Literal["bp", "rbf", "linear"]


@dataclass(frozen=True)
class Network:
    """A unit has a row of `weights` and a bias. For an RBF network those are its centre and its width."""

    kind: Kind
    weights: np.ndarray
    biases: np.ndarray
    outputs: np.ndarray
    intercept: float
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)  # steps, training and validation RMSE

    def predict(self, x: np.ndarray) -> np.ndarray:
        parts = (self._hidden(x[low:high]) @ self.outputs for low, high in chunks(len(x)))
        return np.concatenate([np.zeros(0), *parts]) + self.intercept

    def _hidden(self, x: np.ndarray) -> np.ndarray:
        if self.kind == "rbf":
            return gaussians(x, self.weights, self.biases)
        sums = x @ self.weights.T + self.biases
        return expit(sums) if self.kind == "bp" else sums


def gaussians(x: np.ndarray, centres: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    return np.exp(cdist(x, centres, "sqeuclidean") / (-2 * width**2))


def rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((actual - predicted) ** 2)))


def fit_linear(x: np.ndarray, y: np.ndarray) -> Network:
    """Least squares. With no columns it predicts the mean."""
    weights = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
    return Network("linear", weights[None], np.zeros(1), np.ones(1), float(y.mean() - x.mean(axis=0) @ weights))
