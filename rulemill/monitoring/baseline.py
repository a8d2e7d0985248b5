"""The pinned run, and what its records say is usual. That is worked out once, and cached with the steps."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining import bits
from rulemill.cleaning import frozen
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.config.monitoring import Dates
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.errors import ConfigError
from rulemill.monitoring import periods
from rulemill.monitoring.calibration import Arrays, Calibration
from rulemill.monitoring.catalogue import RateCatalogue
from rulemill.monitoring.periods import BatchShape, Periods
from rulemill.monitoring.rate_model import SEASONS, RateModel
from rulemill.monitoring.rates import Rate, RateSets
from rulemill.monitoring.watchlist import Watchlist, confirmed_rules
from rulemill.sources.extract import FILE, ROW
from rulemill.store import keys, outputs
from rulemill.store.tables import StoredTables

FAULT_PERIODS = 20  # a row that is set aside has no time, so these are equal stretches of the source


class Baseline:
    def __init__(
        self,
        run_id: str,
        run: Pipeline,
        tables: StoredTables,
        dates: Dates,
        coverage: float,
        steps: Path,
        scratch: Path,
    ) -> None:
        """Only the records within `dates` set the usual rates. `steps` is the folder of the workspace's cache."""
        self.id = run_id
        self.run = frozen.pipeline(run, tables)
        self.config = self.run.config
        self.tables = tables
        self.dates = dates
        self.layout = Layout.of(self.config.source)
        self.dataset = Dataset(tables, self.layout)
        self.schema = self.dataset.schema
        self._steps = steps
        self._scratch = scratch
        self._cache_key = keys.digest(run_id, dates, coverage, keys.code_digest())
        self._models: dict[str, RateModel] = {}

        self.watchlist = Watchlist(self.dataset, self.config, confirmed_rules(tables))
        self.calibration = Calibration.from_arrays(self._cached((), lambda: self._calibrate(coverage).to_arrays()))
        self.indicator_numbers = {name: number for number, name in enumerate(self.calibration.indicators)}
        self.catalogue = RateCatalogue(self.watchlist, self.calibration)
        self.rates = self.catalogue.standing_rates()
        self.rate_sets = RateSets.of(self.rates, self.indicator_numbers)

    def records(self, rows: pa.Table) -> Records:
        """New rows as records. A column that they lack has no values."""

        def column(name: str) -> pa.ChunkedArray:
            if name in rows.column_names:
                return rows[name]
            return pa.chunked_array([pa.nulls(len(rows), self.schema.field(name).type)])

        fills = {name: value for name, value in self.dataset.fills.items() if name in rows.column_names}
        return Records(column, len(rows), self.layout, fills, rows.column_names)

    def times(self, records: Records) -> np.ndarray:
        """NaT where a record has none."""
        if not self.config.time:
            return np.full(len(records), "NaT", "datetime64[us]")
        return records.column(self.config.time, earliest=True).to_numpy()

    def sample(self, most: int) -> pa.Table:
        """The rows of the records that set the usual rates, or of so many of those, drawn at random."""
        chosen = np.flatnonzero(self._within_dates())
        drawn = np.random.default_rng(self.config.seed).permutation(chosen)[:most]
        return self.tables.table("clean").filter(np.isin(self.dataset.records.of_row, drawn))

    def model(self, shape: BatchShape) -> RateModel:
        """Of the standing rates, for batches of one shape."""
        cut = self._cut(shape)
        key = keys.digest(cut.first_records.tolist())
        if key not in self._models:
            self._models[key] = RateModel(**self._cached(key, lambda: vars(self._fit(self.rates, cut))))
        return self._models[key]

    def model_of(self, rates: Sequence[Rate], shape: BatchShape) -> RateModel:
        """Of some other rates. Their prior on the overdispersion is what the standing rates showed."""
        prior = self.model(shape).weights.mean(axis=0)
        return self._fit(rates, self._cut(shape), prior)

    @cached_property
    def fault_model(self) -> RateModel:
        """Of the share of rows that are set aside or have an unreadable cell."""
        kept = self.tables.column("clean", ROW).to_numpy()
        quarantine = self.tables.table("quarantine", [ROW, "fault"])
        set_aside = quarantine.filter(quarantine["fault"])[ROW].to_numpy()
        faulty = set_aside
        if "unreadable" in self.tables.names:
            cells = self.tables.table("unreadable", [ROW, FILE, "state"])
            rows = cells.filter(cells["state"].is_null()).group_by([ROW, FILE]).aggregate([])
            faulty = np.append(set_aside, rows[ROW].to_numpy())
        every_row = np.append(kept, set_aside)
        totals, edges = np.histogram(every_row, bins=FAULT_PERIODS, range=(0, every_row.max()))
        hits, _ = np.histogram(faulty, edges)
        return RateModel.fit(hits[None], totals[None])

    def _calibrate(self, coverage: float) -> Calibration:
        records = self.dataset.records
        # Without a holdout, the models can only be judged on their training records.
        split = self.dataset.split
        unseen = ~split.training if split.has_holdout else np.ones(len(records), bool)
        return Calibration.fit(self.watchlist, records, self.times(records), self._within_dates(), unseen, coverage)

    def _within_dates(self) -> np.ndarray:
        records = self.dataset.records
        days = self.times(records).astype("datetime64[D]")
        chosen = np.ones(len(records), bool)
        if self.dates.start:
            chosen &= days >= np.datetime64(self.dates.start)
        if self.dates.end:
            chosen &= days <= np.datetime64(self.dates.end)
        if not chosen.any():
            raise ConfigError(f"holds none of the records of run {self.id}.", ("monitoring", "baseline"))
        return chosen

    def _cut(self, shape: BatchShape) -> Periods:
        return periods.cut_baseline(self.calibration.times, self.calibration.files, shape)

    def _fit(self, rates: Sequence[Rate], cut: Periods, prior: np.ndarray | None = None) -> RateModel:
        """A rule has too few records to show its seasonality, and a holdout too few months, so they borrow it."""
        seasonality = np.zeros((len(rates), SEASONS))
        lenders = {position: wider for position, rate in enumerate(rates) if (wider := rate.in_more_records())}
        if cut.phases is not None and lenders:
            hits, totals = self._count(list(lenders.values()), cut)
            seasonality[list(lenders)] = RateModel.fit(hits, totals, cut.phases).seasonality
        hits, totals = self._count(rates, cut)
        return RateModel.fit(hits, totals, cut.phases, prior, prior_seasonality=seasonality)

    def _count(self, rates: Sequence[Rate], cut: Periods) -> tuple[np.ndarray, np.ndarray]:
        """Each rate's hits and records in each period."""
        bitsets = self.calibration.bitsets
        bounds = np.append(cut.first_records, bitsets.records)
        sets = RateSets.of(rates, self.indicator_numbers)
        hits = bits.count_runs(bitsets.words, sets.hits.starts, sets.hits.items, bounds)
        totals = bits.count_runs(bitsets.words, sets.totals.starts, sets.totals.items, bounds)
        return hits, totals

    def _cached(self, part: Any, compute: Callable[[], Arrays]) -> Arrays:
        key = keys.digest(self._cache_key, part)
        output = outputs.find(self._steps, "baseline", key, np.inf)
        if not output:
            folder = Path(mkdtemp(dir=self._scratch))
            np.savez(folder / "arrays.npz", allow_pickle=False, **compute())
            output = outputs.commit(self._steps, "baseline", key, folder)
        with np.load(output.folder / "arrays.npz") as arrays:
            return dict(arrays)
