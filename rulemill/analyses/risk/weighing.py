"""From the experts' matrices to the weights of a hierarchy, with the consistency of every matrix."""

from dataclasses import dataclass, field

import numpy as np

from rulemill.analyses.risk import ahp
from rulemill.config.risk import GOAL, Risk
from rulemill.errors import DataError


@dataclass
class Criterion:
    """A node of the hierarchy that has children, and each expert's matrix for those."""

    name: str
    children: list[str] = field(default_factory=list)
    matrices: dict[str | None, np.ndarray] = field(default_factory=dict)  # None for judgements that name no expert


def weigh_hierarchy(criteria: list[Criterion], risk: Risk) -> tuple[list[dict], list[dict]]:
    """The rows of `risk_weights` and of `risk_consistency`. A criterion must come after its parent.

    A node's local weight is its share among its siblings. Its weight is that times the weight of its parent.
    """
    weights = {GOAL: 1.0}
    weight_rows = {}
    consistency_rows = []
    # The indices of the whole hierarchy are the sums of the criteria's, each times its weight.
    consistency_index = 0.0
    random_index = 0.0
    for criterion in criteria:
        pooled = _pooled_matrix(criterion, risk)
        if len(criterion.matrices) > 1:
            for name, matrix in criterion.matrices.items():
                expert = name or "(unnamed)"
                priorities = _consistent_priorities(criterion, expert, matrix, risk)
                consistency_rows.append(_consistency_row(criterion, expert, matrix, priorities))
        priorities = _consistent_priorities(criterion, None, pooled, risk)
        consistency_rows.append(_consistency_row(criterion, None, pooled, priorities))

        weight = weights[criterion.name]
        consistency_index += weight * priorities.consistency_index
        random_index += weight * priorities.random_index
        for child, local_weight in zip(criterion.children, priorities.weights, strict=True):
            weights[child] = weight * local_weight
            weight_rows[child] = {
                "node": child,
                "parent": criterion.name,
                "local_weight": local_weight,
                "weight": weights[child],
            }
    overall = {
        "consistency_index": consistency_index,
        "random_index": random_index,
        "consistency_ratio": consistency_index / random_index if random_index else 0.0,
    }
    return [weight_rows[node] for node in risk.parents], [*consistency_rows, overall]


def _pooled_matrix(criterion: Criterion, risk: Risk) -> np.ndarray:
    matrices = criterion.matrices or {None: ahp.blank(len(criterion.children))}
    expert_weights = [risk.experts.get(expert or "", 1) for expert in matrices]
    pooled = ahp.pooled(list(matrices.values()), expert_weights)
    ahp.check_connected(pooled, criterion.children)
    return pooled


def _consistent_priorities(criterion: Criterion, expert: str | None, matrix: np.ndarray, risk: Risk) -> ahp.Priorities:
    """Of an expert's matrix, or else of the pooled one. An inconsistent matrix is refused, with what to revise."""
    priorities = ahp.priorities(matrix, risk.method, risk.random_index)
    if priorities.consistency_ratio <= risk.max_ratio:
        return priorities

    if expert:
        whose = f"{expert}'s"
    elif len(criterion.matrices) > 1:
        whose = "The pooled"
    else:
        whose = "The"
    where = "of the top criteria" if criterion.name == GOAL else f"under {criterion.name}"
    revision = ahp.revision(matrix, risk.method, risk.random_index, risk.max_ratio)
    pair = f"{criterion.children[revision.row]} : {criterion.children[revision.column]}"
    effect = "passes" if revision.consistency_ratio <= risk.max_ratio else "is the most that one change can do"
    raise DataError(
        f"{whose} judgements {where} are inconsistent: "
        f"their ratio is {priorities.consistency_ratio:.3f}, above {risk.max_ratio:g}. "
        f"Revisit {pair}, now {ahp.spoken(matrix[revision.row, revision.column])}. "
        f"At {ahp.spoken(revision.value)} the ratio would be {revision.consistency_ratio:.3f}, which {effect}."
    )


def _consistency_row(criterion: Criterion, expert: str | None, matrix: np.ndarray, priorities: ahp.Priorities) -> dict:
    return {
        "criterion": criterion.name,
        "expert": expert,
        "size": len(criterion.children),
        "open": np.isnan(matrix).sum() // 2,
        "lambda_max": priorities.lambda_max,
        "consistency_index": priorities.consistency_index,
        "random_index": priorities.random_index,
        "consistency_ratio": priorities.consistency_ratio,
    }
