"""What every question about the target starts from: its outcomes, the features, and how the records depend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulemill.analyses.causes import outcomes, parts
from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Feature
from rulemill.analyses.causes.outcomes import Answers, Question
from rulemill.analyses.causes.periods import Timeline
from rulemill.analyses.causes.strata import Strata, all_strata
from rulemill.config.analysis import Findings, Mining, Target
from rulemill.data.dataset import Dataset


@dataclass(frozen=True)
class CauseSettings:
    target: Target
    mining: Mining
    findings: Findings
    most_conditions: int
    binned: tuple[str, ...]  # the columns that the config gives bins
    all_are_binned: bool  # whether it says how to bin the others, the target aside
    time: str | None
    alpha: float
    min_effect: float
    seed: int


@dataclass(frozen=True)
class Study:
    """Each part is worked out when it is first used."""

    dataset: Dataset
    settings: CauseSettings

    @cached_property
    def answers(self) -> Answers:
        target = self.settings.target
        return Answers.of(self.dataset, target, binned=target.column in self.settings.binned)

    @cached_property
    def questions(self) -> list[Question]:
        settings = self.settings
        side, count = settings.mining.consequent, settings.findings.count
        return outcomes.questions(self.dataset, self.answers, settings.target, side, count)

    @cached_property
    def time(self) -> str | None:
        """The column that the config orders the records by, or else the first that holds times."""
        return self.settings.time or next(iter(self.dataset.time_columns), None)

    @cached_property
    def candidates(self) -> Candidates:
        binned = self.dataset.columns if self.settings.all_are_binned else self.settings.binned
        return Candidates(self.dataset, self.settings.mining.antecedent, set(binned) - {self.time}, self.time)

    @cached_property
    def parts(self) -> list[str]:
        """The names of the columns that are left out as parts of the target."""
        names = parts.find(self._permitted, self.answers, self.dataset.records)
        return [name for name in names if name not in self._included]

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for feature in self._permitted if parts.name_of(feature) not in self.parts]

    @cached_property
    def timeline(self) -> Timeline | None:
        return Timeline.of(self.dataset, self.time, self.answers.given)

    @cached_property
    def dependence(self) -> Dependence:
        """Without a time, the file's order counts, as neighbours are often of one lot or day. Sorting undoes that."""
        split = self.dataset.split
        timestamps = self.timeline.order if self.timeline else None
        if timestamps is None and not self.answers.are_sorted:
            timestamps = np.arange(len(self.dataset.records))
        return Dependence.of(timestamps, None if split.group in self._included else split.clusters)

    @cached_property
    def strata(self) -> list[Strata]:
        order = self.dependence.order if self.timeline else None
        return all_strata(self.dataset, self.features, [self.settings.target.column, *self.parts], order, self.time)

    @cached_property
    def _included(self) -> set[str]:
        terms = self.settings.findings.include
        return {name for term in terms for name in self.candidates.names(term, ("findings", "include"))}

    @cached_property
    def _permitted(self) -> list[Feature]:
        group = {self.dataset.split.group} - self._included
        return self.candidates.features(barred={self.settings.target.column, self.settings.mining.per, *group})
