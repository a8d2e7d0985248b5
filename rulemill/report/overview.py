"""A run in a few sentences, laid out once for the terminal, the report, export, Prefect and notebooks."""

from dataclasses import dataclass, field
from typing import Any

# The kinds of caution, the gravest first.
GRAVITY = (
    # A finding may be an artefact.
    "fixes_target",
    "set_aside",
    "drift",
    "untestable",
    "gaps",  # in the results of 0.1.0
    # A column may have been misread.
    "markers",
    "unreadable",
    "type",
    # The run has allowed for it, or it only makes findings repeat.
    "groups",
    "repeats",
)


@dataclass(frozen=True)
class Summary:
    """What one analysis has to say."""

    heading: str
    lines: list[str] = field(default_factory=list)
    numbered: list[str] = field(default_factory=list)  # these follow the lines
    account: list[str] = field(default_factory=list)  # what it adds to the account of the run
    highlights: list[str] = field(default_factory=list)  # for the top of the report
    artifact: str = ""  # the Prefect artifact that shows it; by default one named after the heading
    figures: list[dict[str, Any]] = field(default_factory=list)  # a small table for that artifact

    @property
    def sentences(self) -> list[str]:
        return [*self.lines, *self.numbered]


@dataclass(frozen=True)
class Overview:
    preparation: list[str]  # what happened to the rows and the columns
    summaries: dict[str, Summary]  # by analysis
    cautions: list[str]  # the gravest first

    @property
    def account(self) -> list[str]:
        return [*self.preparation, *(line for summary in self.summaries.values() for line in summary.account)]

    @property
    def highlights(self) -> list[str]:
        return [line for summary in self.summaries.values() for line in summary.highlights]

    @property
    def blocks(self) -> list[Summary]:
        """Everything but the account, under its headings."""
        blocks = [*self.summaries.values(), Summary("Cautions", self.cautions, artifact="findings")]
        return [block for block in blocks if block.sentences]


def gravest_first(cautions: list[dict[str, str]]) -> list[str]:
    """The messages of some rows of the table `cautions`. A kind that is not ranked leads, so that it is not lost."""
    places = {kind: place for place, kind in enumerate(GRAVITY)}
    in_order = sorted(cautions, key=lambda caution: places.get(caution["kind"], -1))
    return [caution["message"] for caution in in_order]
