"""A run's rule list and profiles, applied to new records."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence
from rulemill.analyses.classification import profiles, wording
from rulemill.analyses.classification.model import Classifier
from rulemill.data import remarks
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.scores import Scores
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.errors import listing


def load(dataset: Dataset) -> ClassScorer | None:
    classifier = Classifier.load(dataset)
    return ClassScorer(classifier, dataset) if classifier else None


class ClassScorer:
    def __init__(self, classifier: Classifier, dataset: Dataset) -> None:
        self._classifier = classifier
        self._dataset = dataset
        self.needed = classifier.columns_needed(dataset.vocabulary)
        self.optional: list[str] = []

    def score(self, records: Records, columns: Collection[str]) -> Scores:
        classifier, known = self._classifier, self._dataset.vocabulary
        present = known.items["column"].isin({GROUPS, *columns} - {classifier.target})
        vocabulary = Vocabulary(known.items[present])
        data = vocabulary.encode(records)
        positions = classifier.first_match(data, vocabulary)

        by_rule = pd.DataFrame(
            {
                "prediction": classifier.rules["consequent"],
                "probability": classifier.rules["probability"],
                "rule_id": classifier.rules["rule_id"],
                "rule": [wording.conditions(items, vocabulary) for items in classifier.conditions(vocabulary)],
            }
        )
        answers = by_rule.iloc[positions].reset_index(drop=True)
        answers["profile"] = self._profile_classes(data, vocabulary)
        gaps = _Gaps(records, data, vocabulary, self._dataset, self.needed)
        reasons = gaps.reasons(classifier.conditions(vocabulary), positions)
        answers.loc[reasons.notna()] = None
        for name in ("prediction", "profile"):
            answers[name] = self._as_values(answers[name])
        return Scores(answers, reasons=[reasons], notes=[gaps.notes()])

    def _profile_classes(self, data: Incidence, vocabulary: Vocabulary) -> np.ndarray | None:
        """Only if the records have every column of the profiles."""
        table = self._classifier.profiles
        if table.empty or (vocabulary.numbers(table["item"]) < 0).any():
            return None
        return np.array(table["consequent"].unique(), object)[profiles.match(table, data, vocabulary)]

    def _as_values(self, items: pd.Series) -> pd.Series:
        """From `quality=5` to the 5 that the target column would hold."""
        target, vocabulary = self._classifier.target, self._dataset.vocabulary
        values = items.astype("str").str.removeprefix(f"{target}=")
        only_values = vocabulary.of_kind("category")[vocabulary.of_column(target)].all()
        if not (only_values and self._dataset.is_numeric(target)):
            return values
        return values.astype("Int64" if pa.types.is_integer(self._dataset.schema.field(target).type) else float)


class _Gaps:
    """Where new records lack a value that the rule list needs. It knows what a gap means only where it saw gaps."""

    def __init__(
        self, records: Records, data: Incidence, vocabulary: Vocabulary, dataset: Dataset, needed: list[str]
    ) -> None:
        self._data, self._vocabulary, self._needed = data, vocabulary, needed
        self._blank: dict[str, np.ndarray] = {}
        self._valueless: dict[str, np.ndarray] = {}  # blank, or unreadable and no state
        self._unlearned: dict[str, np.ndarray] = {}
        self._had_gaps = {name for name, column in dataset.columns.items() if column["missing"]}
        for name in needed:
            if name != records.layout.item:
                self._blank[name] = records.gaps(name)
                self._valueless[name] = records.column(name).is_null().to_numpy() & ~self._has_item(name)
                learned = self._blank[name] & (name in self._had_gaps)
                self._unlearned[name] = self._valueless[name] & ~learned

    def notes(self) -> pd.Series:
        return remarks.joined(self._notes(), self._data.records, " ")

    def reasons(self, conditions: list[np.ndarray], positions: np.ndarray) -> pd.Series:
        """A record has no answer if a rule above the one that fits it would have fitted, given some value."""
        reasons = np.full(self._data.records, None, object)
        for position, items in reversed(list(enumerate(conditions))):
            columns = [self._columns_behind(item) for item in items]
            could_fit = positions > position
            for holders, names in zip(self._data.bitsets(items).words, columns, strict=True):
                unknown = [self._unlearned[name] for name in names]
                could_fit &= np.any([bits.unpack(holders, self._data.records), *unknown], axis=0)
            for name in (name for names in columns for name in names):
                undecided = could_fit & self._unlearned[name]
                reasons[undecided] = f"{name} cannot be read, and the answer turns on it"
                reasons[undecided & self._blank[name]] = f"{name} is missing, and the answer turns on it"
        if len(self._valueless) == len(self._needed) and not self._had_gaps.issuperset(self._valueless):
            reasons[np.all(list(self._valueless.values()), axis=0)] = f"has no value for {listing(self._needed)}"
        return pd.Series(reasons, dtype="str")

    def _notes(self) -> Iterator[pd.Series]:
        for name, blank in self._blank.items():
            yield pd.Series(f"{name} is missing.", np.flatnonzero(blank))
            if (self._vocabulary.of_column(name) & self._vocabulary.of_kind("category")).any():
                unseen = ~self._valueless[name] & ~self._has_item(name)
                yield pd.Series(f"{name} has a value that the run never saw.", np.flatnonzero(unseen))

    def _has_item(self, column: str) -> np.ndarray:
        return self._data.holding(self._vocabulary.of_column(column))

    def _columns_behind(self, item: int) -> list[str]:
        return [name for name in self._vocabulary.columns_behind(self._vocabulary.only(item)) if name in self._blank]
