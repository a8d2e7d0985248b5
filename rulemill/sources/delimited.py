"""Delimited text: CSV and its relatives.

Arrow parses it, not DuckDB, because Arrow hands over each ragged or blank line with its number. So no row
is lost, and every row keeps the number that a spreadsheet shows for it.
"""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulemill.config.source import SEPARATOR_NAMES, Origin
from rulemill.errors import DataError, LimitError
from rulemill.sources import files, grid
from rulemill.sources.extract import MAX_CELL, Decision, Extract, check_width
from rulemill.sources.header import HEAD, find_header, is_figure

SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also turn up inside values
MAX_LINE = 1 << 22


class Text:
    """A text file whose encoding and separator are known."""

    def __init__(self, path: Path, origin: Origin, baskets: bool = False) -> None:
        self.path = path
        self.encoding = origin.encoding or files.encoding(path)
        self.head = list(islice(lines(path, self.encoding), 5 * HEAD))
        self.separator = origin.separator or _separator(self.head, baskets)

    def decisions(self) -> list[Decision]:
        separator = {mark: name for name, mark in SEPARATOR_NAMES.items()}.get(self.separator, self.separator)
        return [Decision("encoding", self.encoding.lower()), Decision("separator", separator)]

    def rows(self) -> Iterator[list[str]]:
        """Every row, by Python's slower parser, which can say where a quote went wrong."""
        held: list[str] = []
        reader = csv.reader(
            _noting(lines(self.path, self.encoding), held), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        while True:
            held.clear()
            try:
                yield next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                line = reader.line_num - len(held) + 1
                if len(held) > 1 or "end of data" in str(error):
                    raise DataError(
                        f'A quote (") that opens on line {line} is not closed. Close it or remove it.'
                    ) from None
                if "limit" in str(error):
                    raise LimitError(f"Line {line} has a cell over the limit of {MAX_CELL:,} characters.") from None
                yield from _split(held, self.separator)  # text after a closing quote does no harm

    def lists(self) -> pa.Array:
        """Every row as a list of cells. Without quotes, that is a plain split."""
        text = pa.array(lines(self.path, self.encoding), pa.string())
        if isinstance(text, pa.ChunkedArray):
            raise LimitError("A file of baskets may hold up to 2 GB of text. Split it, and name the parts by a glob.")
        if pc.any(pc.match_substring(text, '"')).as_py() or pc.max(pc.binary_length(text)).as_py() > MAX_CELL:
            return pa.array(self.rows(), pa.list_(pa.string()))
        if not pc.any(pc.match_substring(text, self.separator)).as_py():
            text = pc.replace_substring_regex(text, "[，；、]", self.separator)
        rows = pc.split_pattern(pc.utf8_rtrim(text, "\r\n"), self.separator)
        return pa.ListArray.from_arrays(rows.offsets, pc.utf8_ltrim(rows.values, " "))


def lines(path: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(files.open_bytes(path), encoding, errors="surrogateescape", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise LimitError(f"Line {number} is over the limit of {MAX_LINE:,} characters.")
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise DataError(f"Line {number} is not {encoding} text. Set source.encoding to the file's encoding.")
            yield line.lstrip("\ufeff")


def read(path: Path, origin: Origin) -> Extract:
    text = Text(path, origin)
    head = list(islice(text.rows(), max([HEAD, *origin.header_row])))
    check_width(max(map(len, head), default=0))
    header = find_header(head, origin.header_row)
    usual = Counter(len(row) for row in head[header.end :] if any(row)).most_common(1)
    width = max(len(header.names), usual[0][0] if usual else 0)
    if text.separator == " " or any(f'{text.separator} "' in line for line in text.head):
        # Arrow cannot skip the spaces before a cell.
        rows = dict(enumerate(islice(text.rows(), header.end, None)))
        cells, odd = cells_of(rows.values(), width), {n: row for n, row in rows.items() if len(row) != width}
    else:
        cells, odd = _parse(text, width, header.end)
    extract = grid.records(header, cells, header.end + 1, odd, origin.pad)
    extract.decisions[:0] = text.decisions()
    return extract


def cells_of(rows: Iterable[list[str]], width: int) -> pa.Table:
    """Rows as a table of text, each cut or padded to the width."""
    rows = list(rows)
    columns = ([row[c] or None if c < len(row) else None for row in rows] for c in range(width))
    return pa.table({str(c): pa.array(column, pa.string()) for c, column in enumerate(columns)})


def _parse(text: Text, width: int, skip: int) -> tuple[pa.Table, dict[int, list[str]]]:
    """The rows after the first `skip`, and those among them whose length is not `width`."""
    ragged: dict[int, str] = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    def arrow(threads: bool) -> pa.Table:
        """Arrow's threads may outlive an error, so they get no Python file or decoder."""
        with pa.OSFile(os.fsencode(text.path)) if threads else files.open_bytes(text.path) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=threads, block_size=2 * MAX_LINE, column_names=names, encoding=encoding
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=text.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=None if threads else note,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )

    names = [str(column) for column in range(width)]
    encoding = "utf8" if re.fullmatch("utf-8(-sig)?", text.encoding, re.I) else text.encoding
    try:
        table = None
        with suppress(pa.ArrowInvalid):  # only a single thread knows the numbers of ragged rows
            table = arrow(threads=True) if encoding == "utf8" and not files.is_gzip(text.path) else None
        table = arrow(threads=False) if table is None else table
    except (pa.ArrowInvalid, UnicodeError) as error:
        all(True for _ in text.rows())  # raises, with the line
        raise DataError(f"This cannot be read as delimited text: {error}") from None
    if any("\n" in row for row in ragged.values()) or any(map(_spans_lines, table.columns)):
        all(True for _ in text.rows())  # an unclosed quote would have swallowed the rows after it

    odd = {row: next(_split([line], text.separator), []) for row, line in ragged.items()}
    extra, pieces, done = cells_of(odd.values(), width), [], 0
    if len(odd) < 100:  # splice without copying
        for count, row in enumerate(odd):
            pieces += [table[done : row - count], extra[count : count + 1]]
            done = row - count
        table = pa.concat_tables([*pieces, table[done:]])
    else:
        places = np.array(list(odd)) - np.arange(len(odd))
        order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(odd)))
        table = pa.concat_tables([table, extra]).take(order)
    return table[skip:], {row - skip: cells for row, cells in odd.items() if row >= skip}


def _spans_lines(column: pa.ChunkedArray) -> bool:
    data = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(b"\n" in block or b"\r" in block for block in data)


def _noting(lines: Iterable[str], held: list[str]) -> Iterator[str]:
    for line in lines:
        held.append(line)
        yield line


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(head: list[str], baskets: bool) -> str:
    """The separator that cuts most lines into the same number of cells; for baskets, into several."""
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        return stated[1]
    lines = [line for line in head if line.strip()]

    def fit(separator: str) -> int:
        lengths = [len(row) for row in _split(lines, separator)]
        several = Counter(length for length in lengths if length > 1)
        if baskets or not several:
            return several.total()
        # One column of numbers with decimal commas splits evenly too, but its header does not.
        cells = [cell for row in _split(lines, separator) if len(row) > 1 for cell in row]
        if lengths[0] == 1 and separator == "," and all(map(is_figure, cells)):
            return 0
        return max(several.values()) if 3 * several.total() >= len(lengths) else 0

    best = max(SEPARATORS, key=fit)
    if fit(best):
        return best
    words = [line.split() for line in lines]
    columns = len({len(row) for row in words}) == 1 and all(any(map(is_figure, row)) for row in words[1:])
    if (baskets or columns) and any(len(row) > 1 for row in words):
        return " "
    return ";" if any("," in line for line in lines) else ","
