"""Every analysis's answers for new records, as one frame."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulemill.analyses.gathered import scorers_of
from rulemill.cleaning import frozen
from rulemill.config.columns import SiteHistory
from rulemill.config.loader import Pipeline
from rulemill.config.pipeline import Config
from rulemill.config.source import Origin
from rulemill.data import remarks
from rulemill.data.dataset import Dataset
from rulemill.data.scores import Scores
from rulemill.errors import ConfigError
from rulemill.scoring import notes
from rulemill.scoring.batch import ScoringBatch
from rulemill.sources import frames
from rulemill.sources.extract import FILE, ROW, unique_names

_BOOLEANS = {"true": True, "false": False}


def score(run: Pipeline, dataset: Dataset, title: str, records: Any, sheet: str | None) -> pd.DataFrame:
    """A row per record of a file or a frame, in order. One that lacks an answer has a `reason`."""
    run = frozen.pipeline(run, dataset.tables)
    scorers = scorers_of(dataset)
    if not scorers:
        had_networks = "models" in dataset.tables.names
        why = "Its networks had nothing to learn." if had_networks else "That takes a `target`, `networks` or `risk`."
        raise ConfigError(f"{title} has no grader or model. {why}")
    needed = [name for scorer in scorers for name in scorer.needed]
    optional = [name for scorer in scorers for name in scorer.optional]

    def to_clean(present: list[str]) -> list[str]:
        available = [*present, *(name for name in run.config.history if _can_look_back(run.config, name, present))]
        return [*needed, *(name for name in optional if name in available)]

    is_file = isinstance(records, str | os.PathLike)
    if is_file:
        file = Path(records).absolute()
        source = frozen.source(run.config.source, Origin(path=file, sheet=(sheet,) if sheet else ()))
        batch = ScoringBatch.read(run, dataset, source, file.name, to_clean)
    else:
        source = frozen.source(run.config.source.model_copy(update={"sheet": ()}), Origin(path=Path(frames.NAME)))
        batch = ScoringBatch.read(
            run, dataset, source, "The frame", to_clean, frame=frames.read(frames.as_arrow(records))
        )

    parts = [scorer.score(batch.records, batch.cleaned.columns) for scorer in scorers]
    caveats = [*notes.on_events(batch.records, dataset), *notes.on_values(batch, dataset, needed)]
    if run.config.history.keys() & optional:
        caveats += notes.on_site_history(batch.records, dataset, run.config)
    answers = _merged(parts, caveats)
    if not is_file:
        answers = pd.DataFrame({name: _flags_as_booleans(column) for name, column in answers.items()})
    scored = _with_inputs(answers, batch)
    if isinstance(records, pd.DataFrame) and not batch.extract.is_renumbered:
        return _indexed_like(records, scored)
    return scored


def _can_look_back(config: Config, name: str, present: list[str]) -> bool:
    """Whether new records have the columns that a history column is made from."""
    history = config.history[name]
    sources = [config.time, *(history.by or [config.validation.group])]
    if not isinstance(history, SiteHistory):
        sources.append(history.of)
    return all(source in present for source in sources if source)


def _indexed_like(records: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    """Each record takes the index of its first row."""
    scored = scored.drop(columns=[str(name) for name in frames.index_columns(records)], errors="ignore")
    return scored.set_axis(records.index[scored[ROW].to_numpy() - 1])


def _flags_as_booleans(answers: pd.Series) -> pd.Series:
    """A frame's booleans are stored as text, and must come back as what they can be compared with."""
    flags = {answer: _BOOLEANS.get(str(answer).lower()) for answer in answers.dropna().unique()[:3]}
    return answers.map(flags).astype("boolean") if flags and None not in flags.values() else answers


def _merged(parts: list[Scores], caveats: list[pd.Series]) -> pd.DataFrame:
    answers = pd.concat([part.answers for part in parts], axis=1)
    outside: dict[str, np.ndarray] = {}
    for part in parts:
        outside |= {name: outside.get(name, False) | beyond for name, beyond in part.outside.items()}
    if outside:
        answers["outside_range"] = remarks.named(outside, len(answers))
    answers["reason"] = remarks.joined((reason for part in parts for reason in part.reasons), len(answers))
    answers["note"] = remarks.joined([*(note for part in parts for note in part.notes), *caveats], len(answers))
    return answers


def _with_inputs(answers: pd.DataFrame, batch: ScoringBatch) -> pd.DataFrame:
    """Add the rows that were set aside, and put each record's own values in front of its answers."""
    extract, records = batch.extract, batch.records
    taken = list(answers)
    for name in extract.traces:
        answers[name] = batch.cleaned.table[name].take(records.first_rows).to_pandas()
    aside = pd.DataFrame([row for row in batch.cleaned.quarantine if row["fault"]])
    if len(aside):
        reasons = (aside["column"].fillna("").astype("str") + " " + aside["reason"]).str.strip()
        answers = pd.concat([answers, aside[extract.traces].assign(reason=reasons)])

    keys = records.layout.record
    shown = [written for written, name in zip(extract.names, batch.names, strict=True) if not keys or name in keys]
    inputs = extract.table.select([*shown, *extract.traces]).to_pandas(types_mapper=pd.ArrowDtype)
    inputs.columns = [*unique_names([*taken, *shown])[len(taken) :], *extract.traces]
    inputs = inputs.drop_duplicates(extract.traces).astype({name: answers[name].dtype for name in extract.traces})
    merged = inputs.merge(answers, "right", extract.traces)
    return merged.sort_values([FILE, ROW] if FILE in extract.traces else [ROW], kind="stable", ignore_index=True)
