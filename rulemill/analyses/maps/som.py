"""A hexagonal self-organising map. The lattice, the neighbourhood and the error measures are MiniSom's."""

from functools import cached_property

import numpy as np
from minisom import MiniSom
from scipy import sparse

from rulemill.algorithms.threads import Cancel, chunks, parallel_map
from rulemill.analyses.maps.distances import Points


class Map:
    """Units are numbered column by column. The neighbourhood shrinks from half the map's side to one unit."""

    def __init__(self, grid: tuple[int, ...], sample: np.ndarray) -> None:
        """It starts on the sample's first two principal components, so it needs no seed."""
        self._sigma = max(grid) / 2
        self.som = MiniSom(
            *grid,
            sample.shape[1],
            sigma=self._sigma,
            learning_rate=1,
            decay_function=lambda rate, _epoch, _epochs: rate,
            sigma_decay_function="linear_decay_to_one",
            topology="hexagonal",
        )
        self.som.pca_weights_init(sample)
        self.weights = self.som.get_weights().reshape(-1, sample.shape[1])  # a view of MiniSom's
        self.cells = [*np.ndindex(grid)]
        self.x, self.y = (axis.ravel() for axis in self.som.get_euclidean_coordinates())

    def train(self, points: Points, epochs: int, cancel: Cancel) -> None:
        """The epochs of MiniSom's `train_batch_offline`, each as a few matrix products."""
        exponents = self._sigma**2 * np.log([self.som.neighborhood(cell, self._sigma).ravel() for cell in self.cells])
        ones, columns = np.ones(len(points)), np.arange(len(points) + 1)
        for epoch in range(epochs):
            cancel.check()
            pull = np.exp(exponents / (self._sigma + epoch * (1 - self._sigma) / epochs) ** 2)
            won = sparse.csc_array((ones, self.winners(points), columns), (len(pull), len(points)))
            sums, totals = won @ points.mix, pull @ won.sum(axis=1)
            sums = sums.toarray() if sparse.issparse(sums) else sums
            self.weights[totals > 0] = (pull @ sums @ points.basis)[totals > 0] / totals[totals > 0, None]

    def winners(self, points: Points) -> np.ndarray:
        """Each point's nearest unit."""
        products, half_squares = points.basis @ self.weights.T, (self.weights**2).sum(axis=1) / 2

        def nearest(span: tuple[int, int]) -> np.ndarray:
            scores = points.mix[slice(*span)] @ products
            scores -= half_squares
            return scores.argmax(axis=1)

        return np.concatenate(parallel_map(nearest, chunks(len(points))))

    @cached_property
    def ridges(self) -> np.ndarray:
        """The distance between the weights of each two neighbouring units, and NaN for other pairs.

        Neighbours follow from the coordinates, since MiniSom's `distance_map` errs on an even number of rows.
        """
        a, b = np.nonzero(np.isclose(np.hypot(self.x - self.x[:, None], self.y - self.y[:, None]), 1))
        ridges = np.full((len(self.x), len(self.x)), np.nan)
        ridges[a, b] = np.linalg.norm(self.weights[a] - self.weights[b], axis=1)
        return ridges
