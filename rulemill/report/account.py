"""What happened to a run's rows and columns, in words."""

from collections.abc import Iterator
from typing import Any

from rulemill.config.source import Source
from rulemill.errors import BLANK_CLASS, listing
from rulemill.sql import Connection, rows
from rulemill.text import plural

_HOLDOUT = {"random": "at random", "time": "the latest", "row": "the last rows", "group": "whole groups"}
# The decisions that a plain CSV file needs too.
_PLAIN = {"encoding": ("utf-8", "utf-8-sig", "ascii"), "separator": ("comma",), "header_row": ("1",)}


def account(connection: Connection, tables: set[str]) -> list[str]:
    lines: list[str] = []
    if "reading" in tables:
        lines += _reading(connection)
    if "clean" in tables:
        lines.append(_cleaning(connection))
    if "unreadable" in tables:
        lines += _states(connection)
    only_risk = "risk_scores" in tables and "rules" not in tables  # which needs neither a holdout nor items
    if "split" in tables and (not only_risk or "models" in tables):
        [split] = rows(connection, "FROM split")
        lines.append(_split(split, "Learned from" if only_risk else "Mined"))
    if "left_out" in tables and not only_risk:
        lines += _left_out(connection)
    return lines


def source_name(source: Source) -> str:
    """A file's name, or a database's table. The folder and the server stay out of a page that is passed around."""
    names = [source.path.name if source.path else "", source.table or ""]
    return ": ".join(filter(None, names))


def _reading(connection: Connection) -> Iterator[str]:
    decisions = [row for row in rows(connection, "FROM reading") if row["value"] not in _PLAIN.get(row["name"], ())]
    if decisions:
        words = dict.fromkeys(f"{decision['name']} {decision['value']}" for decision in decisions)
        yield f"Read with: {listing(words, 8)}."


def _cleaning(connection: Connection) -> str:
    def tally(what: str, count: str, table: str) -> tuple[int, str]:
        kinds = rows(connection, f"SELECT {what} AS what, {count} AS n FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1")
        detail = listing((f"{kind['n']:,}: {kind['what']}" for kind in kinds), 3)
        return sum(kind["n"] for kind in kinds), f" ({detail})" if kinds else ""

    [kept] = rows(connection, "SELECT count(*) AS n FROM clean")
    aside, why = tally("""concat_ws(' ', "column", reason)""", "count(*)", "quarantine")
    repaired, how = tally("repair", "sum(count)", "repairs")
    sentence = f"Kept {plural(kept['n'], 'row')} and set aside {aside:,}{why}."
    return f"{sentence} Made {plural(repaired, 'repair')}{how}." if repaired else sentence


def _states(connection: Connection) -> Iterator[str]:
    query = 'SELECT "column", state, count(*) n FROM unreadable WHERE state NOT NULL GROUP BY ALL ORDER BY n DESC, 1, 2'
    states = [f"{row['column']} is {row['state']} in {plural(row['n'], 'row')}" for row in rows(connection, query)]
    if states:
        yield f"Kept words among numbers as states: {listing(states)}."


def _split(split: dict[str, Any], verb: str) -> str:
    which = _HOLDOUT[split["by"]]
    if split["spells"]:
        which += ", since neighbouring rows are alike"
    kept = f"kept back {split['holdout']:,} ({which})" if split["holdout"] else "kept none back"
    sentences = [f"{verb} {plural(split['mined'], 'record')} and {kept}."]
    if split["unlabelled"]:
        sentences.append(f"Left out {split['unlabelled']:,} whose {' or '.join(split['targets'])} is missing.")
    if 2 * split["unlabelled"] > split["mined"] + split["holdout"]:
        sentences.append(BLANK_CLASS)
    return " ".join(sentences)


def _left_out(connection: Connection) -> Iterator[str]:
    query = 'SELECT reason, list("column" ORDER BY "column") AS names FROM left_out GROUP BY 1 ORDER BY 1'
    if reasons := [f"{listing(row['names'])} ({row['reason']})" for row in rows(connection, query)]:
        yield f"Not mined: {'; '.join(reasons)}."
