"""The tables of the steps for maps."""

from pandera.pyarrow import DataFrameSchema

TABLES: list[DataFrameSchema] = []
