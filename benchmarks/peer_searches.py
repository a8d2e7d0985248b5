"""The peers of the cause search. This file runs in the environment that benchmarks/peers.py makes.

python peer_searches.py PEER INPUTS OUTPUTS

For each INPUTS/NAME.parquet it writes OUTPUTS/NAME.PEER.json: the findings as SQL conditions, and the seconds taken.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pysubgroup
import wittgenstein
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

BINS = 20
LOW = 0.2  # The peers take a numeric target as a class, its lowest fifth, which outliers cannot disturb.


def computed(expressions: list[str], table: pd.DataFrame) -> np.ndarray:
    return duckdb.from_df(table).select(", ".join(expressions)).df().to_numpy()


def indicators(table: pd.DataFrame) -> list[str]:
    """A condition for each value of a category, and for each column with blanks."""
    conditions = [f"{name} IS NULL" for name in table if table[name].hasnans]
    for name in table.select_dtypes(exclude="number"):
        conditions += [f"{name} = '{value}'" for value in sorted(table[name].unique())]
    return conditions


def tree(table: pd.DataFrame, bad: np.ndarray) -> list[str]:
    """The leaves above the base rate, after cost-complexity pruning by the Brier score in five folds."""
    features = [f"coalesce({name}, {table[name].median()})" for name in table.select_dtypes("number")]
    features += [f"({condition})::INT" for condition in indicators(table)]
    search = GridSearchCV(
        DecisionTreeClassifier(min_samples_leaf=5, max_depth=8, random_state=0),
        {"ccp_alpha": 2 * bad.var() * np.geomspace(0.1, 0.001, 9)},  # as shares of the root's Gini impurity
        scoring="neg_brier_score",
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    nodes = search.fit(computed(features, table), bad).best_estimator_.tree_
    rates = nodes.value[:, 0, 1]

    def leaves(node: int, path: list[str]) -> Iterator[str]:
        if nodes.children_left[node] >= 0:
            feature = features[nodes.feature[node]]
            yield from leaves(nodes.children_left[node], [*path, f"{feature} <= {nodes.threshold[node]}"])
            yield from leaves(nodes.children_right[node], [*path, f"{feature} > {nodes.threshold[node]}"])
        elif rates[node] > rates[0]:
            yield " AND ".join(path)

    return list(leaves(0, []))


def beam_search(table: pd.DataFrame, bad: np.ndarray) -> list[str]:
    """The ten best subgroups by the binomial quality, at the default width of 20 and depth of 3.

    Limits are one-sided, and a category can be excluded. Categories are given as integers, which is quicker.
    """
    coded = table.assign(y=bad)
    sql = {}
    for selector in pysubgroup.create_numeric_selectors(table, nbins=BINS, intervals_only=False):
        is_limit = isinstance(selector, pysubgroup.IntervalSelector)
        sql[selector] = repr(selector) if is_limit else f"{selector.attribute_name} IS NULL"
    for name in table.select_dtypes(exclude="number"):
        coded[name], values = pd.factorize(table[name])
        for code, value in enumerate(values):
            selector = pysubgroup.EqualitySelector(name, code)
            sql[selector] = f"{name} = '{value}'"
            sql[pysubgroup.NegatedSelector(selector)] = f"{name} <> '{value}'"
    target = pysubgroup.BinaryTarget("y", True)
    task = pysubgroup.SubgroupDiscoveryTask(coded, target, list(sql), pysubgroup.StandardQF(0.5))
    subgroups = [subgroup for _, subgroup in pysubgroup.BeamSearch().execute(task).to_descriptions()]
    return [" AND ".join(sql[selector] for selector in subgroup.selectors) for subgroup in subgroups]


def ripper(table: pd.DataFrame, bad: np.ndarray) -> list[str]:
    """Its own bins allow only "in this bin", which cannot state a limit. So it gets a flag for each limit."""
    conditions = indicators(table)
    for name in table.select_dtypes("number"):
        conditions += [f"{name} < {limit}" for limit in table[name].quantile(np.arange(1, BINS) / BINS)]
    flags = [f"coalesce({condition}, false)" for condition in conditions]
    model = wittgenstein.RIPPER(n_discretize_bins=None, random_state=0)
    model.fit(pd.DataFrame(computed(flags, table), columns=flags).assign(y=bad), class_feat="y", pos_class=True)
    return [" AND ".join(f"{term.feature} = {term.val}" for term in rule.conds) for rule in model.ruleset_.rules]


SEARCHES = {"tree": tree, "pysubgroup": beam_search, "RIPPER": ripper}


def main(peer: str, inputs: str, outputs: str) -> None:
    duckdb.execute("SET threads = 1")
    for path in Path(inputs).glob("*.parquet"):
        table = duckdb.read_parquet(str(path)).df()
        y = table.pop("y")
        bad = y < y.quantile(LOW) if pd.api.types.is_numeric_dtype(y) else y == "bad"
        start = time.perf_counter()
        conditions = SEARCHES[peer](table, bad.to_numpy())
        answer = {"conditions": conditions, "seconds": time.perf_counter() - start}
        Path(outputs, f"{path.stem}.{peer}.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
