"""pandas, Polars and Arrow tables as sources."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.errors import DataError
from rulemill.sources.extract import Decision, Extract, check_width, numbered
from rulemill.sources.records import check_cells
from rulemill.text import plural

NAME = "frame"  # in messages, and as the path in a config


def as_arrow(frame: Any) -> pa.Table:
    """The named levels of a pandas index become columns."""
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame)
    if not (hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema")):
        raise DataError(
            f"The records must be a pandas, Polars or Arrow table, or a path. Got a {type(frame).__name__}."
        )
    table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    return pa.table([_plain(column) for column in table.columns], table.column_names)


def read(table: pa.Table) -> Extract:
    check_cells(table)
    return Extract(numbered(table.replace_schema_metadata()))


def without_empty_rows(table: pa.Table) -> Extract:
    """They are skipped in a file too."""
    extract = read(table)
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        filled |= column.is_valid().to_numpy()
        if filled.all():
            return extract
    skipped = Decision("skipped", plural(int((~filled).sum()), "empty row"))
    return Extract(extract.table.filter(filled), decisions=[skipped])


def categories_of_numbers(table: pa.Table) -> list[str]:
    """The columns whose type says that they are categories, though their values would pass for numbers."""
    return [
        field.name
        for field in table.schema
        if pa.types.is_dictionary(field.type) and pa.types.is_integer(field.type.value_type)
    ]


def index_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    check_width(frame.shape[1])
    columns = [*frame.items(), *((name, frame.index.get_level_values(name)) for name in index_columns(frame))]
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in columns]
    return pa.table([_plain(_column(pd.Series(values))) for _, values in columns], names)


def _column(values: pd.Series) -> pa.Array:
    """What Arrow has no plain type for, such as numbers mixed with words, is taken as the text that it shows."""
    try:
        column = pa.array(values, from_pandas=True)
        plain = getattr(column.type, "value_type", column.type)
        if not isinstance(plain, pa.BaseExtensionType):  # periods and intervals
            return column
    except pa.ArrowException, OverflowError:
        pass
    return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _plain(column: Any) -> Any:
    is_text = pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type)
    return column.cast(pa.string()) if is_text else column
