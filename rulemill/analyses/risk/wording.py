"""The risk scores in words."""

from collections.abc import Iterator

from rulemill.errors import listing
from rulemill.language import _
from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, plural


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "risk_scores" not in tables:
        return None
    indicators = rows(connection, "FROM risk_weights WHERE direction NOT NULL ORDER BY weight DESC, node")
    sites = list(_riskiest_sites(connection)) if "risk_sites" in tables else []
    riskiest = list(_riskiest_records(connection))
    grades = _grades(connection)
    lines = [
        _weights(connection, indicators),
        grades,
        *_forced(connection),
        *sites,
        *riskiest,
        *_sensitivity(connection),
        *unseating(connection),
        *_outliers(indicators),
        *_gaps(connection, indicators),
    ]
    highlights = [grades, *(sites or riskiest)]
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


def _forced(connection: Connection) -> Iterator[str]:
    query = "SELECT forced_by, count(*) AS n FROM risk_scores WHERE forced_by NOT NULL GROUP BY ALL ORDER BY ALL"
    for row in rows(connection, query):
        yield f"{row['forced_by']} forces the grade of {plural(row['n'], 'record')}."


def _riskiest_sites(connection: Connection) -> Iterator[str]:
    top = rows(
        connection, "SELECT *, count(*) OVER () AS n FROM risk_sites WHERE rank NOT NULL ORDER BY rank, site LIMIT 5"
    )
    if top:
        sites = [f"{row['site']} ({_standing(row)})" for row in top]
        yield f"The riskiest of {plural(top[0]['n'], 'site')}, by {top[0]['column']}: {listing(sites)}."


def _riskiest_records(connection: Connection) -> Iterator[str]:
    top = rows(connection, "FROM risk_scores WHERE rank NOT NULL ORDER BY rank, source_row LIMIT 3")
    if top:
        records = [f"{row['record']} ({_standing(row)})" for row in top]
        yield f"The riskiest{' records' if any(row['site'] for row in top) else ''}: {listing(records)}."


def _standing(row: dict) -> str:
    """Of a record or a site, such as `0.81, severe, most from gas`."""
    parts = ["no score" if row["score"] is None else f"{row['score']:.2f}", row["grade"]]
    if row["forced_by"]:
        parts.append(f"forced by {row['forced_by']}")
    elif row.get("driver"):
        parts.append(f"most from {row['driver']}")
    return ", ".join(parts)


def _outliers(indicators: list[dict]) -> Iterator[str]:
    ranges = [f"{row['node']} {row['lower']:,g} to {row['upper']:,g}" for row in indicators if row["tail"]]
    if ranges:
        yield f"Outliers score near the top, beyond these ranges: {listing(ranges)}. `min` and `max` set a range."


def _sensitivity(connection: Connection) -> Iterator[str]:
    for row in rows(connection, "FROM risk_sensitivity WHERE rank_move NOT NULL ORDER BY abs(rank_move), node LIMIT 1"):
        move = f"from {row['weight']:.3f} to {row['weight'] + row['rank_move']:.3f}"
        yield f"That order first changes when the weight of {row['node']} moves {move}."


def unseating(connection: Connection) -> Iterator[str]:
    """The least move of one weight at which another record becomes the riskiest. 0.1.0 did not store that."""
    if "top_move" not in connection.sql("FROM risk_sensitivity").columns:
        return
    ranked = rows(connection, "SELECT record FROM risk_scores WHERE rank NOT NULL ORDER BY rank, source_row LIMIT 2")
    moves = rows(connection, "FROM risk_sensitivity WHERE top_move NOT NULL ORDER BY abs(top_move), node LIMIT 1")
    for move in moves:
        yield _(
            "%(rival)s would unseat %(top)s as the riskiest if the weight of %(node)s went from %(now)s to %(then)s.",
            rival=move["top_record"],
            top=ranked[0]["record"],
            node=move["node"],
            now=f"{move['weight']:.3f}",
            then=f"{abs(move['weight'] + move['top_move']):.3f}",
        )
    if len(ranked) > 1 and not moves:
        yield _("No change of a single weight unseats %(top)s as the riskiest.", top=ranked[0]["record"])


def _gaps(connection: Connection, indicators: list[dict]) -> Iterator[str]:
    [unscored] = rows(connection, "SELECT count(*) AS n FROM risk_scores WHERE score IS NULL")
    if unscored["n"]:
        records = plural(unscored["n"], "record")
        yield f"No score for {records} with a missing indicator. A column's `fill` stands in for gaps."
    if constant := [indicator["node"] for indicator in indicators if indicator["lower"] == indicator["upper"]]:
        yield f"{listing(constant)} never varies, and so adds nothing. Give it a `min` and `max`."
