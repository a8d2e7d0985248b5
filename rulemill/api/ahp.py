"""AHP weights on their own."""

from typing import Any

from rulemill.analyses.risk import ahp
from rulemill.analyses.risk.judgements import cells
from rulemill.config.risk import MAX_SIBLINGS
from rulemill.errors import ConfigError, DataError, suggest


def ahp_weights(matrix: Any, method: str = "eigenvector", random_index: str = "saaty1980") -> ahp.Priorities:
    """The weights, in the order of the rows, and the consistency of a matrix of pairwise judgements.

    It is a list of rows, an array or a DataFrame. A cell is a number, text such as "1/3", or None if not judged.
    """
    for name, value, choices in (("method", method, ahp.METHODS), ("random_index", random_index, ahp.RANDOM_INDEX)):
        if value not in choices:
            raise ConfigError(f"{name} is {value!r}. {suggest(str(value), choices)}")
    try:
        rows = [[*row] for row in (matrix.to_numpy() if hasattr(matrix, "columns") else matrix)]
    except TypeError:
        raise DataError("The matrix must be a list of rows, an array or a DataFrame.") from None
    if not 0 < len(rows) <= MAX_SIBLINGS:
        raise DataError(f"The matrix has {len(rows)} rows, but must have from 1 to {MAX_SIBLINGS}.")
    names = (
        [str(name) for name in matrix.columns]
        if hasattr(matrix, "columns")
        else [f"row {n + 1}" for n in range(len(rows))]
    )
    judged = ahp.blank(len(rows))
    for row, column, ratio in cells(rows, len(rows)):
        ahp.enter(judged, row, column, ratio, names)
    ahp.check_connected(judged, names)
    return ahp.priorities(judged, method, random_index)
