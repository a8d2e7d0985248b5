"""Grade new records with a finished run's cleaning, bins and rules."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.grading import match_profiles
from rulemill.algorithms.mining import bits
from rulemill.algorithms.rule_list import RuleList
from rulemill.cleaning import frozen
from rulemill.cleaning.passes import clean
from rulemill.config.layout import Layout
from rulemill.config.loader import load
from rulemill.errors import ConfigError, DataError, listing
from rulemill.items.records import Records
from rulemill.items.vocabulary import GROUPS, Vocabulary
from rulemill.sources.extract import FILE, ROW, Extract, unique_names
from rulemill.store.results import Result
from rulemill.store.workspace import CONFIG
from rulemill.tasks.read import extract_of

ANSWERS = ["prediction", "probability", "rule_id", "rule", "profile", "reason", "note"]


def score(result: Result, file: Path) -> pd.DataFrame:
    """A row per record, in order. One that cannot be graded has a `reason` and no `prediction`."""
    pipeline = load(result.folder / CONFIG)
    config, layout = pipeline.config, Layout.of(pipeline.config.source)
    if not config.target or "rule_list" not in result.tables():
        raise ConfigError(f"Run {result.id} has no grader. That takes a `target`, and a run through classify.")
    rules, items = result.table("rule_list"), result.table("items")
    needed = Vocabulary(items).columns_behind(items["item"].isin(rules["antecedent"].explode()).to_numpy())
    plan = frozen.plan(config, result)
    try:
        extract = extract_of(frozen.source(config.source, file), plan, pipeline.folder)
        plan = frozen.for_columns(plan, plan.spelled(extract.names), needed, file.name)
        cleaned = clean(extract, plan, frozen.past(plan, result))
    except ConfigError as error:
        raise DataError(f"{file.name}: {'.'.join(map(str, error.key))} {error}") from None

    fills = dict(result.query('SELECT "column", value FROM fills').to_numpy())
    records = Records(cleaned.table.column, len(cleaned.table), layout, fills)
    vocabulary = Vocabulary(items[items["column"].isin({GROUPS, *cleaned.columns} - {config.target.column})])
    graded = _grade(result, records, vocabulary, rules, needed)
    for name in ("prediction", "profile"):
        graded[name] = _as_values(graded[name], config.target.column, result)
    for name in extract.traces:
        graded[name] = cleaned.table[name].take(records.first_rows).to_pandas()
    return _with_inputs(graded, pd.DataFrame(cleaned.quarantine), extract, layout, plan.spelled(extract.names))


def _grade(
    result: Result, records: Records, vocabulary: Vocabulary, rules: pd.DataFrame, needed: list[str]
) -> pd.DataFrame:
    data, number = vocabulary.encode(records), pd.Index(vocabulary.items["item"])
    conditions = [number.get_indexer(items) for items in rules["antecedent"]]
    positions = RuleList(conditions, []).first_match(data)
    texts = [" and ".join(map(vocabulary.phrase, items)) or "no other rule fits" for items in conditions]
    graded = rules.assign(prediction=rules["consequent"], rule=texts, reason="", note="", profile=None)
    graded = graded[ANSWERS].iloc[positions].reset_index(drop=True)

    profiles = result.table("profiles")
    if len(profiles) and profiles["item"].isin(number).all():
        labels, names = pd.factorize(profiles["consequent"])
        graded["profile"] = names[
            match_profiles(data, number.get_indexer(profiles["item"]), labels, profiles["confidence"].to_numpy())
        ]

    # The list has learned what a gap means only in the columns that had gaps.
    complete = set(result.query('SELECT "column" FROM columns WHERE missing = 0')["column"])
    gaps = {}
    for name in needed:
        if name != records.layout.item:
            gaps[name] = records.column(name).is_null().to_numpy()
            graded.loc[gaps[name], "note"] += f"{name} is missing. "
            if vocabulary.items["kind"][vocabulary.of_column(name)].iloc[0] == "category":
                unseen = ~gaps[name] & ~data.holding(vocabulary.of_column(name))
                graded.loc[unseen, "note"] += f"{name} has a value that the run never saw. "
    for position, items in reversed(list(enumerate(conditions))):
        columns = vocabulary.items["column"].to_numpy()[items]
        open_ = {name: gaps[name] for name in columns if name in gaps and name in complete}
        holds = (
            bits.unpack(row, len(records)) | open_.get(name, False)
            for row, name in zip(data.bitsets(items).words, columns, strict=True)
        )
        undecided = np.all([positions > position, *holds], axis=0)
        for name, gap in open_.items():
            graded.loc[undecided & gap, "reason"] = f"{name} is missing, and the answer turns on it"
    if gaps and len(gaps) == len(needed):
        graded.loc[np.all([*gaps.values()], axis=0), "reason"] = f"has no value for {listing(needed)}"
    graded.loc[graded["reason"] != "", ANSWERS[:5]] = None
    return graded.assign(note=graded["note"].str.strip())


def _as_values(items: pd.Series, target: str, result: Result) -> pd.Series:
    """From `quality=5` to the 5 that the target column would hold."""
    values = items.astype("str").str.slice(len(target) + 1)
    with result.connect() as connection:
        kind = connection.sql("FROM clean LIMIT 0").to_arrow_table().schema.field(target).type
    binned = target in set(result.table("bins")["column"])
    return (
        values if binned or pa.types.is_string(kind) else values.astype("Int64" if pa.types.is_integer(kind) else float)
    )


def _with_inputs(
    graded: pd.DataFrame, aside: pd.DataFrame, extract: Extract, layout: Layout, names: list[str]
) -> pd.DataFrame:
    """Add the rows that were set aside, and put each record's own values in front of its answer."""
    if len(aside):
        aside = aside[aside["fault"]]
        reasons = (aside["column"].fillna("").astype("str") + " " + aside["reason"]).str.strip()
        graded = pd.concat([graded, aside[extract.traces].assign(reason=reasons)])
    graded[["reason", "note"]] = graded[["reason", "note"]].replace("", None)
    shown = [own for own, name in zip(extract.names, names, strict=True) if not layout.record or name in layout.record]
    inputs = extract.table.select([*shown, *extract.traces]).to_pandas(types_mapper=pd.ArrowDtype)
    inputs.columns = [*unique_names([*ANSWERS, *shown])[len(ANSWERS) :], *extract.traces]
    inputs = inputs.drop_duplicates(extract.traces).astype({name: graded[name].dtype for name in extract.traces})
    merged = inputs.merge(graded, "right", extract.traces)
    order = [FILE, ROW] if FILE in extract.traces else [ROW]
    return merged.sort_values(order, kind="stable", ignore_index=True)
