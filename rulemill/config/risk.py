"""Risk scores by the analytic hierarchy process."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rulemill.config.networks import Rbf
from rulemill.config.source import SideFile, file_in_place_of
from rulemill.config.values import Name, Names, Number, Section, Share, Switch, Text
from rulemill.errors import ConfigError, suggest
from rulemill.text import trim

GOAL = "(goal)"
MAX_SIBLINGS = 50


class Indicator(Section, frozen=True):
    direction: Literal["higher_is_worse", "higher_is_better"] = "higher_is_worse"
    """Which way risk lies."""
    min: Number | None = None
    """The low end of its range. By default the least value in the source that is no outlier."""
    max: Number | None = None
    """The high end. A value beyond an end that is given counts as that end."""
    forces: dict[Name, Number] = {}
    """By grade, the value at which a record has at least that grade, whatever its score: `{severe: 1}`."""

    @model_validator(mode="before")
    @classmethod
    def _direction_alone(cls, given: Any) -> Any:
        return {"direction": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ConfigError(
                f"is {self.min:g}, but must be below the max. To turn it round, set `direction`.", ("min",)
            )
        return self


class Judgement(Section, frozen=True):
    a: Name | None = None
    """For a pair: one criterion or indicator. `[a, b, ratio]` is short for a pair."""
    b: Name | None = None
    """Another under the same parent."""
    ratio: Annotated[Number, Field(gt=0)] | None = None
    """How many times as much `a` matters as `b`, such as 3 or 1/3."""
    matrix: tuple[tuple[Text | None, ...], ...] = ()
    """In place of a pair: all the ratios, row to column. `?` leaves one open, and one triangle is enough."""
    names: Names = ()
    """The matrix's rows. By default the children of `under`, in the hierarchy's order."""
    under: Name = GOAL
    """The criterion whose children the matrix compares."""
    expert: Name | None = None
    """Whose judgement it is."""

    @model_validator(mode="before")
    @classmethod
    def _short_pair(cls, given: Any) -> Any:
        return (
            dict(zip(("a", "b", "ratio"), given, strict=True)) if isinstance(given, list) and len(given) == 3 else given
        )

    @model_validator(mode="after")
    def _pair_or_matrix(self) -> Self:
        if [part is None for part in (self.a, self.b, self.ratio)] != [bool(self.matrix)] * 3:
            raise ConfigError("needs either `a`, `b` and `ratio`, or a `matrix`.")
        return self


class RiskNetwork(Rbf, frozen=True):
    target: Name | None = None
    """A column of observed outcomes to learn. By default the AHP score."""


class Risk(Section, frozen=True):
    hierarchy: dict[Name, Any] | list[Any]
    """Criteria, each a mapping or list of those below it. The lowest are indicators: numeric columns or counts."""
    indicators: dict[Name, Annotated[Indicator, BeforeValidator(lambda given: given, Indicator | str)]] = {}
    """By indicator: a direction, or the mapping below."""
    judgements: Annotated[
        tuple[Judgement, ...], BeforeValidator(lambda given: given, list[Judgement | list] | str)
    ] = ()
    """A list of pairs and matrices, or the path of a sheet."""
    file: Annotated[SideFile | None, BeforeValidator(lambda given: given, SideFile | str | None)] = None
    """A sheet of judgements: the columns `a`, `b` and `ratio`, or a matrix. It may have a column `expert`."""
    experts: dict[Name, Annotated[Number, Field(gt=0)]] = {}
    """By expert, how much their judgements count. 1 unless given."""
    method: Literal["eigenvector", "sum", "geometric"] = "eigenvector"
    """From a matrix to weights. The paper uses sum."""
    random_index: Literal["saaty1980", "saaty2005"] = "saaty1980"
    """The table that consistency is measured against."""
    max_ratio: Annotated[Number, Field(ge=0)] = 0.1
    """The highest consistency ratio that passes."""
    grades: dict[Name, Share] = {"low": 0, "moderate": 0.25, "high": 0.5, "severe": 0.75}
    """By grade, its lowest score. Scores run from 0, the least risk, to 1."""
    network: Switch[RiskNetwork] = None
    """Also fit an RBF network to the indicators, if this key is present."""

    @model_validator(mode="before")
    @classmethod
    def _judgements_in_file(cls, given: Any) -> Any:
        return file_in_place_of("judgements", given)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        edges = [*_edges(GOAL, self.hierarchy)]
        if not edges:
            raise ConfigError("is empty. List the criteria, each with its indicators.", ("hierarchy",))
        if (repeated := Counter([GOAL, *(child for _, child in edges)]).most_common(1)[0])[1] > 1:
            raise ConfigError(f"has {repeated[0]} more than once. Each name may stand in one place.", ("hierarchy",))
        if (widest := Counter(parent for parent, _ in edges).most_common(1)[0])[1] > MAX_SIBLINGS:
            raise ConfigError(f"has {widest[1]} under {widest[0]}, and the limit is {MAX_SIBLINGS}.", ("hierarchy",))
        for name in self.indicators.keys() - {*self.leaves}:
            raise ConfigError(f"is not an indicator. {suggest(name, self.leaves)}", ("indicators", name))
        if min(self.grades.values(), default=1) > 0 or len({*self.grades.values()}) < len(self.grades):
            raise ConfigError("must give each grade its own lowest score, starting from 0.", ("grades",))
        for name, indicator in self.indicators.items():
            for grade in indicator.forces.keys() - self.grades.keys():
                key = ("indicators", name, "forces", grade)
                raise ConfigError(f"is not a grade. {suggest(grade, self.grades)}", key)
        return self

    @property
    def parents(self) -> dict[str, str]:
        """Each criterion's and indicator's parent, with parents first."""
        return {child: parent for parent, child in _edges(GOAL, self.hierarchy)}

    @property
    def leaves(self) -> list[str]:
        criteria = {*self.parents.values()}
        return [node for node in self.parents if node not in criteria]


def _edges(parent: str, below: Any) -> Iterator[tuple[str, str]]:
    if isinstance(below, dict):
        for child, rest in below.items():
            yield parent, trim(child)
            yield from _edges(trim(child), rest)
    elif isinstance(below, list):
        for entry in below:
            yield from _edges(parent, entry)
    elif below is not None:
        yield parent, trim(str(below))
