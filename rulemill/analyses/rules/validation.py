"""Testing the mined rules on the holdout, group by group, and choosing the findings among those that hold.

Where rules conclude the target, the search for causes has listed the findings already.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.lattice import Lattice
from rulemill.algorithms.mining.rules import hexadecimal
from rulemill.analyses.rules import cautions, wording
from rulemill.analyses.rules.findings import Finding, JudgedRules, list_findings
from rulemill.analyses.rules.reversals import reversing_columns
from rulemill.analyses.rules.search_space import Group, SearchSpace
from rulemill.analyses.rules.searched import with_searched_rules
from rulemill.analyses.rules.verdicts import Outcome, Sample, TestSettings, Verdicts, judge
from rulemill.config.analysis import Findings, Mining
from rulemill.data.dataset import Dataset
from rulemill.data.predicates import predicate
from rulemill.data.split import GROUPS

_VERDICTS = {Outcome.CONFIRMED: "confirmed", Outcome.REDUNDANT: "redundant"}  # any other is unconfirmed
_REASON_CODES = {
    Outcome.REDUNDANT: "simpler_rule",
    Outcome.NO_BETTER: "simpler_rule",
    Outcome.CHANCE: "chance",
    Outcome.DID_NOT_HOLD: "did_not_hold",
    Outcome.TOO_FEW: "too_few_records",
    Outcome.TOO_FEW_CLUSTERS: "too_few_clusters",
    Outcome.VOID: "fitted_bins",
}


@dataclass(frozen=True)
class ValidationSettings:
    mining: Mining
    alpha: float
    min_effect: float
    findings: Findings


@dataclass(frozen=True)
class TestedRules:
    space: SearchSpace
    mined: pa.Table  # the table `rules`, as mining left it
    judged: JudgedRules
    reversed_within: np.ndarray  # for each rule, a column or None
    findings: list[Finding] | None
    cautions: list[cautions.Caution]

    @classmethod
    def fit(cls, dataset: Dataset, settings: ValidationSettings) -> Self:
        space = SearchSpace(dataset, settings.mining)
        mined = dataset.tables.table("rules")
        data = space.vocabulary.encode(dataset.records)
        judged = _Judge(space, data, settings).all(mined)
        tested = data.select(dataset.split.tested)
        findings = None
        if "findings" not in dataset.tables.names:
            findings = list_findings(judged, tested, space.vocabulary, settings.findings)
        noted = cautions.gather(dataset, space.vocabulary, data, tested, judged.verdicts.outcome)
        confirmed = np.flatnonzero(judged.verdicts.outcome == Outcome.CONFIRMED)
        sides = judged.antecedent.take(confirmed), judged.consequent.take(confirmed)
        labelled = data.select(dataset.split.training | dataset.split.holdout)
        reversed_within = np.full(len(mined), None, object)
        barred = *dataset.split.targets, settings.mining.per
        reversed_within[confirmed] = reversing_columns(*sides, labelled, space.vocabulary, barred, dataset.cancel)
        return cls(space, mined, judged, reversed_within, findings, noted)

    def tables(self) -> dict[str, Any]:
        dataset, vocabulary = self.space.dataset, self.space.vocabulary
        rules = dict(zip(self.mined.column_names, self.mined.columns, strict=True)) | self._verdict_columns()
        if dataset.split.has_holdout:
            rules |= self._holdout_columns()
        noted = [{"kind": caution.kind, "message": wording.caution(caution, vocabulary)} for caution in self.cautions]
        if self.findings is None:
            return {"rules": with_searched_rules(rules, dataset.tables, self.space.mining.per), "cautions": noted}
        findings = [{"rank": rank} | self._row(finding) for rank, finding in enumerate(self.findings, 1)]
        return {"rules": rules, "findings": findings, "cautions": noted}

    def _row(self, finding: Finding) -> dict[str, Any]:
        dataset, vocabulary = self.space.dataset, self.space.vocabulary
        return finding.figures | {
            "sentence": wording.finding(finding, vocabulary, dataset.split, self.space.mining.per),
            "condition": predicate([vocabulary.condition(item) for item in finding.conditions], dataset),
            "consequent": ", ".join(vocabulary.names.take(finding.conclusions).to_pylist()),
        }

    def _verdict_columns(self) -> dict[str, Any]:
        verdicts = self.judged.verdicts
        codes = [_REASON_CODES.get(outcome) for outcome in Outcome]
        reasons = pa.array([code and wording.REASONS[code] for code in codes]).take(verdicts.outcome)
        return {
            "design_effect": np.where(np.isnan(verdicts.p), np.nan, verdicts.design_effect),
            "p_value": verdicts.p,
            "p_adjusted": verdicts.p_adjusted,
            "verdict": pa.array([_VERDICTS.get(outcome, "unconfirmed") for outcome in Outcome]).take(verdicts.outcome),
            "reason": pc.binary_join_element_wise(reasons, self.judged.parents, ""),
            "reason_code": pa.array(codes).take(verdicts.outcome),
            "reversed_within": pa.array(self.reversed_within, pa.string()),
        }

    def _holdout_columns(self) -> dict[str, Any]:
        judged, verdicts = self.judged, self.judged.verdicts

        def where_covered(values: np.ndarray) -> np.ndarray:
            return np.where(verdicts.covered > 0, values, np.nan)

        lower, upper = judged.interval
        return {
            "holdout_covered": verdicts.covered,
            "holdout_count": verdicts.hits,
            "holdout_confidence": where_covered(judged.confidence),
            "holdout_lower": where_covered(lower),
            "holdout_upper": where_covered(upper),
            "holdout_lift": where_covered(judged.confidence) / np.where(verdicts.cases > 0, judged.base_rate, np.nan),
        }


class _Judge:
    def __init__(self, space: SearchSpace, data: Incidence, settings: ValidationSettings) -> None:
        self._space, self._data, self._settings = space, data, settings
        self._split = space.dataset.split
        bins = space.dataset.tables.rows("bins")
        supervised = {row["column"] for row in bins if row["method"] == "supervised" and not self._split.has_holdout}
        self._fitted_to_tested = space.vocabulary.items["column"].isin(supervised).to_numpy()

    def all(self, rules: pa.Table) -> JudgedRules:
        vocabulary, groups = self._space.vocabulary, self._space.groups
        antecedent, consequent = vocabulary.sets(rules["antecedent"]), vocabulary.sets(rules["consequent"])
        group_of = pc.index_in(rules["group"], pa.array([group.name for group in groups], pa.string())).to_numpy()
        with_rules = np.unique(group_of)

        verdicts, records = Verdicts.blank(len(rules)), np.zeros(len(rules), np.int64)
        parents = [pa.array([""])]  # what a rule that lost to none looks up
        parent_of = np.zeros(len(rules), np.int64)
        for number in with_rules:
            group, members = groups[number], np.flatnonzero(group_of == number)
            lattice = self._lattice(antecedent.take(members), consequent.take(members), group)
            training, tested = self._samples(group)
            settings = self._test_settings(antecedent.take(members), consequent.take(members), lattice, len(with_rules))
            group_verdicts = judge(lattice, training, tested, settings, self._space.dataset.cancel)
            for field in fields(Verdicts):
                getattr(verdicts, field.name)[members] = getattr(group_verdicts, field.name)
            records[members] = tested.data.records
            beaten = np.isin(group_verdicts.outcome, (Outcome.REDUNDANT, Outcome.NO_BETTER))
            nodes, positions = np.unique(group_verdicts.parent[beaten], return_inverse=True)
            parent_of[members[beaten]] = sum(map(len, parents)) + positions
            parents.append(self._names(lattice, nodes, group))
        return JudgedRules(
            ids=rules["rule_id"],
            antecedent=antecedent,
            consequent=consequent,
            group=group_of,
            verdicts=verdicts,
            records=records,
            parents=pa.concat_arrays(parents).take(parent_of),
        )

    def _lattice(self, antecedent: Sets, consequent: Sets, group: Group) -> Lattice:
        """Within a group, its own item is no condition."""
        if group.item is not None:
            antecedent = antecedent.keep(antecedent.items != group.item)
        return Lattice.of(antecedent, consequent, self._space.vocabulary.hashes)

    def _samples(self, group: Group) -> tuple[Sample, Sample]:
        """The group's training records and its tested ones, which without a holdout are one object."""
        inside = True if group.item is None else self._data.holding(self._space.vocabulary.only(group.item))

        def sample(part: np.ndarray) -> Sample:
            return Sample(self._data.select(part & inside), self._split.sampling_clusters(part & inside))

        training = sample(self._split.training)
        return training, sample(self._split.holdout) if self._split.has_holdout else training

    def _test_settings(self, antecedent: Sets, consequent: Sets, lattice: Lattice, searches: int) -> TestSettings:
        split = self._split
        independent = split.has_holdout and not (split.cluster_kind == GROUPS and split.shares_clusters)
        return TestSettings(
            alpha=self._settings.alpha,
            min_effect=self._settings.min_effect,
            families=consequent.items if self._space.miner.by_class else np.zeros(len(consequent), int),
            searches=searches,
            space=None if independent else self._space.size(lattice.antecedent.lengths.max()),
            void=antecedent.holds_any(self._fitted_to_tested) | consequent.holds_any(self._fitted_to_tested),
        )

    def _names(self, lattice: Lattice, nodes: np.ndarray, group: Group) -> pa.Array:
        """Each parent rule's id, or its antecedent if the thresholds kept it out of the table."""
        vocabulary = self._space.vocabulary
        hashes = lattice.ids[nodes]
        if group.item is not None:
            hashes = hashes + vocabulary.hashes[group.item]
        items = pc.binary_join(lattice.antecedent.take(nodes).to_arrow(vocabulary.names), ", ")
        spelled_out = pc.binary_join_element_wise("{", items, "}", "")
        return pc.if_else(np.isin(nodes, lattice.given), hexadecimal(hashes), spelled_out).cast(pa.string())
