"""Declaring a schema, and holding data to it."""

from typing import Any

import pyarrow as pa
from pandera.pyarrow import Check, Column, DataFrameSchema

ITEM_LIST = pa.list_(pa.string())


def column(kind: pa.DataType, description: str, *checks: Check, null: bool = False, unique: bool = False) -> Column:
    return Column(kind, list(checks), nullable=null, unique=unique, description=description, metadata={"arrow": kind})


def text(description: str, *choices: str, **options: bool) -> Column:
    return column(pa.string(), description, *([Check.isin(choices)] if choices else []), **options)


def count(description: str, **options: bool) -> Column:
    return column(pa.int64(), description, Check.ge(0), **options)


def share(description: str, **options: bool) -> Column:
    return column(pa.float64(), description, Check.in_range(0, 1), **options)


def number(description: str, **options: bool) -> Column:
    return column(pa.float64(), description, **options)


def flag(description: str) -> Column:
    return column(pa.bool_(), description)


def table(name: str, description: str, /, **columns: Column) -> DataFrameSchema:
    return DataFrameSchema(columns, name=name, description=description, strict=True, ordered=True)


def conform(data: Any, schema: DataFrameSchema) -> pa.Table:
    """Columns by name, or a list of rows, as a table that has passed the schema. What is absent is null."""
    if isinstance(data, pa.Table):
        return schema.validate(data)
    if isinstance(data, list):
        data = {name: [row.get(name) for row in data] for name in schema.columns}
    rows = max((len(data[name]) for name in data), default=0)
    columns = {}
    for name, declared in schema.columns.items():
        values, kind = data[name] if name in data else pa.nulls(rows), declared.metadata["arrow"]
        values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        columns[name] = values.cast(kind) if rows else pa.array([], kind)
    return schema.validate(pa.table(columns))
