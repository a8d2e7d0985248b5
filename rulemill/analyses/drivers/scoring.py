"""A run's `p_adverse`, for new records."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from rulemill.algorithms.threads import chunks, parallel_map
from rulemill.analyses.drivers import boosting, reasons
from rulemill.analyses.drivers.probability import AdverseModel
from rulemill.data import remarks
from rulemill.data.conditions import Present
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.scores import Scores
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.schemas import conform
from rulemill.schemas.drivers import SCORES

MOST_LEFT_OPEN = 1.0  # the log-odds that unknown values may decide, beyond which there is no answer
CHUNK = 1024  # records


def load(dataset: Dataset) -> AdverseScorer | None:
    model = AdverseModel.load(dataset)
    return AdverseScorer(model, dataset) if model else None


class AdverseScorer:
    """It needs no column, so that a file with just those of the rule list can still be graded."""

    def __init__(self, model: AdverseModel, dataset: Dataset) -> None:
        self._model = model
        self._dataset = dataset
        self.needed: list[str] = []
        self.optional = list(dict.fromkeys(name for one in model.inputs for name in one.condition.columns))

    def score(self, records: Records, columns: Collection[str]) -> Scores:
        model = self._model
        items = self._dataset.vocabulary.items
        has_events = any(isinstance(one.condition, Present) for one in model.inputs)
        readable = {GROUPS, *columns} & {GROUPS, *self.optional} if has_events else set()
        vocabulary = Vocabulary(items[items["column"].isin(readable)])
        held = vocabulary.encode(records)

        unknown = {name: self._unknown(name, records, columns) for name in self.optional}
        codes = np.full((len(model.inputs), len(records)), boosting.UNKNOWN, np.int16)
        for row, one in zip(codes, model.inputs, strict=True):
            is_known = ~np.any([unknown[name] for name in one.condition.columns], axis=0)
            if is_known.any():
                row[is_known] = one.encode(records, vocabulary, held)[is_known]

        probabilities, left_open, main = self._apply(codes)
        words = reasons.in_words(main, model.inputs, records, vocabulary, held)
        answers = pd.DataFrame({"p_adverse": probabilities, "adverse_reasons": words})
        is_open = left_open > MOST_LEFT_OPEN
        answers.loc[is_open] = None
        conform(dict(answers.items()), SCORES)
        lacking = remarks.named({name: flags & (left_open > 0) for name, flags in unknown.items()}, len(records))
        notes = [
            "p_adverse is worked out without " + lacking[~is_open],
            "there is no p_adverse without " + lacking[is_open],
        ]
        return Scores(answers, notes=notes)

    def _unknown(self, name: str, records: Records, columns: Collection[str]) -> np.ndarray:
        """Where a column is absent, unreadable, or blank although it never was in the run."""
        if name not in columns:
            return np.ones(len(records), bool)
        if name == records.layout.item:
            return np.zeros(len(records), bool)
        codes, words = records.states(name)
        is_state = np.append(np.isin(words, self._dataset.states.get(name, [])), False)[codes]
        is_usual_gap = records.gaps(name) & bool(self._dataset.columns[name]["missing"])
        return records.column(name).is_null().to_numpy() & ~is_state & ~is_usual_gap

    def _apply(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By record: its probability, the log-odds that are left open, and its main reasons."""
        model = self._model
        ordered = np.array([one.coding == "scale" for one in model.inputs], bool)
        records = codes.shape[1]
        roots = model.trees.values[:, 0].sum()
        slope = model.calibration.slope
        probabilities = model.calibration.probability(np.full(records, roots))
        left_open = np.zeros(records)
        main = np.full((reasons.MOST, records), reasons.NONE)

        def apply(span: tuple[int, int]) -> None:
            part = slice(*span)
            by_input, left_open[part] = boosting.contributions(model.trees, codes[:, part].copy(), ordered)
            probabilities[part] = model.calibration.probability(roots + by_input.sum(axis=0))
            main[:, part] = reasons.main(slope * by_input, model.inputs)

        if model.inputs:
            parallel_map(apply, chunks(records, CHUNK))
        main[:, probabilities <= model.base_rate] = reasons.NONE
        return probabilities, slope * left_open, main
