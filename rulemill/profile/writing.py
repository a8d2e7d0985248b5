"""YAML with comments, which no YAML library that rulemill uses can write."""

import json
import re
from typing import Any

from rulemill.text import trim

COMMENT_COLUMN = 44
_PLAIN = re.compile(r"(-?\w|\.{0,2}/)([\w./() -]*[\w)])?")  # text that needs no quotes


def heading(key: str, comment: str | None = None) -> str:
    return _commented(f"{key}:", comment)


def setting(key: str, value: Any, comment: str | None = None, indent: str = "  ") -> str:
    return _commented(f"{indent}{_flow(key)}: {_flow(value)}", comment)


def _commented(line: str, comment: str | None) -> str:
    return f"{line:<{COMMENT_COLUMN}}  # {trim(comment)}" if comment else line


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value != "null":
        return value
    return json.dumps(value, ensure_ascii=False)
