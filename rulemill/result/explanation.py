"""What `explain` gives."""

import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import plotly.graph_objects as go

from rulemill import sql
from rulemill.analyses.causes import sentences
from rulemill.analyses.causes.breakdown import Breakdown, Context
from rulemill.analyses.causes.evidence import Evidence
from rulemill.analyses.causes.evidence_charts import evidence_charts
from rulemill.analyses.causes.evidence_tables import rules_of
from rulemill.analyses.causes.study import CauseSettings, Study
from rulemill.config.pipeline import Config
from rulemill.data.conditions import of_row
from rulemill.data.dataset import Dataset
from rulemill.errors import ConfigError
from rulemill.report.charts import Chart
from rulemill.report.page import explanation_for_notebook
from rulemill.tasks import causes
from rulemill.text import fold, percent, plural

_POSITION = '"(position)"'
_SHARES = ("rate", "inside")


@dataclass(frozen=True, repr=False)
class Explanation:
    sentence: str
    condition: str
    within: pd.DataFrame
    along: pd.DataFrame
    stand_ins: pd.DataFrame
    rows: pa.Table  # of `clean`
    pictures: list[Chart]

    @classmethod
    def of(cls, finding: int | str, config: Config, dataset: Dataset, connection: sql.Connection) -> Self:
        """`finding` is a rank, or a SQL condition."""
        evidence: Breakdown
        if isinstance(finding, str) and not finding.strip().isdecimal():
            condition = finding.strip()
            evidence = Evidence.of_hunch(_study(config, dataset), condition, *_selected(condition, dataset, connection))
            sentence = sentences.hunch(evidence)
        else:
            row = _finding(int(finding) if isinstance(finding, str) else operator.index(finding), dataset)
            condition, sentence = row["condition"], row["sentence"]
            evidence = _evidence(row, config, dataset)
        rates = evidence.rows()
        along = pd.DataFrame([rate for rate in rates if rate["view"] == "along"])
        stand_ins = pd.DataFrame(evidence.stand_ins() if isinstance(evidence, Evidence) else [])
        return cls(
            sentence=sentence,
            condition=condition,
            within=pd.DataFrame(_checks(evidence), columns=["condition", "within", "overall", "there", "verdict"]),
            along=along.drop(columns=["view", "part", "start"], errors="ignore"),
            stand_ins=stand_ins.drop(columns="words", errors="ignore"),
            rows=_rows(condition, connection).drop_columns(_POSITION.strip('"')),
            pictures=evidence_charts(rates, evidence.conclusion),
        )

    def charts(self) -> dict[str, go.Figure]:
        """By name, as Plotly figures."""
        return {chart.name: chart.figure() for chart in self.pictures}

    @property
    def records(self) -> pd.DataFrame:
        """The rows of `clean` that meet the condition."""
        return self.rows.to_pandas()

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Those that have rows, under their headings and with their figures as text."""
        differences = self.within[["overall", "there"]].map(
            lambda value: "" if pd.isna(value) else f"{100 * value:+.1f}"
        )
        titled = {
            "The difference in points, overall and within other columns": self.within.assign(**differences),
            "Along each condition, where the others hold": self.along,
            "Conditions that could stand in": self.stand_ins,
        }
        for heading, table in titled.items():
            if len(table):
                shares = {name: table[name].map(percent) for name in _SHARES if name in table}
                yield heading, table.assign(**shares).round(2 if "agreement" in table else 10)

    @property
    def selection(self) -> str:
        return f"It selects {plural(len(self.rows), 'row')} of clean: {self.condition}"

    def __repr__(self) -> str:
        tables = (f"{heading}\n{table.to_string(index=False)}" for heading, table in self.tables())
        return "\n\n".join([self.sentence, *tables, self.selection])

    def _repr_html_(self) -> str:
        return explanation_for_notebook(self)


def _study(config: Config, dataset: Dataset) -> Study:
    if "conditions" not in dataset.tables.names:
        raise ConfigError("explain needs a run that searched for causes. Give the config a `target`, and run it.")
    return Study(dataset, CauseSettings(**causes.STEP.settings(config)))


def _evidence(finding: dict[str, Any], config: Config, dataset: Dataset) -> Breakdown:
    """Without a search for causes, a finding is a mined rule."""
    if finding["condition"] is None:  # in the results of 0.1.0
        raise ConfigError("This run is from before explain. Run the config again.")
    if rows := [row for row in dataset.tables.rows("conditions") if row["rank"] == finding["rank"]]:
        conditions = [of_row(row) for row in rows if row["side"] == "antecedent"]
        [conclusion] = [row["item"] for row in rows if row["side"] == "consequent"]
        return Evidence.of_finding(_study(config, dataset), conditions, conclusion)
    [rule] = rules_of(dataset, [finding["rule_id"]])
    return Breakdown.of_rule(Context.without_a_target(dataset), rule)


def _finding(rank: int, dataset: Dataset) -> dict[str, Any]:
    findings = {finding["rank"]: finding for finding in dataset.tables.rows("findings")}
    if rank not in findings:
        raise ConfigError(f"There is no finding {rank}: the run has {plural(len(findings), 'finding')}.")
    return findings[rank]


def _rows(condition: str, connection: sql.Connection) -> pa.Table:
    """A line break ends any comment in the condition."""
    numbered = f"(SELECT *, row_number() OVER () - 1 AS {_POSITION} FROM clean) AS clean"
    return sql.select(connection, f"FROM {numbered} WHERE ({condition}\n) ORDER BY {_POSITION}", ())


def _selected(condition: str, dataset: Dataset, connection: sql.Connection) -> tuple[np.ndarray, list[str]]:
    """The records with a row that meets a condition of the user's, and the columns that it names."""
    query = f"SELECT ({condition}\n) FROM clean"
    if sql.select(connection, f"{query} LIMIT 0", ()).schema.types != [pa.bool_()]:
        raise ConfigError(f'{condition} is neither a finding\'s rank nor a condition, such as "pressure > 60".')
    holds = np.zeros(len(dataset.records), bool)
    holds[dataset.records.of_row[_rows(condition, connection).columns[-1].to_numpy()]] = True
    if not holds.any() or holds.all():
        raise ConfigError(
            f"{'Every' if holds.any() else 'No'} record meets {condition}, so there is nothing to compare."
        )

    named: list[str] = []

    def note_columns(node: dict) -> dict:
        named.extend(map(fold, node.get("column_names", [])[-1:]))
        return node

    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    json.loads(tree, object_hook=note_columns)
    return holds, [name for name in dataset.columns if fold(name) in named]


def _checks(evidence: Breakdown) -> Iterator[tuple]:
    """A difference is of rates, or for a numeric target, of mean percentiles."""
    sign = evidence.outcome.sign
    for part, check in evidence.checks:
        within = check.strata.column or "stretches of the file"
        yield part.words, within, sign * check.overall, sign * check.within, check.verdict or "stands"
