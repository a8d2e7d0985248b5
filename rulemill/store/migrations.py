"""Showing the results of earlier releases as today's. Their files are never changed."""

from rulemill.sql import Connection, rows

_REASON_CODES = """CREATE TEMP VIEW rules AS SELECT *, CASE
    WHEN reason LIKE 'no better than rule %' THEN 'simpler_rule'
    WHEN reason = 'no better than chance' THEN 'chance'
    WHEN reason = 'did not hold' THEN 'did_not_hold'
    WHEN reason = 'too few records' THEN 'too_few_records'
    WHEN reason LIKE 'too few independent %' THEN 'too_few_clusters'
    WHEN reason LIKE 'its bins %' THEN 'fitted_bins'
    END AS reason_code FROM results.rules"""


def apply(connection: Connection) -> None:
    """The rules of 0.1.0 have their reasons only in words."""
    columns = rows(connection, "SELECT column_name FROM duckdb_columns() WHERE table_name = 'rules'")
    if columns and "reason_code" not in (column["column_name"] for column in columns):
        connection.execute(_REASON_CODES)
