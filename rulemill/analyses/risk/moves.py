"""The sensitivity analysis over a whole hierarchy: the least move of each weight that matters, and to whom."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.analyses.risk import sensitivity
from rulemill.config.risk import Risk

TOP = 3  # the riskiest records, whose order is watched
WHOLE = 1 - 1e-12  # a weight this large has no others to move against


@dataclass(frozen=True)
class Moves:
    by_node: list[dict]  # the table `risk_sensitivity`
    least: np.ndarray  # for each record, the least move that changes its grade; NaN if none does
    nodes: pa.Array  # whose weight that is

    @classmethod
    def find(cls, risk: Risk, nodes: list[dict], contributions: np.ndarray, records: pd.DataFrame) -> Self:
        """`records` are assessed, ranked and labelled."""
        indicators = _indicators_below(risk)
        edges = np.array(sorted(risk.grades.values()), float)
        scores = records["score"].to_numpy()
        floors = edges[records["forced_level"].clip(lower=0)]
        top = records["rank"].dropna().nsmallest(TOP).index.to_numpy()
        least, node_of_least = np.full(len(scores), np.inf), np.zeros(len(scores), int)
        rows = []
        for number, node in enumerate(nodes):
            weight = node["weight"]
            if weight > WHOLE:
                continue
            slopes = sensitivity.slopes(scores, contributions[:, indicators[node["node"]]].sum(axis=1), weight)
            grade_moves = sensitivity.grade_moves(scores, floors, slopes, weight, edges)
            nearer = np.abs(grade_moves) < np.abs(least)
            least[nearer] = grade_moves[nearer]
            node_of_least[nearer] = number

            first = int(np.abs(grade_moves).argmin())
            moves = {"grade": (grade_moves[first], first)}
            if len(top):
                moves["rank"] = sensitivity.rank_move(scores, floors, slopes, weight, top)
                moves["top"] = sensitivity.rank_move(scores, floors, slopes, weight, top[:1])
            row = {"node": node["node"], "weight": weight}
            for what, (move, record) in moves.items():
                if np.isfinite(move):
                    row |= {f"{what}_move": move, f"{what}_record": records["record"][record]}
            rows.append(row)
        unmoved = np.isinf(least)
        names = pa.array([node["node"] for node in nodes]).take(pa.array(node_of_least, mask=unmoved))
        return cls(rows, np.where(unmoved, np.nan, least), names)


def _indicators_below(risk: Risk) -> dict[str, list[int]]:
    """By criterion or indicator, the positions of the indicators that make it up."""
    parents = risk.parents
    below: dict[str, list[int]] = {node: [] for node in parents}
    for position, node in enumerate(risk.leaves):
        while node in below:
            below[node].append(position)
            node = parents[node]
    return below
