"""A config from the keyword arguments of `analyse`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rulemill.config.loader import Pipeline, Places, build
from rulemill.errors import ConfigError

_ONLY_FOR_RUNS = ("workspace", "monitoring", "schedule", "timezone")


def pipeline_of(path: Path, keywords: Mapping[str, Any]) -> Pipeline:
    """Relative paths start at the working folder."""
    given = _as_written(keywords)
    if key := next((key for key in _ONLY_FOR_RUNS if key in given), None):
        raise ConfigError(f"analyse stores and schedules nothing, so it takes no `{key}`. Use a config and `run`.")
    source = given.get("source") or {}
    if not isinstance(source, dict) or source.keys() & {"path", "url"}:
        raise ConfigError("analyse takes the records as its first argument. `source` says how they are laid out.")
    given["source"] = source | {"path": str(path)}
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
