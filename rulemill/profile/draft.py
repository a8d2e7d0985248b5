"""Drafting the config, with a comment on each choice. The settings that the user has `given` win over every guess."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import pandas as pd

from rulemill.cleaning.passes import Cleaned
from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config
from rulemill.profile import columns, layout
from rulemill.profile.columns import Proposal
from rulemill.profile.writing import heading, setting
from rulemill.sources.extract import Extract

SAMPLE = 200_000  # rows that the guesses look at
FEWEST_TIMES = 40  # distinct values, to keep the latest back
DISABLED = "  # "
_DETECTED = ("encoding", "separator", "sheet", "header_row")


class Draft:
    def __init__(self, given: dict[str, Any], config: Config, extract: Extract, cleaned: Cleaned) -> None:
        self._given, self._config, self._extract, self._cleaned = given, config, extract, cleaned
        self._target = config.target_column
        made = config.history | cleaned.site_history
        self._types = {name: parsed.type for name, parsed in cleaned.columns.items() if name not in made}
        self._raw = extract.table.select(extract.names).rename_columns(list(self._types))
        lists = Layout.of(config.source).item if config.source.layout == "baskets" else None
        self._frame: pd.DataFrame = cleaned.table.select([name for name in self._types if name != lists]).to_pandas()
        self._source: dict[str, Any] = dict(given["source"])
        self._validation: dict[str, Any] = {}
        self._comments = {"fill_down": "check that a blank in these means the same as the row above"}
        if lists:
            self._comments["item"] = "a cell may list several items"

    def with_reading_guesses(self) -> dict[str, Any]:
        """The given settings, and the guesses that change how the file is read. It must then be read again."""
        given, source, sample = dict(self._given), dict(self._source), self._raw[:SAMPLE]
        if "query" not in source and (once := layout.written_once(sample, self._types, self._target)):
            source.setdefault("fill_down", once)
        if "layout" not in source and (item := layout.list_column(sample, self._types)):
            source |= {"layout": "baskets", "item": item}
            if item == self._target:  # each of its items is explained by the other columns
                del given["target"]
                sides = {"antecedent": {"bar": [item]}, "consequent": {"allow": [item]}}
                given["mining"] = sides | given.get("mining", {})
        return given | {"source": source}

    def types_by_name(self) -> dict[str, str]:
        """These too change how the file is read."""
        proposed = columns.types_by_name(self._frame, self._types, self._target)
        return {name: kind for name, kind in proposed.items() if name not in self._config.columns}

    def text(self, named_types: dict[str, str], user_columns: dict[str, Any]) -> str:
        """`named_types` are those that the columns' names prompted."""
        proposals = {name: self._propose(name, name in named_types) for name in self._frame}
        unlisted = self._guess_records(proposals)
        for name, settings in user_columns.items():
            proposal = proposals.setdefault(name, Proposal({}, ""))
            adds_to_it = isinstance(settings, dict) and "type" not in settings
            proposal.settings = proposal.settings | settings if adds_to_it else settings
            unlisted.discard(name)
        schema = files("rulemill.config") / "schema.json"
        lines = [f"# yaml-language-server: $schema={schema}", *self._source_lines()]
        lines += _column_lines(proposals, unlisted)
        lines += self._other_lines()
        return "\n".join(lines) + "\n"

    def _propose(self, name: str, by_name: bool) -> Proposal:
        parsed, unreadable = self._cleaned.columns[name], self._cleaned.unreadable.get(name)
        proposal = columns.propose(parsed, self._raw[name], unreadable, name in self._config.target_columns)
        if by_name and proposal.settings["type"] != "ignore":
            proposal.comment += "; as its name suggests, or else `type: number`"
        return proposal

    def _guess_records(self, proposals: dict[str, Proposal]) -> set[str]:
        """Propose the site, the layout and the holdout. Returns the columns that are not to be listed."""
        sample, config = self._frame[:SAMPLE], self._config
        time = config.time or next((name for name in proposals if proposals[name].settings["type"] == "time"), None)
        site = config.validation.group or layout.site_column(sample, self._types, self._target)
        if site:
            proposals[site].settings = {"type": "id"}
            self._validation["group"] = site
            self._comments["group"] = "its records are not independent, so they are tested as one"
            self._guess_events([site, time] if time else [site])
        if time and not config.time and self._frame[time].nunique() < FEWEST_TIMES:
            self._validation["by"] = "group" if self._validation else "random"
            self._comments["by"] = f"{time} has too few values to split on"
        if self._source.get("layout") != "events":
            return set()
        keys = {*self._source["record"], site, time}
        for name in filter(keys.__contains__, proposals):  # a missing key would lose the row
            proposals[name].comment = proposals[name].comment.removesuffix(columns.CHECK_MARKERS)
            proposals[name].settings.pop("missing", None)
        return proposals.keys() - keys - {*self._config.target_columns}

    def _guess_events(self, record: list[str]) -> None:
        item = None if "layout" in self._source else layout.item_column(self._frame[:SAMPLE], self._types, record)
        if item and item != self._target:
            self._source |= {"layout": "events", "record": record, "item": item}
            self._comments["layout"] = "several rows make one record, with an item each"
            if len(record) == 1:  # each site is then one record
                self._validation.clear()

    def _source_lines(self) -> Iterator[str]:
        yield heading("source")
        yield from (setting(key, value, self._comments.get(key)) for key, value in self._source.items())
        detected: dict[str, Any] = {name: value for name, value, _ in self._extract.decisions if name in _DETECTED}
        if ", " in detected.get("header_row", ""):
            detected["header_row"] = detected["header_row"].split(", ")
        if any(parsed.decimal == "," for parsed in self._cleaned.columns.values()):
            detected["decimal"] = ","
        if detected.get("encoding") == "ascii":  # so that fixing it does not shut out a later accent
            detected["encoding"] = "utf-8"
        if keys := [key for key in detected if key not in self._source]:
            yield f"{DISABLED}These are worked out on each run. To fix or change one, take away its #."
            yield from (setting(key, detected[key], indent=DISABLED) for key in keys)

    def _other_lines(self) -> Iterator[str]:
        if self._target:
            yield ""
            yield setting("target", self._given["target"], "or {column: ..., adverse: [the bad values], best: ...}", "")
        elif self._config.source.layout == "table":
            yield "\n# target: COLUMN  # to find what goes with the values of one column"
        if validation := self._validation | self._given.get("validation", {}):
            yield "\n" + heading("validation")
            yield from (setting(key, value, self._comments.get(key)) for key, value in validation.items())
        for key, value in self._given.items():
            if key not in ("source", "columns", "target", "validation"):
                yield "\n" + setting(key, value, indent="")


def _column_lines(proposals: dict[str, Proposal], unlisted: set[str]) -> Iterator[str]:
    if not proposals:
        return
    comment = "to mine another, take away its #" if unlisted else "number, category, count, time, id or ignore"
    yield "\n" + heading("columns", comment)
    for name, proposal in proposals.items():
        yield setting(name, proposal.settings, proposal.comment, DISABLED if name in unlisted else "  ")
