"""From a YAML file to a validated config, with errors that give the place, the value and the remedy."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from rulemill.config.document import MAX_BYTES, Document, Key, dotted
from rulemill.config.pipeline import Config
from rulemill.errors import ConfigError, suggest
from rulemill.text import encoding_of

_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_KINDS = {
    "float": "a number",
    "finite": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "one piece of text",
    "date": "a date such as 2024-01-31",
    "path": "a path",
    "tuple": "a list such as [a, b]",
    "dict": "a mapping such as {key: value}",
    "model": "a mapping such as {key: value}",
}


@dataclass(frozen=True)
class Places:
    """Where each key was set: a line of the file, or `--set`."""

    path: Path
    of_key: dict[Key, str]

    def locate(self, error: ConfigError) -> ConfigError:
        """The same fault, opening with its place and key."""
        if not error.key:
            return error
        known = (error.key[:length] for length in range(len(error.key), 0, -1))
        place = next((self.of_key[key] for key in known if key in self.of_key), self.path)
        return ConfigError(f"{place}: {dotted(error.key)} {error}")


@dataclass(frozen=True)
class Pipeline:
    config: Config
    places: Places
    overrides: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self.places.path.absolute().parent

    @property
    def path(self) -> str:
        return str(self.places.path.absolute())

    def resolved(self) -> str:
        """The config as YAML that runs from anywhere, with every default spelled out."""
        unused = [] if self.config.mines else ["mining"]
        data = self.config.model_dump(mode="json", exclude={"columns", "policies", *unused})
        data |= self.config.model_dump(mode="json", include={"columns", "policies"}, exclude_unset=True)
        return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)


def load(path: str | Path, overrides: Sequence[str] = ()) -> Pipeline:
    """Read a config. Each override is `dotted.key=YAML value`."""
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A config's path is needed, not a {type(path).__name__}. `rulemill.analyse` takes a frame.")
    path = Path(path)
    text = _read(path)
    try:
        document = Document(text)
    except ConfigError as error:
        raise ConfigError(f"{path}:{error}") from None
    if not isinstance(document.data, dict):
        raise ConfigError(f"{path} is not a config. `rulemill init FILE` writes one for a data file.")
    places = Places(path, {key: f"{path}:{line}" for key, line in document.lines.items()})
    return build(document.data, places, overrides)


def build(data: dict[str, Any], places: Places, overrides: Sequence[str] = ()) -> Pipeline:
    data = data | {"name": data.get("name") or places.path.stem}
    for override in overrides:
        key = apply_override(data, override)
        kept = {known: place for known, place in places.of_key.items() if known[: len(key)] != key}
        places = Places(places.path, kept | {key: "--set"})
    try:
        config = Config.model_validate(data, context={"folder": places.path.absolute().parent})
    except ValidationError as error:
        found = [fault for fault in error.errors() if fault["type"] != "too_short"] or error.errors()
        faults = (str(places.locate(_explain(fault))) for fault in found[:10])
        raise ConfigError("\n".join(faults)) from None
    return Pipeline(config, places, tuple(overrides))


def apply_override(data: dict[str, Any], override: str) -> Key:
    """Set one value in plain data, and return its key. A part of the key that holds dots goes in quotes."""
    name, equals, text = override.partition("=")
    key = tuple(part.strip('"') for part in re.findall(r'"[^"]*"|[^.]+', name.strip()))
    if not equals or not key:
        raise ConfigError(f"--set takes KEY=VALUE, such as mining.min_support=0.05, but got {name}.")
    shorthand = {"source": "path", "target": "column"}
    for part in key[:-1]:
        if isinstance(data.get(part), list) and part == "target":
            raise ConfigError(f"--set {name}: there are several targets, so set the whole list, as in target=[a, b].")
        if not isinstance(inner := data.get(part) or {}, dict):
            inner = {shorthand.get(part, "type"): inner}
        data[part] = inner
        data = inner
    if not text.startswith(("[", "{", "'", '"')) and text != "null":
        text = "'" + text.replace("'", "''") + "'"
    try:
        data[key[-1]] = Document(text, key).data
    except ConfigError as error:
        raise ConfigError(f"--set {name}:{str(error).partition(':')[2]}") from None
    return key


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES or not (encoding := encoding_of(raw)):
        raise ConfigError(
            f"{path} is not a config, which is YAML of at most {MAX_BYTES // 10**6} MB. "
            "`rulemill init FILE` writes one for a data file."
        )
    return raw.decode(encoding, "replace")


def _explain(fault: Any) -> ConfigError:
    key, kind, value, context = fault["loc"], fault["type"], fault["input"], fault.get("ctx", {})
    if isinstance(cause := context.get("error"), ConfigError):
        return ConfigError(str(cause), (*key, *cause.key) or ("config",))
    if kind == "missing":
        return ConfigError("is required. Add it.", key)
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        if key[-1] == "[key]":
            return ConfigError(f"is not a known key. {suggest(value, choices)}", key[:-1])
        return ConfigError(f"is {value} but must be {context['expected']}. {_near(value, choices)}".strip(), key)
    if cause:
        need = str(cause)
    elif kind in ("too_short", "too_long"):
        need = f"must have {context.get('min_length') or context['max_length']} values"
    elif bound := next((name for name in _BOUNDS if name in context), None):
        need = f"must be {_BOUNDS[bound]} {context[bound]:g}"
        if context[bound] == 1 and bound in ("le", "lt") and re.fullmatch(r"[1-9]\d?(\.\d+)?", str(value)):
            need += f". For {value}%, write {float(value) / 100:g}"
    else:
        need = f"must be {_KINDS.get(kind.partition('_')[0], fault['msg'])}"
    shown = {"dict": "a mapping", "list": "a list"}.get(type(value).__name__) or (
        "empty" if value in (None, "") else value
    )
    return ConfigError(f"is {'hidden' if '://' in str(shown) else shown} but {need}.", key)


def _near(value: Any, choices: list[str]) -> str:
    hint = suggest(str(value), choices)
    return hint if hint.startswith("Did") else ""
