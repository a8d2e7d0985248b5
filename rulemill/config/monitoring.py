"""Keeping watch over new records."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rulemill.config.channels import Block, Webhook
from rulemill.config.schedule import Schedule
from rulemill.config.source import Origin
from rulemill.config.values import Duration, Name, Number, Section, Share
from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.errors import ConfigError

CHECKS = (
    *("unreadable", "source", "freshness", "schema", "new category", "set aside", "volume", "limit", "grade", "level"),
    *("item", "missing", "risk", "site risk", "outside", "confidence", "coverage", "new rule", "model error", "drift"),
)  # in the order in which they lead a group of related changes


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
    webhook: Annotated[Webhook | None, Field(exclude=True)] = None
    """Where alerts go: a chat service, mail, or a URL that takes JSON. Best written as ${NAME}. It is never stored."""
    block: Block | None = None
    """A Prefect notification block to send alerts to, as type/name."""
