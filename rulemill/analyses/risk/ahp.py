"""Saaty's analytic hierarchy process. A matrix holds how many times as much each row matters as each column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, laplacian

from rulemill.errors import DataError, listing

METHODS = ("eigenvector", "sum", "geometric")
RANDOM_INDEX = {  # for 1 to 15 criteria
    "saaty1980": (0, 0, 0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.48, 1.56, 1.57, 1.59),
    "saaty2005": (0, 0, 0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59),
}
SCALE = [*(1 / step for step in range(9, 1, -1)), *range(1, 10)]
ROUNDING = 1.12  # the factor by which two spellings of one judgement may differ, as 0.3 and 1/3 do


@dataclass(frozen=True)
class Priorities:
    weights: np.ndarray
    lambda_max: float
    consistency_index: float
    random_index: float
    consistency_ratio: float


def enter(matrix: np.ndarray, row: int, column: int, ratio: float, names: Sequence[str]) -> None:
    """Put a judgement and its inverse into a matrix whose open cells are NaN. Of 3 and 0.33, the 3 is kept."""
    if not 0 < ratio < np.inf:
        raise DataError(
            f"{names[row]} : {names[column]} is {ratio:g}, but must be above 0. For less, write 1/3 or the like."
        )
    earlier = matrix[row, column]
    if max(ratio / earlier, earlier / ratio) > ROUNDING:
        why = f"is also judged {spoken(earlier)}. A reverse is the inverse, and a second view needs an `expert`."
        why = "anything matters 1 times as much as itself." if row == column else why
        raise DataError(f"{names[row]} : {names[column]} is {spoken(ratio)}, but {why}")
    if row != column and (np.isnan(earlier) or ratio >= 1):
        matrix[row, column], matrix[column, row] = ratio, 1 / ratio


def blank(size: int) -> np.ndarray:
    return np.where(np.eye(size), 1, np.nan)


def check_connected(matrix: np.ndarray, names: Sequence[str]) -> None:
    count, groups = connected_components(~np.isnan(matrix))
    if count > 1:
        listed = (f"{{{listing(np.array(names)[groups == group])}}}" for group in range(count))
        raise DataError(
            f"No judgement connects the groups {listing(listed, 10)}. Compare one of each with one of another."
        )


def pooled(matrices: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """The weighted geometric mean of the experts who judged each pair, which keeps inverses inverse."""
    logs = np.ma.masked_invalid(np.log(matrices))
    return np.exp(np.ma.filled(np.ma.average(logs, axis=0, weights=np.array(weights)), np.nan))


def priorities(matrix: np.ndarray, method: str, table: str) -> Priorities:
    """Open cells are filled by logarithmic least squares, so they add no inconsistency. The random index
    shrinks to match, with the share of judgements that are left beyond the fewest that connect all."""
    size, known = len(matrix), ~np.isnan(matrix)
    links = laplacian(known.astype(float))
    logs = np.linalg.lstsq(links, np.nansum(np.log(matrix), axis=1))[0]
    whole = np.where(known, matrix, np.exp(logs[:, None] - logs))
    if method == "eigenvector":
        values, vectors = np.linalg.eig(whole)
        weights = np.abs(vectors[:, values.real.argmax()])
    else:
        weights = (whole / whole.sum(axis=0)).mean(axis=1) if method == "sum" else np.exp(np.log(whole).mean(axis=1))
    weights /= weights.sum()
    largest = float((whole @ weights / weights).mean())
    if (spare := (known.sum() - size) / 2 - np.linalg.matrix_rank(links)) < 1:
        return Priorities(weights, largest, 0.0, 0.0, 0.0)
    # Past the tables, a straight line through the mean largest eigenvalue of random matrices.
    random = RANDOM_INDEX[table][size - 1] if size <= 15 else (1.7699 * size - 4.3513) / (size - 1)
    index, random = max(largest - size, 0) / (size - 1), float(random * 2 * spare / ((size - 1) * (size - 2)))
    return Priorities(weights, largest, index, random, round(index / random, 12))


def revision(matrix: np.ndarray, method: str, table: str, most: float) -> tuple[int, int, float, float]:
    """The judgement whose change helps most, as its row and column, a new value, and the ratio that this gives.

    The value is the nearest on Saaty's scale that passes, or else the best.
    """
    weights = priorities(matrix, method, table).weights
    strain = np.nan_to_num(np.abs(np.log(matrix * weights / weights[:, None])), nan=-1) * np.tri(len(matrix), k=-1).T
    trials = {}
    for cell in np.argsort(-strain, axis=None, kind="stable")[: min(12, np.count_nonzero(strain > 0))].tolist():
        row, column = divmod(cell, len(matrix))
        for value in SCALE:
            changed = matrix.copy()
            changed[row, column], changed[column, row] = value, 1 / value
            trials[row, column, value] = priorities(changed, method, table).consistency_ratio
    row, column, value = min(trials, key=trials.__getitem__)
    passing = [other for other in SCALE if trials[row, column, other] <= most]
    value = min(passing or [value], key=lambda other: abs(np.log(other / matrix[row, column])))
    return row, column, value, trials[row, column, value]


def spoken(ratio: float) -> str:
    return f"{ratio:.3g}" if ratio >= 1 else f"1/{1 / ratio:.3g}"
