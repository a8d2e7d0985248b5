"""CSV files."""

import csv
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa

from rulemill import machine, sql
from rulemill.errors import RulemillError
from rulemill.text import literal

# Text that a spreadsheet would run gets an apostrophe in front. A number with a sign is left alone.
_INERT = r"""CREATE MACRO inert(cell) AS CASE
    WHEN regexp_matches(cell, '(?s)^[-+=@\t\r].') AND NOT regexp_full_match(cell, '[-+]+|[-+][\d.]+([eE][-+]?\d+)?')
    THEN '''' || cell ELSE cell END"""


def write_csv(table: pa.Table, file: BinaryIO) -> None:
    """In UTF-8. A list is written as JSON."""
    with sql.connect() as connection, TemporaryDirectory(prefix=machine.TEMPORARY_PREFIX) as scratch:
        connection.execute(_INERT)
        header = connection.execute(
            "SELECT list_transform(?, lambda name: inert(name))", [table.column_names]
        ).fetchall()[0][0]
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(header)
        file.write(line.getvalue().encode())
        connection.register("rows", table.rename_columns([f"c{n}" for n in range(table.num_columns)]))
        cells = ", ".join(_cell(f"c{n}", field.type) for n, field in enumerate(table.schema))
        connection.execute(
            f"COPY (SELECT {cells} FROM rows) TO {literal(Path(scratch, 'rows.csv'))} (HEADER false, NEW_LINE '\\n')"
        )
        with Path(scratch, "rows.csv").open("rb") as rows:
            shutil.copyfileobj(rows, file)


def save_csv(table: pa.Table, path: Path) -> None:
    """With the byte-order mark by which Excel knows UTF-8."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(b"\xef\xbb\xbf")
        write_csv(table, file)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. An older file stays whole until the new one is, and only its owner can read the new one."""
    try:
        with machine.faults(path.parent), TemporaryDirectory(prefix=".rulemill-", dir=path.parent) as scratch:
            draft = Path(scratch, "draft.part")
            draft.touch(mode=0o600)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())  # a network disk may say only now that it is full
            draft.replace(path)
    except OSError as error:
        raise RulemillError(f"Cannot write {path}: {error.strerror}.") from None


def _cell(name: str, kind: Any) -> str:
    if pa.types.is_nested(kind):
        return f"to_json({name})"
    return name if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) else f"inert({name}::VARCHAR)"
