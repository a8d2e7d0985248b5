"""The sites as of a day, by `p_adverse`: the model of the drivers, fitted to what is known before a visit."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.study import Study
from rulemill.analyses.drivers.probability import AdverseModel
from rulemill.analyses.drivers.scoring import AdverseScorer
from rulemill.analyses.worklist.inputs import Inputs, Visits, is_standing
from rulemill.config.analysis import Side
from rulemill.config.layout import Layout
from rulemill.config.plan import Plan
from rulemill.data.dataset import Dataset
from rulemill.data.tables import MemoryTables
from rulemill.schemas import validated
from rulemill.sources.extract import unique_names


@dataclass(frozen=True)
class Worklist:
    """`answers` and `last_adverse` have a row per site, as `visits.latest` has."""

    visits: Visits
    model: AdverseModel
    answers: pd.DataFrame
    last_adverse: np.ndarray

    @classmethod
    def fit(cls, study: Study, plan: Plan, as_of: date) -> Self:
        """It learns from the records up to the end of that day, but for each site's first, which has no past."""
        assert study.adverse
        visits = Visits.of(study.dataset, plan, np.datetime64(as_of) + np.timedelta64(1, "D"))
        inputs = Inputs.of(study, plan, visits)
        records = len(study.dataset.records)
        random = np.random.default_rng(study.settings.seed)
        earlier = _while_waiting(inputs.table[:records], inputs.days_since, random)
        given = study.adverse.given & earlier[inputs.days_since].is_valid().to_numpy()
        adverse = replace(study.adverse, cases=study.adverse.cases & given, given=given)

        features = Candidates(_as_dataset(earlier, inputs.types), Side(), binned=(), time=None).features(barred=())
        model = AdverseModel.fit(study.dataset, features, adverse, random)
        sites = _as_dataset(inputs.table[records:], inputs.types)
        scores = AdverseScorer(model, sites).score(sites.records, inputs.types)
        return cls(visits, model, scores.answers, inputs.last_adverse[records:])

    def table(self, dataset: Dataset, plan: Plan) -> pd.DataFrame:
        """A row per site, the likeliest first, with its last record and the columns that never change."""
        assert plan.group and plan.time
        barred = {plan.group, plan.time, plan.item, plan.count, *plan.targets, *plan.history}
        others = [name for name, column in dataset.columns.items() if name not in barred and column["type"] != "ignore"]
        standing = [name for name in others if is_standing(dataset, name, self.visits)]
        last = [plan.time, *plan.targets]
        labels = [plan.group, *standing, *(f"last_{name}" for name in last)]
        columns = [dataset.records.column(name, earliest=True) for name in (plan.group, *standing, *last)]
        values = [column.take(self.visits.latest) for column in columns]

        taken = ["rank", *self.answers]
        described = pa.table(values, unique_names([*taken, *labels])[len(taken) :])
        described = described.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        site = described.columns[0]
        sites = pd.concat([described[site], self.answers, described.drop(columns=site)], axis=1)
        sites = sites.sort_values(["p_adverse", site], ascending=[False, True], ignore_index=True)
        sites.insert(0, "rank", sites.index + 1)
        return sites


def _while_waiting(inputs: pa.Table, days_since: str, random: np.random.Generator) -> pa.Table:
    """The inputs on a random day before each visit, since a worklist is made without knowing when the visit comes.

    The whole gap would tell too much. A short one is often that of a re-inspection, which has other odds.
    """
    days_waited = inputs[days_since].to_numpy() * random.random(len(inputs))
    return inputs.set_column(inputs.column_names.index(days_since), days_since, pa.array(days_waited, from_pandas=True))


def _as_dataset(inputs: pa.Table, types: dict[str, str]) -> Dataset:
    """Any input may be blank, since a site may be too new to have a value."""
    columns = [{"column": name, "type": kind, "declared": True, "missing": len(inputs)} for name, kind in types.items()]
    tables = {"clean": inputs, "columns": validated("columns", columns), "items": validated("items", [])}
    return Dataset(MemoryTables(tables), Layout.table())
