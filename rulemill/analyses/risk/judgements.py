"""Gathering the experts' pairwise judgements, from the config and from a sheet, into matrices."""

from collections.abc import Iterator, Sequence
from typing import Any

from rulemill.analyses.risk import ahp
from rulemill.analyses.risk.weighing import Criterion, weigh_hierarchy
from rulemill.config.risk import GOAL, Judgement, Risk
from rulemill.config.values import number_in
from rulemill.errors import ConfigError, DataError, suggest
from rulemill.sources import side_file
from rulemill.sources.cells import is_figure
from rulemill.sources.side_file import Row, Sheet
from rulemill.text import fold

DAY_NUMBER = 10_000  # a ratio above this in a sheet was once a date
_NOT_JUDGED = ("", "?", "-", "~", "null", "none", "nan")


def cells(rows: Sequence[Sequence[Any]], size: int) -> Iterator[tuple[int, int, float]]:
    """The row, column and value of each judgement that a matrix makes."""
    if len(rows) != size or any(len(row) != size for row in rows):
        raise DataError(f"The matrix must have {size} rows of {size} values. Write ? for one that is not judged.")
    for row in range(size):
        for column in range(size):
            cell = str(rows[row][column])
            if _is_judged(cell):
                yield row, column, number_in(cell)


class Panel:
    """Each expert's matrix for the children of each criterion."""

    def __init__(self, risk: Risk) -> None:
        self._risk = risk
        self._parents = risk.parents
        self._experts = {fold(name): name for name in risk.experts}  # spellings of one name are one expert
        self._criteria: dict[str, Criterion] = {}
        for child, parent in self._parents.items():
            self._criteria.setdefault(parent, Criterion(parent)).children.append(child)

        if not (risk.judgements or risk.file) and len(risk.leaves) > 1:
            raise ConfigError(
                "needs `judgements`, such as [[gas, dust, 3]] where gas matters 3 times as much.", ("risk",)
            )
        for position, judgement in enumerate(risk.judgements):
            try:
                self._add_from_config(judgement)
            except DataError as error:
                raise ConfigError(f"cannot be used: {error}", ("risk", "judgements", position)) from None
        if risk.file:
            self._add_from_sheet(side_file.read(risk.file, "risk.file"))
        self._check_experts()

    def weigh(self) -> tuple[list[dict], list[dict]]:
        """The rows of `risk_weights` and of `risk_consistency`."""
        return weigh_hierarchy(list(self._criteria.values()), self._risk)

    def _add_from_config(self, judgement: Judgement) -> None:
        """It is either one pair, or a whole matrix."""
        if judgement.a and judgement.b and judgement.ratio:
            self._add(judgement.a, judgement.b, judgement.ratio, judgement.expert)
            return
        names = judgement.names or self._children(judgement.under)
        for row, column, ratio in cells(judgement.matrix, len(names)):
            self._add(names[row], names[column], ratio, judgement.expert)

    def _add_from_sheet(self, sheet: Sheet) -> None:
        """A blank expert is the one above, as under a merged cell, or else the name of the worksheet."""
        expert_column = sheet.column("expert")
        expert_above: dict[str | None, str | None] = {}  # by worksheet
        for row, pairs in _pairs_by_row(sheet, nodes={fold(node) for node in self._parents}):
            expert = row[expert_column] or expert_above.get(row.sheet, row.sheet)
            expert_above[row.sheet] = expert
            with row.blamed():
                for a, b, cell in pairs:
                    if _is_judged(cell):
                        self._add(a, b, _ratio_in(cell), expert)

    def _add(self, a: str, b: str, ratio: float, expert: str | None) -> None:
        """Record that to this expert, `a` matters `ratio` times as much as `b`."""
        a = self._node(a)
        b = self._node(b)
        parent = self._parents.get(a)
        if parent is None or parent != self._parents.get(b):
            raise DataError(f"{a} and {b} have different parents. Only those under one criterion are compared.")
        if expert:
            expert = self._experts.setdefault(fold(expert), expert)
        criterion = self._criteria[parent]
        siblings = criterion.children
        matrix = criterion.matrices.setdefault(expert, ahp.blank(len(siblings)))
        ahp.enter(matrix, row=siblings.index(a), column=siblings.index(b), ratio=ratio, names=siblings)

    def _node(self, name: str) -> str:
        """The node of this name, as the hierarchy spells it."""
        for node in [*self._parents, GOAL]:
            if fold(node) == fold(name):
                return node
        raise DataError(f"{name} is not in risk.hierarchy. {suggest(name, self._parents)}")

    def _children(self, name: str) -> list[str]:
        criterion = self._criteria.get(self._node(name))
        if criterion is None:
            raise DataError(f"{name} is an indicator, so nothing is under it.")
        return criterion.children

    def _check_experts(self) -> None:
        """A weight for an expert without judgements is likely to be a misspelling."""
        judges = {expert for criterion in self._criteria.values() for expert in criterion.matrices if expert}
        for name in self._risk.experts:
            if name not in judges:
                hint = suggest(name, judges) if judges else ""
                raise ConfigError(f"has made no judgement. {hint}", ("risk", "experts", name))


def _pairs_by_row(sheet: Sheet, nodes: set[str]) -> Iterator[tuple[Row, list[tuple[str, str, str]]]]:
    """Each row, with the two names and the cell of every pair on it. A sheet is a list of pairs, or a matrix."""
    a_column = sheet.column("a")
    b_column = sheet.column("b")
    ratio_column = sheet.column("ratio")
    if a_column and b_column and ratio_column:
        for row in sheet.rows:
            yield row, [(row[a_column], row[b_column], row[ratio_column])]
    else:
        name_column, ratio_columns = _matrix_columns(sheet, nodes)
        for row in sheet.rows:
            yield row, [(row[name_column], column, row[column]) for column in ratio_columns]


def _matrix_columns(sheet: Sheet, nodes: set[str]) -> tuple[str, list[str]]:
    """The column that names the rows, and the columns of ratios. `nodes` are the hierarchy's folded names."""

    def nodes_named(column: str) -> int:
        return sum(fold(row[column]) in nodes for row in sheet.rows)

    def holds_remarks(column: str) -> bool:
        return fold(column) not in nodes and not any(is_figure(row[column]) for row in sheet.rows)

    expert_column = sheet.column("expert")
    columns = [column for column in sheet.columns if column != expert_column]
    name_column = max(columns, key=nodes_named)
    return name_column, [column for column in columns if column != name_column and not holds_remarks(column)]


def _is_judged(cell: str) -> bool:
    return fold(cell) not in _NOT_JUDGED


def _ratio_in(cell: str) -> float:
    ratio = number_in(cell)
    if ratio > DAY_NUMBER:
        raise DataError(f"{cell} is no ratio. A spreadsheet turns 1/3 into a date; type =1/3.")
    return ratio
