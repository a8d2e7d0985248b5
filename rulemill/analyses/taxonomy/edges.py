"""A taxonomy's edges, from the config or from a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from rulemill.config.maps import Taxonomy, TaxonomyFile
from rulemill.config.values import number_in
from rulemill.errors import ConfigError, DataError, listing, suggest
from rulemill.sources import side_file
from rulemill.sources.cells import is_figure
from rulemill.sources.side_file import Sheet
from rulemill.text import fold, fold_value, tidy

_SHARE = re.compile(r"0[.,]\d+|1[.,]0*|\d+ ?%")
_KEY = ("taxonomy", "file")


@dataclass
class Declared:
    """What the user says of the nodes. Spellings of one name are one node."""

    spellings: dict[str, str]
    edges: dict[tuple[str, str], float] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)

    def node(self, name: str) -> str:
        return self.spellings.setdefault(fold_value(name), tidy(name))

    def add(self, parent: str, child: str, membership: float) -> None:
        edge = self.node(parent), self.node(child)
        if not 0 < membership <= 1:
            raise DataError(f"{parent} → {child} has the membership {membership:g}. It must be above 0 and at most 1.")
        if self.edges.setdefault(edge, membership) != membership:
            raise DataError(f"{parent} → {child} has two memberships, {self.edges[edge]:g} and {membership:g}.")


def declared(taxonomy: Taxonomy, items: list[str]) -> Declared:
    """A node that is an item takes the item's spelling."""
    found = Declared({fold_value(item): item for item in reversed(items)})
    for edge in taxonomy.edges:
        found.add(edge.parent, edge.child, edge.membership)
    if file := taxonomy.file:
        sheet = side_file.read(file, "taxonomy.file")
        named = (
            sheet.column(file.parent) or sheet.column(file.child) or (file.parent, file.child) != ("parent", "child")
        )
        (_read_edges if named and not file.columns else _read_levels)(sheet, file, found)
    nodes = {node for edge in found.edges for node in edge}
    for key in ("levels", "weights", "names"):
        for name, value in getattr(taxonomy, key).items():
            if (node := found.node(name)) not in nodes and (key == "levels" or node not in items):
                raise ConfigError(f"is not a node of the taxonomy. {suggest(name, nodes)}", ("taxonomy", key, name))
            getattr(found, key)[node] = value
    return found


def _column(sheet: Sheet, name: str, key: str) -> str:
    if not (found := sheet.column(name)):
        raise ConfigError(
            f"is {name}, which is not a column of {sheet.name}. {suggest(name, sheet.columns)}", (*_KEY, key)
        )
    return found


def _memberships(sheet: Sheet, file: TaxonomyFile) -> str | None:
    """Their column. One that looks like them under another name is not passed over in silence."""
    if file.membership:
        return _column(sheet, file.membership, "membership")
    for name in () if sheet.column("membership") else sheet.columns:
        if (
            fold(name) != "weight"
            and (cells := {row[name] for row in sheet.rows} - {"", "1"})
            and all(map(_SHARE.fullmatch, cells))
        ):
            raise ConfigError(
                f"has a column of shares, {name}. If those are memberships, set `file: {{path: FILE, membership: "
                f"{name}}}`; if not, delete it.",
                _KEY,
            )
    return sheet.column("membership")


def _read_edges(sheet: Sheet, file: TaxonomyFile, found: Declared) -> None:
    """A row without a parent only describes its child."""
    parent, child = _column(sheet, file.parent, "parent"), _column(sheet, file.child, "child")
    known = [_memberships(sheet, file), *map(sheet.column, ("level", "weight", "name"))]
    linked = {fold(row[column]) for row in sheet.rows if row[parent] for column in (parent, child)}
    for row in sheet.rows:
        membership, level, weight, name = (row[column] for column in known)
        with row.blamed():
            if not row[child]:
                raise DataError(f"{row[parent] or 'It'} has no child.")
            if fold(row[child]) not in linked:
                raise DataError(f"{row[child]} has no parent. Fill that in on every row, or delete the row.")
            node = found.node(row[child])
            if row[parent]:
                found.add(row[parent], node, number_in(membership or "1"))
            if level:
                found.levels[node] = round(number_in(level))
            if weight:
                found.weights[node] = number_in(weight)
                if not 0 < found.weights[node] <= 1:
                    raise DataError(f"{node} has the weight {weight}. It must be above 0 and at most 1.")
            if name:
                found.names[node] = name


def _read_levels(sheet: Sheet, file: TaxonomyFile, found: Declared) -> None:
    """A group that shares its name with a deeper node gets its column added. See also `_namesakes`."""
    memberships = _memberships(sheet, file)
    columns = [_column(sheet, name, "columns") for name in file.columns] or _level_columns(sheet, memberships)
    deepest = {fold(row[column]): column for column in columns for row in sheet.rows}
    lasts = [next((column for column in reversed(columns) if row[column]), columns[0]) for row in sheet.rows]
    paths: list[list[str]] = [[] for _ in sheet.rows]
    for level, column in enumerate(columns, 2):
        named = [(row, path, last) for row, path, last in zip(sheet.rows, paths, lasts, strict=True) if row[column]]
        split = _namesakes((fold(row[column]), path[-1], fold(row[last])) for row, path, last in named if path)
        for row, path, last in named:
            if path and column != last and fold(row[column]) in split:
                name = f"{row[column]} ({path[-1]})"
            else:
                name = row[column] if deepest[fold(row[column])] == column else f"{row[column]} ({column})"
            path.append(found.node(name))
            found.levels[path[-1]] = level
    for row, path in zip(sheet.rows, paths, strict=True):
        with row.blamed():
            if path and not row[columns[0]]:
                raise DataError(f"{columns[0]} is empty. Fill it in on every row.")
            for parent, child in pairwise(path):
                found.add(parent, child, number_in(row[memberships] or "1") if child == path[-1] else 1)


def _namesakes(rows: Iterable[tuple[str, str, str]]) -> set[str]:
    """From each row's name, parent and item: the names, such as `other`, that hold other items under each parent."""
    members: dict[str, dict[str, set[str]]] = {}
    for name, parent, item in rows:
        members.setdefault(name, {}).setdefault(parent, set()).add(item)
    return {name for name, by_parent in members.items() if len({*map(frozenset, by_parent.values())}) > 1}


def _level_columns(sheet: Sheet, memberships: str | None) -> list[str]:
    """From the fewest distinct names to the most, provided that nearly every name has one parent."""
    cells = {column: [fold(row[column]) for row in sheet.rows] for column in sheet.columns if column != memberships}
    columns = sorted(cells, key=lambda column: len(set(cells[column])))
    names = [set(cells[column]) for column in columns]
    plain = len(columns) > 1 and len(names[0]) > 1 and not any("" in own for own in names[:-1])
    plain &= not any(all(map(is_figure, own)) for own in names[:-1])
    for level, (upper, lower) in enumerate(pairwise(columns)):
        pairs = set(zip(cells[upper], cells[lower], strict=True))
        plain &= len(names[level]) < len(names[level + 1]) and len(pairs) <= 1.3 * len(names[level + 1])
        if len(columns) == 2:  # a name in both, never on one row, may mean that each row is an edge
            plain &= all((name, name) in pairs for name in names[0] & names[1])
    if not plain:
        raise ConfigError(
            f"has the columns {listing(sheet.columns, 8)}. For a row per edge, name them as in "
            "`file: {path: FILE, parent: A, child: B}`; for a column per level, as `columns: [A, B]`, from the top.",
            _KEY,
        )
    return columns
