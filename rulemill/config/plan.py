"""The part of a config that cleaning reads, and how it fits a source's columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from rulemill.config.columns import Bins, Cleaning, Column, History, SiteHistory
from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config
from rulemill.config.variables import Key
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold

# What the config uses a column for: a target, items of events or baskets, or a key of records or groups.
Role = Literal["target", "item", "key"] | None


@dataclass(frozen=True)
class Learned:
    """What a finished run saw in a column, so that new values are read to match."""

    unit: str | None = None
    had_units: bool = False  # whether its numbers were mostly written with the unit
    numbers: Callable[[], Any] = tuple  # loads their least and greatest size, as a NumPy array
    states: tuple[str, ...] = ()
    had_points: Callable[[], bool] = bool  # whether its keys kept a decimal point, as 1.0 does beside 1.1


@dataclass(frozen=True)
class Plan:
    columns: dict[str, Column]
    cleaning: Cleaning
    history: dict[str, History]
    layout: str
    record: tuple[str, ...]
    item: str | None
    count: str | None
    decimal: str | None
    targets: tuple[str, ...]
    group: str | None
    time: str | None
    site_history: bool | None  # None leaves it to the records
    frozen: bool = False  # it comes from a finished run, and each record stands on its own
    usual_decimal: str | None = None  # the mark of that run's source, for when the file leaves it open
    learned: dict[str, Learned] = field(default_factory=dict)  # by column
    learned_before_query: dict[str, Learned] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> Plan:
        """Bins, fills and what is controllable are left out, so that a change in them does not clean again."""
        source, targets = config.source, config.target_columns
        columns = {
            name: column.model_copy(
                update={
                    "bins": Bins() if column.bins and name in targets else None,
                    "fill": None,
                    "controllable": False,
                    "if_missing": "set_aside" if column.if_missing == "set_aside" else "keep",
                }
            )
            for name, column in config.columns.items()
        }
        return cls(
            columns,
            config.cleaning,
            config.history,
            source.layout,
            source.record,
            Layout.of(source).item,
            source.count,
            source.decimal,
            targets,
            config.validation.group,
            config.time,
            config.site_history,
        )

    @property
    def history_asked_for(self) -> dict[str, History]:
        return {name: history for name, history in self.history.items() if not isinstance(history, SiteHistory)}

    def column(self, name: str) -> Column:
        column = self.columns.get(name, Column())
        implied = {self.count: "count", self.time: "time"}.get(name)
        return column.model_copy(update={"type": implied}) if implied and not column.type else column

    def role(self, name: str) -> Role:
        if name in self.targets:
            return "target"
        if name == self.item:
            return "item"
        keys = {*self.record, self.group, *(key for history in self.history.values() for key in history.by)}
        return "key" if name in keys else None

    def mentions(self) -> Iterator[tuple[Key, str]]:
        """Each source column that the config names, with the key that names it."""
        named: list[tuple[Key, str | None]] = [(("columns", name), name) for name in self.columns]
        named += [(("source", "record"), name) for name in self.record]
        named += [(("source", "count"), self.count)]
        named += [(("target",), name) for name in self.targets]
        named += [(("source", "item"), self.item if self.layout == "events" else None)]
        named += [(("validation", "group"), self.group), (("validation", "time"), self.time)]
        named = [(key, name) for key, name in named if name not in self.history]
        for name, history in self.history_asked_for.items():
            named += [(("history", name, "of"), history.of), *((("history", name, "by"), by) for by in history.by)]
        return ((key, name) for key, name in named if name)

    def spelled(self, names: list[str]) -> list[str]:
        """The source's names, in the config's spelling where only case, spaces or width differ."""
        wanted = {fold(name): name for _, name in self.mentions() if name not in names}
        return [wanted.pop(fold(name), name) for name in names]

    def check(self, names: list[str], guessed_encoding: str | None) -> None:
        for key, name in self.mentions():
            if name not in names:
                opening = "is" if key[0] == "columns" else f"names {name}, which is"
                hint = suggest(name, names)
                if guessed_encoding and not name.isascii():
                    hint += f" The file was read as {guessed_encoding}. If that garbles it, set source.encoding."
                raise ConfigError(f"{opening} not a column of the source. {hint}", key)
        for name in self.history_asked_for:
            if name.casefold() in map(str.casefold, names):
                raise ConfigError("is already a column of the source. Choose another name.", ("history", name))
