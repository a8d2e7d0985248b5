"""Telling a record from a note, a row of units or a summary, by how its cells fit their columns."""

import re
from collections import Counter
from enum import Enum

from rulemill.sources.cells import are_figures, has_digit, is_comment, is_figure, is_placeholder
from rulemill.text import fold

USUALLY = 0.75  # of a column's cells
FEWEST_SERIAL_NUMBERS = 3  # fewer whole numbers could as well be the 0 and 1 of a flag
SUBTOTALS = frozenset(("subtotal", "sub-total", "sub total", "小计", "小計"))
TOTALS = SUBTOTALS | {"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計", "總計"}
# Some of these are also grades and names, so they settle nothing by themselves.
SUMMARIES = TOTALS.union(
    ("average", "avg", "mean", "median", "count", "n", "min", "max", "minimum", "maximum", "range", "variance"),
    ("sd", "std", "stdev", "stddev", "std dev", "std. dev", "standard deviation", "sigma", "cv", "rsd"),
    ("cp", "cpk", "pp", "ppk", "nominal", "target", "spec", "tolerance"),
    ("usl", "lsl", "ucl", "lcl", "limit", "upper limit", "lower limit"),
    ("平均", "平均值", "均值", "最大值", "最小值", "标准差", "极差", "上限", "下限", "标准值", "公差"),
)


class Verdict(Enum):
    """Each value is the reason that the quarantine gives."""

    RECORD = ""
    UNCLEAR = "may or may not be a record"
    COMMENT = "is a comment"
    NOTE = "is a note or heading"
    SUMMARY = "is a summary or limit"


class Fit(Enum):
    FITS = "like the column's figures or codes, or one of its words"
    POSSIBLE = "a word that the column could well have"
    MISFITS = "unlike the column's values, or blank where they are not"


def label_of(cell: str) -> str:
    return fold(cell).rstrip(":")


class _Column:
    def __init__(self, cells: list[str], full_cells: list[str], words: set[str]) -> None:
        """`full_cells` are those of rows that are surely records, and `words` are the known values that they hold."""
        values = [cell for cell in full_cells if cell and not is_placeholder(cell)]
        self.words = words
        self.shapes = Counter(map(_shape, values))
        self.usually_filled = sum(not _is_blank(cell) for cell in cells) >= USUALLY * len(cells)
        self.has_digits = bool(values) and sum(map(has_digit, values)) >= USUALLY * len(values)
        measured = any(re.fullmatch(r"-?\d*[.,]\d+", value) for value in values)
        distinct = len(set(values)) == len(values)
        too_few = are_figures(values) and len(values) < FEWEST_SERIAL_NUMBERS
        self.names_records = self.has_digits and distinct and not measured and not too_few

    def fit(self, cell: str) -> Fit | None:
        """None where the cell says nothing."""
        if _is_blank(cell):
            return Fit.MISFITS if self.usually_filled else None
        if cell in self.words or (has_digit(cell) and _shape(cell) in self.shapes):
            return Fit.FITS
        if is_placeholder(cell) or not self.shapes or (self.has_digits and is_figure(cell)):
            return Fit.POSSIBLE
        return Fit.POSSIBLE if _shape(cell) in self.shapes and not self.has_digits else Fit.MISFITS


class RowFit:
    """What the records of a table look like, learned from rows of its middle."""

    def __init__(self, rows: list[list[str]]) -> None:
        filled = [sum(map(bool, row)) for row in rows]
        full = [row for row, count in zip(rows, filled, strict=True) if 2 * count > sorted(filled)[len(rows) // 2]]
        with_figures = [row for row in full if any(map(is_figure, row))]
        self.columns = []
        for position, cells in enumerate(zip(*rows, strict=True)):
            full_cells = [row[position] for row in full]
            # TNTC is a word of its column only beside a figure, or else a repeated row of units would be too.
            words = {row[position] for row in (with_figures if are_figures(full_cells) else full)}
            self.columns.append(_Column(list(cells), full_cells, words))

    def judge(self, row: list[str], at_edge: bool) -> Verdict:
        """A row's label is its first filled cell. Only at the table's top or bottom can a row be unclear."""
        fits = [column.fit(cell) for column, cell in zip(self.columns, row, strict=False)]
        place = next(position for position, cell in enumerate(row) if cell)
        if place >= len(self.columns):
            return Verdict.NOTE
        label, column = row[place], self.columns[place]
        known = label in column.words
        incomplete = any(not cell and fit == Fit.MISFITS for cell, fit in zip(row, fits, strict=False))

        if is_comment(label) and fits[place] == Fit.MISFITS:
            return Verdict.COMMENT
        if label_of(label) in SUMMARIES:
            if column.has_digits or label_of(label) in SUBTOTALS:
                return Verdict.SUMMARY
            if not known and (incomplete or (at_edge and label_of(label) in TOTALS)):
                return Verdict.SUMMARY
        if Fit.FITS not in fits:
            several_columns = sum(bool(column.shapes) for column in self.columns) > 1
            misfits = several_columns and fits.count(Fit.MISFITS) > fits.count(Fit.POSSIBLE)
            return Verdict.NOTE if misfits and (at_edge or fits[place] == Fit.MISFITS) else Verdict.RECORD
        if at_edge and not known and not self._has_known_word(row):
            unnumbered = column.names_records and not has_digit(label)
            odd_label = fits[place] == Fit.MISFITS and column.has_digits and (incomplete or unnumbered)
            return Verdict.UNCLEAR if odd_label or label_of(label) in SUMMARIES else Verdict.RECORD
        return Verdict.RECORD

    def _has_known_word(self, row: list[str]) -> bool:
        cells = zip(self.columns, row, strict=False)
        return any(cell and not is_figure(cell) and cell in column.words for column, cell in cells)


def _is_blank(cell: str) -> bool:
    return cell in ("", "-", "--")


def _shape(cell: str) -> tuple[bool, bool, bool]:
    return is_figure(cell), has_digit(cell), bool(re.search("[ :：]", cell))
