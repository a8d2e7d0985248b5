"""The tables of distances: between the taxonomy's nodes, and between the rules that are mapped."""

from typing import Any

import numpy as np
import pyarrow as pa

from rulemill.analyses.maps.space import RuleSpace, mapped_rules
from rulemill.analyses.taxonomy.model import Hierarchy
from rulemill.analyses.taxonomy.paths import ROOT
from rulemill.config.maps import Clustering
from rulemill.data.dataset import Dataset

MOST_NODES = 2_000


def distance_tables(dataset: Dataset, clustering: Clustering | None) -> dict[str, Any]:
    tables = {}
    if "taxonomy_nodes" in dataset.tables.names:
        nodes = _nodes(dataset)
        tables["item_distances"] = _pairs(
            pa.array(nodes), {"distance": Hierarchy.load(dataset.tables).distances(nodes)}
        )
    if clustering:
        rules = mapped_rules(dataset, clustering)
        if 0 < len(rules) <= clustering.matrix:
            space, every = RuleSpace(dataset, clustering, rules), np.arange(len(rules))
            parts = {"distance": space.whole()} | {f"{side}_distance": part for side, part in space.sides().items()}
            matrices = {name: part.between(every, every) for name, part in parts.items()}
            tables["rule_distances"] = _pairs(rules["rule_id"], matrices)
    return tables


def _nodes(dataset: Dataset) -> list[str]:
    """Those that the taxonomy is about; or of very many, those that most records hold."""
    rows = dataset.tables.rows("taxonomy_nodes")
    nodes = [row["node"] for row in rows if row["node"] != ROOT and (row["listed"] or row["lacking"])]
    if len(nodes) <= MOST_NODES:
        return nodes
    items = dataset.vocabulary.items.sort_values("count", ascending=False, kind="stable")
    return items["node"].drop_duplicates()[:MOST_NODES].tolist()


def _pairs(names: pa.Array, matrices: dict[str, np.ndarray]) -> dict[str, Any]:
    rows, columns = np.divmod(np.arange(len(names) ** 2), len(names))
    cells = {name: matrix.ravel() for name, matrix in matrices.items()}
    return {"a": names.take(rows), "b": names.take(columns)} | cells
