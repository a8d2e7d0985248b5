"""YAML as plain data, with the line of every key.

Scalars stay text until a model asks for a number or a boolean, so `no` and `04` remain what was typed.
"""

from typing import Any

import yaml

from rulemill.config.variables import Key, expand, may_hold_secret
from rulemill.errors import ConfigError

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000  # after aliases are expanded


class Document:
    """Parsed YAML. Faults are raised with their line in front, as `12: ...`. `key` is its place in a config."""

    def __init__(self, text: str, key: Key = ()) -> None:
        self.lines: dict[Key, int] = {}
        self._values = 0
        try:
            self._check_depth(text)
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark or error.problem_mark
            line = mark.line if mark else 0
            written = [*text.splitlines(), ""][line]
            hint = "Put quotes '...' around text with special characters."
            hint = "Indent with spaces, not tabs." if "\t" in written else hint
            raise ConfigError(f"{line + 1}: this is not valid YAML: {error.problem}. {hint}") from None
        except yaml.YAMLError:
            raise ConfigError("1: this is not YAML: it holds control characters.") from None
        self.data: Any = None if root is None else self._plain(root, key)

    @staticmethod
    def _check_depth(text: str) -> None:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _fault(event, f"this is nested more than {MAX_DEPTH} levels deep, which is the limit.")

    def _plain(self, node: yaml.Node, key: Key) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(key) > MAX_DEPTH:
            raise _fault(node, f"this expands past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        self.lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(child, (*key, position)) for position, child in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        in_list = bool(key) and isinstance(key[-1], int)
        if not getattr(node, "style", None) and node.value in ("", "~", "null") and not in_list:
            return None
        try:
            return node.value if may_hold_secret(key) else expand(node.value)
        except ConfigError as error:
            raise _fault(node, str(error)) from None

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise _fault(name, "a key must be plain text. Put quotes around it.")
            if name.value == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self._plain(value, (*key, "<<"))
            elif name.value in own:
                first = self.lines[(*key, name.value)]
                raise _fault(name, f"{dotted((*key, name.value))} is already set on line {first}. Keep one.")
            else:
                self.lines[(*key, name.value)] = name.start_mark.line + 1
                own[name.value] = self._plain(value, (*key, name.value))
        return merged | own


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def _fault(place: Any, message: str) -> ConfigError:
    return ConfigError(f"{place.start_mark.line + 1}: {message}")
