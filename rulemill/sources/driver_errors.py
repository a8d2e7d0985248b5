"""Which of a database's errors may pass by themselves, judged by type and code."""

import sqlite3

import sqlalchemy as sa

# A lost connection, a deadlock, exhausted resources, a shutdown or cancellation, a lock, and ODBC's timeouts.
_RETRYABLE_SQLSTATES = ("08", "40", "53", "57", "55P03", "HYT")
_RETRYABLE_SQLITE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PROTOCOL,
}
_RETRYABLE_MYSQL = {
    *(1040, 1203, 1226),  # too many connections
    *(1053, 1317, 1927),  # shut down or killed
    *(1205, 1213),  # a lock or a deadlock
    *(2002, 2003, 2005, 2006, 2013, 2055),  # not reached, or lost
}
_SQLITE_PRIMARY_CODE = 0xFF  # the higher bits refine it
_SQLSTATE_LENGTH = 5


def is_retryable(error: sa.exc.SQLAlchemyError, backend: str) -> bool:
    if not isinstance(error, sa.exc.DBAPIError) or error.orig is None:
        return False
    if error.connection_invalidated:
        return True
    cause = error.orig
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & _SQLITE_PRIMARY_CODE in _RETRYABLE_SQLITE
    if backend in ("mysql", "mariadb") and cause.args and isinstance(cause.args[0], int):
        return cause.args[0] in _RETRYABLE_MYSQL
    if state := _sqlstate(cause):
        return state.startswith(_RETRYABLE_SQLSTATES)
    # psycopg has no SQLSTATE for a failure to connect. A server that asked for a password is up, and has refused.
    attempt = getattr(cause, "pgconn", None)
    if attempt and (attempt.needs_password or attempt.used_password):
        return False
    return isinstance(error, sa.exc.OperationalError)


def kind_of(cause: BaseException) -> str:
    """An error's type and code, which hold nothing of the query."""
    numbers = [argument for argument in cause.args[:1] if isinstance(argument, int)]
    code = numbers[0] if numbers else _sqlstate(cause) or getattr(cause, "sqlite_errorname", None)
    return f"{type(cause).__name__} ({code})" if code else type(cause).__name__


def _sqlstate(cause: BaseException) -> str | None:
    """psycopg and psycopg2 have it as an attribute, and pyodbc as the first of two arguments."""
    first_of_two = cause.args[0] if len(cause.args) == 2 else None
    state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or first_of_two
    return state if isinstance(state, str) and len(state) == _SQLSTATE_LENGTH else None
