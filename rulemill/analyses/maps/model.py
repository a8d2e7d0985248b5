"""The map of the rules, and the clusters on it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining import bits
from rulemill.analyses.maps import wording
from rulemill.analyses.maps.labels import label
from rulemill.analyses.maps.space import RuleSpace, mapped_rules
from rulemill.analyses.maps.themes import Themes, find_themes
from rulemill.config.maps import Clustering
from rulemill.data.dataset import Dataset

FEWEST_RULES = 4


@dataclass(frozen=True)
class RuleMap:
    """With too few rules to cluster, it has no themes."""

    rules: pa.Table
    wanted_count: int | None = None
    distance: str | None = None
    themes: Themes | None = None
    clusters: tuple[dict, ...] = ()  # the table `clusters`

    @classmethod
    def fit(cls, dataset: Dataset, clustering: Clustering, seed: int) -> Self:
        rules = mapped_rules(dataset, clustering)
        if len(rules) < FEWEST_RULES:
            return cls(rules)
        space = RuleSpace(dataset, clustering, rules)
        themes = find_themes(space.whole(), clustering.grid, clustering.epochs, clustering.count, seed, dataset.cancel)
        nodes = dataset.tables.rows("taxonomy_nodes")
        clusters = []
        for cluster in range(len(themes.representatives)):
            dataset.cancel.check()
            clusters.append(_describe(cluster, themes, space, rules, nodes))
        return cls(rules, clustering.count, space.distance, themes, tuple(clusters))

    @property
    def confirmed(self) -> int:
        return _confirmed(self.rules)

    def tables(self) -> dict[str, Any]:
        summary = {"rules": len(self.rules), "sentence": wording.rule_map(self)}
        themes = self.themes
        if not themes:
            return {"map": [summary], "map_units": [], "rule_clusters": [], "clusters": []}
        summary |= {
            "distance": self.distance,
            "exact": themes.exact,
            "quantisation_error": themes.quantisation_error,
            "topographic_error": themes.topographic_error,
            "silhouette": themes.silhouette,
        }
        units = {
            "unit": np.arange(len(themes.clusters)),
            "x": themes.map.x,
            "y": themes.map.y,
            "height": np.nanmean(themes.map.ridges, axis=1),
            "rules": np.bincount(themes.units, minlength=len(themes.clusters)),
            "cluster": themes.clusters + 1,
        }
        places = {"rule_id": self.rules["rule_id"], "cluster": themes.clusters[themes.units] + 1, "unit": themes.units}
        return {"map": [summary], "map_units": units, "rule_clusters": places, "clusters": list(self.clusters)}


def _describe(cluster: int, themes: Themes, space: RuleSpace, rules: pa.Table, nodes: list[dict]) -> dict:
    members = np.flatnonzero(themes.clusters[themes.units] == cluster)
    covered = np.zeros_like(space.training.words[0])
    for rule in members:
        covered |= space.training.all_of(space.union[rule])
    sides = space.antecedent.take(members), space.consequent.take(members)
    words, share = label(*sides, space.vocabulary, nodes, space.distance != "overlap")
    return {
        "cluster": cluster + 1,
        "label": words,
        "label_share": share,
        "rules": len(members),
        "confirmed": _confirmed(rules.take(members)),
        "coverage": bits.count(covered) / space.training.records,
        "representative": rules["rule_id"][themes.representatives[cluster]].as_py(),
        "silhouette": themes.silhouettes[cluster],
    }


def _confirmed(rules: pa.Table) -> int:
    return pc.sum(pc.equal(rules["verdict"], "confirmed"), min_count=0).as_py()
