"""A pandera schema for every table. A table is checked against it before it is stored or used."""

from importlib import import_module
from typing import Any

import pyarrow as pa

from rulemill.registry import ANALYSES
from rulemill.schemas.base import Checked, conform

__all__ = ["TABLES", "Checked", "conform", "validated"]

_MODULES = ("records", "items", *(analysis.name for analysis in ANALYSES), "evidence", "monitoring")
TABLES = {schema.name: schema for module in _MODULES for schema in import_module(f"{__name__}.{module}").TABLES}


def validated(name: str, content: Any) -> pa.Table:
    """`content` is a list of rows, columns by name, or either of those as `Checked`."""
    if not isinstance(content, Checked):
        return conform(content, TABLES[name])
    if content.schema is None:
        return conform(content.data, TABLES[name], content.checks)
    conform(content.data.rename_columns(list(content.schema.columns)), content.schema, content.checks)
    return content.data
