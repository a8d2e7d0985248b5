"""Delimited text: CSV and its relatives.

Arrow parses it, not DuckDB, because Arrow hands over each ragged or blank line with its number. So no row
is lost, and every row keeps the number that a spreadsheet shows for it.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulemill.config.source import SEPARATOR_NAMES, Origin
from rulemill.errors import DataError, LimitError
from rulemill.sources import records, separators
from rulemill.sources.cells import is_comment
from rulemill.sources.extract import MAX_CELL, Decision, Extract, check_width
from rulemill.sources.grid import Grid, cells_of
from rulemill.sources.header import HEAD, find_header
from rulemill.sources.text_file import MAX_LINE, TextFile

MOST_SPLICED = 100  # ragged rows that are put back without copying the table


class Delimited:
    """A text file whose separator is known."""

    def __init__(self, path: Path, origin: Origin, baskets: bool = False) -> None:
        self.file = TextFile(path, origin.encoding)
        self.comment_lines = sum(1 for _ in takewhile(is_comment, self.file.lines()))
        self.head = list(islice(self.file.lines(), self.comment_lines + 5 * HEAD))
        self.separator = origin.separator or separators.find(self.head, baskets)
        names = {separator: name for name, separator in SEPARATOR_NAMES.items()}
        self.decisions = [*self.file.decisions, Decision("separator", names.get(self.separator, self.separator))]
        if self.separator == " " and not baskets and separators.are_aligned(self.head):
            unindented = re.sub(rb"(?m)^ +", b"", self.file.content)
            self.file.content = re.sub(separators.WIDE_GAP.encode(), b"\t", unindented)
            self.separator = "\t"

    def rows(self) -> Iterator[list[str]]:
        """Every row, by Python's slower parser, which can say where a quote went wrong."""
        row_lines: list[str] = []

        def lines() -> Iterator[str]:
            for line in self.file.lines():
                row_lines.append(line)
                yield line

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            row_lines.clear()
            try:
                yield next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                line = reader.line_num - len(row_lines) + 1
                if len(row_lines) > 1 or "end of data" in str(error):
                    message = f'A quote (") that opens on line {line} is not closed. Close it or remove it.'
                    raise DataError(message) from None
                if "limit" in str(error):
                    raise LimitError(f"Line {line} has a cell over the limit of {MAX_CELL:,} characters.") from None
                yield from separators.split(row_lines, self.separator)  # text after a closing quote does no harm

    def check_quotes(self) -> None:
        """Raises, with the line, if one is not closed."""
        deque(self.rows(), maxlen=0)

    def lists(self) -> pa.Array:
        """Every row as a list of cells. Without quotes, that is a plain split."""
        lines = pa.array(self.file.lines(), pa.string())
        if isinstance(lines, pa.ChunkedArray):
            raise LimitError("A file of baskets may hold up to 2 GB of text. Split it, and name the parts by a glob.")
        if b'"' in self.file.content or pc.max(pc.binary_length(lines)).as_py() > MAX_CELL:
            return pa.array(self.rows(), pa.list_(pa.string()))
        if self.separator.encode() not in self.file.content:
            lines = pc.replace_substring_regex(lines, "[，；、]", self.separator)
        rows = pc.split_pattern(pc.utf8_rtrim(lines, "\r\n"), self.separator)
        return pa.ListArray.from_arrays(rows.offsets, pc.utf8_ltrim(rows.values, " "))


def read(path: Path, origin: Origin) -> Extract:
    text = Delimited(path, origin)
    head = list(islice(text.rows(), max([text.comment_lines + HEAD, *origin.header_row])))
    check_width(max(map(len, head), default=0))
    header = find_header(head, origin.header_row)
    widths = Counter(len(row) for row in head[header.end :] if any(row))
    width = max(len(header.names), max(widths, key=widths.__getitem__, default=0))
    if text.separator == " " or any(f'{text.separator} "' in line for line in text.head):
        body = _parse_with_spaces(text, width, header.end)
    else:
        body = _parse(text, width, header.end)
    extract = records.below(header, body, origin.skip_rows, origin.pad)
    extract.decisions[:0] = text.decisions
    return extract


def _parse_with_spaces(text: Delimited, width: int, skip: int) -> Grid:
    """Arrow cannot skip the spaces before a cell."""
    rows = list(islice(text.rows(), skip, None))
    return Grid(cells_of(rows, width), {position: row for position, row in enumerate(rows) if len(row) != width})


def _parse(text: Delimited, width: int, skip: int) -> Grid:
    """The rows after the first `skip`."""
    ragged_lines: dict[int, str] = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        ragged_lines[row.number - 1] = row.text
        return "skip"

    try:
        table = _read_csv(text, width)
    except pa.ArrowInvalid:
        try:
            table = _read_csv(text, width, on_ragged=note)
        except pa.ArrowInvalid as error:
            text.check_quotes()
            raise DataError(f"This cannot be read as delimited text: {error}") from None
    if any("\n" in line for line in ragged_lines.values()) or any(map(_spans_lines, table.columns)):
        text.check_quotes()  # an unclosed quote would have swallowed the rows after it

    ragged = {row: next(iter(separators.split([line], text.separator)), []) for row, line in ragged_lines.items()}
    table = _with_rows(table, ragged)
    return Grid(table[skip:], {row - skip: cells for row, cells in ragged.items() if row >= skip})


def _read_csv(
    text: Delimited, width: int, on_ragged: Callable[[pyarrow.csv.InvalidRow], str] | None = None
) -> pa.Table:
    """Only a single thread knows the numbers of ragged rows."""
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(text.file.content),
        pyarrow.csv.ReadOptions(use_threads=not on_ragged, block_size=2 * MAX_LINE, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=text.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )


def _with_rows(table: pa.Table, rows: dict[int, list[str]]) -> pa.Table:
    """The table with more rows, each at the position that it is to have."""
    extra = cells_of(rows.values(), table.num_columns)
    places = np.array(list(rows), int) - np.arange(len(rows))
    if len(rows) > MOST_SPLICED:
        order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(rows)))
        return pa.concat_tables([table, extra]).take(order)
    pieces, done = [], 0
    for number, place in enumerate(places.tolist()):
        pieces += [table[done:place], extra[number : number + 1]]
        done = place
    return pa.concat_tables([*pieces, table[done:]])


def _spans_lines(column: pa.ChunkedArray) -> bool:
    blocks = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(b"\n" in block or b"\r" in block for block in blocks)
