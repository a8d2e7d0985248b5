"""Declaring a schema, and holding data to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pandera.errors import SchemaError
from pandera.pyarrow import Check, Column, DataFrameSchema

ITEM_LIST = pa.list_(pa.string())


@dataclass(frozen=True)
class Checked:
    """A table's data, with more to hold it to than the schema that is declared under its name."""

    data: Any
    checks: Sequence[Check] = ()  # against what only its writer knows
    schema: DataFrameSchema | None = None  # in place of a declared one. It knows the columns by position.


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


def table(name: str, description: str, /, *checks: Check, **columns: Column) -> DataFrameSchema:
    return DataFrameSchema(columns, list(checks), name=name, description=description, strict=True, ordered=True)


def conform(data: Any, schema: DataFrameSchema, checks: Sequence[Check] = ()) -> pa.Table:
    """Columns by name, or a list of rows, as a table that has passed the schema and any further checks.

    A column that is absent is null. One that the schema lacks is an error.
    """
    if isinstance(data, list):
        names = set(schema.columns).union(*data)
        data = {name: [row.get(name) for row in data] for name in names}
    if not isinstance(data, pa.Table):
        data = typed(data, schema)
    _still_to_check(data, schema).validate(data)
    if checks:
        DataFrameSchema(checks=list(checks), name=schema.name).validate(data)
    return data


def typed(data: Mapping[str, Any], schema: DataFrameSchema) -> pa.Table:
    if unknown := sorted(data.keys() - schema.columns.keys()):
        raise SchemaError(schema, None, f"The table {schema.name} has no column {', '.join(unknown)}.")
    rows = max(map(len, data.values()), default=0)
    columns = {}
    for name, declared in schema.columns.items():
        kind = declared.metadata["arrow"]
        values = data.get(name, pa.nulls(rows))
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
        columns[name] = values.cast(kind) if rows else pa.array([], kind)
    return pa.table(columns)


def _still_to_check(data: pa.Table, schema: DataFrameSchema) -> DataFrameSchema:
    """The schema without the columns that plainly pass.

    pandera spends over a millisecond on a column however short it is, and a run writes about 200 columns.
    """
    if data.column_names != list(schema.columns):
        return schema
    doubtful = {name: declared for name, declared in schema.columns.items() if not _passes(data[name], declared)}
    return DataFrameSchema(doubtful, schema.checks, name=schema.name)


def _passes(values: pa.ChunkedArray, declared: Column) -> bool:
    """True only where that is certain. pandera judges the rest, and words the error."""
    if not declared.metadata or values.type != declared.metadata["arrow"]:
        return False
    if values.null_count and not declared.nullable:
        return False
    if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
        return False
    if declared.unique and len(values.unique()) < len(values):
        return False
    return all(_meets(values, check) for check in declared.checks)


def _meets(values: pa.ChunkedArray, check: Check) -> bool:
    """Whether it is the check of `text`, `count` or `share`, and all the values but nulls meet it."""
    match check.name, check.statistics:
        case "isin", {"allowed_values": choices}:
            return set(values.unique().drop_null().to_pylist()) <= set(choices)
        case "greater_than_or_equal_to", {"min_value": low}:
            return not pc.any(pc.less(values, low)).as_py()
        case "in_range", {"min_value": low, "max_value": high, "include_min": True, "include_max": True}:
            return not pc.any(pc.or_(pc.less(values, low), pc.greater(values, high))).as_py()
    return False
