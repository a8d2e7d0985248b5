"""Databases by SQLAlchemy URL, and DuckDB files."""

import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from rulemill import sql
from rulemill.config.document import expand
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, TransientError, listing, suggest
from rulemill.sources.extract import Extract, joined, numbered
from rulemill.text import literal, quoted

BATCH = 50_000
_KEY = ("source", "url")
_PERMANENT = re.compile(r"password|authenticat|denied|does not exist|no such|syntax|unknown|not a database", re.I)


def read_duckdb(path: Path, origin: Origin) -> Extract:
    with sql.connect() as connection:
        try:
            connection.execute(f"ATTACH {literal(path)} AS source_file (READ_ONLY, TYPE duckdb); USE source_file")
        except duckdb.Error as error:
            raise (TransientError if "lock" in str(error) else DataError)(str(error)) from None
        query = origin.query
        if query is None:
            tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
            table = origin.table or (tables[0] if len(tables) == 1 else None)
            if table is None or (table not in tables and "." not in table):
                hint = suggest(table, tables) if table else f"Choose from: {listing(tables, 20)}."
                raise ConfigError(f"must name a table of {path.name}. {hint}", ("source", "table"))
            query = "FROM " + (quoted(table) if table in tables else ".".join(map(quoted, table.split("."))))
        return Extract(numbered(sql.select(connection, query, ("source", "query"))))


def read_url(origin: Origin, folder: Path, since: dict | None = None) -> Extract:
    """Run the query in a transaction that is never committed. No error repeats the password."""
    url = _url(origin.url or "", folder)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise ConfigError(f"needs the driver {error.name}. Install it with pip.", _KEY) from None
    except sa.exc.ArgumentError:
        raise ConfigError(f"names {url.drivername}, which SQLAlchemy does not know.", _KEY) from None
    try:
        with engine.connect().execution_options(stream_results=True, no_parameters=True) as connection:
            table = ".".join(map(engine.dialect.identifier_preparer.quote, (origin.table or "").split(".")))
            query = origin.query or f"SELECT * FROM {table}"
            result = connection.execute(_from(query, since)) if since else connection.exec_driver_sql(query)
            names = list(result.keys())
            batches = [[_array(column) for column in zip(*rows, strict=True)] for rows in result.partitions(BATCH)]
    except sa.exc.SQLAlchemyError as error:
        message = f"The database answered: {getattr(error, 'orig', None) or error}".strip()
        for secret in _secrets(url):
            message = message.replace(secret, "***")
        passing = isinstance(error, sa.exc.OperationalError) and not _PERMANENT.search(message)
        raise (TransientError if passing else DataError)(message) from None
    columns = [joined([batch[column] for batch in batches]) for column in range(len(names))]
    return Extract(numbered(pa.Table.from_arrays(columns, names)))


def _from(query: str, since: dict) -> Any:
    """A query's rows from a watermark on, and those without one. It has a `column`, a `value`, and its `kind`."""
    parse: Any = {"datetime": datetime.fromisoformat, "date": date.fromisoformat, "Decimal": Decimal}.get(since["kind"])
    value = parse(since["value"]) if parse else since["value"]
    rows = (
        sa.text(query.strip().rstrip(";").replace(":", "\\:") + "\n")
        .columns(sa.column(since["column"]))
        .subquery("new_rows")
    )
    return sa.select(sa.literal_column("*")).select_from(rows).where((rows.c[0] >= value) | rows.c[0].is_(None))


def _array(values: tuple[Any, ...]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # SQLite lets a column mix numbers and text
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _url(template: str, folder: Path) -> sa.URL:
    """The URL with its variables filled in. A password may hold any character, such as @ or /."""
    try:
        escaped = re.sub(r"(?<=:)\$\{\w+\}(?=@)", lambda match: quote(expand(match[0]), safe=""), template)
        url = sa.make_url(expand(escaped))
    except ConfigError as error:
        raise ConfigError(f"cannot be used: {error}", _KEY) from None
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError("must look like postgresql://user:${PASSWORD}@host/name.", _KEY) from None
    if url.get_backend_name() == "sqlite" and url.database:
        if not (path := folder / url.database).is_file():  # SQLite would create it
            raise ConfigError(f"names {path}, and there is no such file.", _KEY)
        url = url.set(database=str(path))
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _secrets(url: sa.URL) -> list[str]:
    options = (str(value) for name, value in url.query.items() if re.search("pass|pwd|odbc|token|key", name, re.I))
    return [secret for secret in (url.password, *options) if secret]
