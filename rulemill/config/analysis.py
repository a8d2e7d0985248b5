"""What to look for, and how to tell whether it is real."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WrapSerializer, model_validator

from rulemill.config.values import Auto, Name, Names, Number, Rows, Section, Share, Text
from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.errors import ConfigError


class Target(Section, frozen=True):
    column: Name
    """Rules conclude a value of this column."""
    adverse: Names = ()
    """The values that are bad news. Their findings come first."""
    best: Name | None = None
    """The best grade. Its findings come last."""
    cost: Annotated[Number, Field(gt=0)] | None = None
    """What one case costs, in any unit. Findings rank by their cases times this, or times 1 without it."""


class Side(Section, frozen=True):
    allow: Names = ()
    """Only these columns or items may stand on this side."""
    require: Names = ()
    """Each of these must."""
    bar: Names = ()
    """None of these may."""
    under: Names = ()
    """With a taxonomy: only these nodes and those below them, such as all defects."""
    level: Rows = ()
    """With a taxonomy: only nodes at these levels."""


class Top(Section, frozen=True):
    count: Annotated[int, Field(ge=1)] = 100
    """How many rules to keep."""
    by: Literal["lift", "confidence", "support", "leverage", "conviction"] = "leverage"
    """The measure to rank them by."""


class Mining(Section, frozen=True):
    min_support: Auto[Annotated[Share, Field(gt=0)]] = None
    """The least share of the mined records that hold all of a rule's items. auto: set for each class."""
    min_confidence: Auto[Share] = None
    """The least share of the antecedent's records that hold the consequent. auto: set from the base rate."""
    min_lift: Annotated[Number, Field(ge=0)] = 0
    """The least ratio of confidence to the consequent's base rate."""
    max_length: Annotated[int, Field(ge=2)] | None = 4
    """The most items in a rule, on both sides together; null for no limit. If given, it binds the findings too."""
    algorithm: Literal["bitset", "fpgrowth", "apriori"] = "bitset"
    """All give the same rules. fpgrowth and apriori run mlxtend."""
    antecedent: Side = Side()
    """What a rule's condition may hold. It binds the findings, and `allow` and `bar` the graders too."""
    consequent: Side = Side()
    """What a rule may conclude. `allow` takes the place of the target."""
    max_consequent: Annotated[int, Field(ge=1)] = 1
    """The most items in a consequent."""
    span: Annotated[int, Field(ge=1)] = 1
    """The most neighbouring bins that one item may cover."""
    per: Name | None = None
    """A column of categories. The records of each are mined and tested on their own."""
    top: Top | None = None
    """Keep only the best rules, at whatever support that takes."""
    itemsets: Literal["frequent", "closed", "maximal"] | None = None
    """Also store these itemsets."""


class Validation(Section, frozen=True):
    holdout: Annotated[Share, Field(lt=1)] = 0.3
    """The share of records kept back for testing. 0 mines every record."""
    by: Literal["auto", "random", "time", "row", "group"] = "auto"
    """auto: time if declared, else group, else row (file order) if values come in spells, else random."""
    time: Name | None = None
    """The column that orders the records. By default the first one declared as a time."""
    group: Name | None = None
    """A column, such as the site, whose records are not independent of each other."""
    alpha: Annotated[Share, Field(gt=0, lt=1)] = 0.05
    """The chance of confirming any rule at all that is not real."""
    min_effect: Annotated[Number, Field(ge=1)] = LEAST_ODDS_RATIO
    """The least odds ratio by which a rule must beat chance and each simpler rule."""

    @model_validator(mode="after")
    def _has_group(self) -> Self:
        if self.by == "group" and not self.group:
            raise ConfigError("is group, so `validation.group` must name a column.", ("by",))
        return self


def _terms(given: Any) -> Any:
    return [term for term in re.split(r"\s*(?:->|→)\s*", given) if term] if isinstance(given, str) else given


class Findings(Section, frozen=True):
    count: Annotated[int, Field(ge=1)] = 10
    """How many to list. Each class with a finding gets at least one."""
    known: tuple[Annotated[Names, BeforeValidator(_terms, Text | list[Text])], ...] = ()
    """Relations to keep out, as `a -> b` or a list of columns and items. It matches a rule with them all."""
    include: Names = ()
    """Columns to search although they seem to be parts of the target, or to group the records as lots do."""


class Classify(Section, frozen=True):
    max_rules: Annotated[int, Field(ge=1, le=500)] = 50
    """The most rules in the list, with the last one that fits everything."""
    max_conditions: Annotated[int, Field(ge=1, le=10)] = 3
    """The most conditions in each."""
    cost: dict[Name, Annotated[Number, Field(gt=0)]] = {}
    """By class, how many times as much it matters to find it. Otherwise each class counts alike, however rare."""


def _named(given: Any) -> Any:
    return {"column": given} if isinstance(given, str) else given


def _listed(given: Any) -> Any:
    """A single target is checked here, so that the key in an error has no position in a list."""
    return given if isinstance(given, list | tuple) else [Target.model_validate(_named(given))]


def _unlisted(targets: tuple[Target, ...], serialize: Callable[[Any], Any]) -> Any:
    return serialize(targets) if len(targets) > 1 else next(iter(serialize(targets)), None)


TargetOrName = Annotated[Target, BeforeValidator(_named, Target | Text)]
Targets = Annotated[
    tuple[TargetOrName, ...],
    BeforeValidator(_listed, TargetOrName | list[TargetOrName] | None),
    WrapSerializer(_unlisted),
]
