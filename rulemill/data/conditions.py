"""Conditions on a record. An item is one that was fixed in advance; the search for causes fits its own.

Each has an `item`, which is its name in the table `rules`, and the `columns` that it looks at.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.data import binning
from rulemill.data.records import Records

EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Measure:
    """A column of numbers, or the difference, product or ratio of two."""

    column: str
    operator: str | None = None  # -, * or /
    other: str | None = None

    @property
    def name(self) -> str:
        return f"{self.column} {self.operator} {self.other}" if self.other else self.column

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.other) if self.other else (self.column,)

    def values(self, records: Records) -> np.ndarray:
        """NaN where a part is missing, or a divisor is 0."""
        first = records.numbers(self.column)
        if not self.other:
            return first
        second = records.numbers(self.other)
        with np.errstate(over="ignore"):
            if self.operator == "/":
                return first / np.where(second == 0, np.nan, second)
            return first * second if self.operator == "*" else first - second


@dataclass(frozen=True)
class Range:
    """A limit is a range that is open at one end."""

    measure: Measure
    lower: float = -math.inf
    upper: float = math.inf
    closed: str = "left"
    whole: bool = False  # whether the measure has only whole numbers

    @property
    def item(self) -> str:
        return f"{self.measure.name}={binning.label(self.lower, self.upper, self.closed)}"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.measure.columns

    @property
    def is_bounded(self) -> bool:
        """Whether it has both ends."""
        return self.lower > -math.inf and self.upper < math.inf

    def holds(self, records: Records) -> np.ndarray:
        return self.contains(self.measure.values(records))

    def contains(self, values: np.ndarray) -> np.ndarray:
        if self.closed == "left":
            return (values >= self.lower) & (values < self.upper)
        return (values > self.lower) & (values <= self.upper)


@dataclass(frozen=True)
class Period(Range):
    """A range of a column of times. Its ends are microseconds since 1970."""

    @property
    def item(self) -> str:
        start = f"[{moment(self.lower)}" if self.lower > -math.inf else "(-inf"
        end = moment(self.upper) if self.upper < math.inf else "inf"
        return f"{self.measure.name}={start}, {end})"


@dataclass(frozen=True)
class _OnColumn:
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Among(_OnColumn):
    """One of some categories, or if it is negated, any other. A blank is neither."""

    values: tuple[str, ...]
    negated: bool = False

    @property
    def item(self) -> str:
        values = self.values[0] if len(self.values) == 1 else f"{{{', '.join(self.values)}}}"
        return f"{self.column}{_sign(self.negated)}{values}"

    def holds(self, records: Records) -> np.ndarray:
        cells = records.column(self.column).cast(pa.string())
        listed = pc.is_in(cells, pa.array(self.values)).to_numpy()
        return (listed != self.negated) & cells.is_valid().to_numpy()


@dataclass(frozen=True)
class Blank(_OnColumn):
    negated: bool = False

    @property
    def item(self) -> str:
        return f"{self.column}{_sign(self.negated)}(blank)"

    def holds(self, records: Records) -> np.ndarray:
        return records.gaps(self.column) != self.negated


@dataclass(frozen=True)
class Word(_OnColumn):
    """A word among a column's numbers, such as TNTC."""

    word: str
    negated: bool = False

    @property
    def item(self) -> str:
        return f"{self.column}{_sign(self.negated)}{self.word}"

    def holds(self, records: Records) -> np.ndarray:
        return pc.equal(records.unread(self.column), self.word).fill_null(False).to_numpy() != self.negated


@dataclass(frozen=True)
class Present(_OnColumn):
    """An entry of events or baskets, a count above 0, or a group of a taxonomy. The vocabulary knows who holds it."""

    name: str
    members: tuple[Condition, ...] = ()  # of a group: the items that make it present
    negated: bool = False

    @property
    def item(self) -> str:
        return f"not {self.name}" if self.negated else self.name

    @property
    def columns(self) -> tuple[str, ...]:
        of_members = (column for member in self.members for column in member.columns)
        return tuple(dict.fromkeys(of_members)) or (self.column,)


Condition = Range | Among | Blank | Word | Present


def of_item(item: pd.Series) -> Condition:
    """A row of the table `items`, leaving aside any items below it in a taxonomy."""
    match item["kind"]:
        case "range":
            return Range(Measure(item["column"]), item["lower"], item["upper"], item["closed"], bool(item["whole"]))
        case "category":
            return Among(item["column"], (item["value"],))
        case "state":
            return Word(item["column"], item["value"])
    return Present(item["column"], item["item"])


def as_row(condition: Condition) -> dict[str, Any]:
    """For the table `conditions`."""
    row: dict[str, Any] = {"item": condition.item, "kind": type(condition).__name__.lower()}
    if isinstance(condition, Range):
        limits = {"lower": condition.lower, "upper": condition.upper, "closed": condition.closed}
        return row | vars(condition.measure) | limits | {"negated": False}
    row |= {"column": condition.columns[0], "negated": condition.negated}
    match condition:
        case Among():
            row["values"] = list(condition.values)
        case Word():
            row["values"] = [condition.word]
        case Present():
            row["values"] = [condition.name]
    return row


def of_row(row: dict[str, Any]) -> Condition:
    """From the table `conditions`."""
    column, values, negated = row["column"], row["values"], row["negated"]
    match row["kind"]:
        case "range" | "period":
            kind = Period if row["kind"] == "period" else Range
            return kind(Measure(column, row["operator"], row["other"]), row["lower"], row["upper"], row["closed"])
        case "among":
            return Among(column, tuple(values), negated)
        case "blank":
            return Blank(column, negated)
        case "word":
            return Word(column, values[0], negated)
    return Present(column, values[0], negated=negated)


def moment(microseconds: float) -> str:
    """As in 2024-03-01, or 2024-03-01 14:30:00 if it is not midnight."""
    return str(EPOCH + timedelta(microseconds=microseconds)).removesuffix(" 00:00:00")


def _sign(negated: bool) -> str:
    return "!=" if negated else "="
