"""The cause search on simulated tables: how well it recovers planted causes, and how often noise gives a finding.

python -m benchmarks.causes recovery [KIND...] [--first-seed 100] [--seeds 5] [--no-peers]
python -m benchmarks.causes noise [KIND...] [--first-seed 100] [--seeds 200]

Recovery is the Jaccard index, on fresh records, between a true region and the finding nearest to it, averaged over a
table's regions. A finding that is no region's nearest is surplus, and so is any that points the other way.
"""

import argparse
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import rulemill
from benchmarks import peers
from benchmarks.planted import BASIC_KINDS, KINDS, NOISES, Truth, covers, evaluate, planted, pure_noise, seeded
from rulemill.flows import in_memory
from rulemill.result.base import BaseResult
from rulemill.tasks.step import DATASET

SIZES = [5000, 500]
FRESH_RECORDS = 50_000


def search(frame: pd.DataFrame, **config: Any) -> BaseResult:
    """`analyse`, without the steps that the findings and the operating window do not depend on."""
    steps = [step for step in in_memory.STEPS if step.name in (*DATASET, "causes", "window")]
    with patch.object(in_memory, "STEPS", steps):
        return rulemill.analyse(frame, **config)


def findings_of(frame: pd.DataFrame, **config: Any) -> pd.DataFrame:
    return search(frame, **config).table("findings")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def match(conditions: Iterable[str], listed: int, truth: Truth, fresh: pd.DataFrame) -> dict[str, float]:
    """Of the `listed` findings, `conditions` are those that point the planted way."""
    covered = [covers(condition, fresh) for condition in conditions]
    recoveries = []
    nearest = set()
    for region in truth.regions:
        inside = covers(region, fresh)
        jaccard = [(inside & records).sum() / (inside | records).sum() for records in covered]
        recoveries.append(max(jaccard, default=0))
        if any(jaccard):
            nearest.add(np.argmax(jaccard))
    return {"recovery": np.mean(recoveries), "surplus": listed > len(nearest)}


def intervals(findings: pd.DataFrame, truth: Truth, fresh: pd.DataFrame) -> dict[str, int]:
    """How many findings give an interval for a rate, and how many of those hold the true rate."""
    if truth.numeric:
        return {"intervals": 0, "held": 0}
    bad = evaluate(f"({truth.mean})::DOUBLE", fresh)
    probability = {"y=bad": bad, "y=ok": 1 - bad}
    held = 0
    for finding in findings.itertuples():
        rate = probability[finding.consequent][covers(finding.condition, fresh)].mean()
        held += finding.lower <= rate <= finding.upper
    return {"intervals": len(findings), "held": held}


def recovery_scores(kinds: list[str], records: int, seeds: range, peer_names: list[str]) -> pd.DataFrame:
    """A row for each table and method."""
    cases = {(kind, seed): planted(kind, records, seed) for kind in kinds for seed in seeds}
    tables = [table for table, _ in cases.values()]
    answers = {peer: dict(zip(cases, peers.answers(peer, tables), strict=True)) for peer in peer_names}
    scores = []
    for (kind, seed), (table, truth) in cases.items():
        fresh = truth.draw(seeded(f"fresh {kind}", seed), FRESH_RECORDS)
        findings = findings_of(table, target="y")
        planted_way = findings["effect"] < 0 if truth.numeric else findings["consequent"] == "y=bad"
        score = match(findings.loc[planted_way, "condition"], len(findings), truth, fresh)
        scores.append({"kind": kind, "method": "rulemill"} | score | intervals(findings, truth, fresh))
        for peer in peer_names:
            conditions = answers[peer][kind, seed].conditions
            scores.append({"kind": kind, "method": peer} | match(conditions, len(conditions), truth, fresh))
    return pd.DataFrame(scores)


def recovery(kinds: list[str], seeds: range, peer_names: list[str]) -> None:
    methods = ["rulemill", *peer_names]

    def print_means(label: str, scores: pd.DataFrame, column: str = "recovery", style: str = ".2f") -> None:
        means = scores.groupby("method")[column].mean()
        print_row(label, *(format(means[method], style) for method in methods))

    for records in SIZES:
        scores = recovery_scores(kinds, records, seeds, peer_names)
        print_header(f"planted cause, {records:,} simulated records", *methods)
        for kind in kinds:
            print_means(kind, scores[scores["kind"] == kind])
        if BASIC_KINDS.keys() <= set(kinds):
            print_means(f"**mean of the first {len(BASIC_KINDS)}**", scores[scores["kind"].isin(BASIC_KINDS)])
        print_means(f"**mean of all {len(kinds)}**", scores)
        print_means("tables with a surplus finding", scores, "surplus", ".0%")
        held, given = scores[["held", "intervals"]].sum().astype(int)
        if given:
            print(f"\nOf rulemill's {given} intervals, {held} hold the true rate ({held / given:.0%}).")


def noise(kinds: list[str], seeds: range) -> None:
    print_header("simulated noise", "tables with a finding", "share")
    for kind in kinds:
        with_finding = 0
        for seed in seeds:
            table, config = pure_noise(kind, seed)
            with_finding += not findings_of(table, target="y", **config).empty
        print_row(kind, f"{with_finding} of {len(seeds)}", f"{with_finding / len(seeds):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, kinds, seeds in [("recovery", KINDS, 5), ("noise", NOISES, 200)]:
        command = commands.add_parser(name)
        command.add_argument("kinds", nargs="*", default=list(kinds), help=f"any of: {', '.join(kinds)}")
        command.add_argument("--first-seed", type=int, default=100)
        command.add_argument("--seeds", type=int, default=seeds, help="how many tables of each kind")
    commands.choices["recovery"].add_argument("--no-peers", action="store_true", help="measure rulemill alone")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.command == "noise":
        noise(options.kinds, seeds)
    else:
        recovery(options.kinds, seeds, [] if options.no_peers else peers.PEERS)


if __name__ == "__main__":
    main()
