"""Reading a taxonomy from a file, which has either a row per edge or a column per level."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from rulemill.analyses.taxonomy.declaration import Declared
from rulemill.config.maps import TaxonomyFile
from rulemill.config.values import number_in
from rulemill.errors import ConfigError, DataError, listing, suggest
from rulemill.sources import side_file
from rulemill.sources.cells import is_figure
from rulemill.sources.side_file import Row, Sheet
from rulemill.text import fold

FIRST_COLUMN_LEVEL = 2  # the root is level 1, and has no column
MOST_PARENTS = 1.3  # per name, on average, for one column to be plainly the level above another
_SHARE = re.compile(r"0[.,]\d+|1[.,]0*|\d+ ?%")
_KEY = ("taxonomy", "file")


def read_file(file: TaxonomyFile, declaration: Declared) -> None:
    """Add what the file says to the declaration."""
    sheet = side_file.read(file, "taxonomy.file")
    has_edge_column = sheet.column(file.parent) or sheet.column(file.child)
    names_edge_column = (file.parent, file.child) != ("parent", "child")
    if not file.columns and (has_edge_column or names_edge_column):
        _read_edges(sheet, file, declaration)
    else:
        _read_levels(sheet, file, declaration)


def _required_column(sheet: Sheet, name: str, key: str) -> str:
    column = sheet.column(name)
    if not column:
        raise ConfigError(
            f"is {name}, which is not a column of {sheet.name}. {suggest(name, sheet.columns)}", (*_KEY, key)
        )
    return column


def _membership_column(sheet: Sheet, file: TaxonomyFile) -> str | None:
    """A column that looks like memberships under another name is not passed over in silence."""
    if file.membership:
        return _required_column(sheet, file.membership, "membership")
    if column := sheet.column("membership"):
        return column
    for name in sheet.columns:
        if fold(name) != "weight" and _holds_shares(sheet, name):
            raise ConfigError(
                f"has a column of shares, {name}. If those are memberships, set `file: {{path: FILE, membership: "
                f"{name}}}`; if not, delete it.",
                _KEY,
            )
    return None


def _holds_shares(sheet: Sheet, column: str) -> bool:
    cells = {row[column] for row in sheet.rows} - {"", "1"}
    return bool(cells) and all(_SHARE.fullmatch(cell) for cell in cells)


def _membership(cell: str) -> float:
    return number_in(cell or "1")


def _read_edges(sheet: Sheet, file: TaxonomyFile, declaration: Declared) -> None:
    """A row per edge. A row without a parent only describes its child."""
    parent_column = _required_column(sheet, file.parent, "parent")
    child_column = _required_column(sheet, file.child, "child")
    membership_column = _membership_column(sheet, file)
    level_column = sheet.column("level")
    weight_column = sheet.column("weight")
    name_column = sheet.column("name")
    edge_rows = [row for row in sheet.rows if row[parent_column]]
    linked = {fold(row[column]) for row in edge_rows for column in (parent_column, child_column)}
    for row in sheet.rows:
        parent = row[parent_column]
        child = row[child_column]
        with row.blamed():
            if not child:
                raise DataError(f"{parent or 'It'} has no child.")
            if fold(child) not in linked:
                raise DataError(f"{child} has no parent. Fill that in on every row, or delete the row.")
            node = declaration.node(child)
            if parent:
                declaration.add(parent, node, _membership(row[membership_column]))
            if row[level_column]:
                declaration.levels[node] = round(number_in(row[level_column]))
            if row[weight_column]:
                declaration.weights[node] = _weight(node, row[weight_column])
            if row[name_column]:
                declaration.names[node] = row[name_column]


def _weight(node: str, cell: str) -> float:
    weight = number_in(cell)
    if not 0 < weight <= 1:
        raise DataError(f"{node} has the weight {cell}. It must be above 0 and at most 1.")
    return weight


@dataclass
class _Branch:
    """A row of a sheet with a column per level."""

    row: Row
    item_column: str  # the deepest that the row fills
    nodes: list[str] = field(default_factory=list)  # from the top down, as far as they are known


def _read_levels(sheet: Sheet, file: TaxonomyFile, declaration: Declared) -> None:
    """A column per level. A row's membership is that of its last edge, which leads to its item."""
    membership_column = _membership_column(sheet, file)
    if file.columns:
        columns = [_required_column(sheet, name, "columns") for name in file.columns]
    else:
        columns = _infer_level_columns(sheet, membership_column)
    top_column = columns[0]
    for branch in _branches(sheet, columns, declaration):
        with branch.row.blamed():
            if not branch.row[top_column]:
                raise DataError(f"{top_column} is empty. Fill it in on every row.")
            for parent, child in pairwise(branch.nodes):
                is_item = child == branch.nodes[-1]
                declaration.add(parent, child, _membership(branch.row[membership_column]) if is_item else 1)


def _branches(sheet: Sheet, columns: list[str], declaration: Declared) -> list[_Branch]:
    """The nodes of each row that has any. They are declared with their levels.

    Different groups of one name are kept apart. One that holds other items under each parent gets its parent added,
    as in `other (dairy)`. One that shares its name with a deeper node gets its column, as in `sausage (level2)`.
    """
    branches = []
    for row in sheet.rows:
        filled = [column for column in columns if row[column]]
        if filled:
            branches.append(_Branch(row=row, item_column=filled[-1]))
    deepest_column = {fold(row[column]): column for column in columns for row in sheet.rows}

    for level, column in enumerate(columns, start=FIRST_COLUMN_LEVEL):
        at_level = [branch for branch in branches if branch.row[column]]
        namesakes = _namesakes(at_level, column)
        for branch in at_level:
            name = branch.row[column]
            is_inner_group = bool(branch.nodes) and column != branch.item_column
            if is_inner_group and fold(name) in namesakes:
                name = f"{name} ({branch.nodes[-1]})"
            elif deepest_column[fold(name)] != column:
                name = f"{name} ({column})"
            node = declaration.node(name)
            declaration.levels[node] = level
            branch.nodes.append(node)
    return branches


def _namesakes(branches: list[_Branch], column: str) -> set[str]:
    """The folded names in a column, such as `other`, that do not hold the same items under each of their parents."""
    items_under: dict[str, dict[str, set[str]]] = {}  # by name, then by parent
    for branch in branches:
        if branch.nodes:
            by_parent = items_under.setdefault(fold(branch.row[column]), {})
            by_parent.setdefault(branch.nodes[-1], set()).add(fold(branch.row[branch.item_column]))
    return {
        name
        for name, by_parent in items_under.items()
        if any(one != other for one, other in pairwise(by_parent.values()))
    }


def _infer_level_columns(sheet: Sheet, membership_column: str | None) -> list[str]:
    """The columns from the fewest distinct names to the most, provided that they plainly are levels."""
    cells = {
        column: [fold(row[column]) for row in sheet.rows] for column in sheet.columns if column != membership_column
    }
    columns = sorted(cells, key=lambda column: len(set(cells[column])))
    if not _are_levels([cells[column] for column in columns]):
        raise ConfigError(
            f"has the columns {listing(sheet.columns, 8)}. For a row per edge, name them as in "
            "`file: {path: FILE, parent: A, child: B}`; for a column per level, as `columns: [A, B]`, from the top.",
            _KEY,
        )
    return columns


def _are_levels(columns: list[list[str]]) -> bool:
    """Whether some columns of cells, from the top down, can be nothing but the levels of a taxonomy."""
    if len(columns) < 2 or len(set(columns[0])) < 2:
        return False
    if len(columns) == 2 and _may_be_edges(*columns):
        return False
    return all(_groups(upper, lower) for upper, lower in pairwise(columns))


def _may_be_edges(first: list[str], second: list[str]) -> bool:
    """A name that is in both columns, but never twice on one row, may be a child here and a parent there."""
    rows = set(zip(first, second, strict=True))
    return any((name, name) not in rows for name in set(first) & set(second))


def _groups(upper: list[str], lower: list[str]) -> bool:
    """Whether the upper cells name fewer and larger groups, with nearly every lower name in just one."""
    groups = set(upper)
    members = set(lower)
    if "" in groups or all(is_figure(group) for group in groups):
        return False
    edges = set(zip(upper, lower, strict=True))
    return len(groups) < len(members) and len(edges) <= MOST_PARENTS * len(members)
