"""A run's rule list and profiles, applied to new records."""

from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence
from rulemill.analyses.classification.profiles import match_profiles
from rulemill.analyses.classification.rule_list import RuleList
from rulemill.data.records import Records
from rulemill.data.tables import Tables
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.errors import listing

ANSWERS = ["prediction", "probability", "rule_id", "rule", "profile"]


class Grader:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._target = tables, tables.split["target"]
        self._rules, self._items = tables.frame("rule_list"), tables.frame("items")
        used = self._items["item"].isin(self._rules["antecedent"].explode()).to_numpy()
        self.needed = Vocabulary(self._items).columns_behind(used)

    def answers(self, records: Records, columns: list[str]) -> pd.DataFrame:
        """A row per record. `columns` are those that it has."""
        vocabulary = Vocabulary(self._items[self._items["column"].isin({GROUPS, *columns} - {self._target})])
        data, number = vocabulary.encode(records), pd.Index(vocabulary.items["item"])
        conditions = [number.get_indexer(items) for items in self._rules["antecedent"]]
        positions = RuleList(conditions, []).first_match(data)
        texts = [" and ".join(map(vocabulary.phrase, items)) or "no other rule fits" for items in conditions]
        graded = self._rules.assign(prediction=self._rules["consequent"], rule=texts, profile=None)[ANSWERS]
        graded = graded.iloc[positions].reset_index(drop=True)

        profiles = self._tables.frame("profiles")
        if len(profiles) and profiles["item"].isin(number).all():
            labels, names = pd.factorize(profiles["consequent"])
            sure = profiles["confidence"].to_numpy()
            graded["profile"] = names[match_profiles(data, number.get_indexer(profiles["item"]), labels, sure)]
        remarks = self._remarks(records, vocabulary, data, conditions, positions)
        graded.loc[remarks["reason"].notna()] = None
        return graded.assign(**{name: self._as_values(graded[name]) for name in ("prediction", "profile")}).join(
            remarks
        )

    def _remarks(
        self,
        records: Records,
        vocabulary: Vocabulary,
        data: Incidence,
        conditions: list[np.ndarray],
        positions: np.ndarray,
    ) -> pd.DataFrame:
        """The list has learned what a gap means only in the columns that had gaps."""
        had_gaps = {row["column"] for row in self._tables.rows("columns") if row["missing"]}
        reason, note = np.full((2, len(records)), "", object)
        valueless, unlearned = {}, {}  # by column, the records without a value, and those that the list cannot judge
        for name in self.needed:
            if name == records.layout.item:
                continue
            gaps, items = records.gaps(name), vocabulary.of_column(name)
            valueless[name] = records.column(name).is_null().to_numpy() & ~data.holding(items)
            unlearned[name] = valueless[name] & ~gaps if name in had_gaps else valueless[name]
            note[gaps] += f"{name} is missing. "
            if (vocabulary.items["kind"][items] == "category").any():
                note[~valueless[name] & ~data.holding(items)] += f"{name} has a value that the run never saw. "
        for position, items in reversed(list(enumerate(conditions))):
            behind = (vocabulary.columns_behind(np.arange(len(vocabulary)) == item) for item in items)
            columns = [[name for name in names if name in unlearned] for names in behind]
            could_fit = positions > position
            for row, names in zip(data.bitsets(items).words, columns, strict=True):
                could_fit &= np.any([bits.unpack(row, len(records)), *(unlearned[name] for name in names)], axis=0)
            for name in chain.from_iterable(columns):
                undecided = could_fit & unlearned[name]
                reason[undecided] = f"{name} cannot be read, and the answer turns on it"
                reason[undecided & records.gaps(name)] = f"{name} is missing, and the answer turns on it"
        if len(valueless) == len(self.needed) and not had_gaps.issuperset(valueless):
            reason[np.all(list(valueless.values()), axis=0)] = f"has no value for {listing(self.needed)}"
        remarks = pd.DataFrame({"reason": reason, "note": note}, dtype="str")
        return remarks.assign(note=remarks["note"].str.strip()).replace("", None)

    def _as_values(self, items: pd.Series) -> pd.Series:
        """From `quality=5` to the 5 that the target column would hold."""
        values = items.astype("str").str.slice(len(self._target) + 1)
        kind = self._tables.table("clean", where="false").schema.field(self._target).type
        only_values = (self._items["kind"][self._items["column"] == self._target] == "category").all()
        if pa.types.is_string(kind) or not only_values:
            return values
        return values.astype("Int64" if pa.types.is_integer(kind) else float)
