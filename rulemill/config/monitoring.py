"""Keeping watch over new records."""

import re
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
lazy from cronsim import CronSim, CronSimError

from rulemill.config.source import Origin
from rulemill.config.values import Duration, Name, Number, Section, Share, seconds
from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.errors import ConfigError

CHECKS = (
    *("unreadable", "source", "freshness", "schema", "new category", "set aside", "volume", "limit", "grade", "level"),
    *("item", "missing", "risk", "site risk", "outside", "confidence", "coverage", "new rule", "model error", "drift"),
)  # in the order in which they lead a group of related changes


def _schedule(given: str) -> str:
    try:
        if len(given.split()) == 5:
            CronSim(given, datetime.now())
        elif seconds(given) < 1:
            raise ValueError
    except CronSimError, ValueError:
        raise ValueError('must be cron in quotes, such as "0 6 * * 1-5", or an interval of 1s or more') from None
    return given


def _zone(given: str) -> str:
    try:
        ZoneInfo(given)
    except KeyError, ValueError, OSError:
        raise ValueError("must be a time zone such as Asia/Shanghai or UTC") from None
    return given


Schedule = Annotated[str, AfterValidator(_schedule)]
Zone = Annotated[str, AfterValidator(_zone)]


class Dates(Section, frozen=True):
    start: date | None = None
    """The first day, as 2024-01-31."""
    end: date | None = None
    """The last day."""

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ConfigError(f"is {self.start}, after the end.", ("start",))
        return self


def _path_alone(given: Any) -> Any:
    return {"path": given} if isinstance(given, str) else given


class Limit(Section, frozen=True):
    min: Number | None = None
    """A record with a lower value raises an alert."""
    max: Number | None = None
    """A record with a higher value does."""

    @model_validator(mode="after")
    def _bounds_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ConfigError("needs a `min` or a `max`.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ConfigError(f"is {self.min:g}, above the max of {self.max:g}.", ("min",))
        return self


class Monitoring(Section, frozen=True):
    source: Annotated[Origin | None, BeforeValidator(_path_alone, Origin | str | None)] = None
    """Where new records arrive, laid out like the main source. By default that source itself."""
    watermark: Name | None = None
    """For a database: a column that rises with each new row, such as a serial number. By default the time column."""
    period: Literal["hour", "day", "week", "month"] | None = None
    """Check complete periods of the time column, in place of each file or set of new rows."""
    baseline: Dates = Dates()
    """The part of the pinned run's records that sets the usual rates."""
    schedule: Schedule | None = None
    """When `rulemill serve` checks: cron, or an interval such as 30s."""
    alpha: Annotated[Share, Field(gt=0, lt=1)] = 0.01
    """The chance that a batch raises any new alert at all when nothing has changed."""
    min_effect: Annotated[Number, Field(ge=1)] = LEAST_ODDS_RATIO
    """The least odds ratio between a rate and its usual level that is worth an alert."""
    coverage: Annotated[Share, Field(ge=0.5, lt=1)] = 0.9
    """The share of the best grade's records that its ranges hold, all columns together."""
    limits: dict[Name, Limit] = {}
    """By column, hard limits such as a permit's. A record beyond one raises an alert."""
    freshness: Duration | None = None
    """Raise an alert when no new data has come for this long, such as 2d."""
    settle: Duration = 2
    """How long a file must have been left alone before it is read."""
    webhook: Annotated[str | None, Field(exclude=True)] = None
    """A URL to POST alerts to, best written as ${NAME}. It is never stored."""
    block: Name | None = None
    """A Prefect notification block to send alerts to, as type/name."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.webhook and not re.match(r"https?://.|\$\{", self.webhook):
            raise ConfigError("must start with http:// or https://.", ("webhook",))
        if self.block and self.block.count("/") != 1:
            raise ConfigError(f"is {self.block}, but must be a type and a name, as slack-webhook/plant.", ("block",))
        return self
