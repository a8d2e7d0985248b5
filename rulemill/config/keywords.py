"""A config from the keyword arguments of `analyse`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rulemill.config.loader import Pipeline, Places, build
from rulemill.errors import ConfigError
from rulemill.text import fold

_ONLY_FOR_RUNS = ("workspace", "monitoring", "schedule", "timezone")


def pipeline_of(path: Path, keywords: Mapping[str, Any], categories: Sequence[str]) -> Pipeline:
    """Relative paths start at the working folder. `categories` are columns of that type, unless they are declared."""
    given = _as_written(keywords)
    if key := next((key for key in _ONLY_FOR_RUNS if key in given), None):
        raise ConfigError(f"analyse stores and schedules nothing, so it takes no `{key}`. Use a config and `run`.")
    source = given.get("source") or {}
    if not isinstance(source, dict) or source.keys() & {"path", "url"}:
        raise ConfigError("analyse takes the records as its first argument. `source` says how they are laid out.")
    given["source"] = source | {"path": str(path)}
    columns = given.get("columns") or {}
    if isinstance(columns, dict) and source.get("layout", "table") == "table":
        undeclared = [name for name in categories if fold(name) not in map(fold, columns)]
        given["columns"] = columns | dict.fromkeys(undeclared, "category")
    return build(given, Places(Path("analyse"), {}))


def _as_written(value: Any) -> Any:
    """As the YAML loader hands values over: every scalar is text, so that `1` may be a number or a class's name."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {str(key): _as_written(inner) for key, inner in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_as_written, value))
    if isinstance(value, list | tuple) or np.ndim(value):
        return [_as_written(inner) for inner in value]
    return str(value)
