"""Databases by SQLAlchemy URL, and DuckDB files."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import sqlalchemy as sa

from rulemill.config import variables
from rulemill.config.source import Master, Origin
from rulemill.config.variables import Key
from rulemill.errors import ConfigError, DataError, RulemillError, TransientError
from rulemill.sources import driver_errors, driver_values, duckdb_file, read_only
from rulemill.sources.extract import Extract, numbered

_WATERMARK_TYPES: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
}


def read_duckdb(path: Path, origin: Origin) -> Extract:
    return duckdb_file.read(path, origin)


def read_url(origin: Origin, folder: Path, since: dict | None = None) -> Extract:
    """Run the query in a transaction that is never committed. No error repeats a password or a variable's value."""
    section = ("source", "master") if isinstance(origin, Master) else ("source",)
    url = _url(origin.url or "", folder, (*section, "url"))
    written = origin.query or ""
    query = variables.expand(written, (*section, "query"))
    if origin.query is not None:
        query = read_only.one_select(query, url.get_backend_name(), (*section, "query"))
    engine = _engine(url, (*section, "url"))
    query = query or _whole_table(origin.table or "", engine.dialect)
    if since:
        # Not every query can stand in a subquery, and SQLite renames repeated columns there. Then all rows are read.
        with suppress(DataError, TransientError):
            newest = _read(engine, url, _rows_since(query, since), written)
            if newest.names == since.get("names", newest.names):
                return newest
    return _read(engine, url, query, written)


def _read(engine: sa.Engine, url: sa.URL, query: str | sa.Select, written: str) -> Extract:
    try:
        connection = engine.connect()
    except sa.exc.SQLAlchemyError as error:
        raise _fault(error, url) from None
    try:
        with connection:
            table = _fetch(connection, query)
    except sa.exc.SQLAlchemyError as error:
        raise _fault(error, url, written) from None
    return Extract(numbered(table.rename_columns(variables.names_as_written(table.column_names, written))))


def _engine(url: sa.URL, key: Key) -> sa.Engine:
    try:
        return read_only.engine(url)
    except ImportError as error:
        raise ConfigError(f"needs the driver {error.name}. Install it with pip.", key) from None
    except sa.exc.ArgumentError:
        raise ConfigError(f"names {url.drivername}, which SQLAlchemy does not know.", key) from None


def _fetch(connection: sa.Connection, query: str | sa.Select) -> pa.Table:
    read_only.forbid_writes(connection)
    driver_values.keep_odd_times_as_text(connection)
    connection.execution_options(stream_results=True, no_parameters=True)
    with connection.exec_driver_sql(query) if isinstance(query, str) else connection.execute(query) as result:
        return driver_values.table_of(result, connection.dialect.name)


def _whole_table(table: str, dialect: sa.Dialect) -> str:
    quote_name = dialect.identifier_preparer.quote
    name = ".".join(map(quote_name, table.split(".")))
    if "%%" in quote_name("%"):  # doubled for the driver's parameters, of which this query has none
        name = name.replace("%%", "%")
    return f"SELECT * FROM {name}"


def _rows_since(query: str, since: dict) -> sa.Select:
    """A query's rows from a watermark on, and those without one. It has a `column`, a `value`, and its `kind`."""
    parse = _WATERMARK_TYPES.get(since["kind"])
    value = parse(since["value"]) if parse else since["value"]
    text = sa.text(query.replace(":", "\\:") + "\n")  # the line break ends a closing comment
    rows = text.columns(sa.column(since["column"])).subquery("new_rows")
    return sa.select(sa.literal_column("*")).select_from(rows).where((rows.c[0] >= value) | rows.c[0].is_(None))


def _fault(error: sa.exc.SQLAlchemyError, url: sa.URL, written_query: str = "") -> RulemillError:
    cause = getattr(error, "orig", None) or error
    if variables.values_in(written_query):
        answer = f"{driver_errors.kind_of(cause)}. {variables.withheld(written_query)}"
    else:
        answer = str(cause).strip()
    for secret in _secrets(url):
        answer = answer.replace(secret, "***")
    kind = TransientError if driver_errors.is_retryable(error, url.get_backend_name()) else DataError
    return kind(f"The database answered: {answer}")


def _url(template: str, folder: Path, key: Key) -> sa.URL:
    """The URL with its variables filled in. A password may hold any character, such as @ or /."""
    escaped = re.sub(r"(?<=:)\$\{\w+\}(?=@)", lambda match: quote(variables.expand(match[0], key), safe=""), template)
    expanded = variables.expand(escaped, key)
    try:
        url = sa.make_url(expanded)
    except sa.exc.ArgumentError, ValueError:
        raise ConfigError("must look like postgresql://user:${PASSWORD}@host/name.", key) from None
    if url.get_backend_name() == "sqlite" and url.database:
        path = (folder / url.database).absolute()
        if not path.is_file():
            raise ConfigError(f"names {path}, and there is no such file.", key)
        url = url.set(database=str(path))
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _secrets(url: sa.URL) -> list[str]:
    options = (str(value) for name, value in url.query.items() if re.search("pass|pwd|odbc|token|key", name, re.I))
    return [secret for secret in (url.password, *options) if secret]
