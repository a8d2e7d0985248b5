"""Find the rules on the mined records."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.fuzzy import Fuzzy
from rulemill.algorithms.mining.incidence import Incidence
from rulemill.algorithms.mining.rules import Rules, hexadecimal, set_hashes
from rulemill.algorithms.mining.search import Miner, Side, Thresholds, reaches_lift
from rulemill.config import analysis
from rulemill.config.analysis import Mining
from rulemill.config.layout import Layout
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, LimitError, suggest
from rulemill.schemas.mining import count_agrees_with_confidence, support_of
from rulemill.tasks.job import Job

MAX_GROUPS = 1_000


def run(job: Job, layout: Layout, target: str | None, mining: Mining) -> None:
    vocabulary = searched_items(job, mining)
    data = vocabulary.graded(job.records(layout)).select(job.part("mined"))
    miner = miner_for(job, vocabulary, target, mining)
    named = [*groups_of(vocabulary, mining.per)]
    if job.cluster and len(named) > 1:
        found = job.cluster(partial(_search, miner, data, mining), [members for _, members in named])
    else:
        searcher = replace(miner, parallel_map=job.cluster) if job.cluster else miner
        found = [_search(searcher, data, mining, members) for _, members in named]
    rules = Rules.concatenate([own.rules for own in found])
    groups = [
        pa.repeat(pa.scalar(group, pa.string()), len(own.rules)) for (group, _), own in zip(named, found, strict=True)
    ]
    thresholds = [
        vars(used)
        | {
            "group": group,
            "consequent": vocabulary.names[used.consequent].as_py() if used.consequent >= 0 else None,
            "min_support": mining.min_support or used.min_count / own.records,
            "chosen": mining.min_support is None or mining.min_confidence is None,
        }
        for (group, _), own in zip(named, found, strict=True)
        for used in own.thresholds
    ]
    lifted, ids, measures = reaches_lift(rules, mining.min_lift), miner.ids(rules), rules.measures()
    job.write("thresholds", thresholds)
    job.write("support_curve", _curve(measures["support"], lifted if mining.min_lift else measures["lift"] > 1))

    order = np.lexsort((ids, -rules.count, -measures["lift"]))
    order = order[lifted[order]]
    measures["count"] = np.concatenate([own.counts for own in found])
    measures["weighted_support"] = measures["support"] * np.concatenate([own.weights for own in found])
    columns = {name: values[order] for name, values in measures.items()}
    for side in ("antecedent", "consequent"):
        columns[side] = getattr(rules, side).take(order).to_arrow(vocabulary.names)
    group_names = pa.chunked_array(groups, pa.string()).take(order)
    fuzzy = isinstance(data, Fuzzy)
    checks = [support_of(rules.records[order], fuzzy)]
    if not fuzzy:
        checks.append(count_agrees_with_confidence)
    job.write("rules", columns | {"rule_id": hexadecimal(ids[order]), "group": group_names}, checks=checks)
    if mining.itemsets:
        itemsets = _itemsets(miner, data, vocabulary, mining.itemsets)
        job.write("itemsets", itemsets, checks=[support_of(data.records, fuzzy)])


class _Found(NamedTuple):
    rules: Rules
    thresholds: list[Thresholds]
    records: int
    counts: np.ndarray  # of the records that hold each rule to any degree
    weights: np.ndarray


def _search(miner: Miner, data: Incidence | Fuzzy, mining: Mining, group: np.ndarray) -> _Found:
    """The rules of one group, whose item then joins their antecedents; or with no item, of all the records."""
    part, top = data.select(data.holding(group)) if group.any() else data, mining.top
    if not part.records:
        return _Found(Rules.concatenate([]), [], 0, np.zeros(0, np.int64), np.zeros(0))
    rules, applied = miner.top(part, top.count, top.by, mining.min_lift) if top else miner.rules(part)
    counts = (
        part.crisp.count(rules.antecedent.join(rules.consequent), miner.cancel)
        if isinstance(part, Fuzzy)
        else rules.count
    )
    weights = np.full(len(rules), np.nan) if miner.weights is None else miner.weight(rules)
    if group.any():
        rules = replace(rules, antecedent=rules.antecedent.with_item(int(group.argmax())))
    return _Found(rules, applied, part.records, counts, weights)


def searched_items(job: Job, mining: Mining) -> Vocabulary:
    items = job.frame("items")
    return Vocabulary(items[items["span"] <= mining.span])


def miner_for(job: Job, vocabulary: Vocabulary, target: str | None, mining: Mining) -> Miner:
    """Rules conclude a value of the target, unless the config allows other consequents."""
    free, classes = ~vocabulary.of_column(mining.per), vocabulary.of_column(target)
    by_class = target is not None and target != mining.per and not mining.consequent.allow

    def side(name: str, wanted: analysis.Side, allowed: np.ndarray) -> Side:
        required = [vocabulary.matching([term], ("mining", name, "require")) for term in wanted.require]
        return Side(allowed & vocabulary.permitted(wanted, name), required)

    return Miner(
        vocabulary.hashes,
        vocabulary.groups,
        side("antecedent", mining.antecedent, free & ~classes if by_class else free),
        side("consequent", mining.consequent, classes if by_class else free),
        job.cancel,
        by_class,
        **mining.model_dump(include={"max_length", "max_consequent", "algorithm"}),
        min_support=mining.min_support,
        min_confidence=mining.min_confidence,
        clashes=vocabulary.clashes,
        weights=vocabulary.items["weight"].fillna(1).to_numpy() if vocabulary.items["weight"].notna().any() else None,
    )


def groups_of(vocabulary: Vocabulary, per: str | None) -> Iterator[tuple[str | None, np.ndarray]]:
    """Each group's item, by name and as a boolean per item. Without `per`, all records are one group."""
    if per is None:
        yield None, np.zeros(len(vocabulary), bool)
        return
    members = np.flatnonzero(vocabulary.of_column(per) & (vocabulary.items["span"] == 1).to_numpy())
    if not len(members):
        mined = vocabulary.items["column"][vocabulary.items["kind"].isin(["range", "category"])].unique()
        hint = suggest(per, mined) if len(mined) else "With events, list it under `columns`."
        raise ConfigError(f"is {per}, which is not a mined column. {hint}", ("mining", "per"))
    if len(members) > MAX_GROUPS:
        raise LimitError(f"mining.per is {per}, which has {len(members):,} values. The limit is {MAX_GROUPS:,}.")
    for item in members:
        yield vocabulary.names[item].as_py(), np.arange(len(vocabulary)) == item


def _curve(support: np.ndarray, lifted: np.ndarray) -> dict[str, np.ndarray]:
    steps = (
        np.unique(np.geomspace(support.min(), support.max(), 25).clip(support.min(), support.max()))
        if len(support)
        else support
    )
    counts = [len(s) - np.searchsorted(np.sort(s), steps) for s in (support, support[lifted])]
    return {"min_support": steps, "rules": counts[0], "rules_with_lift": counts[1]}


def _itemsets(miner: Miner, data: Incidence | Fuzzy, vocabulary: Vocabulary, wanted: str) -> dict:
    found = miner.itemsets(data)
    closed, maximal = found.closed_and_maximal(miner.hashes, miner.cancel)
    order = np.lexsort((set_hashes(found.sets, miner.hashes), -found.counts))
    order = order[{"closed": closed, "maximal": maximal}.get(wanted, np.ones(len(order), bool))[order]]
    counts = data.crisp.count(found.sets, miner.cancel) if isinstance(data, Fuzzy) else found.counts
    columns = {"count": counts, "support": found.counts / data.records, "closed": closed, "maximal": maximal}
    return {name: values[order] for name, values in columns.items()} | {
        "items": found.sets.take(order).to_arrow(vocabulary.names)
    }
