"""Conditions as DuckDB predicates on the table `clean`."""

import math
from collections.abc import Sequence

from rulemill.data.binning import number
from rulemill.data.conditions import Among, Blank, Condition, Measure, Period, Present, Range, Word, moment
from rulemill.data.dataset import Dataset
from rulemill.sources.extract import unread_name
from rulemill.text import literal, quoted


def predicate(conditions: Sequence[Condition], dataset: Dataset) -> str:
    """It selects the records that meet all the conditions; with events, every row of those records."""
    writer = _Writer(dataset)
    tests = " AND ".join(map(writer.test, conditions))
    if not dataset.layout.record:
        return tests
    keys = ", ".join(map(quoted, dataset.layout.record))
    return f"({keys}) IN (SELECT {keys} FROM clean GROUP BY {keys} HAVING {tests})"


class _Writer:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._layout = dataset.layout

    def test(self, condition: Condition) -> str:
        match condition:
            case Range():
                return self._range(condition)
            case Among():
                return self._among(condition)
            case Blank():
                return self._blank(condition)
            case Word():
                comparison = "IS DISTINCT FROM" if condition.negated else "="
                return f"{self._cell(unread_name(condition.column))} {comparison} {literal(condition.word)}"
            case Present():
                present = self._present(condition)
                return f"({present}) IS NOT TRUE" if condition.negated else present

    def _range(self, condition: Range) -> str:
        measure = self._measure(condition.measure)
        above, below = (">=", "<") if condition.closed == "left" else (">", "<=")

        def limit(value: float) -> str:
            return f"TIMESTAMP '{moment(value)}'" if isinstance(condition, Period) else number(value)

        tests = []
        if condition.lower > -math.inf:
            tests.append(f"{measure} {above} {limit(condition.lower)}")
        if condition.upper < math.inf:
            tests.append(f"{measure} {below} {limit(condition.upper)}")
        return " AND ".join(tests)

    def _measure(self, measure: Measure) -> str:
        first = self._value(measure.column)
        if not measure.other:
            return first
        second = self._value(measure.other)
        if measure.operator == "/":
            return f"{first} / nullif({second}, 0)"
        return f"{first}::DOUBLE {measure.operator} {second}"  # whole numbers could overflow

    def _among(self, condition: Among) -> str:
        cell = self._value(condition.column)
        values = [self._literal(condition.column, value) for value in condition.values]
        if len(values) == 1:
            return f"{cell} {'<>' if condition.negated else '='} {values[0]}"
        return f"{cell} {'NOT IN' if condition.negated else 'IN'} ({', '.join(values)})"

    def _blank(self, condition: Blank) -> str:
        cell = self._value(condition.column)
        if self._has_unread(condition.column):
            cell = f"coalesce({cell}::VARCHAR, {self._cell(unread_name(condition.column))})"
        return f"{cell} IS NOT NULL" if condition.negated else f"{cell} IS NULL"

    def _present(self, condition: Present) -> str:
        if condition.members:
            return f"({' OR '.join(map(self.test, condition.members))})"
        if condition.column != self._layout.item:
            return f"{self._value(condition.column)} > 0"
        column, entry = quoted(condition.column), literal(condition.name)
        if self._layout.kind == "baskets":
            return f"list_contains({column}, {entry})"
        counted = f" AND {quoted(self._layout.count)} > 0" if self._layout.count else ""
        return f"bool_or({column}::VARCHAR = {entry}{counted})"

    def _value(self, name: str) -> str:
        """As `Records.column` gives it: a gap is filled, and a cell that could not be read is not."""
        cell = self._cell(name)
        if name not in self._dataset.fills:
            return cell
        fill = self._literal(name, self._dataset.fills[name])
        if self._has_unread(name):
            fill = f"if({self._cell(unread_name(name))} IS NULL, {fill}, NULL)"
        return f"coalesce({cell}, {fill})"

    def _cell(self, name: str) -> str:
        """A record of several rows has a value only where they agree."""
        column = quoted(name)
        return f"if(min({column}) = max({column}), min({column}), NULL)" if self._layout.record else column

    def _literal(self, name: str, value: str) -> str:
        return value if self._dataset.is_numeric(name) else literal(value)

    def _has_unread(self, name: str) -> bool:
        return unread_name(name) in self._dataset.schema.names
