"""How far one weight must move to change a grade or a rank, with all other weights keeping their proportions.

Every score is then a straight line in the move, so each crossing has a closed form. A move is added to the weight,
which must stay between 0 and 1.
"""

import numpy as np

FLAT = 1e-12  # a slope up to this is a rounding error, and crosses nothing


def slopes(scores: np.ndarray, own: np.ndarray, weight: float) -> np.ndarray:
    """By how much each score rises per unit of the move.

    `own` is the part of each score that comes from the criterion or indicator with this weight. That part is in
    proportion to the weight, and the rest to 1 - the weight.
    """
    rest = scores - own
    return own / weight - rest / (1 - weight)


def grade_moves(scores: np.ndarray, slope: np.ndarray, weight: float, lowest: np.ndarray) -> np.ndarray:
    """For each record, the least move that takes it to an edge of its grade; inf if none can.

    `lowest` has the lowest score of each grade, rising.
    """
    edges = np.array([-np.inf, *lowest[1:], np.inf])
    grades = np.searchsorted(lowest, scores, side="right") - 1
    to_lower_edge = _closing_moves(edges[grades] - scores, slope, weight)
    to_upper_edge = _closing_moves(edges[grades + 1] - scores, slope, weight)
    return np.where(np.abs(to_lower_edge) < np.abs(to_upper_edge), to_lower_edge, to_upper_edge)


def rank_move(scores: np.ndarray, slope: np.ndarray, weight: float, top: np.ndarray) -> tuple[float, int]:
    """The least move at which a record draws level with one of the `top` that is ahead of it, and that record."""
    moves = np.empty((len(top), len(scores)))
    for rank, leader in enumerate(top):
        moves[rank] = _closing_moves(scores[leader] - scores, slope - slope[leader], weight)
        not_behind = top[: rank + 1]
        moves[rank, not_behind] = np.inf
    least = np.unravel_index(np.abs(moves).argmin(), moves.shape)
    _, record = least
    return float(moves[least]), int(record)


def _closing_moves(gaps: np.ndarray, slope: np.ndarray, weight: float) -> np.ndarray:
    """The move that closes each gap at its slope; inf where no possible move does."""
    moves = np.divide(gaps, slope, out=np.full(len(gaps), np.inf), where=np.abs(slope) > FLAT)
    possible = (moves >= -weight) & (moves <= 1 - weight)
    return np.where(possible, moves, np.inf)
