"""The tables of the steps taxonomy, distances and cluster."""

import pyarrow as pa
from pandera.pyarrow import Check

from rulemill.schemas.base import column, count, flag, number, share, table, text

_DISTANCE = column(pa.float64(), "The distance.", Check.ge(0))
_CLUSTER = "From 1, the largest first."

TABLES = [
    table(
        "taxonomy_nodes",
        "The nodes, parents first. Several top nodes are joined under `(root)`.",
        node=text("Its name.", unique=True),
        name=text("What sentences call it.", null=True),
        level=count("The root is 1."),
        weight=share("How much it matters."),
        listed=flag("Whether the taxonomy has it. Other items hang from the root, at the deepest level."),
        lacking=flag("An unlisted item of a kind that the taxonomy is about."),
    ),
    table(
        "taxonomy_edges",
        "The edges.",
        parent=text("The group."),
        child=text("Its member."),
        membership=share("How far the child belongs."),
        length=number("The gap between their levels, over the membership."),
    ),
    table(
        "item_distances",
        "Every ordered pair of nodes. Of more than 2,000 nodes, only the 2,000 that most records hold.",
        a=text("A node."),
        b=text("Another, or the same."),
        distance=_DISTANCE,
    ),
    table(
        "rule_distances",
        "Every ordered pair of mapped rules, if there are at most `clustering.matrix` of them.",
        a=text("A rule's id."),
        b=text("Another, or the same."),
        distance=_DISTANCE,
        antecedent_distance=number("Between the two antecedents; null for `overlap`.", null=True),
        consequent_distance=number("Between the two consequents.", null=True),
    ),
    table(
        "map",
        "One row on the map. Its figures are null where there is too little to cluster.",
        rules=count("Rules on it."),
        distance=text("The distance between them.", "average", "transport", "overlap", null=True),
        exact=column(pa.bool_(), "False where landmarks stood in for the rows of the distance matrix.", null=True),
        quantisation_error=number("The mean distance from a rule's row to its unit's weights.", null=True),
        topographic_error=share("The share of rules whose two nearest units are not neighbours.", null=True),
        silhouette=number("From -1 to 1, by the distance between rules; null for one cluster.", null=True),
        sentence=text("The same in words."),
    ),
    table(
        "map_units",
        "The hexagons of the map.",
        unit=count("From 0.", unique=True),
        x=number("Its centre. Neighbours are 1 apart."),
        y=number("Its centre."),
        height=number("The U-matrix: the mean distance from its weights to its neighbours'."),
        rules=count("Rules that are nearest to it."),
        cluster=count(_CLUSTER),
    ),
    table(
        "rule_clusters",
        "Where each mapped rule lies.",
        rule_id=text("The rule.", unique=True),
        cluster=count(_CLUSTER),
        unit=count("Its hexagon."),
    ),
    table(
        "clusters",
        "The themes.",
        cluster=count(_CLUSTER, unique=True),
        label=text("The items, or the groups above them, that most of its rules hold."),
        rules=count("Its size."),
        confirmed=count("How many of those are confirmed."),
        coverage=share("The share of the mined records that hold both sides of one of its rules."),
        representative=text("The id of its most central rule."),
        silhouette=number("The mean of its rules'.", null=True),
    ),
]
