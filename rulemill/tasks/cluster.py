"""Map the rules, and describe the clusters on the map."""

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.analyses.maps.labels import label
from rulemill.analyses.maps.space import RuleSpace, mapped_rules
from rulemill.analyses.maps.themes import find_themes
from rulemill.config.layout import Layout
from rulemill.config.maps import Clustering
from rulemill.tasks.job import Job
from rulemill.text import plural

FEWEST_RULES = 4


def run(job: Job, layout: Layout, clustering: Clustering, seed: int) -> None:
    rules = mapped_rules(job, clustering)
    confirmed = np.array(rules["verdict"].to_pylist()) == "confirmed"
    subject = plural(len(rules), "confirmed rule" if confirmed.all() else "rule")
    if len(rules) < FEWEST_RULES:
        job.write("map", [{"rules": len(rules), "sentence": f"With {subject}, there is too little to cluster."}])
        for name in ("map_units", "rule_clusters", "clusters"):
            job.write(name, [])
        return

    space = RuleSpace(job, layout, clustering, rules)
    themes = find_themes(space.whole(), clustering.grid, clustering.epochs, clustering.count, seed, job.cancel)
    clusters, size = themes.clusters[themes.units], len(themes.clusters)
    job.write("rule_clusters", {"rule_id": rules["rule_id"], "cluster": clusters + 1, "unit": themes.units})
    job.write(
        "map_units",
        {
            "unit": np.arange(size),
            "x": themes.map.x,
            "y": themes.map.y,
            "height": np.nanmean(themes.map.ridges, axis=1),
            "rules": np.bincount(themes.units, minlength=size),
            "cluster": themes.clusters + 1,
        },
    )
    described = []
    for cluster, (central, silhouette) in enumerate(zip(themes.representatives, themes.silhouettes, strict=True)):
        members, covered = np.flatnonzero(clusters == cluster), np.zeros_like(space.mined.words[0])
        for rule in members:
            covered |= np.bitwise_and.reduce(space.mined.words[space.union[rule]])
        sides = space.antecedent.take(members), space.consequent.take(members)
        described.append(
            {
                "cluster": cluster + 1,
                "label": label(*sides, space.items, job.rows("taxonomy_nodes"), space.distance != "overlap"),
                "rules": len(members),
                "confirmed": confirmed[members].sum(),
                "coverage": bits.count(covered) / space.mined.records,
                "representative": rules["rule_id"][central].as_py(),
                "silhouette": silhouette,
            }
        )
        job.cancel.check()
    job.write("clusters", described)

    sentence = f"{subject}{'' if confirmed.all() else f', of which {confirmed.sum():,} confirmed,'} form "
    sentence += f"{plural(len(described), 'theme')} by the {space.distance} distance"
    if themes.silhouette is not None:
        apart = "well" if themes.silhouette > 0.5 else "loosely" if themes.silhouette > 0.25 else "hardly"
        sentence += f", {apart} apart (silhouette {themes.silhouette:.2f})"
    if clustering.count and len(described) < clustering.count:
        sentence += f". The map tells no more apart, though clustering.count is {clustering.count}"
    summary = {
        "rules": len(rules),
        "distance": space.distance,
        "exact": themes.exact,
        "quantisation_error": themes.quantisation_error,
        "topographic_error": themes.topographic_error,
        "silhouette": themes.silhouette,
        "sentence": f"{sentence}.",
    }
    job.write("map", [summary])
