"""From the experts' judgements to weights, with the consistency of every matrix."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rulemill.analyses.risk import ahp
from rulemill.config.risk import GOAL, Judgement, Risk
from rulemill.config.values import number_in
from rulemill.errors import ConfigError, DataError, suggest
from rulemill.sources import side_file
from rulemill.sources.cells import is_figure
from rulemill.text import fold

DAY_NUMBER = 10_000  # a ratio above this in a sheet was once a date
_OPEN = ("", "?", "-", "~", "null", "none", "nan")


def cells(rows: Sequence[Sequence[Any]], size: int) -> Iterator[tuple[int, int, float]]:
    """The row, column and value of each judgement that a matrix makes."""
    if len(rows) != size or any(len(row) != size for row in rows):
        raise DataError(f"The matrix must have {size} rows of {size} values. Write ? for one that is not judged.")
    for (row, column), _ in np.ndenumerate(np.empty((size, size))):
        if fold(cell := str(rows[row][column])) not in _OPEN:
            yield row, column, number_in(cell)


class Panel:
    """Each expert's matrix for the children of each criterion."""

    def __init__(self, risk: Risk) -> None:
        self._risk, self._parents = risk, risk.parents
        self._experts = {fold(name): name for name in risk.experts}  # spellings of one name are one expert
        self._children: dict[str, list[str]] = {}
        for child, parent in self._parents.items():
            self._children.setdefault(parent, []).append(child)
        self._matrices: dict[str, dict[str | None, np.ndarray]] = {parent: {} for parent in self._children}
        if not (risk.judgements or risk.file) and len(risk.leaves) > 1:
            raise ConfigError(
                "needs `judgements`, such as [[gas, dust, 3]] where gas matters 3 times as much.", ("risk",)
            )
        for position, judgement in enumerate(risk.judgements):
            try:
                self._enter_given(judgement)
            except DataError as error:
                raise ConfigError(f"cannot be used: {error}", ("risk", "judgements", position)) from None
        if risk.file:
            self._enter_sheet(side_file.read(risk.file, "risk.file"))
        known = {expert for matrices in self._matrices.values() for expert in matrices if expert}
        for name in risk.experts.keys() - known:
            raise ConfigError(
                f"has made no judgement. {suggest(name, known) if known else ''}", ("risk", "experts", name)
            )

    def weigh(self) -> tuple[list[dict], list[dict]]:
        """The rows of `risk_weights` and of `risk_consistency`."""
        weights, nodes, checks = {GOAL: 1.0}, [], []
        for parent, names in self._children.items():
            experts = self._matrices[parent] or {None: ahp.blank(len(names))}
            matrix = ahp.pooled([*experts.values()], [self._risk.experts.get(name or "", 1) for name in experts])
            ahp.check_connected(matrix, names)
            for expert, own in experts.items() if len(experts) > 1 else ():
                checks.append(self._check(parent, expert or "(unnamed)", own))
            checks.append(self._check(parent, None, matrix))
            priorities = ahp.priorities(matrix, self._risk.method, self._risk.random_index)
            for name, local in zip(names, priorities.weights, strict=True):
                weights[name] = weights[parent] * local
                nodes.append({"node": name, "parent": parent, "local_weight": local, "weight": weights[name]})
        pooled = [check for check in checks if check["expert"] is None]
        index, random = (
            sum(weights[c["criterion"]] * c[key] for c in pooled) for key in ("consistency_index", "random_index")
        )
        overall = {"consistency_index": index, "random_index": random, "consistency_ratio": random and index / random}
        order = [*self._parents]
        return sorted(nodes, key=lambda node: order.index(node["node"])), [*checks, overall]

    def _check(self, parent: str, expert: str | None, matrix: np.ndarray) -> dict:
        risk, names = self._risk, self._children[parent]
        found = ahp.priorities(matrix, risk.method, risk.random_index)
        if found.consistency_ratio > risk.max_ratio:
            row, column, value, ratio = ahp.revision(matrix, risk.method, risk.random_index, risk.max_ratio)
            whose = f"{expert}'s" if expert else "The pooled" if len(self._matrices[parent]) > 1 else "The"
            where = "of the top criteria" if parent == GOAL else f"under {parent}"
            raise DataError(
                f"{whose} judgements {where} are inconsistent: "
                f"their ratio is {found.consistency_ratio:.3f}, above {risk.max_ratio:g}. Revisit {names[row]} : "
                f"{names[column]}, now {ahp.spoken(matrix[row, column])}. At {ahp.spoken(value)} the ratio would be "
                f"{ratio:.3f}, which {'passes' if ratio <= risk.max_ratio else 'is the most that one change can do'}."
            )
        return {
            "criterion": parent,
            "expert": expert,
            "size": len(names),
            "open": np.isnan(matrix).sum() // 2,
            "lambda_max": found.lambda_max,
            "consistency_index": found.consistency_index,
            "random_index": found.random_index,
            "consistency_ratio": found.consistency_ratio,
        }

    def _node(self, name: str) -> str:
        if found := next((node for node in [*self._parents, GOAL] if fold(node) == fold(name)), None):
            return found
        raise DataError(f"{name} is not in risk.hierarchy. {suggest(name, self._parents)}")

    def _enter(self, a: str, b: str, ratio: float, expert: str | None) -> None:
        a, b = self._node(a), self._node(b)
        if (parent := self._parents.get(a)) is None or parent != self._parents.get(b):
            raise DataError(f"{a} and {b} have different parents. Only those under one criterion are compared.")
        names = self._children[parent]
        expert = expert and self._experts.setdefault(fold(expert), expert)
        matrix = self._matrices[parent].setdefault(expert, ahp.blank(len(names)))
        ahp.enter(matrix, names.index(a), names.index(b), ratio, names)

    def _enter_given(self, given: Judgement) -> None:
        if given.a and given.b and given.ratio:
            self._enter(given.a, given.b, given.ratio, given.expert)
            return
        if not (names := given.names or self._children.get(self._node(given.under))):
            raise DataError(f"{given.under} is an indicator, so nothing is under it.")
        for row, column, ratio in cells(given.matrix, len(names)):
            self._enter(names[row], names[column], ratio, given.expert)

    def _enter_sheet(self, sheet: side_file.Sheet) -> None:
        a, b, ratio, expert = map(sheet.column, ("a", "b", "ratio", "expert"))
        nodes, columns = {*map(fold, self._parents)}, [name for name in sheet.columns if name != expert]
        first = max(columns, key=lambda name: sum(fold(row[name]) in nodes for row in sheet.rows))
        remarks = [n for n in columns if fold(n) not in nodes and not any(is_figure(row[n]) for row in sheet.rows)]
        others = [name for name in columns if name not in (first, *remarks)]
        above: dict[str | None, str | None] = {}
        for row in sheet.rows:
            above[row.sheet] = whose = row[expert] or above.get(row.sheet, row.sheet)  # as under a merged cell
            pairs = [(row[a], row[b], row[ratio])] if a and b and ratio else [(row[first], n, row[n]) for n in others]
            with row.blamed():
                for one, other, cell in pairs:
                    if fold(cell) not in _OPEN:
                        if (value := number_in(cell)) > DAY_NUMBER:
                            raise DataError(f"{cell} is no ratio. A spreadsheet turns 1/3 into a date; type =1/3.")
                        self._enter(one, other, value, whose)
