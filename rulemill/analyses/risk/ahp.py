"""Saaty's analytic hierarchy process.

A matrix holds how many times as much each row matters as each column. A pair that is not judged is open, and NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, laplacian

from rulemill.errors import DataError, listing

METHODS = ("eigenvector", "sum", "geometric")
RANDOM_INDEX = {  # the mean consistency index of random matrices, for 1 to 15 criteria
    "saaty1980": (0, 0, 0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.48, 1.56, 1.57, 1.59),
    "saaty2005": (0, 0, 0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59),
}
# Past the tables, the mean of λmax - n over random matrices of size n follows a straight line.
RANDOM_SLOPE = 1.7699
RANDOM_INTERCEPT = -4.3513
SCALE = [*(1 / step for step in range(9, 1, -1)), *range(1, 10)]  # Saaty's: 1/9 to 1/2, and 1 to 9
ROUNDING = 1.12  # the factor by which two spellings of one judgement may differ, as 0.3 and 1/3 do
RATIO_DECIMALS = 12  # so that a rounding error cannot fail a matrix that is at the limit
MOST_SUSPECTS = 12  # the judgements whose revision is tried, of those that fit the weights worst


@dataclass(frozen=True)
class Priorities:
    """The weights of n criteria, which sum to 1, and how consistent the judgements behind them are."""

    weights: np.ndarray
    lambda_max: float  # the largest eigenvalue, as estimated from the weights; n if all judgements agree
    consistency_index: float  # (λmax - n) / (n - 1)
    random_index: float
    consistency_ratio: float  # the consistency index over the random index


@dataclass(frozen=True)
class Revision:
    """A new value for one judgement, and the consistency ratio that the matrix would then have."""

    row: int
    column: int
    value: float
    consistency_ratio: float


def blank(size: int) -> np.ndarray:
    """A matrix in which every pair is open."""
    return np.where(np.eye(size), 1, np.nan)


def enter(matrix: np.ndarray, row: int, column: int, ratio: float, names: Sequence[str]) -> None:
    """Put a judgement and its inverse into a matrix. Where a pair is judged as 3 and in reverse 0.33, the 3 is kept."""
    pair = f"{names[row]} : {names[column]}"
    if not 0 < ratio < np.inf:
        raise DataError(f"{pair} is {ratio:g}, but must be above 0. For less, write 1/3 or the like.")
    earlier = matrix[row, column]
    is_open = np.isnan(earlier)
    if not is_open and max(ratio / earlier, earlier / ratio) > ROUNDING:
        if row == column:
            raise DataError(f"{pair} is {spoken(ratio)}, but anything matters 1 times as much as itself.")
        raise DataError(
            f"{pair} is {spoken(ratio)}, but is also judged {spoken(earlier)}. "
            "A reverse is the inverse, and a second view needs an `expert`."
        )
    if row != column and (is_open or ratio >= 1):
        matrix[row, column] = ratio
        matrix[column, row] = 1 / ratio


def check_connected(matrix: np.ndarray, names: Sequence[str]) -> None:
    """Weights exist only if a chain of judgements leads from each criterion to every other."""
    count, group_of = connected_components(~np.isnan(matrix))
    if count > 1:
        groups = ["{" + listing(np.array(names)[group_of == group]) + "}" for group in range(count)]
        raise DataError(
            f"No judgement connects the groups {listing(groups, 10)}. Compare one of each with one of another."
        )


def pooled(matrices: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """The weighted geometric mean of the experts who judged each pair, which keeps inverses inverse."""
    logs = np.ma.masked_invalid(np.log(matrices))
    mean_logs = np.ma.average(logs, axis=0, weights=np.array(weights))
    return np.exp(np.ma.filled(mean_logs, np.nan))


def priorities(matrix: np.ndarray, method: str, table: str) -> Priorities:
    """The weights by one of the `METHODS`, and the consistency by one of the tables in `RANDOM_INDEX`."""
    size = len(matrix)
    judged = ~np.isnan(matrix)
    graph_laplacian = laplacian(judged.astype(float))
    complete = np.where(judged, matrix, _fitted_ratios(matrix, graph_laplacian))
    weights = _weights(complete, method)
    lambda_max = float((complete @ weights / weights).mean())

    judged_pairs = (judged.sum() - size) / 2
    spanning_pairs = np.linalg.matrix_rank(graph_laplacian)  # the fewest that connect as much
    redundant_pairs = judged_pairs - spanning_pairs
    if redundant_pairs < 1:  # no judgement can contradict the others
        return Priorities(weights, lambda_max, consistency_index=0.0, random_index=0.0, consistency_ratio=0.0)
    consistency_index = max(lambda_max - size, 0) / (size - 1)
    random_index = _random_index(size, redundant_pairs, table)
    return Priorities(
        weights=weights,
        lambda_max=lambda_max,
        consistency_index=consistency_index,
        random_index=random_index,
        consistency_ratio=round(consistency_index / random_index, RATIO_DECIMALS),
    )


def _fitted_ratios(matrix: np.ndarray, graph_laplacian: np.ndarray) -> np.ndarray:
    """The ratios of the weights that fit best by logarithmic least squares. In open cells they add no inconsistency.

    The normal equations are L log(w) = the row sums of log(matrix), where L is the Laplacian of the judged pairs.
    """
    log_weights = np.linalg.lstsq(graph_laplacian, np.nansum(np.log(matrix), axis=1))[0]
    return np.exp(log_weights[:, None] - log_weights)


def _weights(matrix: np.ndarray, method: str) -> np.ndarray:
    if method == "eigenvector":  # the principal one
        eigenvalues, eigenvectors = np.linalg.eig(matrix)
        weights = np.abs(eigenvectors[:, eigenvalues.real.argmax()])
    elif method == "sum":  # each row's mean, once every column is scaled to sum to 1
        weights = (matrix / matrix.sum(axis=0)).mean(axis=1)
    else:  # each row's geometric mean
        weights = np.exp(np.log(matrix).mean(axis=1))
    return weights / weights.sum()


def _random_index(size: int, redundant_pairs: float, table: str) -> float:
    """That of a complete matrix, times the share of its redundant pairs that are judged."""
    tabulated = RANDOM_INDEX[table]
    if size <= len(tabulated):
        of_complete = tabulated[size - 1]
    else:
        of_complete = (RANDOM_SLOPE * size + RANDOM_INTERCEPT) / (size - 1)
    most_redundant = (size - 1) * (size - 2) / 2
    return float(of_complete * redundant_pairs / most_redundant)


def revision(matrix: np.ndarray, method: str, table: str, most: float) -> Revision:
    """A revision of the judgement whose change helps most.

    Its value is the nearest on Saaty's scale that brings the consistency ratio down to `most`, or else the best.
    """

    def revised(row: int, column: int, value: float) -> Revision:
        changed = matrix.copy()
        changed[row, column] = value
        changed[column, row] = 1 / value
        ratio = priorities(changed, method, table).consistency_ratio
        return Revision(row=row, column=column, value=value, consistency_ratio=ratio)

    suspects = _worst_fitting(matrix, priorities(matrix, method, table).weights)
    trials = [revised(row, column, value) for row, column in suspects for value in SCALE]
    best = min(trials, key=lambda trial: trial.consistency_ratio)
    same_pair = [trial for trial in trials if (trial.row, trial.column) == (best.row, best.column)]
    passing = [trial for trial in same_pair if trial.consistency_ratio <= most]
    current = matrix[best.row, best.column]
    return min(passing, key=lambda trial: abs(np.log(trial.value / current)), default=best)


def _worst_fitting(matrix: np.ndarray, weights: np.ndarray) -> list[tuple[int, int]]:
    """The cells above the diagonal whose judgements are furthest from the ratio of their weights, the worst first."""
    residuals = np.abs(np.log(matrix * weights / weights[:, None]))
    rows, columns = np.nonzero(np.triu(residuals > 0, k=1))
    worst_first = np.argsort(-residuals[rows, columns], kind="stable")
    return [(int(rows[cell]), int(columns[cell])) for cell in worst_first[:MOST_SUSPECTS]]


def spoken(ratio: float) -> str:
    """As an expert would write it: 3, or 1/3."""
    return f"{ratio:.3g}" if ratio >= 1 else f"1/{1 / ratio:.3g}"
