"""Rules that a batch has and the baseline lacks. They are sought in half its records, and tested on the others."""

from collections.abc import Sequence

import numpy as np

from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.mining.search import Miner, Side
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.rates import Rate

MOST_SEARCHED, FEWEST_RECORDS = 10_000, 100
SCREENED, CANDIDATES = 300, 5
CLEAR = 3  # standard errors

Sides = Sequence[Sequence[str]]


def searched(records: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(records) < min(records // 2, MOST_SEARCHED) * (
        records >= FEWEST_RECORDS
    )


def candidates(baseline: Baseline, data: Bitsets, accepted: Sequence[Sides], cancel: Cancel) -> list[Rate]:
    """The few whose lift is clear, and most above their lift in the baseline."""
    traits, vocabulary = baseline.traits, baseline.traits.vocabulary
    if not data.records or "rules" not in traits.tables.names:
        return []
    classes, usable = vocabulary.of_column(traits.target), vocabulary.items["searched"].ne(False).to_numpy()
    sides = (Side(usable & ~classes), Side(classes if traits.target else usable))
    miner = Miner(
        vocabulary.hashes,
        vocabulary.groups,
        *sides,
        cancel,
        bool(traits.target),
        max_length=3,
        clashes=vocabulary.clashes,
    )
    data = data.bitsets(np.arange(len(vocabulary)))
    rules, _ = miner.rules(data.select(data.holding(classes)) if traits.target else data)
    now = two_by_two(rules.count, rules.antecedent_count, rules.consequent_count, rules.records)
    chosen = np.argsort(-(strength := z_scores(now)), kind="stable")[:SCREENED]
    rules, now = rules.take(chosen := chosen[strength[chosen] > CLEAR]), now[:, chosen]
    among = baseline.numbers[("has", traits.target) if traits.target else ("record", "")]
    known = Sets.singles(np.full(len(rules), among))
    parts = rules.antecedent.join(rules.consequent), rules.antecedent.join(known), rules.consequent, known
    before = two_by_two(*(baseline.data.count(part, cancel) for part in parts))
    odds = [np.log(tables + 0.5).T @ [1, -1, -1, 1] for tables in (now, before)]
    gain = (odds[0] - odds[1]) / np.sqrt((1 / (now + 0.5) + 1 / (before + 0.5)).sum(axis=0))
    names, held, found = vocabulary.items["item"].to_numpy(), {rule["rule_id"] for rule in traits.rules}, []
    ids = [f"{number:016x}" for number in miner.ids(rules).tolist()]
    for rule in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > CLEAR)].tolist():
        when, then = names[rules.antecedent[rule]].tolist(), names[rules.consequent[rule]].tolist()
        if ids[rule] not in held and not any(then == old[1] and {*when} & {*old[0]} for old in accepted):
            found.append(baseline.maker.confidence("new rule", when, then, ids[rule]))
    return found[:CANDIDATES]
