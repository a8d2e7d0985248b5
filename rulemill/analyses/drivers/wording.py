"""The drivers and the model of `p_adverse` in words."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from rulemill.errors import listing
from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, percents, plural

MOST_NAMED = 5


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "drivers" not in tables:
        return None
    by_target = groupby(rows(connection, "FROM drivers"), itemgetter("target"))
    lines = [_ranking(list(drivers)) for _, drivers in by_target]
    if "adverse_model" in tables:
        lines += map(_model, rows(connection, "FROM adverse_model"))
    return Summary("Drivers", lines, artifact="findings")


def _ranking(drivers: list[dict[str, Any]]) -> str:
    first = drivers[0]
    clear = [f"{row['column']} ({percent(row['score'])})" for row in drivers if row["score"] > row["noise"]]
    if not clear:
        score, noise = percents(first["score"], first["noise"])
        return (
            f"No column tells more of {first['target']} than noise would. "
            f"{first['column']} comes nearest, with {score} where noise may reach {noise}."
        )
    verb = "tells" if len(clear) == 1 else "tell"
    return (
        f"{len(clear):,} of {plural(len(drivers), 'column')} {verb} more of {first['target']} than noise would: "
        f"{listing(clear, MOST_NAMED)}."
    )


def _model(model: dict[str, Any]) -> str:
    subject = f"`score` gives the probability of {' or '.join(model['classes'])} as p_adverse."
    if model["auc"] is None:
        return f"{subject} There is too little to learn from, so every record gets the same."
    return f"{subject} Its cross-validated AUC is {model['auc']:.2f}, where guessing gets 0.50."
