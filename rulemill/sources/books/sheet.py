"""A sheet's filled cells, and the text that a spreadsheet shows in each."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple, Protocol

Cell = str | float | date | time | timedelta
UNCALCULATED = "#UNCALCULATED!"  # a formula whose result is not in the file


class Merge(NamedTuple):
    """A cell that is merged downwards."""

    column: int
    top: int
    bottom: int


@dataclass
class Sheet:
    """The filled cells, by column and then by row. Both count from 1."""

    columns: defaultdict[int, dict[int, Cell]] = field(default_factory=lambda: defaultdict(dict))

    def filled_rows(self) -> list[int]:
        return sorted(set().union(*self.columns.values()))

    def filled_columns(self) -> list[int]:
        return sorted(column for column, cells in self.columns.items() if cells)

    def fill_merged(self, merges: list[Merge]) -> None:
        """Repeat each merged cell in the rows that it stands beside."""
        rows = self.filled_rows() if merges else []
        for merge in merges:
            cells = self.columns[merge.column]
            if merge.top in cells:
                covered = rows[bisect_right(rows, merge.top) : bisect_right(rows, merge.bottom)]
                cells.update(dict.fromkeys(covered, cells[merge.top]))


class Book(Protocol):
    names: list[str]
    visible: list[str]  # without hidden sheets and charts

    def sheet(self, name: str, max_rows: int | None = None) -> Sheet:
        """A sheet, or with `max_rows` only that many of its filled rows."""


def text_of(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"  # the digits that Excel shows
    if isinstance(cell, timedelta):
        sign = "-" if cell.days < 0 else ""
        minutes, seconds = divmod(round(abs(cell).total_seconds(), 3), 60)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return cell.isoformat()


def percentage(number: float) -> str:
    """0.57 as 57%. The decimal point is moved, since 0.57 * 100 is 56.99999999999999."""
    return f"{Decimal(text_of(number)).scaleb(2).normalize():f}%"


def iso_date(text: str) -> Cell:
    """The date or timestamp in ISO 8601 text, or else the text."""
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError:
        return text
    return timestamp.date() if timestamp.time() == time() else timestamp


def column_letters(column: int) -> str:
    """1 is A, and 27 is AA."""
    before, last = divmod(column - 1, 26)
    return (column_letters(before) if before else "") + chr(ord("A") + last)
