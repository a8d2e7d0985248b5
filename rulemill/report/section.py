"""A section of the report, and helpers to gather what it shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rulemill.sql import Connection, rows

MOST_ROWS = 100  # in any table of the page


@dataclass(frozen=True)
class Section:
    """`values` takes a connection and the names of its tables. The template gets what it returns as `own`.

    Of those values, `tiles`, `actions` and `pictures` go into the summary at the top of the page.
    """

    name: str  # in its anchor
    title: str  # marked with `N_`
    table: str | None  # without which it is left out. A section that needs none comes before the summary.
    values: Callable[[Connection, set[str]], dict[str, Any]]
    template: str  # its path in the package
    leads: bool = False  # whether it comes before the other analyses


class Tile(NamedTuple):
    """A headline figure."""

    figure: str
    caption: str


class Action(NamedTuple):
    """Something to do, and the anchor of the grounds for it."""

    text: str
    anchor: str
    meanings: frozendict[str, str] = frozendict()  # of the codes in its text


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a table."""

    name: str
    rows: list[dict[str, Any]]
    total: int


def excerpt(connection: Connection, name: str, order: str = "", most: int = MOST_ROWS) -> Excerpt:
    total = rows(connection, f"SELECT count(*) n FROM {name}")[0]["n"]
    return Excerpt(name, rows(connection, f"FROM {name} {order and f'ORDER BY {order}'} LIMIT {most}"), total)


def grouped(table: list[dict[str, Any]], key: str) -> dict[Any, list[dict[str, Any]]]:
    groups: dict[Any, list[dict[str, Any]]] = {}
    for row in table:
        groups.setdefault(row[key], []).append(row)
    return groups


def descriptions(connection: Connection, tables: set[str]) -> dict[str, str]:
    """By item, what its code means."""
    return dict(connection.execute("FROM descriptions").fetchall()) if "descriptions" in tables else {}
