"""A back-propagation network with one sigmoid layer. Its size and stopping are chosen on a fifth of its records."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPRegressor

from rulemill.algorithms.mining.rules import distinct
from rulemill.algorithms.steady import steady_warnings
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.networks.network import LearningCurve, Network, rmse

SIZES = (4, 12, 36)  # of the hidden layer
VALIDATION_ONE_IN = 5  # records
FIRST_ROUND = 10  # steps of L-BFGS, after which the validation error is first measured
ROUND_GROWTH = 1.5  # each round is this many times as long as the last, since progress slows
MOST_STEPS = 1_000  # after which no further round begins
PATIENCE = 2  # rounds in a row without a gain, after which training stops
GAIN = 0.003  # the share of the validation error by which a round or a size must improve on the best
WEIGHT_DECAY = 0.01  # the L2 penalty
TOLERANCE = 1e-6  # of the gradient; small, so that early stopping decides when training ends


class _Pooled(NamedTuple):
    """Distinct rows, each with the mean target and the number of the records that it stands for."""

    x: np.ndarray
    y: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class _Trial:
    """The best round of one size."""

    model: MLPRegressor
    network: Network
    validation_error: float


def fit_bp(x: np.ndarray, y: np.ndarray, hidden: int | None, seed: int, cancel: Cancel) -> Network:
    """`x` is standardised. Unless `hidden` gives the size, ever larger ones are tried for as long as they help."""
    sizes = (hidden,) if hidden else SIZES
    trainer = _Trainer(x, y, seed, cancel)
    with steady_warnings:  # rounds end before convergence on purpose, and scikit-learn would warn of each
        chosen = trainer.stop_early(sizes[0])
        for size in sizes[1:]:
            larger = trainer.stop_early(size)
            if _no_gain(larger.validation_error, chosen.validation_error):
                break
            chosen = larger
        return trainer.finish(chosen)


class _Trainer:
    """scikit-learn's models learn the standardised target. The networks made from them predict the target itself."""

    def __init__(self, x: np.ndarray, y: np.ndarray, seed: int, cancel: Cancel) -> None:
        self._x = x
        self._y = y
        self._seed = seed
        self._cancel = cancel
        self._mean = y.mean()
        self._deviation = y.std() or 1.0
        validation_size = max(len(y) // VALIDATION_ONE_IN, 1)
        self._validation = np.random.default_rng(seed).permutation(len(y)) < validation_size
        self._training = ~self._validation
        self._pooled_training = _pooled(x[self._training], y[self._training])

    def stop_early(self, size: int) -> _Trial:
        """Train in rounds until the validation error stops falling. The network gets the curve of all the rounds."""
        model = MLPRegressor(
            hidden_layer_sizes=size,
            activation="logistic",
            solver="lbfgs",
            alpha=WEIGHT_DECAY,
            tol=TOLERANCE,
            warm_start=True,
            random_state=self._seed,
        )
        rounds: list[_Trial] = []
        curve: LearningCurve = []
        least_error = np.inf
        round_steps = FIRST_ROUND
        total_steps = 0
        rounds_without_gain = 0
        while rounds_without_gain < PATIENCE and total_steps < MOST_STEPS:
            network = self._train(model, self._pooled_training, round_steps)
            total_steps += round_steps
            round_steps = int(round_steps * ROUND_GROWTH)
            error = self._error(network, self._validation)
            rounds.append(_Trial(model=model, network=network, validation_error=error))
            curve.append((total_steps, self._error(network, self._training), error))
            rounds_without_gain = rounds_without_gain + 1 if _no_gain(error, least_error) else 0
            least_error = min(least_error, error)
        best = min(rounds, key=lambda trial: trial.validation_error)
        return replace(best, network=replace(best.network, curve=curve))

    def finish(self, trial: _Trial) -> Network:
        """Go back to the weights of the best round, and train a last round on all the records."""
        model = trial.model
        best = trial.network
        # A warm start goes on from these attributes. scikit-learn has no other way to set the starting weights.
        model.coefs_ = [best.weights.T.copy(), best.outputs[:, None] / self._deviation]
        model.intercepts_ = [best.biases.copy(), np.array([(best.intercept - self._mean) / self._deviation])]
        network = self._train(model, _pooled(self._x, self._y), FIRST_ROUND)
        return replace(network, curve=best.curve)

    def _train(self, model: MLPRegressor, rows: _Pooled, steps: int) -> Network:
        """Train the model further, and return a copy of it as it then stands."""
        self._cancel.check()
        model.set_params(max_iter=steps)
        model.fit(rows.x, (rows.y - self._mean) / self._deviation, sample_weight=rows.counts)
        hidden_weights, output_weights = model.coefs_
        hidden_biases, output_bias = model.intercepts_
        return Network(
            kind="bp",
            weights=hidden_weights.T.copy(),
            biases=hidden_biases.copy(),
            outputs=self._deviation * output_weights[:, 0],
            intercept=self._mean + self._deviation * output_bias[0],
        )

    def _error(self, network: Network, records: np.ndarray) -> float:
        return rmse(self._y[records], network.predict(self._x[records]))


def _no_gain(error: float, best_error: float) -> bool:
    return error > (1 - GAIN) * best_error


def _pooled(x: np.ndarray, y: np.ndarray) -> _Pooled:
    """Equal rows as one. The weighted squared error has the same minimum, and is quicker to reach."""
    row_hashes = x @ np.random.default_rng(0).normal(size=x.shape[1])  # a random projection tells unequal rows apart
    pool_of_row, first_rows = distinct(row_hashes)
    counts = np.bincount(pool_of_row)
    mean_targets = np.bincount(pool_of_row, weights=y) / counts
    return _Pooled(x=x[first_rows], y=mean_targets, counts=counts.astype(float))
