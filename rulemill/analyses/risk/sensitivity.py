"""How far one weight must move to change a grade or a rank, with all other weights keeping their proportions.

Every score is then a straight line in the move, so each crossing has a closed form.
"""

import numpy as np


def slopes(scores: np.ndarray, own: np.ndarray, weight: float) -> np.ndarray:
    """`own` is the part of each score that comes from the criterion or indicator with this weight."""
    return own / weight - (scores - own) / (1 - weight)


def grade_moves(scores: np.ndarray, slope: np.ndarray, weight: float, lowest: np.ndarray) -> np.ndarray:
    """For each record, the least move that takes it to an edge of its grade; inf if none can."""
    edges, grades = np.array([-np.inf, *lowest[1:], np.inf]), np.searchsorted(lowest, scores, "right")
    down, up = (_crossing(edges[side] - scores, slope, weight) for side in (grades - 1, grades))
    return np.where(np.abs(down) < np.abs(up), down, up)


def rank_move(scores: np.ndarray, slope: np.ndarray, weight: float, top: np.ndarray) -> tuple[float, int]:
    """The least move at which any record draws level with one of the `top`, and that record."""
    moves = np.array([_crossing(scores[leader] - scores, slope - slope[leader], weight) for leader in top])
    for place in range(len(top)):
        moves[place, top[: place + 1]] = np.inf
    best = np.unravel_index(np.abs(moves).argmin(), moves.shape)
    return float(moves[best]), int(best[1])


def _crossing(gap: np.ndarray, slope: np.ndarray, weight: float) -> np.ndarray:
    moves = np.divide(gap, slope, np.full(len(gap), np.inf), where=np.abs(slope) > 1e-12)
    return np.where((moves >= -weight) & (moves <= 1 - weight), moves, np.inf)
