"""A radial basis function network, after Li, Pei and Meng."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from rulemill.analyses.networks.network import Network, gaussians

MOST_CENTRES = 300
WIDTHS = (0.125, 0.25, 0.5, 1, 2, 4, 16, 64)  # times the root mean square distance of a record from the mean
RIDGES = np.logspace(-14, 2, 17)
TUNED_ON = 5_000  # records


class RBFNetwork(RegressorMixin, BaseEstimator):
    """K-means centres, Gaussian units and a linear output. Scale the columns first, as for any model of distances.

    The width and the ridge are those with the least leave-one-out error. `solver="momentum"` finds the output
    weights by the paper's gradient descent, until the mean squared error of the target, scaled to [0, 1], is at most
    `goal`. Once fitted, it has `centres_`, `width_`, `ridge_` and `steps_`.
    """

    def __init__(
        self,
        centres: Any = "auto",
        solver: str = "direct",
        rate: float = 0.01,
        momentum: float = 0.9,
        goal: float = 1e-4,
        max_steps: int = 5_000,
        random_state: Any = 0,
    ) -> None:
        self.centres, self.solver, self.random_state = centres, solver, random_state
        self.rate, self.momentum, self.goal, self.max_steps = rate, momentum, goal, max_steps

    def fit(self, X: Any, y: Any) -> Self:
        if self.solver not in ("direct", "momentum"):
            raise ValueError(f"solver is {self.solver!r}, but must be 'direct' or 'momentum'.")
        if not (self.rate > 0 and 0 <= self.momentum < 1 and self.max_steps >= 1):
            raise ValueError("rate must be above 0, momentum from 0 to under 1, and max_steps at least 1.")
        count = MOST_CENTRES if self.centres in (None, "auto") else self.centres
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"centres is {self.centres!r}, but must be 'auto' or a whole number from 1 up.")
        x, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        self.centres_, y = np.unique(x, axis=0), y.astype(float)
        if len(self.centres_) > count:
            with threadpool_limits(1, "openmp"):  # its rounding depends on the number of threads
                self.centres_ = KMeans(count, max_iter=30, random_state=self.random_state).fit(x).cluster_centers_
        # Stopping a descent early works like a ridge of about this size.
        early = len(x) * (1 - self.momentum) / (2 * self.rate * self.max_steps)
        ridges = RIDGES if self.solver == "direct" else [early]

        def solved(width: float, rows: slice) -> RidgeCV:
            return RidgeCV(ridges, gcv_mode="svd").fit(gaussians(x[rows], self.centres_, width), y[rows])

        some, reach = slice(None, None, 1 + len(x) // TUNED_ON), np.sqrt(x.var(axis=0).sum()) or 1.0
        self.width_ = max((reach * factor for factor in WIDTHS), key=lambda width: solved(width, some).best_score_)
        curve: list = []
        if self.solver == "direct":
            ridge = solved(self.width_, slice(None))
            self.ridge_, outputs, intercept = ridge.alpha_, ridge.coef_, ridge.intercept_
        else:
            self.ridge_, (outputs, intercept, curve) = 0.0, self._descend(gaussians(x, self.centres_, self.width_), y)
        self.steps_ = curve[-1][0] if curve else 0
        self.network_ = Network("rbf", self.centres_, np.full(len(outputs), self.width_), outputs, intercept, curve)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def _descend(self, hidden: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float, list]:
        """Full-batch descent on the mean squared error. It needs only the units' products, not the records."""
        span, centred = np.ptp(y) or 1.0, hidden - hidden.mean(axis=0)
        gram, pull = centred.T @ centred / len(y), centred.T @ (y - y.mean()) / span / len(y)
        rate = min(self.rate, 0.9 * (1 + self.momentum) / max(np.linalg.eigvalsh(gram)[-1], 1e-12))
        (weights, velocity), curve, variance = np.zeros((2, len(pull))), [], y.var() / span**2
        for step in range(self.max_steps + 1):
            slope = gram @ weights - pull
            error = max(variance + weights @ (slope - pull), 0)
            if (last := error <= self.goal or step == self.max_steps) or step % (1 + self.max_steps // 200) == 0:
                curve.append((step, span * np.sqrt(error), None))
            if last:
                break
            velocity = self.momentum * velocity - 2 * rate * slope
            weights = weights + velocity
        return span * weights, y.mean() - span * weights @ hidden.mean(axis=0), curve
