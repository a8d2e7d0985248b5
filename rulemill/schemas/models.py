"""The tables of the steps for models."""

from pandera.pyarrow import DataFrameSchema

TABLES: list[DataFrameSchema] = []
