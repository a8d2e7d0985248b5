"""A hexagonal self-organising map. The lattice, the neighbourhood and the error measures are MiniSom's."""

from functools import cached_property

import numpy as np
from minisom import MiniSom
from scipy import sparse

from rulemill.algorithms.threads import Cancel, chunks, parallel_map
from rulemill.analyses.maps.distances import Points


class Map:
    """Units are numbered column by column. Each has a row of `weights`, and a place `x`, `y` on the lattice."""

    def __init__(self, grid: tuple[int, ...], sample: np.ndarray) -> None:
        """It starts on the sample's first two principal components, so it needs no seed."""
        columns, rows = grid
        dimensions = sample.shape[1]
        self._grid = grid
        self._first_radius = max(grid) / 2
        self.som = MiniSom(
            x=columns,
            y=rows,
            input_len=dimensions,
            sigma=self._first_radius,
            learning_rate=1,
            decay_function=lambda rate, _epoch, _epochs: rate,
            sigma_decay_function="linear_decay_to_one",
            topology="hexagonal",
        )
        self.som.pca_weights_init(sample)
        # MiniSom has no way to set its weights. Training writes into this view, so that its error measures see them.
        self.weights = self.som.get_weights().reshape(-1, dimensions)
        x, y = self.som.get_euclidean_coordinates()
        self.x = x.ravel()
        self.y = y.ravel()

    def train(self, points: Points, epochs: int, cancel: Cancel) -> None:
        """The batch algorithm of MiniSom's `train_batch_offline`, with each epoch as a few matrix products.

        A unit moves to the mean of all the points, each weighted by exp(-d² / 2 radius²), where d is the distance on
        the lattice to the point's best matching unit. The radius shrinks evenly from half the map's side towards 1.
        """
        first_radius = self._first_radius
        first_neighbourhoods = [self.som.neighborhood(cell, first_radius).ravel() for cell in np.ndindex(self._grid)]
        exponents = first_radius**2 * np.log(first_neighbourhoods)  # -d² / 2, for each pair of units
        for epoch in range(epochs):
            cancel.check()
            radius = first_radius + epoch * (1 - first_radius) / epochs
            self._move_units(points, neighbourhoods=np.exp(exponents / radius**2))

    def _move_units(self, points: Points, neighbourhoods: np.ndarray) -> None:
        count = len(points)
        # A row per unit and a column per point, with a 1 at the point's best matching unit.
        matches = sparse.csc_array(
            (np.ones(count), self.winners(points), np.arange(count + 1)), shape=(len(self.weights), count)
        )
        sums_by_unit = matches @ points.mix
        if sparse.issparse(sums_by_unit):
            sums_by_unit = sums_by_unit.toarray()
        weighted_sums = neighbourhoods @ sums_by_unit @ points.basis
        total_weights = neighbourhoods @ matches.sum(axis=1)
        reached = total_weights > 0
        self.weights[reached] = weighted_sums[reached] / total_weights[reached, None]

    def winners(self, points: Points) -> np.ndarray:
        """Each point's best matching unit. The weights w nearest to a point p have the highest p·w - |w|² / 2."""
        products = points.basis @ self.weights.T
        half_squares = (self.weights**2).sum(axis=1) / 2

        def nearest(span: tuple[int, int]) -> np.ndarray:
            low, high = span
            scores = points.mix[low:high] @ products
            scores -= half_squares
            return scores.argmax(axis=1)

        return np.concatenate(parallel_map(nearest, chunks(len(points))))

    @cached_property
    def ridges(self) -> np.ndarray:
        """The U-matrix: the distance between the weights of each two neighbouring units, and NaN for other pairs.

        Neighbours follow from the coordinates, since MiniSom's `distance_map` errs on an even number of rows.
        """
        lattice_distances = np.hypot(self.x - self.x[:, None], self.y - self.y[:, None])
        units, neighbours = np.nonzero(np.isclose(lattice_distances, 1))
        ridges = np.full(lattice_distances.shape, np.nan)
        ridges[units, neighbours] = np.linalg.norm(self.weights[units] - self.weights[neighbours], axis=1)
        return ridges
