"""A radial basis function network, after Li, Pei and Meng."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from rulemill.analyses.networks.network import LearningCurve, Network, gaussians

MOST_CENTRES = 300  # under "auto"
KMEANS_STEPS = 30  # the centres need only spread over the records, not converge
WIDTHS = (0.125, 0.25, 0.5, 1, 2, 4, 16, 64)  # times the root mean square distance of a record from the mean
RIDGES = np.logspace(-14, 2, 17)
TUNED_ON = 5_000  # the most records on which widths are compared
STABLE_SHARE = 0.9  # how near the learning rate may come to the one at which the descent diverges
LEAST_CURVATURE = 1e-12  # stands in for 0, where all the units are constant
CURVE_POINTS = 200  # about the most that the learning curve keeps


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
        self.centres = centres
        self.solver = solver
        self.rate = rate
        self.momentum = momentum
        self.goal = goal
        self.max_steps = max_steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the centres, then the width, then the output weights."""
        self._check_settings()
        x, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        y = y.astype(float)
        self.centres_ = self._choose_centres(x)
        self.width_ = self._choose_width(x, y)
        activations = gaussians(x, self.centres_, self.width_)
        if self.solver == "direct":
            regression = _ridge_regression(activations, y, RIDGES)
            self.ridge_ = regression.alpha_
            self.steps_ = 0
            self.network_ = self._network(regression.coef_, regression.intercept_, curve=[])
        else:
            self.ridge_ = 0.0
            self.network_ = self._descend(activations, y)
            self.steps_, _, _ = self.network_.curve[-1]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return self.network_.predict(x)

    def _check_settings(self) -> None:
        if self.solver not in ("direct", "momentum"):
            raise ValueError(f"solver is {self.solver!r}, but must be 'direct' or 'momentum'.")
        if not (self.rate > 0 and 0 <= self.momentum < 1 and self.max_steps >= 1):
            raise ValueError("rate must be above 0, momentum from 0 to under 1, and max_steps at least 1.")
        count = self._most_centres()
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"centres is {self.centres!r}, but must be 'auto' or a whole number from 1 up.")

    def _most_centres(self) -> Any:
        return MOST_CENTRES if self.centres in (None, "auto") else self.centres

    def _choose_centres(self, x: np.ndarray) -> np.ndarray:
        """The distinct rows themselves, unless there are too many."""
        count = self._most_centres()
        distinct_rows = np.unique(x, axis=0)
        if len(distinct_rows) <= count:
            return distinct_rows
        kmeans = KMeans(n_clusters=count, max_iter=KMEANS_STEPS, random_state=self.random_state)
        with threadpool_limits(1, "openmp"):  # its rounding depends on the number of threads
            return kmeans.fit(x).cluster_centers_

    def _choose_width(self, x: np.ndarray, y: np.ndarray) -> float:
        """The width with the least leave-one-out error, on evenly spaced records."""
        if self.solver == "direct":
            ridges = RIDGES
        else:  # stopping a descent early works like a ridge of about this size
            ridges = np.array([len(x) * (1 - self.momentum) / (2 * self.rate * self.max_steps)])
        stride = 1 + len(x) // TUNED_ON

        def score(width: float) -> float:
            activations = gaussians(x[::stride], self.centres_, width)
            return _ridge_regression(activations, y[::stride], ridges).best_score_

        radius = np.sqrt(x.var(axis=0).sum()) or 1.0
        return max((radius * factor for factor in WIDTHS), key=score)

    def _descend(self, activations: np.ndarray, y: np.ndarray) -> Network:
        """Full-batch gradient descent with momentum, on the mean squared error of the target over its range.

        With G the covariance matrix of the units, and c their covariances with the target, the weights w have the error
        var(y) + w'(Gw - 2c) and the gradient 2(Gw - c). So a step need not look at the records. The descent diverges
        above a rate of (1 + momentum) / the largest eigenvalue of G.
        """
        y_range = np.ptp(y) or 1.0
        mean_activations = activations.mean(axis=0)
        centred = activations - mean_activations
        gram = centred.T @ centred / len(y)
        covariances = centred.T @ (y - y.mean()) / y_range / len(y)
        variance = y.var() / y_range**2
        curvature = max(np.linalg.eigvalsh(gram)[-1], LEAST_CURVATURE)
        rate = min(self.rate, STABLE_SHARE * (1 + self.momentum) / curvature)

        weights = np.zeros(len(gram))
        velocity = np.zeros(len(gram))
        curve: LearningCurve = []
        curve_stride = 1 + self.max_steps // CURVE_POINTS
        for step in range(self.max_steps + 1):
            half_gradient = gram @ weights - covariances
            error = max(variance + weights @ (half_gradient - covariances), 0)
            finished = error <= self.goal or step == self.max_steps
            if finished or step % curve_stride == 0:
                curve.append((step, y_range * np.sqrt(error), None))
            if finished:
                break
            velocity = self.momentum * velocity - 2 * rate * half_gradient
            weights = weights + velocity

        outputs = y_range * weights
        return self._network(outputs, intercept=y.mean() - outputs @ mean_activations, curve=curve)

    def _network(self, outputs: np.ndarray, intercept: float, curve: LearningCurve) -> Network:
        widths = np.full(len(outputs), self.width_)
        return Network(
            kind="rbf", weights=self.centres_, biases=widths, outputs=outputs, intercept=intercept, curve=curve
        )


def _ridge_regression(activations: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> RidgeCV:
    """Fitted with whichever of the ridges has the least leave-one-out error."""
    return RidgeCV(alphas=ridges, gcv_mode="svd").fit(activations, y)
