"""Which rules the config lets the miner look for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulemill.algorithms import significance
from rulemill.algorithms.mining.search import Miner, Side
from rulemill.config.analysis import Mining
from rulemill.data.dataset import Dataset
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, LimitError, suggest

MAX_GROUPS = 1_000


class Group(NamedTuple):
    """The records of one value of `mining.per`, which are mined and tested on their own; or else all records."""

    name: str | None = None
    item: int | None = None


@dataclass(frozen=True)
class SearchSpace:
    dataset: Dataset
    mining: Mining

    @cached_property
    def vocabulary(self) -> Vocabulary:
        items = self.dataset.vocabulary.items
        return Vocabulary(items[items["span"] <= self.mining.span], self.dataset.time_columns)

    @cached_property
    def miner(self) -> Miner:
        """Rules conclude a value of a target, unless the config allows other consequents."""
        vocabulary, mining = self.vocabulary, self.mining
        targets = set(self.dataset.split.targets) - {mining.per}
        by_class = bool(targets) and not mining.consequent.allow
        free = ~vocabulary.of_column(mining.per)
        classes = vocabulary.of_columns(targets)
        weights = vocabulary.items["weight"]
        return Miner(
            hashes=vocabulary.hashes,
            groups=vocabulary.groups,
            antecedent=self._side("antecedent", free & ~classes if by_class else free),
            consequent=self._side("consequent", classes if by_class else free),
            cancel=self.dataset.cancel,
            by_class=by_class,
            min_support=mining.min_support,
            min_confidence=mining.min_confidence,
            max_length=mining.max_length,
            max_consequent=mining.max_consequent,
            algorithm=mining.algorithm,
            clashes=vocabulary.clashes,
            weights=weights.fillna(1).to_numpy() if weights.notna().any() else None,
        )

    @cached_property
    def groups(self) -> list[Group]:
        vocabulary, per = self.vocabulary, self.mining.per
        if per is None:
            return [Group()]
        items = np.flatnonzero(vocabulary.of_column(per) & vocabulary.single).tolist()
        if not items:
            mined = vocabulary.items["column"][vocabulary.of_kind("range", "category")].unique()
            hint = suggest(per, mined) if len(mined) else "With events, list it under `columns`."
            raise ConfigError(f"is {per}, which is not a mined column. {hint}", ("mining", "per"))
        if len(items) > MAX_GROUPS:
            raise LimitError(f"mining.per is {per}, which has {len(items):,} values. The limit is {MAX_GROUPS:,}.")
        return [Group(vocabulary.names[item].as_py(), item) for item in items]

    def size(self, longest: int) -> np.ndarray:
        """By antecedent length, the number of tests to correct for where the tested records also chose the rules.

        That is the rules that could have been found, times the lengths and the groups, which share alpha equally.
        """
        miner = self.miner
        _, antecedents = np.unique(miner.groups[miner.antecedent.allowed], return_counts=True)
        _, consequents = np.unique(miner.groups[miner.consequent.allowed], return_counts=True)
        lengths = min(miner.max_length - 1, len(antecedents)) if miner.max_length else len(antecedents)
        conclusions = significance.search_space(consequents, miner.max_consequent)[1:].sum()
        return significance.search_space(antecedents, longest) * conclusions * lengths * len(self.groups)

    def _side(self, name: str, allowed: np.ndarray) -> Side:
        wanted = getattr(self.mining, name)
        required = [self.vocabulary.matching([term], ("mining", name, "require")) for term in wanted.require]
        return Side(allowed & self.vocabulary.permitted(wanted, name), required)
