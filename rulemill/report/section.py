"""A section of the report, and helpers to gather what it shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rulemill.sql import Connection, rows

MOST_ROWS = 100  # in any table of the page


@dataclass(frozen=True)
class Section:
    """`values` takes a connection and the names of its tables. The template gets what it returns as `own`."""

    name: str  # in its anchor
    title: str
    table: str | None  # without which it is left out
    values: Callable[[Connection, set[str]], dict[str, Any]]
    template: str  # its path in the package
    leads: bool = False  # whether it comes before the account of the data


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a table."""

    name: str
    rows: list[dict[str, Any]]
    total: int


def excerpt(connection: Connection, name: str, order: str = "", most: int = MOST_ROWS) -> Excerpt:
    total = rows(connection, f"SELECT count(*) n FROM {name}")[0]["n"]
    return Excerpt(name, rows(connection, f"FROM {name} {order and f'ORDER BY {order}'} LIMIT {most}"), total)


def grouped(found: list[dict[str, Any]], key: str) -> dict[Any, list[dict[str, Any]]]:
    groups: dict[Any, list[dict[str, Any]]] = {}
    for row in found:
        groups.setdefault(row[key], []).append(row)
    return groups


def spell_out(connection: Connection, rules: list[dict[str, Any]]) -> None:
    """Give the rules' items the names that the taxonomy has for them, with their codes."""
    names = {
        row["item"]: f"{row['name']} ({row['item']})" for row in rows(connection, "FROM items WHERE name NOT NULL")
    }
    for rule in rules if names else ():
        rule |= {side: [names.get(item, item) for item in rule[side]] for side in ("antecedent", "consequent")}
