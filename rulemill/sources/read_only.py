"""A source is only ever read: its query must be one SELECT, and the database is told to refuse any write."""

import re
import sqlite3
from pathlib import Path

import sqlalchemy as sa
import sqlglot
from sqlglot.tokens import Token, TokenType

from rulemill.config.variables import Key
from rulemill.errors import ConfigError

# By SQLAlchemy's name for a database, the statement that makes it refuse writes.
_READ_ONLY_SESSION = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",  # the session's, so that it outlasts an implicit commit
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}
_REFUSE_WRITES = {*_READ_ONLY_SESSION, "sqlite", "duckdb"}
_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "sybase": "tsql"}

_OPENING_WORDS = {"SELECT", "WITH", "VALUES", "TABLE", "FROM", "PIVOT", "UNPIVOT"}
_WRITING_WORDS = {"INSERT", "UPDATE", "DELETE", "MERGE"}
# Transact-SQL needs no semicolon between statements. These reserved words begin those that can change something.
_TRANSACT_SQL_WORDS = {
    *("ADD", "ALTER", "BACKUP", "BEGIN", "CHECKPOINT", "COMMIT", "CREATE", "DBCC", "DENY", "DROP", "DUMP", "EXEC"),
    *("EXECUTE", "GRANT", "KILL", "RECONFIGURE", "RESTORE", "REVOKE", "ROLLBACK", "SET", "SETUSER", "SHUTDOWN"),
    *("TRIGGER", "TRUNCATE", "UPDATETEXT", "USE", "WRITETEXT"),
}
_NEXT_IN_SEQUENCE = re.compile(r"\bNEXTVAL\b|\bNEXT VALUE FOR\b")  # no rollback undoes it
_EXECUTED_COMMENT = re.compile(r"/\*M?!\d*")  # MySQL runs what follows
_LEADING_NUMBER = re.compile(r"^[\d.]+(E[-+]?\d+)?")  # 1.0INTO is two words


def one_select(query: str, backend: str, key: Key) -> str:
    """The query without its closing semicolon, if it is one statement that only selects.

    Only its words are looked at, so a query is never refused for syntax that sqlglot does not know.
    """
    dialect = _SQLGLOT_NAMES.get(backend, backend)
    tokens = _tokens(query, dialect, key)
    statement = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    if not statement:
        raise ConfigError("must be one SELECT statement, but is empty.", key)
    semicolons = [token.start for token in tokens if token.token_type == TokenType.SEMICOLON]
    end = next((position for position in semicolons if position > statement[0].start), len(query))
    if end < statement[-1].start:
        raise ConfigError("must be one SELECT statement, since a source is only read. It has several.", key)

    words = [_word(query, token) for token in statement]
    if next((word for word in words if word != "("), "") not in _OPENING_WORDS:
        raise ConfigError("must be one SELECT statement, since a source is only read.", key)
    if word := _writing_word(words, backend, dialect):
        raise ConfigError(
            f"must be one SELECT statement, since a source is only read. It has {word}; if that is a name, quote it.",
            key,
        )
    return query[:end]


def engine(url: sa.URL) -> sa.Engine:
    """An engine that opens a database file read-only."""
    backend = url.get_backend_name()
    is_file = url.database not in (None, "", ":memory:")
    if backend == "sqlite" and is_file:
        url = url.set(database=Path(url.database or "").as_uri()).update_query_dict({"uri": "true", "mode": "ro"})
    arguments = {"read_only": True} if backend == "duckdb" and is_file else {}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)


def forbid_writes(connection: sa.Connection) -> None:
    if statement := _READ_ONLY_SESSION.get(connection.dialect.name):
        connection.exec_driver_sql(statement)
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO could write other files


def _tokens(query: str, dialect: str, key: Key) -> list[Token]:
    if dialect == "mysql":
        query = _EXECUTED_COMMENT.sub(lambda opening: " " * len(opening[0]), query)
    try:
        return sqlglot.tokenize(query, dialect if sqlglot.Dialect.get(dialect) else None)
    except sqlglot.TokenError:
        raise ConfigError("has a quote or a comment that is not closed.", key) from None


def _word(query: str, token: Token) -> str:
    """A token in capitals. A string or a quoted name is no word."""
    written = query[token.start : token.end + 1].upper()
    return _LEADING_NUMBER.sub("", written) if re.fullmatch(r"[\w.+-]+|\(", written) else ""


def _writing_word(words: list[str], backend: str, dialect: str) -> str | None:
    """INTO can write a file even in a read-only session. The rest is left to a database that refuses writes."""
    forbidden = {"INTO"}
    if backend not in _REFUSE_WRITES:
        forbidden |= _WRITING_WORDS
        if sequence := _NEXT_IN_SEQUENCE.search(" ".join(words)):
            return sequence[0]
    if dialect == "tsql":
        forbidden |= _TRANSACT_SQL_WORDS
    for word, following in zip(words, [*words[1:], ""], strict=True):
        is_text_function = word == "INSERT" and following == "("
        if word in forbidden and not is_text_function:
            return word
    return None
