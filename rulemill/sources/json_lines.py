"""JSON Lines: an object per line. A nested object's fields become columns named `outer.inner`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rulemill.config.layout import ITEMS
from rulemill.config.source import Origin
from rulemill.errors import DataError
from rulemill.sources.extract import Extract, Rejected, check_width, numbered
from rulemill.sources.records import check_cells
from rulemill.sources.text_file import TextFile

BATCH = 50_000
# Numbers stay as written, like any text file's, so a column may mix 7 and "n/a".
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)


def read(path: Path, origin: Origin) -> Extract:
    file = TextFile(path, origin.encoding)
    rejected: list[Rejected] = []
    rows, batches = [], []
    batch: list[dict[str, Any]] = []
    for number, line, value in _values(file):
        if isinstance(value, list) and not any(isinstance(element, dict | list) for element in value):
            value = {ITEMS: value}
        if not isinstance(value, dict):
            remark = line.startswith(("#", "//", "```"))
            rejected.append(Rejected(number, "is not a JSON object", line, fault=not remark))
            continue
        batch.append(dict(_fields(value)))
        rows.append(number)
        if len(batch) == BATCH:
            batches.append(_table(batch))
            batch = []
    try:
        table = pa.concat_tables([*batches, _table(batch)], promote_options="default")
    except pa.ArrowException:
        raise DataError("A field holds a list on some lines and a single value on others.") from None
    check_cells(table)
    return Extract(numbered(table, np.array(rows, int)), rejected, file.decisions)


def _values(file: TextFile) -> Iterator[tuple[int, str, Any]]:
    """Each line's number, text and value, or None if it has none. One array of objects is read by element."""
    if re.match(rb"(\xef\xbb\xbf)?\s*\[\s*\{", file.content):
        try:
            elements = _DECODER.decode(file.content.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise DataError(f"This is not valid JSON: {error}.") from None
        for number, element in enumerate(elements, 1):
            yield number, "" if isinstance(element, dict) else json.dumps(element), element
        return
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        try:
            yield number, line, _DECODER.decode(line.removesuffix(","))
        except ValueError, RecursionError:
            if line:
                yield number, line, None


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, [*map(_text, value)] if isinstance(value, list) else _text(value)


def _text(value: Any) -> str | None:
    return value or None if value is None or type(value) is str else json.dumps(value, ensure_ascii=False)


def _table(records: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for record in records for name in record)
    check_width(len(names))
    columns = {}
    for name in names:
        values = [record.get(name) for record in records]
        if listed := list in set(map(type, values)):
            values = [[value] if type(value) is str else value for value in values]
        columns[name] = pa.array(values, pa.list_(pa.string()) if listed else pa.string() if any(values) else pa.null())
    return pa.table(columns)
