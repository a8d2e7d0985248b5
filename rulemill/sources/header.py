"""Finding the header among the first rows of a file or sheet, below any title."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from rulemill.errors import ConfigError, DataError
from rulemill.sources.cells import are_figures, has_digit, is_comment, is_figure, is_placeholder
from rulemill.text import fold, trim

HEAD = 200  # the rows that are looked at
IN_USE = 0.2  # the share of the records that must fill a column for the header to have to name it
_UNIT = re.compile(r"[(\[].*[)\]]|[^\d\s]{1,3}|\S*[/°%]\S*|units?")

Row = dict[int, str]  # the filled cells, by column


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: tuple[int, ...]  # counting from 1; empty where the file has no header
    cells: list[list[str]]  # those rows as written

    @property
    def end(self) -> int:
        return max(self.rows, default=0)


def find_header(head: list[list[str]], given: tuple[int, ...]) -> Header:
    rows = {number: [trim(cell) for cell in row] for number, row in enumerate(head, 1)}
    rows = {number: row for number, row in rows.items() if any(row)}
    if not rows:
        raise DataError("The file is empty.")
    if given == (0,):
        [(width, _)] = Counter(map(len, rows.values())).most_common(1)
        return Header([""] * width, (), [])
    if empty := [number for number in given if number not in rows]:
        raise ConfigError(f"names row {empty[0]}, which is empty.", ("source", "header_row"))

    candidates = _without_comments(rows)
    numbers = given or _Head(candidates).header_rows()
    names = _names([candidates.get(number, rows[number]) for number in numbers])
    records = [row for number, row in rows.items() if number > max(numbers)]
    if _have_row_names(records, len(names)):
        names.insert(0, "")
    return Header(names, numbers, [rows[number] for number in numbers])


def _without_comments(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Of several comment lines at the top, the last may still be the header, as in `# time;temp`."""
    first_plain = next((number for number, row in rows.items() if not is_comment(row[0])), 0)
    comments = [number for number in rows if number < first_plain]
    if len(comments) < 2:
        return rows
    first_cell, *others = rows[comments[-1]]
    uncommented = [first_cell.lstrip("#/ "), *others]
    if not uncommented[0] and len(others) == len(rows[first_plain]):  # spaces part the mark from the names too
        uncommented = others
    plain = {number: row for number, row in rows.items() if number >= first_plain}
    return {comments[-1]: uncommented} | plain if len(uncommented) >= len(rows[first_plain]) > 1 else plain


def _have_row_names(records: list[list[str]], width: int) -> bool:
    """R starts each record with its number, and leaves that column out of the header."""
    if len(records) < 2 or not all(len(row) == width + 1 and row[0].isdecimal() for row in records):
        return False
    return any(row[-1] for row in records) and all(int(row[0]) < int(below[0]) for row, below in pairwise(records))


class _Head:
    """The first rows that are not empty, and what the records among them look like."""

    def __init__(self, rows: dict[int, list[str]]) -> None:
        self.rows = {number: {c: cell for c, cell in enumerate(row) if cell} for number, row in rows.items()}
        self.rows = {number: row for number, row in self.rows.items() if row}
        records = list(self.rows.values())[len(self.rows) // 2 :]  # the later half is surely below the header
        filled = Counter(column for row in records for column in row)
        self.in_use = {column for column, count in filled.items() if count > IN_USE * len(records)}
        self.figure_columns = {c for c in self.in_use if are_figures([row.get(c, "") for row in records])}
        self.copies = Counter(tuple(row.items()) for row in self.rows.values())
        self.cell_counts = Counter(cell for row in self.copies for cell in row)  # a repeated header counts once

    def header_rows(self) -> tuple[int, ...]:
        """The row of names, and its neighbour too if one row does not tell the columns apart."""
        number = self._row_of_names()
        if number is None:
            return (self._first_full_row(),)
        self._stop_if_details(number)
        names = self.rows[number]
        if len(set(names.values())) >= len(self.in_use - {0}) + (0 in names) and names.keys() >= self.in_use - {0}:
            return (number,)
        if self._has_subheadings(number + 1):
            return number, number + 1
        return (number - 1, number) if len(self.rows.get(number - 1, {})) > 1 else (number,)

    def _row_of_names(self) -> int | None:
        best = None
        for number, row in self.rows.items():
            if self._could_name(row):
                if best is None or self._names_better(number, best):
                    best = number
            elif self._is_complete(row) or (best and self._is_complete(self.rows[best]) and self._is_wide(row)):
                break  # the records have begun
        return best

    def _stop_if_details(self, number: int) -> None:
        """Details such as `Operator,Kim` and `Wavelength,254` pass for a header and records, if they are as wide.

        Their labels are words that never come again, and a gap or their colons set them off from the real header.
        That has figures below it, which a sign-off has not.
        """
        last_with_figures = max((row for row, cells in self.rows.items() if self._figures(cells)), default=0)
        figures_seen = False
        for above, later in pairwise(row for row in self.rows if number <= row < last_with_figures):
            label = self.rows[above].get(0, "")
            if has_digit(label) or self.cell_counts[0, label] != 1:
                return
            figures_seen = figures_seen or bool(self._figures(self.rows[above]))
            set_off = later > above + 1 or label.endswith((":", "："))
            if figures_seen and set_off and self._is_all_names(self.rows[later]):
                raise DataError(
                    f"Row {number} ({_excerpt(self.rows[number])}) or row {later} ({_excerpt(self.rows[later])}) "
                    "may be the header. Set source.header_row to its number."
                )

    def _is_all_names(self, row: Row) -> bool:
        """A new word in every column, and no label with its value."""
        are_new = all(self.cell_counts[cell] == 1 for cell in row.items()) and self.copies[tuple(row.items())] == 1
        are_words = not any(is_figure(cell) or cell.endswith((":", "：")) for cell in row.values())
        return are_new and are_words and self._is_complete(row)

    def _could_name(self, row: Row) -> bool:
        """Names are words above figures, and do not come again in their own columns."""
        if len(row) == 1 and len(self.in_use) > 2:
            return False
        words, figures = self._words_above_figures(row), self._figures(row)
        if words or figures:
            return len(words) >= len(figures)
        return not self.figure_columns and all(self.cell_counts[cell] == 1 for cell in row.items())

    def _names_better(self, number: int, earlier: int) -> bool:
        """It names more columns; or as many, and the earlier row was a title's details, such as a logger's."""
        row, earlier_row = self.rows[number], self.rows[earlier]
        is_record = not self.figure_columns and self.copies[tuple(row.items())] > 1
        if is_record or row == earlier_row:
            return False
        if self._reach(row) != self._reach(earlier_row):
            return self._reach(row) > self._reach(earlier_row)
        after_gap = number - 1 not in self.rows
        all_names = len(set(row.values())) == len(row) and not any(map(is_figure, row.values()))
        all_units = all(map(_UNIT.fullmatch, row.values()))
        after_details = any(map(is_figure, earlier_row.values())) and all_names and not all_units
        return bool(self.figure_columns) and (after_gap or after_details)

    def _has_subheadings(self, number: int) -> bool:
        """As opposed to a first record with a stray word in it."""
        row = self.rows.get(number)
        if not row or row == self.rows[number - 1]:
            return False
        if any(is_figure(cell) or self.cell_counts[column, cell] > 1 for column, cell in row.items()):
            return False
        words = self._words_above_figures(row)
        return len(words) > 1 or (len(words) == 1 and all(map(_UNIT.fullmatch, row.values())))

    def _first_full_row(self) -> int:
        """Where no row looks like names, this is the header all the same, unless it could as well be a record."""
        number = next((number for number, row in self.rows.items() if self._is_wide(row)), max(self.rows))
        row = self.rows[number]
        figures = self._figures(row)
        whole = [int(cell) for cell in figures if cell.isdecimal()]
        years = len(whole) == len(figures) > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
        if figures and not years and not self._words_above_figures(row) and len(self.rows) > 1:
            raise DataError(
                f"Row {number} ({_excerpt(row)}) looks like a record, not a header. Set "
                "source.header_row to the number of the header's row, or to 0 if there is none. "
                "If each line is a basket of items, set source.layout to baskets."
            )
        return number

    def _figures(self, row: Row) -> list[str]:
        return [cell for column, cell in row.items() if column in self.figure_columns and is_figure(cell)]

    def _words_above_figures(self, row: Row) -> list[str]:
        cells = [cell for column, cell in row.items() if column in self.figure_columns]
        return [cell for cell in cells if not is_figure(cell) and not is_placeholder(cell)]

    def _reach(self, row: Row) -> int:
        """How many columns in use the row could name. The first may go unnamed, as an index does."""
        return len(self.in_use & (row.keys() | {0}))

    def _is_complete(self, row: Row) -> bool:
        return self._reach(row) == len(self.in_use)

    def _is_wide(self, row: Row) -> bool:
        return 2 * len(row) > len(self.in_use)


def _excerpt(row: Row) -> str:
    return ", ".join(list(row.values())[:4])


def _names(rows: list[list[str]]) -> list[str]:
    """One name per column. Several rows are joined only where none alone tells the columns apart."""
    width = max(map(len, rows))
    *upper, lowest = (row + [""] * (width - len(row)) for row in rows)
    if not upper:
        return lowest
    top = [name for name, below in zip(upper[0], lowest, strict=True) if name or below]
    if all(top) and len(set(top)) == len(top):
        return upper[0]

    counts = Counter(map(fold, lowest))
    names, headings = [], [""] * len(upper)
    for *above, name in zip(*upper, lowest, strict=True):
        # A heading that spans several columns is written in the first of them.
        headings = [cell or (heading if name else "") for cell, heading in zip(above, headings, strict=True)]
        if name and counts[fold(name)] == 1:
            names.append(name)
        else:
            names.append(" ".join(dict.fromkeys(filter(None, [*headings, name]))))
    return names
