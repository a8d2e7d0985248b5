"""Each record counts once, however it is delivered. The inspections are simulated."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import Project

import rulemill
from rulemill.monitoring import hashing
from rulemill.store.ledger import Ledger

WEEK, WEEKS = 210, 12
START = pd.Timestamp("2024-01-01")
WITH_ID, WITHOUT_ID = {"id": "id", "day": "time"}, {"id": "ignore", "day": "time"}


def week(number, rate=0.15, seed=0):
    """Without its id, a record is like many others of its day."""
    random = np.random.default_rng([seed, number])
    return pd.DataFrame(
        {
            "id": number * WEEK + np.arange(WEEK),
            "day": START + pd.to_timedelta(7 * number + np.arange(WEEK) // 30, "D"),
            "district": random.choice(["north", "south", "east"], WEEK),
            "result": np.where(random.random(WEEK) < rate, "fail", "pass"),
        }
    )


def weeks(first, last):
    return pd.concat([week(number) for number in range(first, last)], ignore_index=True)


def measured(table):
    """With a reading, by which records differ."""
    return table.assign(heat=(table["id"] * 7919 % 10007) / 100)


def with_lab_rows(table):
    """A row for each inspection, and another for each that failed."""
    visits = table.drop(columns="result").assign(finding="visited")
    return visits, visits[table["result"] == "fail"].assign(finding="lead")


KINDS = {  # the baseline, and how the config differs
    "id": (lambda table: table, {"columns": WITH_ID}),
    "alike": (lambda table: table, {"columns": WITHOUT_ID}),
    "measured": (measured, {"columns": WITHOUT_ID}),
    "undated": (lambda table: table.drop(columns=["id", "day"]), {}),
    "numbered": (lambda table: table.drop(columns="day"), {"columns": {"id": "id"}}),
    "events": (
        lambda table: pd.concat(with_lab_rows(table)).sort_values("id", kind="stable"),
        {
            "source": {"layout": "events", "record": ["id"], "item": "finding"},
            "columns": {"day": "time"},
            "target": None,
        },
    ),
}


class Office(Project):
    """A project that has been run on its baseline."""

    @property
    def ledger(self):
        return Ledger(self.folder / ".rulemill/plant")

    def set_up(self, kind, **monitoring):
        sections = {"target": {"column": "result", "adverse": "fail"}} | KINDS[kind][1]
        self.configure(**sections, monitoring={"source": "incoming/*", "settle": 0} | monitoring)
        return self

    def check(self, table=None, name=None, **options):
        if table is not None:
            self.write(table, f"incoming/{name or f'{len([*self.folder.glob("incoming/*")])}.csv'}")
        return rulemill.monitor(self.config, track=False, **options)

    def counts(self, table=None, name=None):
        """Of the batches of a check that raises nothing."""
        result = self.check(table, name)
        assert [alert["message"] for alert in result.history("alerts")] == []
        return [batch["records"] for batch in result.history("batches") if batch["status"] == "checked"]

    def insert(self, table):
        with closing(sqlite3.connect(self.folder / "lims.db")) as database:
            table.to_sql("inspections", database, if_exists="append", index=False)


@pytest.fixture(autouse=True)
def no_report(request, monkeypatch):
    """Drawing it is a third of a check's time."""
    if "trial" not in request.node.name:
        monkeypatch.setattr("rulemill.flows.monitoring.report", lambda *_, **__: "")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """By kind, a new copy of a project whose baseline was run once."""
    originals = {}

    def copy(kind="id", **monitoring):
        if kind not in originals:
            original = originals[kind] = Office(tmp_path_factory.mktemp(kind)).set_up(kind)
            original.write(KINDS[kind][0](weeks(0, WEEKS)))
            run = rulemill.run(original.config, track=False, until="validate")
            rulemill.baseline(original.config, run.id)
        folder = shutil.copytree(originals[kind].folder, tmp_path_factory.mktemp(kind), dirs_exist_ok=True)
        return Office(folder).set_up(kind, **monitoring)

    return copy


@pytest.mark.parametrize("seed, kind", list(enumerate(["id", "alike", "measured", "events"])))
def test_one_history_gives_the_same_counts_and_alerts_however_it_comes(office, kind, seed, monkeypatch):
    monkeypatch.setattr("rulemill.monitoring.watermarks.LOOKBACK_ROWS", 400)
    random = np.random.default_rng(seed)
    new_weeks = [week(WEEKS + number, rate, seed) for number, rate in enumerate([0.15, 0.6])]
    history = pd.concat([weeks(0, WEEKS), *new_weeks], ignore_index=True)
    ends = WEEKS * WEEK + np.arange(3) * WEEK - np.append(0, random.integers(0, 30, 2))  # also within a day
    if kind == "measured":  # two records that are equal in all but what is ignored
        history.loc[ends[0] + 5] = history.loc[ends[0] + 4]

    def rows(start, end):
        return KINDS[kind][0](history[start:end])

    ways = {name: office(kind) for name in ("disjoint", "overlapping", "cumulative")}
    ways["database"] = office(kind, source={"url": "sqlite:///lims.db", "table": "inspections"})
    ways["database"].insert(rows(0, ends[0]))
    for start, end in pairwise(ends):
        ways["disjoint"].check(rows(start, end))
        ways["overlapping"].check(rows(start - random.integers(100, 700), end))
        ways["cumulative"].check(rows(0, end).sample(frac=1, random_state=random), "all.csv")
        ways["database"].insert(rows(start, end))
        ways["database"].check()

    def outcome(way):
        queries = (
            "SELECT number, records FROM batches",
            "SELECT number, subject, status, adverse FROM alerts WHERE \"check\" <> 'new rule'",
            "SELECT number, subject, records, rate FROM checks WHERE \"check\" <> 'new rule' ORDER BY 1, 2, 3, 4",
        )
        return [way.ledger.rows(query) for query in queries]

    expected = batches, alerts, _ = outcome(ways.pop("disjoint"))
    assert [batch["records"] for batch in batches] == np.diff(ends).tolist()
    assert alerts[0]["number"] == 2 and alerts[0]["adverse"]
    for name, way in ways.items():
        assert outcome(way) == expected, name


@pytest.mark.parametrize("period", [None, "week"])
def test_files_of_the_last_30_days_count_each_id_once(office, period):
    watched = office(period=period)
    history = pd.concat([weeks(0, WEEKS + 1), week(WEEKS + 1, rate=0.36), week(WEEKS + 2)])
    for number in range(WEEKS + 1, WEEKS + 4):
        result = watched.check(history[number * WEEK - 900 : number * WEEK])
    batches = result.ledger.rows("SELECT number, records FROM batches WHERE status = 'checked'")
    assert {batch["records"] for batch in batches} == {WEEK}
    [alert] = result.ledger.rows("SELECT * FROM alerts WHERE status = 'new'")
    assert alert["number"] == batches[1]["number"] and alert["subject"] == "result=fail"


@pytest.mark.parametrize("kind", ["id", "alike"])
def test_corrections_in_a_cumulative_export_raise_nothing(office, kind):
    watched, table = office(kind), weeks(0, WEEKS + 2)
    assert watched.counts(table[:-WEEK], "all.csv") == [WEEK]
    failures = table[:-WEEK].query("result == 'fail'").index[-70:]
    table.loc[failures, "district"] = table.loc[failures, "district"].map({"north": "south"}).fillna("north")
    assert watched.counts(table, "all.csv" if kind == "id" else "renamed.csv") == [WEEK]
    if kind == "id":
        ledger = watched.ledger
        assert "70 earlier records" in ledger.rows("SELECT * FROM batches")[1]["unchecked"]
        assert ledger.records()[1]["district"].to_pylist() == table["district"][-2 * WEEK : -WEEK].tolist()


def test_a_correction_replaces_a_record_that_waits_for_its_period(office):
    watched, table = office(period="week"), week(WEEKS)
    mistaken = table.assign(result="fail")
    mistaken.loc[0, "day"] = pd.Timestamp("2099-01-01")
    watched.check(mistaken)
    assert watched.counts(pd.concat([table, week(WEEKS + 1)])) == [WEEK]
    [check] = watched.ledger.rows("SELECT rate FROM checks WHERE subject = 'result=fail'")
    assert check["rate"] == pytest.approx((table["result"] == "fail").mean())


def test_undated_ids_that_only_number_the_rows_of_each_file_are_no_key(office):
    watched, table = office("numbered"), week(WEEKS).drop(columns="day")
    assert watched.counts(table.assign(id=np.arange(1, WEEK + 1))) == [WEEK]
    assert watched.counts(weeks(0, WEEKS + 1).drop(columns="day")[:-9]) == [WEEK - 9]


def test_ids_that_start_again_are_new_records_and_a_repeated_one_is_not(office):
    table = week(WEEKS).assign(id=np.arange(WEEK))
    assert office().counts(pd.concat([table, table[:9]])) == [WEEK]


@pytest.mark.parametrize("kind", ["alike", "undated"])
def test_records_that_are_alike_by_chance_all_count(office, kind):
    watched = office(kind)
    shifts = [KINDS[kind][0](week(WEEKS, seed=seed).assign(day=START + pd.Timedelta(weeks=WEEKS))) for seed in range(4)]
    assert watched.counts(shifts[0], "shift.csv") == [WEEK]
    assert watched.counts(shifts[1], "shift.csv") == [WEEK]
    assert watched.counts(shifts[2]) == [WEEK]
    assert watched.counts(pd.concat(shifts[2:])) == [WEEK]


@pytest.mark.parametrize("period", [None, "week"])
def test_lab_rows_that_come_later_join_their_inspection(office, period):
    watched = office("events", period=period)
    (visits, lab), (next_visits, next_lab) = with_lab_rows(week(WEEKS)), with_lab_rows(week(WEEKS + 1))
    assert watched.counts(visits) == []
    assert watched.counts(pd.concat([lab, next_visits])) == [WEEK]
    assert watched.counts(next_lab) == ([0] if period else [0, WEEK])
    rates = watched.ledger.rows("SELECT rate FROM checks WHERE subject LIKE '%lead' AND \"check\" = 'item'")
    assert [row["rate"] * WEEK for row in rates] == pytest.approx([len(lab), len(next_lab)][: len(rates)]) and rates


def test_lab_rows_that_never_come_are_no_improvement(office):
    watched = office("events")
    for number in (WEEKS, WEEKS + 1):
        watched.counts(with_lab_rows(week(number))[0])
    [checked] = watched.ledger.rows("SELECT * FROM batches WHERE status = 'checked'")
    assert "lead, whose rows have still not come" in checked["unchecked"]
    assert not watched.ledger.rows("SELECT * FROM checks WHERE subject LIKE '%lead'")


def test_a_change_of_type_counts_no_row_again(office):
    watched, table = office("measured"), measured(week(WEEKS))
    (watched.folder / "incoming").mkdir()
    table[:200].to_excel(watched.folder / "incoming/log.xlsx", index=False)
    assert watched.counts() == [200]
    mixed = table.astype({"heat": object})
    mixed.loc[205, "heat"] = "n/a"
    mixed.to_excel(watched.folder / "incoming/log.xlsx", index=False)
    assert [batch["records"] for batch in watched.check().history("batches")] == [10]


def test_a_decimal_column_that_gains_a_digit_counts_no_row_again(office):
    watched, table = office("measured"), measured(week(WEEKS)).round({"heat": 1})
    readings = [Decimal(str(heat)) for heat in table["heat"]]  # as a driver gives a NUMERIC column
    for frame, count in (
        (table[:-1].assign(heat=readings[:-1]), WEEK - 1),
        (table.assign(heat=[*readings[:-1], Decimal("1.25")]), 1),
    ):
        result = rulemill.monitor(watched.config, frame, track=False)
        assert [batch["records"] for batch in result.history("batches")] == [count]


def test_hashes_go_by_value_and_never_change():
    as_read = pa.table({"id": ["007", "8.0"], "x": [2, None], "name": ["North", "east"], "t": [START, START]})
    retyped = pa.table({"t": [START, START], "name": ["north", "east"], "x": [2.0, None], "id": [7, 8]})
    for rows in (as_read, retyped):
        hashes = hashing.of_rows(rows, ["id", "x", "name", "t", "absent"], codes=["id"])
        assert hashes.tolist() == [3740561243078352158, 5774740259329785499]


def test_a_faulty_row_is_set_aside_once(office):
    watched = office()
    text = week(WEEKS).to_csv(index=False) + "1,2,3,4,5\n"
    assert watched.check(text).history("batches")[0]["set_aside"] == 1
    again = watched.check(text + week(WEEKS + 1).to_csv(index=False, header=False))
    assert [(batch["records"], batch["set_aside"]) for batch in again.history("batches")] == [(WEEK, 0)]


@pytest.mark.parametrize("how, lose", [("gone", {"columns": {"result": "outcome"}}), ("blank", None)])
def test_a_vanished_target_wakes_someone_and_its_records_are_checked_once_it_is_back(office, how, lose):
    watched, table = office(), week(WEEKS, rate=0.5)
    result = watched.check(table.rename(**lose) if lose else table.assign(result=None))
    assert result.raised and f"The target result is {how}" in "\n".join(result.lines)
    assert f"the target result, which is {how}" in result.history("batches")[0]["unchecked"]
    assert "result=fail" in [alert["subject"] for alert in watched.check(table).history("alerts")]
    assert not watched.check(table[1:]).history("batches")


def test_a_missing_column_and_a_missing_folder_are_said(office):
    watched = office()
    for _ in range(2):
        [line] = watched.check().lines
        assert f"there is no folder {watched.folder / 'incoming'}" in line
    [batch] = watched.check(week(WEEKS).drop(columns="district")).history("batches")
    assert batch["unchecked"] == "what rests on district, which it lacks."


def test_a_check_with_overrides_is_a_trial(office, webhook):
    watched = office(webhook=webhook.url)
    watched.check(week(WEEKS))
    stored = {path: path.read_bytes() for path in watched.folder.glob(".rulemill/*/monitoring.[sh]*")}
    trial = watched.check(week(WEEKS + 1, rate=0.5), overrides=["monitoring.alpha=0.05"])
    assert trial.trial and trial.raised and "trial" in trial.lines[-1]
    assert trial.table("batches")["records"].tolist() == [WEEK] and "result=fail" in trial.report.read_text()
    assert len(stored) == 2 and all(path.read_bytes() == content for path, content in stored.items())
    assert not webhook.received

    real = watched.check()
    assert real.raised and not real.trial and len(webhook.received) == 1


@pytest.mark.parametrize("query", ["SELECT *, district FROM inspections", "SELECT * FROM inspections; -- all"])
def test_a_query_that_cannot_stand_in_a_subquery_goes_on_working(office, query, monkeypatch):
    monkeypatch.setattr("rulemill.monitoring.watermarks.LOOKBACK_ROWS", 100)
    watched = office(source={"url": "sqlite:///lims.db", "query": query})
    watched.insert(week(WEEKS))
    assert not watched.check().raised  # though a new column is noted
    watched.insert(week(WEEKS + 1))
    assert watched.counts() == [WEEK]
