"""The kinds of value in a config. The loader hands over every scalar as text, and these give it meaning."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from rulemill.errors import ConfigError, DataError, suggest
from rulemill.text import trim

T = TypeVar("T")
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


class Section(BaseModel, frozen=True, extra="forbid", serialize_by_alias=True, use_attribute_docstrings=True):
    """A mapping in the YAML. A key with no value takes its default, unless null has a meaning there."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in given:
            if key not in fields:
                raise ConfigError(f"is not a known key. {suggest(key, fields)}", (key,))
        nullable = {key for key in given if type(None) in get_args(fields[key].annotation)}
        return {key: value for key, value in given.items() if value is not None or key in nullable}


def _number(value: Any) -> Any:
    if isinstance(value, str) and (match := re.fullmatch(r"(-?[\d.]+) *(?:/ *([1-9][\d.]*)|%)", value)):
        return float(Fraction(match[1]) / Fraction(match[2] or 100))
    return value


def number_in(cell: str) -> float:
    """A cell of a side file, such as 0.7, 0,7, 70% or 1/3."""
    try:
        return float(Fraction(_number(cell.replace(",", "."))))
    except ValueError, ZeroDivisionError:
        hint = " A spreadsheet turns 1/3 into a date; type =1/3." if re.search(r"\w-\w|/.*/|月", cell) else ""
        raise DataError(f"{cell} is not a number.{hint}") from None


def seconds(value: Any) -> Any:
    if isinstance(value, str):
        match = re.fullmatch(r"(\d+\.?\d*) *([a-z]*)", value)
        if not match or (match[2] or "s") not in SECONDS:
            raise ValueError("must be a duration such as 30s, 5m, 2h or 7d")
        return float(match[1]) * SECONDS[match[2] or "s"]
    return value


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _from_auto(value: Any) -> Any:
    return None if value == "auto" else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
_RATIO = Annotated[str, Field(pattern=r"^-?[\d.]+ *(/ *[\d.]+|%)$")]

Text = Annotated[str, _SCALAR]
Name = Annotated[str, AfterValidator(trim), Field(min_length=1), _SCALAR]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number, float | _RATIO)]
Share = Annotated[Number, Field(ge=0, le=1)]
Duration = Annotated[float, BeforeValidator(seconds, float | str)]
Location = Annotated[Path, AfterValidator(_from_config_folder)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list, Text | list[Text])]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list, Text | list[Text])]
Rows = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_as_list, int | list[int])]
# `auto` is None to the program.
_AS_AUTO = PlainSerializer(lambda value: "auto" if value is None else value)
Auto = Annotated[T | None, BeforeValidator(_from_auto, float | _RATIO | Literal["auto"]), _AS_AUTO]
AutoFlag = Annotated[bool | None, BeforeValidator(_from_auto, bool | Literal["auto"]), _AS_AUTO]
# A section that is in force when its key is present, even with nothing under it. It is never written as null.
Switch = Annotated[
    T | None,
    BeforeValidator(lambda given: {} if given is None else given),
    Field(exclude_if=lambda section: section is None),
]
