"""The taxonomy of the items, and the map of the rules."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rulemill.config.source import SideFile, file_in_place_of
from rulemill.config.values import Auto, Name, Names, Number, Section, Share, Text
from rulemill.errors import ConfigError

MAX_LEVELS = 20  # of a taxonomy

Level = Annotated[int, Field(ge=1)]
Weight = Annotated[Share, Field(gt=0)]
Length = Annotated[Number, Field(ge=0)]


class Edge(Section, frozen=True):
    parent: Name
    """The group."""
    child: Name
    """An item, or a smaller group."""
    membership: Number = 1
    """How far the child belongs to it: above 0, and at most 1."""

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        if not 0 < self.membership <= 1:
            raise ConfigError(
                f"is {self.membership:g} for {self.parent} → {self.child}, but must be above 0 and at most 1.",
                ("membership",),
            )
        return self


class TaxonomyFile(SideFile, frozen=True):
    parent: Name = "parent"
    """For a row per edge: the column of parents."""
    child: Name = "child"
    """The column of children. Columns named `level`, `weight` and `name` are read too."""
    membership: Name | None = None
    """The column of memberships, unless it has that name."""
    columns: Names = ()
    """For a column per level: those columns, from the top down. Inferred where that is plain."""


class Lookup(SideFile, frozen=True):
    code: Name | None = None
    """The column of codes. By default the first."""
    description: Name | None = None
    """The column of their descriptions. By default the last."""


class Taxonomy(Section, frozen=True):
    edges: Annotated[tuple[Edge, ...], BeforeValidator(lambda given: given, list[Edge] | str)] = ()
    """A list of edges, or the path of a file."""
    file: Annotated[TaxonomyFile | None, BeforeValidator(lambda given: given, TaxonomyFile | str | None)] = None
    """A file whose columns must be named."""
    levels: dict[Name, Level] = {}
    """For a node that sits deeper than its parent's level + 1. The root is level 1."""
    weights: dict[Name, Weight] = {}
    """By node, how much it matters, up to 1. `mining.min_support` then applies to the weighted support."""
    names: dict[Name, Text] = {}
    """By node, what to call it in sentences and labels."""
    descriptions: Annotated[Lookup | None, BeforeValidator(lambda given: given, Lookup | str | None)] = None
    """A file that says what codes mean. The report shows that beside them. It needs no `edges`."""
    gaps: tuple[Annotated[Number, Field(gt=0)], ...] = ()
    """The distances between adjacent levels, from the top. With L levels the default is (L - 1) / 10, (L - 2) / 10…"""
    roll_up: Level | None = None
    """Replace each item by its groups at this level. Otherwise all levels are mined together."""

    @model_validator(mode="before")
    @classmethod
    def _edges_in_file(cls, given: Any) -> Any:
        return file_in_place_of("edges", given)

    @property
    def has_edges(self) -> bool:
        return bool(self.edges or self.file)

    @model_validator(mode="after")
    def _needs_edges(self) -> Self:
        is_about_nodes = self.levels or self.weights or self.names or self.gaps or self.roll_up
        if not self.has_edges and (is_about_nodes or not self.descriptions):
            raise ConfigError("needs `edges`: a list such as [{parent: pickling, child: rust}], or a file.")
        return self


class Sides(Section, frozen=True):
    union: Length = 0
    """The weight of the distance between two rules' items, taken together."""
    antecedent: Length = 1
    """That of the distance between their antecedents."""
    consequent: Length = 1
    """That of the distance between their consequents."""

    @model_validator(mode="after")
    def _not_all_zero(self) -> Self:
        if not (self.union or self.antecedent or self.consequent):
            raise ConfigError("are all 0. At least one must be above it.")
        return self


GridSide = Annotated[int, Field(ge=2, le=50)]


class Clustering(Section, frozen=True):
    rules: Literal["auto", "confirmed", "all"] = "auto"
    """The rules to map. auto: the confirmed ones if there are at least 20, else all."""
    distance: Literal["auto", "average", "transport", "overlap"] = "auto"
    """auto: average with a taxonomy, else overlap."""
    sides: Sides = Sides()
    """For average and transport: how the parts of a rule count."""
    grid: Annotated[tuple[GridSide, ...], Field(min_length=2, max_length=2)] = (15, 15)
    """The map's columns and rows."""
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 200
    """Passes over the rules."""
    count: Auto[Annotated[int, Field(ge=1, le=100)]] = None
    """The number of clusters. auto: up to 20, where they stand apart best."""
    matrix: Annotated[int, Field(ge=0, le=5_000)] = 1_000
    """`rule_distances` is stored for up to this many rules."""
