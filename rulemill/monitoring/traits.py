"""What is true of each record: the items that it holds, and how the baseline's graders and models fare on it.

Every rate that is watched is the share of the records with some traits that also have some more.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Incidence, labels
from rulemill.analyses.classification.rule_list import RuleList
from rulemill.analyses.networks.scoring import Applied
from rulemill.config.pipeline import Config
from rulemill.data.records import Records
from rulemill.data.tables import Tables
from rulemill.data.variables import Values
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.monitoring import best

MOST_RULES, MOST_ITEMS, MOST_RANGES = 2_000, 1_000, 5
USUAL_ERROR = 0.9  # a model's error counts as large beyond this quantile of the baseline's
SPARSE = 0.2  # in a column with more gaps than this, a gap may well mean "no defect"

Trait = str | tuple[str, str]  # an item, or a kind of trait and its subject


class Traits:
    def __init__(self, tables: Tables, config: Config) -> None:
        self.tables, self.config, self.target = tables, config, config.target_column
        self.applied = Applied(tables)
        self._all, items = self.applied.variables.vocabulary, self.applied.variables.vocabulary.items
        self.rules = self._rules()
        named = items["item"].isin({item for rule in self.rules for item in rule["antecedent"] + rule["consequent"]})
        common = items["count"][(items["span"] == 1) & items["searched"].ne(False)].nlargest(MOST_ITEMS).index
        self._watched = np.flatnonzero(named | items.index.isin(common) | self._all.of_column(self.target))
        self.vocabulary = Vocabulary(items.iloc[self._watched])
        self.columns = [name for name in items["column"].unique() if name != GROUPS]
        observable = {*self.applied.variables.types, *self.applied.variables.items}
        self.models = [model for model in self.applied.models if model.target in observable]
        self.behind = {
            item: [row] if row != GROUPS else self._all.columns_behind((items["item"] == item).to_numpy())
            for item, row in zip(self.vocabulary.items["item"], self.vocabulary.items["column"], strict=True)
        }

    def _rules(self) -> list[dict[str, Any]]:
        """The confirmed rules, the findings first."""
        if "findings" not in self.tables.names:
            return []
        query = f"""SELECT rule_id, antecedent, consequent, rank NOT NULL AS finding
            FROM rules LEFT JOIN findings USING (rule_id)
            WHERE verdict = 'confirmed' ORDER BY rank NULLS LAST, p_adjusted, rule_id LIMIT {MOST_RULES}"""
        return self.tables.connection.sql(query).to_arrow_table().to_pylist()

    @cached_property
    def polarity(self) -> dict[str, int]:
        """For each class whose meaning is known: 1 if it is adverse, and -1 if it is the best."""
        if not (target := self.config.target):
            return {}
        names = self._all.items["item"]
        given = dict.fromkeys(target.adverse, 1) | ({target.best: -1} if target.best else {})
        known = {names[self._all.class_item(target.column, value, ("target",))]: sign for value, sign in given.items()}
        rest = [name for name in names[self._all.of_column(target.column)] if name not in known]
        return known | {rest[0]: -max(known.values())} if len(rest) == len({*known.values()}) == 1 else known

    def learn(
        self, records: Records, columns: list[str], chosen: np.ndarray, unseen: np.ndarray, coverage: float
    ) -> dict[str, Any]:
        """The best grade's `ranges`, each model's large `errors` and the `sparse` columns, from the baseline."""
        errors = {name: own[chosen & unseen & ~np.isnan(own)] for name, own in self._errors(records, columns).items()}
        learned = {
            "ranges": {},
            "sparse": [name for name in self.columns if records.column(name).null_count > SPARSE * len(records)],
            "errors": {name: np.quantile(own, USUAL_ERROR) for name, own in errors.items() if len(own)},
        }
        for grade in (name for name, sign in self.polarity.items() if sign < 0):
            items = self._all.items.set_index("item")
            leading = [rule for rule in self.rules if rule["consequent"] == [grade]]
            leading = [rule for rule in leading if rule["finding"]] or leading
            leading += [rule for rule in self.rules if rule["finding"] and rule["consequent"][0] in self.polarity]
            used = items.loc[[item for rule in leading for item in rule["antecedent"]]].drop_duplicates("column")
            used = used[~used["kind"].isin(["event", "group"])][:MOST_RANGES]
            members = chosen & self._all.encode(records).holding(items.index == grade)
            if len(used) and members.sum() >= 20:
                numeric = dict(zip(used["column"], used["kind"] != "category", strict=True))
                learned["ranges"] = best.fit_ranges(records, members, numeric, coverage)
        return learned

    def of(
        self, records: Records, columns: list[str], unseen: np.ndarray, learned: dict[str, Any]
    ) -> tuple[Bitsets, dict[Trait, int]]:
        """A bitset for each trait, and the traits' numbers. Models are judged only on `unseen` records."""
        data, every = self._all.encode(records), np.ones(len(records), bool)
        flags: dict[Trait, np.ndarray] = {("record", ""): every}
        for name in self.columns:
            has, gaps = every, ~every
            if name != records.layout.item:
                states = self._all.of_column(name) & (self._all.items["kind"] == "state").to_numpy()
                has = records.column(name).is_valid().to_numpy() | data.holding(states)
                gaps = replace(records, fills={}).gaps(name)
            brought = name in columns and (name != self.target or has.any())  # a target may well be left empty
            flags |= {("has", name): has, ("lacks", name): gaps, ("brings", name): every & brought}
        if ranges := learned["ranges"]:
            flags["ranged", ""] = np.all([flags["brings", name] for name in ranges], axis=0)
            flags["outside", ""] = np.any([*best.outside(records, ranges).values()], axis=0)
        if self.target and "rule_list" in self.tables.names:
            graded, flags["misgraded", ""] = self._graded(data, columns)
            flags["graded", ""] = graded & unseen
        for name, errors in self._errors(records, columns).items():
            if name in learned["errors"]:
                flags |= {
                    ("predicted", name): unseen & ~np.isnan(errors),
                    ("missed", name): errors > learned["errors"][name],
                }
        if scale := self.applied.scale:
            grades = self.risk_grades(records)
            flags["scored", ""] = grades >= 0
            flags |= {("risk", name): grades >= place for place, name in enumerate(scale.grades.index)}
        words = np.vstack([data.bitsets(self._watched).words, *map(bits.pack, flags.values())])
        names = [*self.vocabulary.items["item"], *flags]
        return Bitsets(words, len(records)), {name: number for number, name in enumerate(names)}

    def risk_grades(self, records: Records) -> np.ndarray:
        """Each record's place among the grades, or -1."""
        scale = self.applied.scale
        assert scale
        contributions = scale.contributions(Values(self.applied.variables, records).matrix(scale.names))
        return scale.grades.index.get_indexer(scale.assess(contributions)["grade"])

    def _graded(self, data: Incidence, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Which records can be graded and checked, and which of them the rule list gets wrong."""
        rules, number = self.tables.frame("rule_list"), pd.Index(self._all.items["item"])
        positions = RuleList([number.get_indexer(items) for items in rules["antecedent"]], []).first_match(data)
        classes = np.flatnonzero(self._all.of_column(self.target))
        actual, answers = labels(data, classes), number.get_indexer(rules["consequent"])[positions]
        needed = self._all.columns_behind(number.isin(rules["antecedent"].explode()))
        return (actual >= 0) & ({*needed} <= {*columns}), classes[actual] != answers

    def _errors(self, records: Records, columns: list[str]) -> dict[str, np.ndarray]:
        values, errors = Values(self.applied.variables, records), {}
        for model in self.models:
            whole = self.applied.has(model.scaling.names, columns)
            error = np.abs(values.of(model.target) - model.predict(values.matrix(model.scaling.names)))
            errors[model.target] = error if whole else error * np.nan
        return errors
