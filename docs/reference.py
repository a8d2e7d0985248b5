"""Write the references that follow from the code: the config's keys, its JSON Schema, and the tables."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from rulemill.config.pipeline import Config
from rulemill.schemas import TABLES
from rulemill.schemas.rules import WRITERS_CHECKS

ROOT = Path(__file__).parent.parent
MARK = "<!-- `make reference` writes the rest from the code. -->"
SAME = {
    "source.master": "The keys of `source` up to `pad`, and `key`: the columns that both tables share.",
    "mining.consequent": "The same keys as `mining.antecedent`.",
    "monitoring.source": "A path, or the keys of `source` up to `pad`.",
}


def nested(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from nested(argument)


def keys(model: type[BaseModel], path: str) -> Iterator[str]:
    """A table of one mapping's keys, then a table for each mapping inside it."""
    yield from (f"\n## {f'`{path}`' if path else 'Top level'}\n", "| key | default | meaning |", "| --- | --- | --- |")
    inner = {}
    for attribute, field in model.model_fields.items():
        name = field.alias or attribute
        parts = [*nested(field.annotation)]
        if section := next((p for p in parts if isinstance(p, type) and issubclass(p, BaseModel)), None):
            named = get_origin(field.annotation) is dict
            inner[f"{path}.{name}{'.NAME' * named}".lstrip(".")] = section
        choices = [f"`{choice}`" for part in parts if get_origin(part) is Literal for choice in get_args(part)]
        default = "required" if field.is_required() else "" if section else field.default
        default = "auto" if default is None and "PlainSerializer" in repr(field.metadata) else default
        if "function seconds" in repr((field.annotation, field.metadata)) and default:
            default = next(
                f"{default // n}{unit}" for unit, n in (("d", 86400), ("m", 60), ("s", 1)) if not default % n
            )
        shown = "" if default in (None, (), {}) else str(default).lower().translate(str.maketrans("", "", "'"))
        shown = f"[{shown[1:-1]}]" if isinstance(default, tuple) and default else shown
        meaning = (f"One of {', '.join(choices)}. " if choices else "") + (field.description or "See below.")
        yield f"| `{name}` | {shown} | {meaning.replace('<', '&lt;')} |"
    for name, section in inner.items():
        if name in SAME:
            yield f"\n## `{name}`\n\n{SAME[name]}"
        else:
            yield from keys(section, name)


def tables() -> Iterator[str]:
    for name, schema in TABLES.items():
        yield from (f"\n## `{name}`\n\n{schema.description}\n", "| column | type | meaning |", "| --- | --- | --- |")
        for column, declared in schema.columns.items():
            kind = {"string": "text", "int64": "integer", "double": "number", "bool": "boolean", "timestamp[s]": "time"}
            kind |= {"list<item: double>": "list of numbers", "list<item: int32>": "list of integers"}
            choices = [
                f"`{value}`" for check in declared.checks for value in check.statistics.get("allowed_values", ())
            ]
            meaning = declared.description + (f" One of {', '.join(choices)}." if choices else "")
            yield f"| `{column}` | {kind.get(str(declared.metadata['arrow']), 'list of text')} | {meaning} |"
        if checks := [*schema.checks, *WRITERS_CHECKS.get(name, ())]:
            yield "\nIt is written only if:\n"
            yield from (f"- {check.description}" for check in checks)


def generated() -> dict[Path, str]:
    files = {ROOT / "rulemill/config/schema.json": json.dumps(Config.model_json_schema(), indent=1) + "\n"}
    for name, lines in (("config.md", keys(Config, "")), ("tables.md", tables())):
        opening = (ROOT / "docs" / name).read_text("utf-8").partition(MARK)[0]
        files[ROOT / "docs" / name] = "\n".join([opening + MARK, *lines, ""])
    return files


if __name__ == "__main__":
    for file, text in generated().items():
        file.write_text(text, "utf-8")
