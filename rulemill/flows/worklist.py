"""A worklist from a config's source. Later rows are dropped before cleaning, so that nothing is learned from them."""

import logging
from dataclasses import replace
from datetime import date, datetime, time

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.analyses.causes.study import CauseSettings, Study
from rulemill.analyses.drivers.probability import FEWEST_CASES
from rulemill.analyses.worklist.model import Worklist
from rulemill.cleaning.loading import extract_of
from rulemill.cleaning.passes import times_of
from rulemill.config.loader import Pipeline
from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError
from rulemill.flows.in_memory import run_steps
from rulemill.sources.extract import Extract
from rulemill.tasks import causes
from rulemill.tasks.order import STEPS
from rulemill.tasks.step import DATASET
from rulemill.text import plural

log = logging.getLogger("rulemill")

_NEEDS_CLASS = "must name its bad values for a worklist, as in `target: {column: result, adverse: [fail]}`."


def worklist_of(pipeline: Pipeline, as_of: date | None) -> tuple[pd.DataFrame, date]:
    """The sites, and the day: by default that of the latest record up to today."""
    _check(pipeline.config)
    # The worklist makes its own columns of the past, and its folds are periods however a run is validated.
    validation = pipeline.config.validation.model_copy(update={"by": "time", "holdout": 0})
    config = pipeline.config.model_copy(update={"site_history": False, "validation": validation})
    plan = Plan.of(config)
    extract, as_of = _up_to(extract_of(config.source, plan, pipeline.folder), plan, as_of)

    result = run_steps(replace(pipeline, config=config), extract, [step for step in STEPS if step.name in DATASET])
    with result.dataset() as dataset:
        if set_aside := sum(row["fault"] for row in dataset.tables.rows("quarantine")):
            log.warning("Set aside %s. A run's table `quarantine` says why", plural(set_aside, "row"))
        if nameless := dataset.records.column(plan.group or "", earliest=True).null_count:
            log.warning("Left out %s without a %s", plural(nameless, "record"), plan.group)
        study = Study(dataset, CauseSettings(**causes.STEP.settings(config)))
        if not study.adverse:
            raise ConfigError(_NEEDS_CLASS, ("target",))
        worklist = Worklist.fit(study, plan, as_of)
        model = worklist.model
        if model.auc is None:
            raise DataError(
                f"There is too little to learn a worklist from. Up to {as_of}, {plural(model.records, 'record')} "
                f"with an outcome followed another of the same {plan.group}, and {model.cases:,} of those were "
                f"adverse. It takes {FEWEST_CASES} adverse ones and {FEWEST_CASES} others."
            )
        log.info("Learned from %s, with a cross-validated AUC of %.2f", plural(model.records, "record"), model.auc)
        return worklist.table(dataset, plan), as_of


def _check(config: Config) -> None:
    if not config.validation.group:
        raise ConfigError("must name the column of sites for a worklist.", ("validation", "group"))
    if not config.time:
        raise ConfigError("must declare the records' date for a worklist, as in `visited: time`.", ("columns",))
    if not any(target.adverse or target.best for target in config.targets):
        raise ConfigError(_NEEDS_CLASS, ("target",))


def _up_to(extract: Extract, plan: Plan, as_of: date | None) -> tuple[Extract, date]:
    """A row without a time goes too, since it may be a later one."""
    times = times_of(extract, plan)
    first = pc.min(times).as_py()
    if first is None:
        raise DataError(f"{plan.time} has no values, so it cannot order the records.")
    as_of = as_of or _latest_day(times)
    if as_of < first.date():
        raise DataError(f"There are no records up to {as_of}. The first is of {first.date()}.")
    if times.null_count:
        log.warning("Left out %s without a readable %s", plural(times.null_count, "row"), plan.time)
    if later := pc.sum(pc.greater(times, datetime.combine(max(as_of, date.today()), time.max))).as_py():
        log.warning("Left out %s whose %s is in the future", plural(later, "row"), plan.time)
    is_known = pc.less_equal(times, datetime.combine(as_of, time.max))
    return Extract(extract.table.filter(is_known), decisions=extract.decisions), as_of


def _latest_day(times: pa.ChunkedArray) -> date:
    """A mistyped year must not move the day of the whole list."""
    past = times.filter(pc.less_equal(times, datetime.combine(date.today(), time.max)))
    return pc.max(past if len(past) else times).as_py().date()
