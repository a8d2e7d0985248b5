"""A taxonomy's edges, from the config or from a file."""

from dataclasses import dataclass, field
from itertools import pairwise

from rulemill.config.maps import Taxonomy, TaxonomyFile
from rulemill.config.values import number_in
from rulemill.errors import ConfigError, DataError, listing, suggest
from rulemill.sources import side_file
from rulemill.sources.header import is_figure
from rulemill.sources.side_file import Sheet
from rulemill.text import fold, tidy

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
        return self.spellings.setdefault(fold(name), tidy(name))

    def add(self, parent: str, child: str, membership: float) -> None:
        edge = self.node(parent), self.node(child)
        if not 0 < membership <= 1:
            raise DataError(f"{parent} → {child} has the membership {membership:g}. It must be above 0 and at most 1.")
        if self.edges.setdefault(edge, membership) != membership:
            raise DataError(f"{parent} → {child} has two memberships, {self.edges[edge]:g} and {membership:g}.")


def declared(taxonomy: Taxonomy, items: list[str]) -> Declared:
    """A node that is an item takes the item's spelling."""
    found = Declared({fold(item): item for item in reversed(items)})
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


def _read_edges(sheet: Sheet, file: TaxonomyFile, found: Declared) -> None:
    """A row without a parent only describes its child."""
    parent, child = _column(sheet, file.parent, "parent"), _column(sheet, file.child, "child")
    known = [sheet.column(name) for name in ("membership", "level", "weight", "name")]
    for number, row in sheet.rows.items():
        membership, level, weight, name = (row[column] if column else "" for column in known)
        with sheet.blamed_on(number):
            if not row[child]:
                raise DataError(f"{row[parent] or 'It'} has no child.")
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
    """Nodes are keyed by level and name: a group that shares its name with a deeper node gets its column added."""
    columns = [_column(sheet, name, "columns") for name in file.columns] or _level_columns(sheet)
    deepest = {fold(row[column]): column for column in columns for row in sheet.rows.values()}
    for number, row in sheet.rows.items():
        path = []
        for level, column in enumerate(columns, 2):
            if row[column]:
                path.append(
                    found.node(row[column] if deepest[fold(row[column])] == column else f"{row[column]} ({column})")
                )
                found.levels[path[-1]] = level
            elif path == [] and any(row[later] for later in columns[level:]):
                raise DataError(f"{sheet.name}, row {number}: {column} is empty. Fill it in on every row.")
        for parent, child in pairwise(path):
            found.add(parent, child, 1)


def _level_columns(sheet: Sheet) -> list[str]:
    """From the fewest distinct names to the most, provided that nearly every name has one parent."""
    cells = {column: [fold(row[column]) for row in sheet.rows.values()] for column in sheet.columns}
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
