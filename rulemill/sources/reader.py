"""Reading a whole source, whatever its formats, into one table."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from rulemill.config.source import Origin, Source
from rulemill.errors import ConfigError, DataError, LimitError, NoRecordsError, TransientError, listing
from rulemill.sources import baskets, delimited, ditto, files, frames, json_lines, master, workbook
from rulemill.sources.extract import FILE, ROW, Extract, data_columns, joined
from rulemill.text import fold
lazy from rulemill.sources import databases


def read(source: Source, folder: Path, since: dict | None = None, frame: Extract | None = None) -> Extract:
    """Everything but a `query` over the table `source`, which needs the columns' types.

    `since` is a watermark: a database then sends only the rows from there on. A `frame` stands in for the file.
    """
    if frame is None:
        extract = _read(source, folder, source.layout == "baskets" and not source.item, since)
    else:
        extract = _stack({frames.NAME: frame}, source.pad)
    if source.fill_down:
        extract = ditto.fill_down(extract, source.fill_down)
    if source.master:
        extract = master.join(extract, _read(source.master, folder, False), source.master.key)
    return extract


def runs_own_query(origin: Origin) -> bool:
    """Whether the query goes to a database, and not to the table `source`."""
    if origin.path is None:
        return True
    return not origin.table and files.kind_of(files.matching(origin.path)[0]) == "duckdb"


def _read(origin: Origin, folder: Path, as_baskets: bool, since: dict | None = None) -> Extract:
    if origin.path is None:
        return _stack({"the database": databases.read_url(origin, folder, since)}, origin.pad)
    paths, parts = files.matching(origin.path), {}
    common = os.path.commonpath([path.parent for path in paths])
    for path in paths:
        name = path.relative_to(common).as_posix()
        with blamed_on(name):
            for sheet, extract in _read_file(path, origin, as_baskets):
                parts[f"{name} [{sheet}]" if len(origin.sheet) > 1 else name] = extract
    return _stack(parts, origin.pad)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Put a file's name in front of whatever goes wrong in reading it."""
    try:
        yield
    except (DataError, LimitError) as error:
        raise type(error)(f"{name}: {error}") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise DataError(f"{name}: The gzip file is cut off or damaged. Copy or export it again.") from None
    except UnicodeError as error:
        raise DataError(f"{name}: The text cannot be decoded ({error}). Set source.encoding.") from None
    except OSError as error:  # such as a lost network drive, or a file that Excel has open on Windows
        raise TransientError(f"{name}: The file cannot be read: {error.strerror or error}.") from None


def _read_file(path: Path, origin: Origin, as_baskets: bool) -> Iterator[tuple[str, Extract]]:
    kind, skip = files.kind_of(path), max(origin.header_row, default=0)
    if origin.table and kind != "duckdb":
        raise ConfigError(f"applies to databases, and {path.name} is none. See `sheet`.", ("source", "table"))
    if kind == "workbook":
        for sheet, cells in workbook.sheets(path, origin).items():
            if as_baskets:
                yield sheet, baskets.from_rows(pa.array(workbook.as_text(cells), baskets.LISTS), skip)
            else:
                yield sheet, workbook.read(cells, sheet, origin)
    elif kind == "text" and as_baskets:
        text = delimited.Delimited(path, origin, baskets=True)
        extract = baskets.from_rows(text.lists(), skip)
        extract.decisions[:0] = text.decisions
        yield "", extract
    elif kind == "duckdb":
        yield "", databases.read_duckdb(path, origin)
    else:
        yield ("", {"text": delimited.read, "json": json_lines.read, "parquet": _read_parquet}[kind](path, origin))


def _read_parquet(path: Path, _origin: Origin) -> Extract:
    content = files.content(path)
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    except pa.ArrowInvalid, OSError:
        raise DataError("The Parquet file is cut off or damaged. Copy or export it again.") from None
    return frames.read(table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")]))


def _stack(parts: dict[str, Extract], pad: bool) -> Extract:
    """Several files as one table, their columns matched by name."""
    decisions = [d._replace(source_file=name) for name, part in parts.items() for d in part.decisions]
    rejected = [row._replace(source_file=name) for name, part in parts.items() for row in part.rejected]
    tables = {name: part.table for name, part in parts.items() if len(part.table)}
    if not tables:
        cause = f"Row {rejected[0].source_row} {rejected[0].reason}." if rejected else "A header alone is not enough."
        kind = DataError if any(row.fault for row in rejected) else NoRecordsError
        raise kind(f"{listing(parts)}: There are no records. {cause}")
    if len(parts) == 1:
        return Extract(next(iter(tables.values())), rejected, decisions)

    spelled: dict[str, str] = {}
    for file, table in tables.items():
        if len({*map(fold, table.column_names)}) == table.num_columns:
            tables[file] = table.rename_columns([spelled.setdefault(fold(n), n) for n in table.column_names])
    names = list(dict.fromkeys(name for table in tables.values() for name in data_columns(table)))
    for file, table in tables.items():
        if not pad and (lacking := [name for name in names if name not in table.column_names]):
            raise DataError(
                f"{file} lacks the column {listing(lacking)}, which other files have. "
                "Rename it there, or set source.pad to true to take its values as missing."
            )
    columns = {
        name: joined([t[name] if name in t.column_names else pa.nulls(len(t)) for t in tables.values()])
        for name in [*names, ROW]
    }
    columns[FILE] = pa.chunked_array([pa.repeat(file, len(table)) for file, table in tables.items()])
    return Extract(pa.table(columns), rejected, decisions)
