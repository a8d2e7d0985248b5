"""What is watched of a run: its strongest rules, its commonest items, and its fitted models."""

from functools import cached_property
from typing import Any

import numpy as np

from rulemill.analyses.classification.model import Classifier
from rulemill.analyses.networks.regression import Regression
from rulemill.analyses.risk.scale import RiskScale
from rulemill.config.analysis import Target
from rulemill.config.pipeline import Config
from rulemill.data.conditions import Condition, of_row
from rulemill.data.dataset import Dataset
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.store.tables import StoredTables

MOST_RULES = 2_000
MOST_ITEMS = 1_000  # besides the classes and the items of those rules
ADVERSE, BEST = 1, -1  # the signs of classes
MOST_SITES, FEWEST_OF_A_SITE = 200, 30  # the second is of records


def confirmed_rules(tables: StoredTables) -> list[dict[str, Any]]:
    """The findings, and then the most significant of the others. A run may have too many rules to load them all.

    A finding that failed later is not watched, nor is one about a period.
    """
    if "findings" not in tables.names:
        return []
    about_a_period = "SELECT rank FROM conditions WHERE kind = 'period'" if "conditions" in tables.names else "0"
    query = f"""SELECT rule_id, antecedent, rules.consequent, rank NOT NULL AS finding
        FROM rules LEFT JOIN findings USING (rule_id)
        WHERE if(rank IS NULL, verdict = 'confirmed',
            later IS DISTINCT FROM 'failed' AND rank NOT IN ({about_a_period}))
        ORDER BY rank NULLS LAST, rules.p_adjusted, rule_id LIMIT {MOST_RULES}"""
    return tables.connection.sql(query).to_arrow_table().to_pylist()


class Watchlist:
    def __init__(self, dataset: Dataset, config: Config, rules: list[dict[str, Any]]) -> None:
        self.dataset = dataset
        self.config = config
        self.target = config.target_column  # the first
        self.targets = config.target_columns
        self.rules = rules

        self.all_items = dataset.vocabulary
        self.conditions = self._conditions_of_findings()
        columns = [*self.all_items.items["column"], *(name for c in self.conditions.values() for name in c.columns)]
        self.columns = [name for name in dict.fromkeys(columns) if name != GROUPS]
        self.item_numbers = self._watched_items()  # in `all_items`
        self.vocabulary = Vocabulary(self.all_items.items.iloc[self.item_numbers])
        self.columns_of_item = self._columns_of_items()

        self.classifier = Classifier.load(dataset)
        self.risk_scale = RiskScale.load(dataset.tables)
        self.risk_grades = list(self.risk_scale.grades.index) if self.risk_scale else []  # from the lowest
        self._all_networks = Regression.load_all(dataset.tables)
        # Only those whose target can be observed have errors to watch.
        self.networks = [network for network in self._all_networks if network.target in dataset.variables]

    @cached_property
    def model_columns(self) -> list[str]:
        """The columns that the networks and the risk scale take in."""
        inputs = [name for network in self._all_networks for name in network.scaling.names]
        if self.risk_scale:
            inputs += self.risk_scale.names
        return self.dataset.variables.columns_behind(inputs)

    @cached_property
    def class_signs(self) -> dict[str, int]:
        """ADVERSE or BEST, for the item of each class whose meaning is known."""
        return {item: sign for target in self.config.targets for item, sign in self._signs_of(target).items()}

    @cached_property
    def measured_columns(self) -> list[str]:
        """Those that hold measurements: numbers that are cut into ranges, go into a model or are a target."""
        items = self.all_items.items
        used = {*items["column"][items["kind"] == "range"], *self.targets, *self.model_columns}
        return [name for name, column in self.dataset.columns.items() if column["type"] == "number" and name in used]

    @cached_property
    def sites(self) -> list[str]:
        """The busiest, unless they are items already. Their defects are watched."""
        column = self.config.validation.group
        if not (column and self.targets) or self.all_items.of_column(column).any():
            return []
        codes, sites = self.dataset.records.categories(column)
        counts = np.bincount(codes[codes >= 0], minlength=len(sites))
        busiest = np.argsort(-counts, kind="stable")[:MOST_SITES]
        return [sites[code] for code in busiest if counts[code] >= FEWEST_OF_A_SITE]

    def of_targets(self, vocabulary: Vocabulary) -> np.ndarray:
        """Whether each item is of a target."""
        return vocabulary.items["column"].isin(self.targets).to_numpy()

    def _signs_of(self, target: Target) -> dict[str, int]:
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

    def _conditions_of_findings(self) -> dict[str, Condition]:
        """By name, those of the watched rules that are no items."""
        in_rules = {item for rule in self.rules for item in rule["antecedent"] + rule["consequent"]}
        wanted = in_rules.difference(self.all_items.items["item"])
        return {row["item"]: of_row(row) for row in self.dataset.tables.rows("conditions") if row["item"] in wanted}

    def _watched_items(self) -> np.ndarray:
        items = self.all_items.items
        in_rules = items["item"].isin({item for rule in self.rules for item in rule["antecedent"] + rule["consequent"]})
        commonest = items["count"][basic_items(self.all_items)].nlargest(MOST_ITEMS).index
        return np.flatnonzero(in_rules | items.index.isin(commonest) | self.of_targets(self.all_items))

    def _columns_of_items(self) -> dict[str, list[str]]:
        """The columns that it takes to tell whether a record holds each item. A group may need several."""
        columns = {}
        for item, column in zip(self.vocabulary.items["item"], self.vocabulary.items["column"], strict=True):
            if column == GROUPS:
                columns[item] = self.all_items.columns_behind((self.all_items.items["item"] == item).to_numpy())
            else:
                columns[item] = [column]
        for item, condition in self.conditions.items():
            columns[item] = list(condition.columns)
        return columns


def basic_items(vocabulary: Vocabulary) -> np.ndarray:
    """Whether each item has a rate of its own: it was searched, and is no range over several bins."""
    return vocabulary.single & vocabulary.items["searched"].ne(False).to_numpy()
