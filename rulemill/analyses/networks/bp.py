"""A back-propagation network with one sigmoid layer. Its size and stopping are chosen on a fifth of its records."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from rulemill.algorithms.mining.rules import distinct
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.networks.network import Network, rmse

SIZES = (4, 12, 36)
FIRST_ROUND, MOST_STEPS = 10, 1_000  # of L-BFGS. Each round is half as long again as the last.
PATIENCE = 2  # rounds
GAIN = 0.003  # the share of the validation error by which a round or a size must improve on the best


@dataclass
class _Trial:
    model: MLPRegressor
    best: Network
    error: float


def fit_bp(x: np.ndarray, y: np.ndarray, hidden: int | None, seed: int, cancel: Cancel) -> Network:
    """`x` is standardised. Sizes are tried from the smallest for as long as they help."""
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")  # rounds end early
    held = np.random.default_rng(seed).permutation(len(y)) < max(len(y) // 5, 1)
    centre, spread = y.mean(), y.std() or 1.0

    def train(model: MLPRegressor, rows: tuple[np.ndarray, ...], steps: int) -> Network:
        cancel.check()
        model.set_params(max_iter=steps).fit(rows[0], (rows[1] - centre) / spread, rows[2])
        (weights, outputs), (biases, intercept) = model.coefs_, model.intercepts_
        return Network("bp", weights.T.copy(), biases.copy(), spread * outputs[:, 0], centre + spread * intercept[0])

    def attempt(size: int) -> _Trial:
        model = MLPRegressor(hidden_layer_sizes=size, activation="logistic", solver="lbfgs", alpha=0.01, tol=1e-6)
        model.set_params(warm_start=True, random_state=seed)
        curve: list[tuple[int, float, float | None]] = []
        trial, steps, done, stale = None, FIRST_ROUND, 0, 0
        while trial is None or (stale < PATIENCE and done < MOST_STEPS):
            network = train(model, training, steps)
            done, steps, error = done + steps, steps * 3 // 2, rmse(y[held], network.predict(x[held]))
            curve.append((done, rmse(y[~held], network.predict(x[~held])), error))
            stale = stale + 1 if trial and error > (1 - GAIN) * trial.error else 0
            if trial is None or error < trial.error:
                trial = _Trial(model, replace(network, curve=curve), error)
        return trial

    training, sizes = _pooled(x[~held], y[~held]), iter([hidden] if hidden else SIZES)
    chosen = attempt(next(sizes))
    for size in sizes:
        if (larger := attempt(size)).error > (1 - GAIN) * chosen.error:
            break
        chosen = larger
    model, best = chosen.model, chosen.best
    model.coefs_ = [best.weights.T.copy(), best.outputs[:, None] / spread]
    model.intercepts_ = [best.biases.copy(), np.array([(best.intercept - centre) / spread])]
    return replace(train(model, _pooled(x, y), FIRST_ROUND), curve=best.curve)  # a last round, on all the records


def _pooled(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Equal rows as one, with their mean target and their number. The squared error has the same minimum."""
    numbers, first = distinct(x @ np.random.default_rng(0).normal(size=x.shape[1]))
    counts = np.bincount(numbers)
    return x[first], np.bincount(numbers, y) / counts, counts.astype(float)
