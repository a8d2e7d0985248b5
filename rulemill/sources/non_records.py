"""Finding the rows below a header that are no records: more header rows, limits, summaries, notes and comments."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import DataError, listing
from rulemill.sources.cells import COMMENT, has_digit, is_figure
from rulemill.sources.grid import Grid
from rulemill.sources.row_fit import SUMMARIES, TOTALS, RowFit, Verdict, label_of

SAMPLE_CELLS, FEWEST_SAMPLED = 5_000, 20
MOST_NOTES = 100  # inside a table; more rows than this with a single cell are its records
LONGEST_FOOTER = 10  # rows
DETAIL_CELLS = 2  # a label and its value, such as `Operator,Kim`
SHORTEST_RUN = 3  # rows under one label, for it to be a value
SKIPPED = "is named in source.skip_rows"
_TOTAL = "|".join(sorted(TOTALS | {"ergebnis", "汇总"}))
_GROUP_TOTAL = rf"(?i)^({_TOTAL}):? | ({_TOTAL}):?$"


def find(grid: Grid, rows: np.ndarray, skip: tuple[str, ...] | None, first_row: int) -> dict[int, str]:
    """The reason for each of `rows` that is no record. If `skip` is given, the unclear rows not in it are records."""
    if len(rows) < 2:
        return {}
    fit = RowFit(grid.rows(_middle(rows, grid.width)))
    first = next((position for position, column in enumerate(fit.columns) if column.shapes), 0)
    labels = grid.cells[first]
    if not fit.columns[first].has_digits:
        fit.columns[first].words |= _sorted_values(grid, labels, fit)
    skipped = {label_of(label) for label in skip or ()}
    footer = _footer(grid, rows)

    def reason(position: int, at_edge: bool) -> str:
        row = grid.row(position)
        if label_of(_label(row)) in skipped:
            return SKIPPED
        verdict = fit.judge(row, at_edge)
        if position in footer and verdict in (Verdict.RECORD, Verdict.UNCLEAR):
            verdict = Verdict.NOTE
        if verdict == Verdict.NOTE and _shares_a_word(grid, row, fit):
            verdict = Verdict.RECORD
        if position == rows[-1] and verdict in (Verdict.RECORD, Verdict.UNCLEAR) and _is_total(grid, rows, fit):
            verdict = Verdict.SUMMARY
        return "" if verdict == Verdict.UNCLEAR and skip is not None else verdict.value

    def edge(positions: Iterable[int]) -> dict[int, str]:
        reasons = {}
        for position in positions:
            if not (why := reason(int(position), at_edge=True)):
                break
            reasons[int(position)] = why
        return reasons

    top, bottom = edge(rows), edge(rows[::-1])
    if len(top) == len(rows):  # with no record to go by, none can be told from one
        return {}
    for position in _last_records(grid, rows, bottom):
        del bottom[position]
    if unclear := sorted(position for position, why in (top | bottom).items() if why == Verdict.UNCLEAR.value):
        raise _unclear([first_row + position for position in unclear], [_label(grid.row(row)) for row in unclear])
    inner = {position: reason(position, at_edge=False) for position in _suspects(grid, rows, fit, first, skipped)}
    inner |= dict.fromkeys(_group_totals(grid, rows, labels), Verdict.SUMMARY.value)
    repeats = {copy: why for position, why in top.items() for copy in grid.rows_like(grid.row(position)).tolist()}
    return {position: why for position, why in (inner | repeats | top | bottom).items() if why}


def _label(row: list[str]) -> str:
    return next(cell for cell in row if cell)


def _middle(rows: np.ndarray, width: int) -> np.ndarray:
    """Evenly spaced rows of the middle half, which has neither the first nor the last; or of two rows, the later."""
    margin = max(1, len(rows) // 4)
    middle = rows[margin:-margin] if len(rows) > 2 else rows[1:]
    step = 1 + len(middle) // max(SAMPLE_CELLS // width, FEWEST_SAMPLED)
    return middle[::step]


def _sorted_values(grid: Grid, labels: pa.ChunkedArray, fit: RowFit) -> set[str]:
    """Labels such as `Total` or `N` that head a run of full rows. In a sorted table, the middle may not show them."""
    rows = np.flatnonzero(_is_one_of(labels, SUMMARIES))
    for column, cells in zip(fit.columns, grid.cells.columns, strict=True):
        if column.usually_filled:
            rows = rows[cells.take(rows).is_valid().to_numpy()]
    words = labels.take(rows).to_numpy()
    values = set()
    for word in set(words):
        places = rows[words == word]
        continues = [np.isin(places + step, places) for step in range(1, SHORTEST_RUN)]
        if np.all(continues, axis=0).any():
            values.add(word.strip())
    return values


def _footer(grid: Grid, rows: np.ndarray) -> set[int]:
    """Lone cells that an empty row sets off from the end of a table that has no other gaps."""
    gaps = np.flatnonzero(np.diff(rows) > 1)
    if grid.width <= DETAIL_CELLS or not len(gaps) or len(rows) - gaps[0] > min(LONGEST_FOOTER, len(rows) / 2):
        return set()
    return {row for row in rows[gaps[0] + 1 :].tolist() if sum(map(bool, grid.row(row))) == 1}


def _last_records(grid: Grid, rows: np.ndarray, bottom: dict[int, str]) -> list[int]:
    """Rows that fit no column, yet fill each one right below the records, as `Mary Jo,absent,not tested` does."""
    if grid.width <= DETAIL_CELLS or not bottom:
        return []
    records = []
    above = int(rows[-len(bottom) - 1])
    while bottom.get(above + 1) == Verdict.NOTE.value:
        above += 1
        if any(not cell or re.search("[:：]", cell) for cell in grid.row(above)):
            break
        records.append(above)
    return records


def _group_totals(grid: Grid, rows: np.ndarray, labels: pa.ChunkedArray) -> list[int]:
    """A spreadsheet's subtotals, such as `North Total` below the rows of North, if any adds up its group."""
    if not pc.any(pc.match_substring_regex(labels.take(rows[-LONGEST_FOOTER:]), _GROUP_TOTAL)).as_py():
        return []  # a table with subtotals ends with one
    labels = labels.take(rows)
    places = np.flatnonzero(pc.match_substring_regex(labels, _GROUP_TOTAL).fill_null(False).to_numpy())
    totals, adds_up, start = [], False, 0
    for place in places.tolist():
        group = re.sub(_GROUP_TOTAL, "", labels[place].as_py())
        if place > start and labels[start].as_py() == group:
            totals.append(int(rows[place]))
            adds_up = adds_up or _last_adds_up(grid, rows[start : place + 1])
        start = place + 1
    return totals if adds_up else []


def _is_one_of(labels: pa.ChunkedArray, words: Iterable[str]) -> np.ndarray:
    return pc.is_in(pc.utf8_lower(pc.utf8_trim(labels, " :：")), pa.array(words, pa.string())).to_numpy()


def _suspects(grid: Grid, rows: np.ndarray, fit: RowFit, first: int, skipped: set[str]) -> list[int]:
    """The rows inside the table that are worth a look: those with a telling label, and those with a single cell."""
    labels, column = grid.cells[first], fit.columns[first]
    values = set() if column.has_digits else {label_of(word) for word in column.words}
    telling = skipped | {word for word in SUMMARIES if word not in values or word.startswith("sub")}
    suspect = _is_one_of(labels, telling)
    if pc.any(pc.or_(pc.starts_with(labels, "#"), pc.starts_with(labels, "/"))).as_py():
        suspect = suspect | pc.match_substring_regex(labels, COMMENT).fill_null(False).to_numpy()

    gappy = [column for column in grid.cells.columns if column.null_count]
    if len(gappy) >= grid.width - 1 > 0:
        blanks = np.sum([column.is_null().to_numpy() for column in gappy], axis=0)
        single = blanks == grid.width - 1
        if single.sum() <= MOST_NOTES:
            suspect = suspect | single
    return rows[suspect[rows]].tolist()


def _shares_a_word(grid: Grid, row: list[str], fit: RowFit) -> bool:
    """Whether a row has a word that its column also has in other rows, though too rarely for the sample to show."""
    copies = len(grid.rows_like(row))
    cells = zip(row, fit.columns, grid.cells.columns, strict=False)
    words = [(cell, values) for cell, column, values in cells if cell and column.shapes and not column.has_digits]
    return any((pc.sum(pc.equal(values, word)).as_py() or 0) > copies for word, values in words)


def _is_total(grid: Grid, rows: np.ndarray, fit: RowFit) -> bool:
    """Whether the last row, which has no label that its column knows, adds up the rows above it."""
    first = grid.row(rows[-1])[0]
    if has_digit(first) or (first and first in fit.columns[0].words):
        return False
    return _last_adds_up(grid, rows)


def _last_adds_up(grid: Grid, rows: np.ndarray) -> bool:
    last = grid.row(rows[-1])
    figures = [position for position in range(1, grid.width) if is_figure(last[position])]
    return bool(figures) and all(_adds_up(grid.cells[position].take(rows)) for position in figures)


def _adds_up(cells: pa.ChunkedArray) -> bool:
    text = pc.utf8_trim_whitespace(pc.replace_substring(cells, ",", "."))
    numbers = pc.if_else(pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$"), text, None).cast(pa.float64()).to_numpy()
    return bool(np.count_nonzero(numbers[:-1]) > 2 and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6))


def _unclear(numbers: list[int], labels: list[str]) -> DataError:
    rows = f"Row {numbers[0]} may be" if len(numbers) == 1 else f"Rows {listing(numbers, 12)} may each be"
    return DataError(
        f"{rows} a record, or a limit or summary: the figures fit their columns, but the label does not. "
        f"Set source.skip_rows to the labels of those that are no records, as in [{', '.join(dict.fromkeys(labels))}], "
        "or to [] if all are records."
    )
