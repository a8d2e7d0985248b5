"""From the Python values that a database's driver gives to Arrow columns. What fits no type becomes text."""

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa
lazy import psycopg

BATCH = 50_000
_MYSQL_BIT = 16  # the protocol's code for the type
_POSTGRES_TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_MISFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)

type Batch = pa.Array | Sequence[Any]


def keep_odd_times_as_text(connection: sa.Connection) -> None:
    """psycopg would fail the whole query on a time that Python lacks, such as `infinity` or 24:00."""
    if connection.dialect.driver != "psycopg":
        return
    adapters = psycopg.adapters

    class TimeOrText(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            usual: Any = adapters.get_loader(oid, self.format)
            self._usual = usual(oid, context)

        def load(self, data: Any) -> Any:
            try:
                return self._usual.load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    driver: Any = connection.connection.driver_connection
    for name in _POSTGRES_TIMES:
        driver.adapters.register_loader(name, TimeOrText)


def table_of(result: sa.CursorResult, backend: str) -> pa.Table:
    names = list(result.keys())
    is_mysql = backend in ("mysql", "mariadb")
    holds_bits = [is_mysql and type_code == _MYSQL_BIT for _, type_code, *_ in result.cursor.description]
    columns: list[list[Batch]] = [[] for _ in names]
    for rows in result.partitions(BATCH):
        for position, values in enumerate(zip(*rows, strict=True)):
            if holds_bits[position]:
                values = tuple(int.from_bytes(value) if isinstance(value, bytes) else value for value in values)
            # The type of a document or a list depends on all the rows, so these wait for the last.
            is_nested = not _types(values).isdisjoint({dict, list})
            columns[position].append(values if is_nested else _array(values))
    return pa.Table.from_arrays([_column(batches) for batches in columns], names)


def _column(batches: list[Batch]) -> pa.Array | pa.ChunkedArray:
    """Batches that do not join as they are get their type anew, from all their values."""
    if not batches:
        return pa.array([], pa.string())
    if all(isinstance(batch, pa.Array) for batch in batches):
        with suppress(pa.ArrowException):
            tables = [pa.table({"values": batch}) for batch in batches]
            column = pa.concat_tables(tables, promote_options="permissive")[0]
            if not pa.types.is_decimal256(column.type) and not pa.types.is_binary(column.type):
                return column
    values = (batch.to_pylist() if isinstance(batch, pa.Array) else batch for batch in batches)
    return _array(list(chain.from_iterable(values)))


def _types(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def _array(values: Sequence[Any]) -> pa.Array:
    types = _types(values)
    if UUID in types or (len(types) > 1 and not types <= {int, float, Decimal}):
        return _texts(values)
    try:
        array = pa.array(values)
    except _MISFIT:
        return _wide_numbers(values) if Decimal in types else _texts(values)
    if pa.types.is_decimal256(array.type):  # DuckDB, which holds the results, has no such type
        return _wide_numbers(values)
    return array


def _wide_numbers(values: Sequence[Any]) -> pa.Array:
    """Decimals that are infinite, NaN or very long. Whole ones may be codes, so they keep every digit as text."""
    numbers = [Decimal(value) for value in values if value is not None]
    if all(number.as_tuple().exponent == 0 for number in numbers):
        return _texts(values)
    return pa.array([None if value is None else float(value) for value in values], pa.float64())


def _texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: Any) -> str:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"0x{value.hex()}" if isinstance(value, bytes) else str(value)
