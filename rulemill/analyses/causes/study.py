"""What every question about a target starts from: its outcomes, the features, and how the records depend."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulemill.analyses.causes import outcomes, parts
from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.defects import Defects
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Feature
from rulemill.analyses.causes.outcomes import Answers, Question
from rulemill.analyses.causes.periods import Timeline
from rulemill.analyses.causes.strata import Strata, all_strata
from rulemill.config.analysis import Findings, Mining, Target
from rulemill.data.dataset import Dataset


@dataclass(frozen=True)
class CauseSettings:
    targets: tuple[Target, ...]
    blanks: dict[str, str]  # by column, the value that the config gives a blank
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
    """Of one target, by default the first. Each part is worked out when it is first used."""

    dataset: Dataset
    settings: CauseSettings
    position: int = 0  # of its target
    first: Study | None = None  # the study of the first target, whose features the others share

    @cached_property
    def target(self) -> Target:
        """Of a mark and a blank, the blank is the best, however rare it is."""
        target = self.settings.targets[self.position]
        vocabulary, blank = self.dataset.vocabulary, self.settings.blanks.get(target.column)
        classes = vocabulary.items["value"][vocabulary.of_column(target.column)].tolist()
        if blank and blank in classes and len(classes) == 2 and not (target.adverse or target.best):
            return target.model_copy(update={"best": blank})
        return target

    @property
    def of_each_target(self) -> list[Study]:
        return self.first.of_each_target if self.first else [self, *self._of_later_targets]

    @property
    def ranks_by_cost(self) -> bool:
        return len(self.settings.targets) > 1 or self.target.cost is not None

    @cached_property
    def answers(self) -> Answers:
        return Answers.of(self.dataset, self.target, binned=self.target.column in self.settings.binned)

    @cached_property
    def defects(self) -> Defects | None:
        return Defects.of(self.dataset.vocabulary, self.answers, self.target)

    @cached_property
    def any_defect(self) -> Defects | None:
        """By any target."""
        return Defects.of_any([study.defects for study in self.of_each_target])

    @cached_property
    def adverse(self) -> Defects | None:
        """By any target that names its adverse classes, or has two classes and a best one or a cost."""
        return Defects.of_any([study.defects for study in self.of_each_target if study._names_the_adverse])

    @cached_property
    def questions(self) -> list[Question]:
        settings = self.settings
        side, count = settings.mining.consequent, settings.findings.count
        return outcomes.questions(self.dataset, self.answers, self.target, side, count)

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
        """The names of the columns that are left out as parts of a target, or as totals of several."""
        if self.first:
            return self.first.parts
        explained = [study.answers for study in self.of_each_target]
        if len(explained) > 1 and self.any_defect:
            explained.append(self.any_defect.answers)
        names = [*parts.find(self._permitted, answers, self.dataset.records) for answers in explained]
        return [name for name in dict.fromkeys(names) if name not in self._included]

    @cached_property
    def features(self) -> list[Feature]:
        if self.first:
            return self.first.features
        return [feature for feature in self._permitted if parts.name_of(feature) not in self.parts]

    @cached_property
    def possible_causes(self) -> list[Feature]:
        """The features, less those of a site's past that only predict."""
        unsearched = {row["column"] for row in self.dataset.tables.rows("site_history") if not row["searched"]}
        return [feature for feature in self.features if unsearched.isdisjoint(feature.columns)]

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
        return all_strata(self.dataset, self.features, [*self.dataset.split.targets, *self.parts], order, self.time)

    @property
    def _names_the_adverse(self) -> bool:
        return bool(
            self.target.adverse or ((self.target.best or self.ranks_by_cost) and len(self.answers.classes) == 2)
        )

    @cached_property
    def _of_later_targets(self) -> list[Study]:
        return [replace(self, position=position, first=self) for position in range(1, len(self.settings.targets))]

    @cached_property
    def _included(self) -> set[str]:
        terms = self.settings.findings.include
        return {name for term in terms for name in self.candidates.names(term, ("findings", "include"))}

    @cached_property
    def _permitted(self) -> list[Feature]:
        group = {self.dataset.split.group} - self._included
        return self.candidates.features(barred={*self.dataset.split.targets, self.settings.mining.per, *group})
