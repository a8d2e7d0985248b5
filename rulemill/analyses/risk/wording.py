"""The risk scores in words."""

from collections.abc import Iterator

from rulemill.errors import listing
from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, plural


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "risk_scores" not in tables:
        return None
    indicators = rows(connection, "FROM risk_weights WHERE direction NOT NULL ORDER BY weight DESC, node")
    highlights = [_grades(connection), *_riskiest(connection)]
    lines = [_weights(connection, indicators), *highlights, *_sensitivity(connection), *_gaps(connection, indicators)]
    return Summary("Risk", lines, highlights=highlights, artifact="models")


def _weights(connection: Connection, indicators: list[dict]) -> str:
    overall = rows(connection, "FROM risk_consistency")[-1]
    consistency = "No judgement checks another, so their consistency is untested."
    if overall["random_index"]:
        consistency = f"The judgements have an overall consistency ratio of {overall['consistency_ratio']:.3f}."
    heaviest = listing((f"{indicator['node']} {percent(indicator['weight'])}" for indicator in indicators), 3)
    return f"{consistency} The weights: {heaviest}."


def _grades(connection: Connection) -> str:
    counts = (f"{grade['records']:,} {grade['grade']}" for grade in reversed(rows(connection, "FROM risk_grades")))
    return f"Grades: {listing(counts, 12)}."


def _riskiest(connection: Connection) -> Iterator[str]:
    top = rows(connection, "FROM risk_scores WHERE score NOT NULL ORDER BY rank, source_row LIMIT 3")
    records = [f"{row['record']} ({row['score']:.2f}, {row['grade']}, most from {row['driver']})" for row in top]
    if records:
        yield f"The riskiest: {listing(records)}."


def _sensitivity(connection: Connection) -> Iterator[str]:
    for row in rows(connection, "FROM risk_sensitivity WHERE rank_move NOT NULL ORDER BY abs(rank_move), node LIMIT 1"):
        move = f"from {row['weight']:.3f} to {row['weight'] + row['rank_move']:.3f}"
        yield f"That order first changes when the weight of {row['node']} moves {move}."


def _gaps(connection: Connection, indicators: list[dict]) -> Iterator[str]:
    [unscored] = rows(connection, "SELECT count(*) AS n FROM risk_scores WHERE score IS NULL")
    if unscored["n"]:
        records = plural(unscored["n"], "record")
        yield f"No score for {records} with a missing indicator. A column's `fill` stands in for gaps."
    if constant := [indicator["node"] for indicator in indicators if indicator["lower"] == indicator["upper"]]:
        yield f"{listing(constant)} never varies, and so adds nothing. Give it a `min` and `max`."
