"""What is watched of a run: its strongest rules, its commonest items, and its fitted models."""

from functools import cached_property
from typing import Any

import numpy as np

from rulemill.analyses.networks.scoring import Applied
from rulemill.config.pipeline import Config
from rulemill.data.tables import Tables
from rulemill.data.vocabulary import GROUPS, Vocabulary

MOST_RULES = 2_000
MOST_ITEMS = 1_000  # besides the classes and the items of those rules
ADVERSE, BEST = 1, -1  # the signs of classes


class Watchlist:
    def __init__(self, tables: Tables, config: Config) -> None:
        self.tables = tables
        self.config = config
        self.target = config.target_column
        self.applied = Applied(tables)
        self.all_items = self.applied.variables.vocabulary
        self.columns = [name for name in self.all_items.items["column"].unique() if name != GROUPS]
        self.rules = self._confirmed_rules()
        self.item_numbers = self._watched_items()  # in `all_items`
        self.vocabulary = Vocabulary(self.all_items.items.iloc[self.item_numbers])
        self.columns_of_item = self._columns_of_items()
        observable = {*self.applied.variables.types, *self.applied.variables.items}
        self.networks = [model for model in self.applied.models if model.target in observable]
        self.risk_scale = self.applied.scale
        self.risk_grades = list(self.risk_scale.grades.index) if self.risk_scale else []  # from the lowest
        self.model_columns = self.applied.variables.columns_behind(self.applied.inputs)
        self.has_rule_list = bool(self.target) and "rule_list" in tables.names

    @cached_property
    def class_signs(self) -> dict[str, int]:
        """ADVERSE or BEST, for the item of each class whose meaning is known."""
        target = self.config.target
        if not target:
            return {}
        named = dict.fromkeys(target.adverse, ADVERSE)
        if target.best:
            named[target.best] = BEST
        names = self.all_items.items["item"]
        signs = {}
        for value, sign in named.items():
            signs[names[self.all_items.class_item(target.column, value, ("target",))]] = sign

        # If all the classes but one are of one kind, that one is of the other.
        unnamed = [name for name in names[self.all_items.of_column(target.column)] if name not in signs]
        kinds = set(signs.values())
        if len(unnamed) == 1 and len(kinds) == 1:
            signs[unnamed[0]] = -kinds.pop()
        return signs

    def _confirmed_rules(self) -> list[dict[str, Any]]:
        """The findings first."""
        if "findings" not in self.tables.names:
            return []
        query = f"""SELECT rule_id, antecedent, consequent, rank NOT NULL AS finding
            FROM rules LEFT JOIN findings USING (rule_id)
            WHERE verdict = 'confirmed' ORDER BY rank NULLS LAST, p_adjusted, rule_id LIMIT {MOST_RULES}"""
        return self.tables.connection.sql(query).to_arrow_table().to_pylist()

    def _watched_items(self) -> np.ndarray:
        items = self.all_items.items
        in_rules = items["item"].isin({item for rule in self.rules for item in rule["antecedent"] + rule["consequent"]})
        commonest = items["count"][basic_items(self.all_items)].nlargest(MOST_ITEMS).index
        return np.flatnonzero(in_rules | items.index.isin(commonest) | self.all_items.of_column(self.target))

    def _columns_of_items(self) -> dict[str, list[str]]:
        """The columns that it takes to tell whether a record holds each item. A group may need several."""
        columns = {}
        for item, column in zip(self.vocabulary.items["item"], self.vocabulary.items["column"], strict=True):
            if column == GROUPS:
                columns[item] = self.all_items.columns_behind((self.all_items.items["item"] == item).to_numpy())
            else:
                columns[item] = [column]
        return columns


def basic_items(vocabulary: Vocabulary) -> np.ndarray:
    """Whether each item has a rate of its own: it was searched, and is no range over several bins."""
    items = vocabulary.items
    return ((items["span"] == 1) & items["searched"].ne(False)).to_numpy()
