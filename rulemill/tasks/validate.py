"""Give each rule its verdict, and list the findings."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms import significance
from rulemill.algorithms.dependence import FEWEST_CLUSTERS
from rulemill.algorithms.mining.incidence import labels
from rulemill.algorithms.mining.lattice import Lattice
from rulemill.algorithms.mining.rules import hexadecimal
from rulemill.algorithms.mining.search import Miner
from rulemill.analyses.rules import cautions
from rulemill.analyses.rules.findings import Judged, list_findings
from rulemill.analyses.rules.verdicts import Outcome, Sample, TestSettings, Verdicts, judge
from rulemill.config.analysis import Findings, Mining, Target
from rulemill.config.layout import Layout
from rulemill.data.vocabulary import Vocabulary
from rulemill.tasks.job import Job
from rulemill.tasks.mine import groups_of, miner_for, searched_items

REASONS = {
    Outcome.CONFIRMED: None,
    Outcome.REDUNDANT: "no better than rule ",
    Outcome.NO_BETTER: "no better than rule ",
    Outcome.CHANCE: "no better than chance",
    Outcome.DID_NOT_HOLD: "did not hold",
    Outcome.TOO_FEW: "too few records",
    Outcome.TOO_FEW_CLUSTERS: "too few independent groups or periods",
    Outcome.VOID: "its bins were fitted to the target, and no records were kept back",
}


def run(
    job: Job, layout: Layout, target: Target | None, mining: Mining, alpha: float, min_effect: float, findings: Findings
) -> None:
    vocabulary, records, rules = searched_items(job, mining), job.records(layout), job.table("rules")
    column = target.column if target else None
    miner, data = miner_for(job, vocabulary, column, mining), vocabulary.encode(records)
    antecedent, consequent = vocabulary.sets(rules["antecedent"]), vocabulary.sets(rules["consequent"])
    mined = job.part("mined")
    tested = job.part("holdout") if job.split["holdout"] else mined
    supervised = job.frame("bins").query("method == 'supervised'")["column"]
    void = vocabulary.items["column"].isin(supervised).to_numpy() & (tested is mined)
    groups = [*groups_of(vocabulary, mining.per)]
    group_of = pc.index_in(rules["group"], pa.array([name for name, _ in groups], pa.string())).to_numpy()
    used = np.unique(group_of)

    verdicts = Verdicts.blank(len(rules))
    parents, tested_records = pd.Series("", range(len(rules)), str), np.zeros(len(rules), np.int64)
    for number in used:
        own, item = np.flatnonzero(group_of == number), groups[number][1]
        inside = data.holding(item) if item.any() else np.ones(data.records, bool)
        sides = antecedent.take(own), consequent.take(own)
        lattice = Lattice.of(sides[0].keep(~item[sides[0].items]), sides[1], vocabulary.hashes)
        before = Sample(data.select(mined & inside), job.units(mined & inside))
        after = before if tested is mined else Sample(data.select(tested & inside), job.units(tested & inside))
        families = sides[1].items if miner.by_class else np.zeros(len(own), int)
        independent = tested is not mined and not (job.split["shared_units"] and job.split["units"] == "groups")
        space = None if independent else _space(miner, lattice.antecedent.lengths.max()) * len(groups)
        standard = TestSettings(
            alpha, min_effect, families, len(used), space, sides[0].holds_any(void) | sides[1].holds_any(void)
        )
        found = judge(lattice, before, after, standard, job.cancel)
        for field in fields(found):
            getattr(verdicts, field.name)[own] = getattr(found, field.name)
        tested_records[own] = after.data.records
        beaten = np.isin(found.outcome, (Outcome.REDUNDANT, Outcome.NO_BETTER))
        parents.iloc[own[beaten]] = _names(lattice, found.parent[beaten], item, vocabulary)

    judged = Judged(rules["rule_id"], antecedent, consequent, group_of, verdicts, tested_records)
    job.write(
        "rules",
        dict(zip(rules.column_names, rules.columns, strict=True)) | _columns(judged, parents, tested is not mined),
    )
    sample = data.select(tested)
    job.write("findings", list_findings(judged, sample, vocabulary, target, findings, job.split, mining.per))
    notes = [("repeats", text) for text in cautions.repeated_columns(records, vocabulary, column)]
    if column:
        notes += [("fixes_target", text) for text in cautions.columns_that_fix(sample, vocabulary, column, job.cancel)]
        classes = labels(data, np.flatnonzero(vocabulary.of_column(column)))
        notes += [("gaps", text) for text in cautions.telling_gaps(records, classes, vocabulary, column)]
    if column and tested is not mined and job.split["by"] in ("time", "row"):
        notes += [("drift", text) for text in cautions.drifting_rates(data.select(mined), sample, vocabulary, column)]
    notes += [("untestable", text) for text in _untestable(verdicts.outcome)]
    job.write("cautions", [{"kind": kind, "message": message} for kind, message in notes], append=True)


def _space(miner: Miner, longest: int) -> np.ndarray:
    """By antecedent length, the rules that could have been found. Each length gets an equal share of alpha."""
    left, right = (
        np.unique(miner.groups[side.allowed], return_counts=True)[1] for side in (miner.antecedent, miner.consequent)
    )
    lengths = min((miner.max_length or len(left) + 1) - 1, len(left))
    consequents = significance.search_space(right, miner.max_consequent)[1:].sum()
    return significance.search_space(left, longest) * consequents * lengths


def _names(lattice: Lattice, nodes: np.ndarray, group: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """A rule's id, or its antecedent if the thresholds kept it out of the table."""
    distinct, positions = np.unique(nodes, return_inverse=True)
    ids = hexadecimal(lattice.ids[distinct] + vocabulary.hashes[group].sum())
    items = pc.binary_join(lattice.antecedent.take(distinct).to_arrow(vocabulary.names), ", ")
    names = pc.if_else(np.isin(distinct, lattice.given), ids, pc.binary_join_element_wise("{", items, "}", ""))
    return names.take(positions).to_pandas().array


def _columns(judged: Judged, parents: pd.Series, held_out: bool) -> dict:
    found = judged.verdicts
    words = pa.array(["confirmed", "redundant", "unconfirmed"]).take(np.minimum(found.outcome, 2))
    reasons = pa.array([REASONS[outcome] for outcome in Outcome]).take(found.outcome)
    columns = {
        "design_effect": np.where(np.isnan(found.p), np.nan, found.design_effect),
        "p_value": found.p,
        "p_adjusted": found.p_adjusted,
        "verdict": words,
        "reason": pc.binary_join_element_wise(reasons, pa.array(parents).cast(pa.string()), ""),
    }
    if held_out:
        unknown = np.where((found.covered > 0), 1, np.nan)
        columns |= {
            "holdout_covered": found.covered,
            "holdout_count": found.hits,
            "holdout_confidence": judged.confidence * unknown,
            "holdout_lower": judged.interval[0] * unknown,
            "holdout_upper": judged.interval[1] * unknown,
            "holdout_lift": judged.confidence * unknown / np.where(found.cases > 0, judged.base_rate, np.nan),
        }
    return columns


def _untestable(outcomes: np.ndarray) -> Iterator[str]:
    if (outcomes == Outcome.TOO_FEW_CLUSTERS).any():
        yield (
            f"Some or all rules could not be tested: that takes at least {FEWEST_CLUSTERS} groups or distinct times "
            "among the tested records. Name a finer group, or raise validation.holdout."
        )
    if (outcomes == Outcome.VOID).any():
        yield "Rules on supervised bins cannot be tested without a holdout. Keep one, or choose another method."
