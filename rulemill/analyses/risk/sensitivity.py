"""How far one weight must move to change a grade or a rank, with all other weights keeping their proportions.

Every score is then a straight line in the move, so each crossing has a closed form. A move is added to the weight,
which must stay between 0 and 1. A record's floor is the lowest score of the grade that is forced on it, or else 0.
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


def grade_moves(
    scores: np.ndarray, floors: np.ndarray, slope: np.ndarray, weight: float, lowest: np.ndarray
) -> np.ndarray:
    """For each record, the least move that takes it to an edge of its grade; inf if none can.

    `lowest` has the lowest score of each grade, rising.
    """
    edges = np.append(lowest, np.inf)
    grades = np.searchsorted(lowest, np.maximum(scores, floors), side="right") - 1
    lower_edges = np.where(edges[grades] > floors, edges[grades], -np.inf)  # no record falls through its floor
    to_lower_edge = _closing_moves(lower_edges - scores, slope, weight)
    to_upper_edge = _closing_moves(edges[grades + 1] - scores, slope, weight)
    return _nearer(to_lower_edge, to_upper_edge)


def rank_move(
    scores: np.ndarray, floors: np.ndarray, slope: np.ndarray, weight: float, top: np.ndarray
) -> tuple[float, int]:
    """The least move at which a record draws level with one of the `top` that is ahead of it, and that record."""
    moves = np.empty((len(top), len(scores)))
    for rank, leader in enumerate(top):
        moves[rank] = _overtaking_moves(scores, floors, slope, weight, leader)
        not_behind = top[: rank + 1]
        moves[rank, not_behind] = np.inf
    least = np.unravel_index(np.abs(moves).argmin(), moves.shape)
    _, record = least
    return float(moves[least]), int(record)


def _overtaking_moves(
    scores: np.ndarray, floors: np.ndarray, slope: np.ndarray, weight: float, leader: int
) -> np.ndarray:
    """For each record, the least move at which it draws level with the leader. Grades come before scores."""
    crossing = _closing_moves(scores[leader] - scores, slope - slope[leader], weight)
    if (floors == floors[leader]).all():
        return crossing

    def leaders_score(moves: np.ndarray) -> np.ndarray:
        return scores[leader] + slope[leader] * np.where(np.isinf(moves), np.nan, moves)

    # A record with a lower floor must reach both the leader's score and the leader's floor.
    rising = _closing_moves(floors[leader] - scores, slope, weight)
    from_lower_floor = _nearer(
        np.where(leaders_score(crossing) >= floors[leader], crossing, np.inf),
        np.where(leaders_score(rising) <= floors[leader], rising, np.inf),
    )
    # One with a higher floor is also ahead once the leader falls to that floor.
    falling = _closing_moves(floors - scores[leader], slope[leader], weight)
    from_higher_floor = _nearer(crossing, falling)
    return np.select(
        [floors < floors[leader], floors > floors[leader]], [from_lower_floor, from_higher_floor], crossing
    )


def _nearer(moves: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(np.abs(moves) < np.abs(others), moves, others)


def _closing_moves(gaps: np.ndarray, slope: np.ndarray, weight: float) -> np.ndarray:
    """The move that closes each gap at its slope; inf where no possible move does."""
    moves = np.divide(gaps, slope, out=np.full(len(gaps), np.inf), where=np.abs(slope) > FLAT)
    possible = (moves >= -weight) & (moves <= 1 - weight)
    return np.where(possible, moves, np.inf)
