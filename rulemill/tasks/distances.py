"""The distances between the taxonomy's nodes, and between the rules that are mapped."""

import numpy as np
import pyarrow as pa

from rulemill.analyses.maps.space import RuleSpace, mapped_rules, node_distances
from rulemill.config.layout import Layout
from rulemill.config.maps import Clustering
from rulemill.tasks.job import Job

MOST_NODES = 2_000


def run(job: Job, layout: Layout, clustering: Clustering | None) -> None:
    if "taxonomy_nodes" in job.names:
        nodes = job.table("taxonomy_nodes", "node", "node <> '(root)' AND (listed OR lacking)")[0].to_pylist()
        if len(nodes) > MOST_NODES:  # keep those that most records hold
            items = job.frame("items").sort_values("count", ascending=False, kind="stable")
            nodes = items["node"].drop_duplicates()[:MOST_NODES].tolist()
        job.write("item_distances", _pairs(pa.array(nodes), distance=node_distances(job, nodes)))
    if clustering and 0 < len(rules := mapped_rules(job, clustering)) <= clustering.matrix:
        space, every = RuleSpace(job, layout, clustering, rules), np.arange(len(rules))
        sides = {f"{side}_distance": part.between(every, every) for side, part in space.sides().items()}
        job.write("rule_distances", _pairs(rules["rule_id"], distance=space.whole().between(every, every), **sides))


def _pairs(names: pa.Array, **matrices: np.ndarray) -> dict:
    a, b = np.divmod(np.arange(len(names) ** 2), len(names))
    return {"a": names.take(a), "b": names.take(b)} | {name: matrix.ravel() for name, matrix in matrices.items()}
