"""What the top of a past day's worklist would have caught, judged by each site's next record with an outcome."""

import math
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from rulemill.analyses.causes.study import Study
from rulemill.analyses.worklist.model import Worklist
from rulemill.config.plan import Plan

EARLIER_SHARE = 0.7  # of the records with an outcome, up to the day of the worklist
TOP_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1)  # of the sites


def backtest(study: Study, plan: Plan) -> list[dict[str, Any]]:
    """The rows of `worklist_backtest`. There are none if no site has records on both sides of the day."""
    assert study.adverse
    if not (as_of := _day(study, plan)):
        return []
    worklist = Worklist.fit(study, plan, as_of)
    visits = worklist.visits
    records = pd.DataFrame({"site": visits.sites, "time": visits.times, "is_case": study.adverse.cases})
    later = records[study.adverse.given & (visits.times >= visits.start)].sort_values("time", kind="stable")
    sites = pd.DataFrame(
        {
            "site": visits.sites[visits.latest],
            "p_adverse": worklist.answers["p_adverse"],
            "last_adverse": worklist.last_adverse,
        }
    ).merge(later.drop_duplicates("site"), on="site")
    if sites.empty or worklist.model.auc is None:
        return []

    cases = sites["is_case"].to_numpy()
    tops = np.unique([math.ceil(share * len(sites)) for share in TOP_SHARES])
    caught = _caught(sites["p_adverse"], cases)
    by_last_outcome = _caught(sites["last_adverse"].fillna(0.5), cases)  # none yet ranks between the two
    predicted = np.cumsum(np.sort(sites["p_adverse"])[::-1])
    return [
        {
            "as_of": as_of,
            "sites": len(sites),
            "cases": cases.sum(),
            "top": top,
            "caught": caught[top - 1],
            "predicted": predicted[top - 1],
            "by_last_outcome": by_last_outcome[top - 1],
            "by_chance": top * cases.sum() / len(sites),
        }
        for top in tops
    ]


def _day(study: Study, plan: Plan) -> date | None:
    assert study.adverse and plan.time
    times = study.dataset.records.column(plan.time, earliest=True).filter(study.adverse.given).drop_null().sort()
    return times[int(EARLIER_SHARE * len(times))].as_py().date() if len(times) else None


def _caught(priorities: pd.Series, cases: np.ndarray) -> np.ndarray:
    """The cases among the first site, the first two, and so on. Tied sites share theirs, as if drawn by lot."""
    ties = pd.Series(cases).groupby(-priorities).agg(["size", "sum"]).cumsum()
    return np.interp(np.arange(1, len(cases) + 1), [0, *ties["size"]], [0, *ties["sum"]])
