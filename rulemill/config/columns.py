"""What the columns mean, and how they are cleaned and binned."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rulemill.config.values import Auto, Duration, Name, Names, Number, Section, Share, Text, Texts
from rulemill.errors import ConfigError

ColumnType = Literal["number", "category", "count", "time", "id", "ignore"]


class Discretize(Section, frozen=True):
    method: Literal["auto", "kmeans", "quantile", "width", "supervised"] = "auto"
    """auto: supervised if there is a target, otherwise K-means, or quantiles where that leaves tiny bins."""
    count: Auto[Annotated[int, Field(ge=2, le=100)]] = None
    """The number of bins."""


class Bins(Discretize, frozen=True):
    edges: tuple[Number, ...] = ()
    """The inner edges, rising. The first and last bins are open."""
    closed: Literal["left", "right"] = "left"
    """Which end of a bin holds a value that lies on a given edge."""

    @model_validator(mode="after")
    def _edges_alone(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ConfigError(f"is {list(self.edges)} but must rise from left to right.", ("edges",))
        if self.edges and (self.method != "auto" or self.count):
            raise ConfigError("takes either `edges`, or `method` and `count`.")
        if self.closed == "right" and not self.edges:
            raise ConfigError("applies only to given `edges`.", ("closed",))
        return self


class Column(Section, frozen=True):
    type: ColumnType | None = None
    """Inferred unless given. A count is an item that is present where the value is above 0."""
    format: str | None = None
    """For times: a strptime pattern such as %d/%m/%Y."""
    unit: Text | None = None
    """For numbers: the unit that may follow a value. Durations are given in `h` or `min`."""
    missing: Texts = ()
    """Values that mean missing, beside the usual ones."""
    map: dict[Text, Text | None] = {}
    """Values to replace, before anything else. `{"": none}` gives blanks a value."""
    exact: bool = False
    """Keep categories as written: merge no spellings, and take only blanks and `missing` as missing."""
    min: Number | None = None
    """Rows with a lower value are set aside."""
    max: Number | None = None
    """Rows with a higher value are set aside."""
    allowed: Texts = ()
    """Rows with any other value are set aside."""
    if_missing: Literal["keep", "fill", "set_aside"] = "keep"
    """keep: the record has no item for this column."""
    fill: Text | None = None
    """median, mean, mode or a value. By default the median of numbers and the mode of categories."""
    bins: Bins | None = None
    """For numbers: overrides `discretize`."""
    controllable: bool = False
    """A setting that you can choose. The run gives an operating window on such columns."""

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        """`voltage: number` is short for its type, and some keys fit only one type or one `if_missing`."""
        if not isinstance(given, dict):
            return {"type": given}
        implied = {"type": "number"} if given.keys() & {"unit", "min", "max", "bins"} else {}
        implied |= {"type": "time"} if "format" in given else {}
        return implied | ({"if_missing": "fill"} if "fill" in given else {}) | given

    @model_validator(mode="after")
    def _fits_type(self) -> Self:
        numeric = ("number", "count")
        fits = {"format": ("time",), "bins": ("number",), "unit": numeric, "min": numeric, "max": numeric}
        for key, types in fits.items():
            if getattr(self, key) is not None and self.type not in (*types, "ignore"):
                raise ConfigError(f"needs `type: {types[0]}`, but the type is {self.type}.", (key,))
        if self.controllable and self.type not in (None, "number", "category"):
            raise ConfigError(f"needs numbers or categories, but the type is {self.type}.", ("controllable",))
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ConfigError(f"is {self.min:g}, above the max of {self.max:g}.", ("min",))
        if self.fill is not None and self.if_missing != "fill":
            raise ConfigError("needs `if_missing: fill`.", ("fill",))
        return self


class Cleaning(Section, frozen=True):
    require: Texts = ()
    """SQL conditions across columns. Rows where one is false are set aside."""
    duplicates: Literal["keep", "set_aside"] = "keep"
    """What to do with a row that equals an earlier one, where no id is declared."""
    max_set_aside: Auto[Share] = None
    """The run stops above this share of faulty rows. auto: a fifth, or half while they are ten or fewer."""


class History(Section, frozen=True):
    """A column made from earlier records."""

    of: Name
    """The column to look back on."""
    take: Literal["previous", "count", "sum", "mean", "min", "max", "days_since"] = "previous"
    """What to take from the earlier records. days_since: since the latest with a value, or with that of `equals`."""
    equals: Text | None = None
    """Look at whether `of` had this value (1 or 0), and not at the value itself."""
    by: Names = ()
    """The columns that name the site, machine or series. By default `validation.group`."""
    last: Annotated[int, Field(ge=1)] | None = None
    """Use only this many earlier records."""
    within: Duration | None = None
    """Use only the records this far back, such as 7d."""

    @model_validator(mode="after")
    def _one_window(self) -> Self:
        if self.last and self.within:
            raise ConfigError("takes either `last` or `within`.")
        return self


class SiteHistory(History, frozen=True):
    """One that a run adds by itself. It passes over records without a value, so new records need not have `of`."""

    searched: bool = True
    """Whether a finding may use it, as `p_adverse` always does."""


ColumnOrType = Annotated[Column, BeforeValidator(lambda given: given, Column | ColumnType)]
