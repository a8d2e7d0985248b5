"""${NAME} in a config: environment variables, and keeping their values out of what is stored or shown."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rulemill.errors import ConfigError

Key = tuple[str | int, ...]
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def may_hold_secret(key: Key) -> bool:
    """Such a setting stays as written, and is expanded only where it is used."""
    if key[-1:] == ("query",):
        return "source" in key
    return key[-1:] in (("url",), ("webhook",))


def expand(text: str, key: Key = ()) -> str:
    """Replace each ${NAME} by that environment variable. `key` is the setting to blame if one is not set."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            fault = f"the environment variable {match[1]} is not set. Set it, then run again."
            raise ConfigError(f"cannot be used: {fault}" if key else fault, key)
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)


def values_in(text: str) -> dict[str, str]:
    """The value of each ${NAME} in a text, by that spelling. It is empty for one that is not set."""
    return {match[0]: os.environ.get(match[1], "") for match in _VARIABLE.finditer(text)}


def withheld(query: str) -> str:
    """What is said in place of a database's message. Masking would miss a value that is cut short or respelled."""
    return (
        f"The rest is not shown, since it may repeat the value of {', '.join(values_in(query))}. "
        "To see it, write a harmless value into the query instead."
    )


@contextmanager
def expanded_for_duckdb(query: str, key: Key) -> Iterator[str]:
    """The query to run. If it has variables and fails, only the kind of error is told, such as `Binder Error`."""
    expanded = expand(query, key)
    try:
        yield expanded
    except ConfigError as error:
        kind, _, details = str(error).partition(":")
        if error.key == key and details and values_in(query):
            raise ConfigError(f"{kind}. {withheld(query)}", key) from None
        raise


def names_as_written(names: list[str], query: str) -> list[str]:
    """A query's column names. One without AS is named after its SQL, such as decrypt(x, '${KEY}')."""
    for variable, value in values_in(query).items():
        names = [name.replace(value, variable) if value and "'" in name else name for name in names]
    return names
