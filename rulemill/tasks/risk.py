"""Weigh the indicators by the experts' judgements, and score each record (Li, Pei and Meng)."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.threads import steady_blas
from rulemill.analyses.networks.regression import Scaling
from rulemill.analyses.risk import sensitivity
from rulemill.analyses.risk.judgements import Panel
from rulemill.analyses.risk.scale import Scale
from rulemill.config.layout import Layout
from rulemill.config.risk import Indicator, Risk, RiskNetwork
from rulemill.data.variables import Values, Variables
from rulemill.errors import ConfigError
from rulemill.sources.extract import ROW
from rulemill.tasks.job import Job

TOP = 3
SCORE = "risk_score"


def run(job: Job, layout: Layout, risk: Risk, seed: int) -> None:
    nodes, checks = Panel(risk).weigh()
    records, variables, leaves = job.records(layout), Variables(job), risk.leaves
    names = [variables.find(leaf, ("risk", "hierarchy")) for leaf in leaves]
    values = Values(variables, records)
    x, indicators = values.matrix(names), [node for node in nodes if node["node"] in leaves]
    for node, name, column in zip(indicators, names, x.T, strict=True):
        node |= {"variable": name} | _range(node["node"], risk.indicators.get(node["node"], Indicator()), column)
    scale = Scale(pd.DataFrame(indicators), pd.Series(risk.grades, dtype=float).sort_values())
    contributions = scale.contributions(x)
    scores, labels = scale.assess(contributions), records.labels(job.id_column)
    source_rows = records.load(ROW).take(records.first_rows)

    job.write("risk_weights", nodes)
    job.write("risk_consistency", checks)
    counts = scores["grade"].value_counts().reindex(scale.grades.index, fill_value=0)
    job.write("risk_grades", {"grade": scale.grades.index, "lower": scale.grades.to_numpy(), "records": counts})
    moves, margins = _sensitivity(risk, nodes, scale, contributions, scores["score"].to_numpy(), labels)
    job.write("risk_sensitivity", moves)
    rank = scores["score"].rank(method="min", ascending=False)
    job.write("risk_scores", {**scores, **margins, "record": labels, ROW: source_rows, "rank": rank})
    holder, indicator = np.divmod(np.arange(contributions.size), len(names))
    job.write(
        "risk_contributions",
        {
            ROW: source_rows.take(holder),
            "indicator": pa.array(names).take(indicator),
            "contribution": contributions.ravel(),
        },
    )
    if risk.network:
        observed = risk.network.target and variables.find(risk.network.target, ("risk", "network", "target"))
        if observed in names:
            raise ConfigError(f"is {observed}, which is also an indicator.", ("risk", "network", "target"))
        actual = values.of(observed) if observed else scores["score"].to_numpy()
        _learn(job, observed or SCORE, actual, x, scale, risk.network, seed)


def _range(name: str, wanted: Indicator, values: np.ndarray) -> dict:
    if np.isnan(values).all():
        raise ConfigError(f"has {name}, which has no values.", ("risk", "hierarchy"))
    lower = np.nanmin(values) if wanted.min is None else wanted.min
    upper = np.nanmax(values) if wanted.max is None else wanted.max
    if lower > upper:
        raise ConfigError(
            f"would range from {lower:g} down to {upper:g}. Give both `min` and `max`.", ("risk", "indicators", name)
        )
    return {"direction": wanted.direction, "lower": float(lower), "upper": float(upper)}


def _sensitivity(
    risk: Risk, nodes: list[dict], scale: Scale, contributions: np.ndarray, scores: np.ndarray, labels: pa.ChunkedArray
) -> tuple[list[dict], dict]:
    """For each weight, the least moves that matter; and for each record, the least move that changes its grade."""
    parents, below = risk.parents, {node["node"]: list[int]() for node in nodes}
    for position, name in enumerate(risk.leaves):
        while name in below:
            below[name].append(position)
            name = parents[name]
    top, rows = np.argsort(-scores, kind="stable")[:TOP], list[dict]()
    least, culprit = np.full(len(scores), np.inf), np.zeros(len(scores), int)
    for number, node in enumerate(nodes):
        if node["weight"] > 1 - 1e-12:
            continue
        slope = sensitivity.slopes(scores, contributions[:, below[node["node"]]].sum(axis=1), node["weight"])
        moves = sensitivity.grade_moves(scores, slope, node["weight"], scale.grades.to_numpy())
        nearer, first = np.abs(moves) < np.abs(least), int(np.abs(moves).argmin())
        least[nearer], culprit[nearer] = moves[nearer], number
        found = {"grade": (moves[first], first), "rank": sensitivity.rank_move(scores, slope, node["weight"], top)}
        rows.append({"node": node["node"], "weight": node["weight"]})
        for what, (move, record) in found.items():
            rows[-1] |= {f"{what}_move": move, f"{what}_record": labels[record].as_py()} if np.isfinite(move) else {}
    names = pa.array([*below]).take(pa.array(culprit, mask=np.isinf(least)))
    return rows, {"grade_move": np.where(np.isinf(least), np.nan, least), "grade_node": names}


def _learn(
    job: Job, target: str, actual: np.ndarray, x: np.ndarray, scale: Scale, wanted: RiskNetwork, seed: int
) -> None:
    from rulemill.analyses.networks.comparison import TABLES, Contest  # scikit-learn is slow to import

    if target in {row["target"] for row in job.rows("models")}:
        raise ConfigError(
            f"is {target}, which `networks` also predicts. Set networks.rbf instead.", ("risk", "network", "target")
        )
    contest = Contest(job, target, actual, seed)
    results: dict = {"models": [{"target": target, "sentence": contest.obstacle}]}
    if not contest.obstacle:
        ends = (scale.indicators[end].to_numpy() for end in ("lower", "upper"))
        scaling = Scaling.fit(scale.names, x[contest.rows[contest.fitted]], *ends)
        z = scaling.apply(x[contest.rows])
        with steady_blas:
            contest.enter_usual(z, None, wanted)
            results = contest.results(scaling, z, False, "rbf")
    for name in TABLES:
        job.write(name, results.get(name, []), append=True)
