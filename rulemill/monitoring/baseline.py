"""The pinned run, and what its records say is usual. That is worked out once, and cached with the steps."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.config.monitoring import Dates
from rulemill.data.records import Records, codes
from rulemill.data.tables import Tables
from rulemill.errors import ConfigError
from rulemill.monitoring import marks, periods
from rulemill.monitoring.control import SEASONS, Reference
from rulemill.monitoring.rates import Rate, Rates, sets
from rulemill.monitoring.traits import Trait, Traits
from rulemill.sources.extract import FILE, ROW, data_columns
from rulemill.store import keys, outputs
from rulemill.text import quoted

Arrays = dict[str, np.ndarray]


class Baseline:
    def __init__(
        self, run_id: str, run: Pipeline, tables: Tables, dates: Dates, coverage: float, steps: Path, scratch: Path
    ) -> None:
        self.id, self.run, self.tables, self.dates = run_id, run, tables, dates
        self.config, self._steps, self._scratch = self.run.config, steps, scratch
        self._references: dict[str, Reference] = {}
        self.layout, self.schema = Layout.of(self.config.source), tables.table("clean", where="false").schema
        self.traits = Traits(tables, self.config)
        self._key = keys.digest(self.id, dates, coverage, keys.code_digest())
        self._stored = self._cached((), lambda: self._learn(coverage))
        self.learned: dict[str, Any] = json.loads(self._stored["learned"].item())
        self.numbers: dict[Trait, int] = {
            t if isinstance(t, str) else (t[0], t[1]): n for n, t in enumerate(self.learned["traits"])
        }
        self.data = Bitsets(self._stored["words"], len(self._stored["times"]))
        self.maker = Rates(self.traits, self.learned)
        self.rates = self.maker.all()
        self.sets = sets(self.rates, self.numbers)

    def records(self, rows: pa.Table) -> Records:
        """New rows as records. A column that they lack has no values."""

        def column(name: str) -> pa.ChunkedArray:
            if name in rows.column_names:
                return rows[name]
            return pa.chunked_array([pa.nulls(len(rows), self.schema.field(name).type)])

        fills = {name: value for name, value in self.tables.fills.items() if name in rows.column_names}
        return Records(column, len(rows), self.layout, fills, rows.column_names)

    def times(self, records: Records) -> np.ndarray:
        """NaT where a record has none."""
        if not self.config.time:
            return np.full(len(records), "NaT", "datetime64[us]")
        return records.column(self.config.time, earliest=True).to_numpy()

    def reference(self, shape: tuple[str, int, int], rates: Sequence[Rate] | None = None) -> Reference:
        """For batches of one shape: of the rates that are always watched, or of some others."""
        starts, phases = periods.cuts(self._stored["times"], self._stored["files"], *shape)

        def counts(rates: Sequence[Rate]) -> list[np.ndarray]:
            bounds = np.append(starts, self.data.records)
            return [
                bits.count_runs(self.data.words, side.starts, side.items, bounds) for side in sets(rates, self.numbers)
            ]

        def fit(rates: Sequence[Rate], prior: np.ndarray | None = None) -> Reference:
            """A rule with few records cannot show its seasons, so it starts from those of its consequent."""
            waves, rules = np.zeros((len(rates), SEASONS)), [n for n, rate in enumerate(rates) if rate.sides[0]]
            if phases is not None and rules:
                hits, totals = counts([rates[n].without_antecedent() for n in rules])
                waves[rules] = Reference.fit(hits, totals, phases).waves
            hits, totals = counts(rates)
            return Reference.fit(hits, totals, phases, prior, waves)

        if rates is not None:
            return fit(rates, self.reference(shape).weights.mean(axis=0))
        if (key := keys.digest(starts.tolist())) not in self._references:
            self._references[key] = Reference(**self._cached(key, lambda: vars(fit(self.rates))))
        return self._references[key]

    @cached_property
    def faults(self) -> Reference:
        """Of the share of rows that are set aside or have an unreadable cell, over twenty stretches of the source."""
        kept = self.tables.table("clean", ROW)[0].to_numpy()
        aside = self.tables.table("quarantine", ROW, "fault")[0].to_numpy()
        faulty = aside
        if "unreadable" in self.tables.names:
            cells = self.tables.table("unreadable", f"DISTINCT {ROW}, {FILE}", "state IS NULL")
            faulty = np.append(aside, cells[ROW].to_numpy())
        totals, edges = np.histogram(np.append(kept, aside), 20, (0, max(kept.max(), aside.max(initial=0))))
        return Reference.fit(np.histogram(faulty, edges)[0][None], totals[None])

    def holds(self, rows: pa.Table, anywhere: bool) -> np.ndarray:
        """Which of some cleaned rows are the baseline's own. Unless they may be `anywhere`, only those at the start."""
        names = [name for name in data_columns(rows) if name in self.schema.names and name not in self.config.history]
        ours = self.tables.table("clean", ", ".join(map(quoted, names)))
        if self.dates.end and self.config.time in names:
            after = datetime.combine(self.dates.end + timedelta(1), time())
            ours = ours.filter(pc.less(ours[self.config.time], after).fill_null(True))
        schema = pa.unify_schemas([ours.schema, rows.select(names).schema], promote_options="permissive")
        held = ~marks.unseen(*(marks.hashes(table.select(names).cast(schema)) for table in (rows, ours)))
        return held if anywhere else np.logical_and.accumulate(held)

    def sites(self, records: Records) -> list[str | None]:
        """What each record is of, for following its risk grade: its group, or else its key or id."""
        if group := self.config.validation.group:
            return records.column(group, earliest=True).cast(pa.string()).to_pylist()
        named = self.layout.record or self.tables.id_column
        return records.labels(self.tables.id_column).to_pylist() if named else [None] * len(records)

    def _learn(self, coverage: float) -> Arrays:
        records = self.tables.records(self.layout)
        unseen = ~self.tables.part("mined") | (not self.tables.split["holdout"])
        times, chosen = self.times(records), np.ones(len(records), bool)
        days = times.astype("datetime64[D]")
        if self.dates.start:
            chosen &= days >= np.datetime64(self.dates.start)
        if self.dates.end:
            chosen &= days <= np.datetime64(self.dates.end)
        if not chosen.any():
            raise ConfigError(f"holds none of the records of run {self.id}.", ("monitoring", "baseline"))
        learned = self.traits.learn(records, self.schema.names, chosen, unseen, coverage) | {"coverage": coverage}
        data, numbers = self.traits.of(records, self.schema.names, unseen, learned)
        order = np.flatnonzero(chosen)[np.argsort(times[chosen], kind="stable")]
        files = (
            codes(records.load(FILE).take(records.first_rows))[0]
            if FILE in self.schema.names
            else np.zeros(len(records), int)
        )
        if self.traits.target and np.isnat(times).all():
            classes = codes(records.column(self.traits.target))[0]
            if np.count_nonzero(np.diff(classes)) <= 2 * classes.max():  # sorted by class, so its order is not of time
                order, files = np.random.default_rng(0).permutation(order), 0 * files
        words = np.array([bits.pack(bits.unpack(row, len(records))[order]) for row in data.words])
        if self.traits.applied.scale:
            sites, grades = self.sites(records), self.traits.risk_grades(records).tolist()
            learned["sites"] = {
                sites[record]: grades[record] for record in order if sites[record] and grades[record] >= 0
            }
        learned |= {"traits": [*numbers], "signs": self._signs(words, numbers, len(order))}
        return {"words": words, "times": times[order], "files": files[order], "learned": np.array(json.dumps(learned))}

    def _signs(self, words: np.ndarray, numbers: dict[Trait, int], records: int) -> dict[str, int]:
        """For the items that clearly go with the adverse classes, 1; or with the best, -1."""
        vocabulary = self.traits.vocabulary
        items, leaning = words[: len(vocabulary)], np.zeros(len(vocabulary))
        held = np.bitwise_count(items).sum(axis=1, dtype=float)
        for name, sign in self.traits.polarity.items():
            cases = bits.count(words[numbers[name]])
            both = np.bitwise_count(items & words[numbers[name]]).sum(axis=1, dtype=float)
            leaning += sign * z_scores(two_by_two(both, held, cases, records))
        clear = np.flatnonzero(~vocabulary.of_column(self.traits.target) & (np.abs(leaning) > 4))
        return {vocabulary.items["item"][item]: int(np.sign(leaning[item])) for item in clear}

    def _cached(self, part: Any, compute: Callable[[], Arrays]) -> Arrays:
        if not (found := outputs.find(self._steps, "baseline", key := keys.digest(self._key, part), np.inf)):
            np.savez((folder := Path(mkdtemp(dir=self._scratch))) / "arrays.npz", allow_pickle=False, **compute())
            found = outputs.commit(self._steps, "baseline", key, folder)
        with np.load(found.folder / "arrays.npz") as arrays:
            return dict(arrays)
