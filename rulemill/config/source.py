"""Where the records come from, and how they are laid out."""

import codecs
import re
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from rulemill.config.values import Location, Name, Names, Rows, Section, Texts
from rulemill.errors import ConfigError

SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_WRITTEN_PASSWORD = re.compile(r"://[^/:]*:(?!\$\{\w+\}@).+@|\b(?:password|passwd|pwd)(?:=|%3D)(?!\$\{)", re.I)


class Saved(Section, frozen=True):
    """How a file was saved."""

    encoding: str | None = None
    """Such as utf-8, gbk, big5 or cp1252. Detected unless given."""
    separator: str | None = None
    """One character, or tab, space, comma or semicolon. Detected unless given."""
    sheet: Texts = ()
    """The sheet of a workbook, or several with the same columns."""
    header_row: Rows = ()
    """The row or rows that name the columns, counting from 1; 0 if there is none. Detected unless given."""
    skip_rows: Texts | None = None
    """Rows that start with one of these labels are no records. Once it is set, even to [], all unclear rows are."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = SEPARATOR_NAMES.get(separator or "", separator)
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
            raise ValueError("must be one ASCII character, `tab` or `space`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("must name an encoding, such as utf-8, gbk, big5 or cp1252") from None
        return encoding and codecs.lookup(encoding).name


class SideFile(Saved, frozen=True):
    """A small file that stands in for part of the config."""

    path: Location
    """Delimited text or a workbook."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


def file_in_place_of(key: str, section: Any) -> Any:
    """`edges: FILE` is short for `file: FILE`."""
    if isinstance(section, dict) and isinstance(section.get(key), str | dict) and "file" not in section:
        return {"file" if name == key else name: value for name, value in section.items()}
    return section


class Origin(Saved, frozen=True):
    """A file, files or a database."""

    path: Location | None = None
    """A file, or a glob of files with the same columns."""
    url: str | None = None
    """An SQLAlchemy URL. Write the password as ${NAME}."""
    table: Name | None = None
    """The table to read from a database or a DuckDB file."""
    query: str | None = None
    """One SELECT over the table `source`; with `url` or a DuckDB file, over that database's own tables."""
    pad: bool = False
    """Accept rows that end early and files that lack a column, as missing values."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ConfigError("needs either `path` for files or `url` for a database.")
        if self.url and _WRITTEN_PASSWORD.search(self.url):
            raise ConfigError(
                "holds a password, which would be stored with the results. "
                "Put it in an environment variable and write ${NAME} in its place.",
                ("url",),
            )
        if self.url and (self.query is None) == (self.table is None):
            raise ConfigError("with a `url` needs either `table` or `query`.")
        return self


class Master(Origin, frozen=True):
    """A second table that adds its columns to each row of the source."""

    key: Names
    """The columns that both tables share."""

    @model_validator(mode="after")
    def _query_needs_database(self) -> Self:
        if self.query and not self.url:
            raise ConfigError("needs a `url`. `source.query` sees the joined table.", ("query",))
        return self


class Source(Origin, frozen=True):
    layout: Literal["table", "events", "baskets"] = "table"
    """table: a row per record. events: a row per record and item. baskets: a line per record."""
    record: Names = ()
    """For events: the columns that together identify a record."""
    item: Name | None = None
    """For events: the column of items. For baskets: a column of lists, or of text such as `rust; scale`."""
    count: Name | None = None
    """For events: a column of counts. The item is present where its count is above 0."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected unless given."""
    fill_down: Names = ()
    """Columns in which a blank or a ditto mark repeats the row above; the widest first, as in [site, date]."""
    master: Master | None = None
    """A master table to join. Rows with no master row are set aside."""

    @model_validator(mode="after")
    def _fits_layout(self) -> Self:
        if self.layout == "events" and not (self.record and self.item):
            raise ConfigError("with `layout: events` needs `record` and `item`, each naming columns.")
        if self.item in self.record:
            raise ConfigError("is also part of `record`. Each record would hold one item.", ("item",))
        for key, layouts in (("record", "events"), ("count", "events"), ("item", "events or baskets")):
            if getattr(self, key) and self.layout not in layouts:
                raise ConfigError(f"applies only with `layout` set to {layouts}.", (key,))
        return self
