"""Which records are defective, by one target or by any of several."""

from dataclasses import dataclass

import numpy as np

from rulemill.analyses.causes.outcomes import Answers
from rulemill.config.analysis import Target
from rulemill.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class Defects:
    classes: list[int]  # the items that make a record defective
    cases: np.ndarray  # whether each record has one
    given: np.ndarray  # whether that is known

    @classmethod
    def of(cls, vocabulary: Vocabulary, answers: Answers, target: Target) -> Defects | None:
        """The adverse classes; else all but the best; else the rarer of two."""
        if target.adverse:
            classes = [vocabulary.class_item(target.column, value, ("target", "adverse")) for value in target.adverse]
        elif target.best:
            best = vocabulary.class_item(target.column, target.best, ("target", "best"))
            classes = [item for item in answers.classes if item != best]
        elif answers.numbers is None and len(answers.classes) == 2:
            classes = [answers.classes[np.bincount(answers.labels[answers.given]).argmin()]]
        else:
            return None
        labels = np.flatnonzero(np.isin(answers.classes, classes))
        return cls(classes, np.isin(answers.labels, labels), answers.given)

    @classmethod
    def of_any(cls, kinds: list[Defects | None]) -> Defects | None:
        """A record needs an answer to each, or its rate would depend on what was left unchecked."""
        defined = [kind for kind in kinds if kind]
        if not defined:
            return None
        given = np.all([kind.given for kind in defined], axis=0)
        cases = np.any([kind.cases for kind in defined], axis=0)
        return cls([*kind.classes for kind in defined], cases & given, given)

    @property
    def answers(self) -> Answers:
        """As if they were a target of two classes."""
        return Answers([], np.where(self.given, self.cases, -1), numbers=None)
