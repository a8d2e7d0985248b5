"""Fit the two graders on the mined records, and measure them on the holdout beside two baselines."""

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import bits, incidence
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import hexadecimal, rule_hashes, set_hashes
from rulemill.analyses.classification import rule_list
from rulemill.analyses.classification.performance import Performance, assess
from rulemill.analyses.classification.profiles import match_profiles
from rulemill.config.analysis import Classify, Side
from rulemill.config.layout import Layout
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary
from rulemill.tasks.job import Job
from rulemill.text import percent, plural

TREE_RECORDS, TREE_ITEMS = 30_000, 300
PRIOR_RECORDS = 5


def run(job: Job, layout: Layout, target: str, side: Side, classify: Classify, alpha: float, seed: int) -> None:
    vocabulary, records = Vocabulary(job.frame("items")), job.records(layout)
    data, classes = vocabulary.encode(records), np.flatnonzero(vocabulary.of_column(target))
    allowed = ~vocabulary.of_column(target) & vocabulary.permitted(side, "antecedent")
    labels, mined = incidence.labels(data, classes), job.part("mined")
    tested = job.part("holdout") if job.split["holdout"] else mined
    training, names = data.select(mined), vocabulary.items["item"].to_numpy()[classes]
    costs = np.ones(len(classes))
    for value, cost in classify.cost.items():
        costs[classes == vocabulary.class_item(target, value, ("classify", "cost"))] = cost

    limits = classify.max_rules, classify.max_conditions
    rules = rule_list.fit(training, labels[mined], vocabulary.groups, allowed, costs, limits, seed, job.cancel)
    positions = rules.first_match(data)
    answers = {"rule_list": np.array(rules.classes)[positions]}
    job.write("rule_list", _listed(rules, vocabulary, classes, positions, answers["rule_list"] == labels, job))

    profiles = _profiles(training, labels[mined], vocabulary, allowed)
    shown = profiles[["column", "item", "confidence", "base_rate"]].assign(consequent=names[profiles["label"]])
    job.write("profiles", shown.to_dict("records"))
    if len(profiles):
        answers["profile"] = match_profiles(data, *(profiles[c].to_numpy() for c in ("number", "label", "confidence")))
    answers = {model: answer[tested] for model, answer in answers.items()}
    answers["tree"] = _tree(records, data, vocabulary, allowed, labels, costs, (mined, tested), classify, seed)
    answers["commonest"] = np.full(tested.sum(), np.bincount(labels[mined]).argmax())

    units = job.units(tested)
    results = {
        model: assess(labels[tested], answer, len(classes), units, job.cancel) for model, answer in answers.items()
    }
    _write_results(job, results, names, alpha, len(rules.classes))


def _listed(
    rules: rule_list.RuleList,
    vocabulary: Vocabulary,
    classes: np.ndarray,
    positions: np.ndarray,
    right: np.ndarray,
    job: Job,
) -> dict:
    antecedent = Sets.of(np.array([*map(len, rules.conditions)]), np.concatenate(rules.conditions))
    consequent, columns = classes[rules.classes], {}
    for prefix, part in (("", job.part("mined")), ("holdout_", job.part("holdout"))):
        columns[f"{prefix}covered"] = np.bincount(positions[part], minlength=len(consequent))
        columns[f"{prefix}count"] = np.bincount(positions[part & right], minlength=len(consequent))
    prior = (columns["count"] + 1) / (columns["covered"] + 2)
    tried = (columns["holdout_count"] + PRIOR_RECORDS * prior) / (columns["holdout_covered"] + PRIOR_RECORDS)
    return columns | {
        "position": np.arange(1, len(consequent) + 1),
        "rule_id": hexadecimal(rule_hashes(set_hashes(antecedent, vocabulary.hashes), vocabulary.hashes[consequent])),
        "antecedent": antecedent.to_arrow(vocabulary.names),
        "consequent": vocabulary.names.take(consequent),
        "probability": tried,
    }


def _profiles(training: Incidence, labels: np.ndarray, vocabulary: Vocabulary, allowed: np.ndarray) -> pd.DataFrame:
    items = vocabulary.items.assign(number=np.arange(len(vocabulary)), base_rate=training.counts() / training.records)
    eligible, found = allowed & items["kind"].isin(["range", "category", "state"]) & (items["span"] == 1), []
    for label in np.unique(labels):
        members = training.select(labels == label)
        shares = items.assign(label=label, confidence=members.counts() / members.records)[eligible]
        found.append(shares.loc[shares.groupby("column")["confidence"].idxmax()].query("confidence > 0"))
    return pd.concat(found)


def _tree(
    records: Records,
    data: Incidence,
    vocabulary: Vocabulary,
    allowed: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    parts: tuple[np.ndarray, np.ndarray],
    classify: Classify,
    seed: int,
) -> np.ndarray:
    """The answers of a CART tree with as many leaves as the list may have rules, on the unbinned numbers."""
    from sklearn.tree import DecisionTreeClassifier

    sample, tested = parts[0].copy(), parts[1]
    sample[sample] = rule_list.even_sample(labels[sample], TREE_RECORDS, np.random.default_rng(seed))
    single = allowed & (vocabulary.items["span"] == 1).to_numpy()
    items = vocabulary.items.iloc[rule_list.telling_items(data.select(sample), labels[sample], single, TREE_ITEMS)]
    numeric = items[items["kind"] == "range"]["column"].unique()
    flags = items.index[items["kind"] != "range"].to_numpy()
    used, largest = sample | tested, np.finfo(np.float32).max
    features = np.zeros((used.sum(), len(numeric) + len(flags) + 1), np.float32, order="F")
    for position, name in enumerate(numeric):
        features[:, position] = records.numbers(name)[used].clip(-largest, largest)
    for position, row in enumerate(data.bitsets(flags).words, len(numeric)):
        features[:, position] = bits.unpack(row, len(used))[used]
    weights = costs / np.maximum(np.bincount(labels[sample], minlength=len(costs)), rule_list.RARE)
    tree = DecisionTreeClassifier(max_leaf_nodes=max(classify.max_rules, 2), random_state=seed)
    return tree.fit(features[sample[used]], labels[sample], weights[labels[sample]]).predict(features[tested[used]])


def _write_results(job: Job, results: dict[str, Performance], names: np.ndarray, alpha: float, rules: int) -> None:
    subjects = {
        "rule_list": f"The list of {plural(rules, 'rule')}",
        "profile": "Matching profiles",
        "tree": "A decision tree",
        "commonest": "Always answering the commonest class",
    }
    metrics, recall, confusion = [], [], []
    for model, result in results.items():
        beats = result.beats_guessing(alpha) if job.split["holdout"] else None
        verdict = {True: "beats guessing", False: "is no better than guessing", None: "could not be tested"}[beats]
        sentence = (
            f"{subjects[model]} {verdict}: on the {'holdout' if job.split['holdout'] else 'mined records'} it "
            f"finds {percent(result.balanced_accuracy)} of each class on average, where guessing finds "
            f"{percent(result.guessing)}, and grades {percent(result.accuracy)} of all records correctly."
        )
        figures = {"accuracy": result.accuracy, "balanced_accuracy": result.balanced_accuracy}
        p = None if beats is None else result.p
        metrics.append(figures | {"model": model, "p_value": p, "beats_guessing": beats, "sentence": sentence})
        for name, row, share in zip(names, result.confusion.tolist(), result.recall, strict=True):
            recall.append({"model": model, "actual": name, "records": sum(row), "recall": share})
            cells = ((answer, count) for answer, count in zip(names, row, strict=True) if count)
            confusion += [{"model": model, "actual": name, "predicted": a, "count": n} for a, n in cells]
    job.write("grader_metrics", metrics)
    job.write("grader_recall", recall)
    job.write("confusion", confusion)
