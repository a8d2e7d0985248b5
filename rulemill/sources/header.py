"""Finding the header among the first rows of a file or sheet, below any title."""

import re
from collections import Counter
from dataclasses import dataclass

from rulemill.errors import ConfigError, DataError
from rulemill.text import fold, trim

HEAD = 200  # the rows that are looked at
_FIGURE = re.compile(  # a number, a date or a duration
    r"[-+−(<>$€£¥ ]*[.,]?\d[\d.,:/ \-eET+Z±]*\)? ?[^\d\s]{0,4}|\d+ ?[dhm][a-z]*,? ?\d[\d.: dhms]*[a-z]*"
)
_NO_VALUE = re.compile(r"n/?a|nan|null|none|[-?.]*|#.+", re.I)
_UNIT = re.compile(r"[(\[].*[)\]]|[^\d\s]{1,3}|\S*[/°%]\S*|units?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: tuple[int, ...]  # counting from 1; empty where the file has no header
    cells: list[list[str]]  # those rows as written

    @property
    def end(self) -> int:
        return max(self.rows, default=0)


def is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def find_header(head: list[list[str]], given: tuple[int, ...]) -> Header:
    rows = {number: [trim(cell) for cell in row] for number, row in enumerate(head, 1)}
    filled = {number: row for number, row in rows.items() if any(row)}
    if not filled:
        raise DataError("The file is empty.")
    if given == (0,):
        return Header([""] * Counter(map(len, filled.values())).most_common(1)[0][0], (), [])
    if empty := [number for number in given if number not in filled]:
        raise ConfigError(f"names row {empty[0]}, which is empty.", ("source", "header_row"))
    numbers = given or _Head(filled).header_rows()
    cells = [rows[number] for number in numbers]
    return Header(_names(cells), numbers, cells)


class _Head:
    """The first rows that are not empty, and what the records among them look like."""

    def __init__(self, rows: dict[int, list[str]]) -> None:
        self.rows = {number: {c: cell for c, cell in enumerate(row) if cell} for number, row in rows.items()}
        body = list(self.rows.values())[len(rows) // 2 :]  # the later half is surely below the header
        self.figures = set()
        filled = Counter(column for row in body for column in row)
        self.used = {column for column, count in filled.items() if count > 0.2 * len(body)}
        for column in self.used:
            values = [row[column] for row in body if not _NO_VALUE.fullmatch(row.get(column, ""))]
            if values and sum(map(is_figure, values)) >= 0.6 * len(values):
                self.figures.add(column)
        self.copies = Counter(tuple(row.items()) for row in self.rows.values())
        self.repeats = Counter(cell for row in self.copies for cell in row)  # a repeated header counts once

    def words(self, number: int) -> list[str]:
        """The row's words in the columns that otherwise hold figures."""
        cells = (cell for column, cell in self.rows[number].items() if column in self.figures)
        return [cell for cell in cells if not is_figure(cell) and not _NO_VALUE.fullmatch(cell)]

    def like_header(self, number: int) -> bool:
        """Names are words above figures, and do not come again in their own columns."""
        row = self.rows[number]
        figures = sum(is_figure(row[column]) for column in self.figures & row.keys())
        if figures or self.words(number):
            return len(self.words(number)) >= max(1, figures)
        return not self.figures and all(self.repeats[cell] == 1 for cell in row.items())

    def reach(self, number: int) -> int:
        """How many columns in use the row could name. The first may go unnamed, as an index does."""
        return len(self.used & (self.rows[number].keys() | {0}))

    def header_rows(self) -> tuple[int, ...]:
        best = None
        for number in self.rows:
            wide = 2 * len(self.rows[number]) > len(self.used)
            if self.like_header(number) and (len(self.rows[number]) > 1 or len(self.used) <= 2):
                after_gap = bool(self.figures) and number - 1 not in self.rows
                rival = bool(self.figures) or self.copies[tuple(self.rows[number].items())] == 1
                if best is None or (
                    rival and self.reach(number) + after_gap > self.reach(best) and self.rows[number] != self.rows[best]
                ):
                    best = number
            elif self.reach(number) == len(self.used) or (wide and best and self.reach(best) == len(self.used)):
                break  # the records have begun
        if best is None:
            return (self._unlike_header(),)
        if self._second_row(best + 1):
            return best, best + 1
        above = self.rows.get(best - 1, {})
        incomplete = len(set(self.rows[best].values())) < len(self.used - {0}) + (0 in self.rows[best])
        return (best - 1, best) if len(above) > 1 and incomplete else (best,)

    def _second_row(self, number: int) -> bool:
        """A row of units or sub-headings, as opposed to a first record with a stray word in it."""
        if number not in self.rows or self.rows[number] == self.rows[number - 1]:
            return False
        row, words = self.rows[number], self.words(number)
        if all(re.fullmatch(r"[(\[]?[-–—=]+[)\]]?", cell) for cell in row.values()):
            return True
        if not words or any(is_figure(cell) or self.repeats[column, cell] > 1 for column, cell in row.items()):
            return False
        return len(words) > 1 or len(row) == 1 < len(self.used) or all(_UNIT.fullmatch(cell) for cell in row.values())

    def _unlike_header(self) -> int:
        """The first full row is the header all the same, unless it could as well be a record."""
        number = next(n for n in self.rows if 2 * len(self.rows[n]) > len(self.used) or n == max(self.rows))
        row = self.rows[number]
        cells = [row[column] for column in sorted(self.figures & row.keys())]
        series = len(cells) > 1 and all(cell.isdecimal() for cell in cells)  # such as years
        series = series and [int(cell) - int(cells[0]) for cell in cells] == list(range(len(cells)))
        if cells and not series and not self.words(number) and len(self.rows) > 1:
            raise DataError(
                f"Row {number} ({', '.join(list(row.values())[:4])}) looks like a record, not a header. Set "
                "source.header_row to the number of the header's row, or to 0 if there is none. "
                "If each line is a basket of items, set source.layout to baskets."
            )
        return number


def _names(rows: list[list[str]]) -> list[str]:
    """One name per column. Two rows are joined only where neither alone tells the columns apart."""
    width = max(map(len, rows))
    *upper, lower = ([*row, *[""] * (width - len(row))] for row in rows)
    if not upper:
        return lower
    named = [name for name, below in zip(upper[0], lower, strict=True) if name or below]
    if all(named) and len(set(named)) == len(named):
        return upper[0]
    repeats, names, groups = Counter(map(fold, lower)), [], [""] * len(upper)
    for *above, name in zip(*upper, lower, strict=True):
        # A heading that spans several columns is written in the first of them.
        groups = [cell or (group if name else "") for cell, group in zip(above, groups, strict=True)]
        alone = name and repeats[fold(name)] == 1
        names.append(name if alone else " ".join(dict.fromkeys(filter(None, [*groups, name]))))
    return names
