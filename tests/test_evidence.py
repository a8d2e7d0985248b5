"""Evidence that accumulates, drift in the baseline, measurements, volume and the sites' risk."""

import numpy as np
import pandas as pd
import pytest

import rulemill
from benchmarks import cusum
from benchmarks.monitoring import inspections
from rulemill.config.monitoring import Monitoring
from rulemill.monitoring import volume
from rulemill.monitoring.evidence import Evidence
from rulemill.monitoring.measurements import Measurement
from rulemill.monitoring.past import Past
from rulemill.monitoring.rate_model import RateModel
from rulemill.monitoring.site_risk import SiteRisks
from rulemill.store.ledger import Entry

NO_SEASON = np.zeros(0)


@pytest.fixture
def random():
    return np.random.default_rng(1)


class Inspectorate:
    """Thirty weeks of 210 inspections, of which 15% fail."""

    def __init__(self, project, random, baseline=None, target=None, **monitoring):
        self.project, self.random, self.week = project, random, 30
        project.configure(
            pd.concat(baseline or inspections(random, range(30))),
            columns={"day": "time", "id": "id"},
            target=target or {"column": "grade", "adverse": "bad"},
            monitoring={"source": "incoming/*.csv", "settle": 0} | monitoring,
        )

    def check(self, weeks=1, edit=lambda table: table, **kind):
        for table in inspections(self.random, range(self.week, self.week + weeks), **kind):
            self.week += 1
            self.project.write(edit(table), f"incoming/week{self.week}.csv")
        return rulemill.monitor(self.project.config, track=False)


def test_a_rise_to_a_fifth_is_caught_within_five_weeks_and_stays_open(random):
    raised = cusum.Histories(random, 500).alarms(0.2, weeks=20) == 1
    assert np.median(cusum.delays(raised)) <= 5
    assert cusum.share_open(raised) >= 0.9
    assert (raised[:, :-1] & ~raised[:, 1:]).any(axis=1).mean() < 0.05  # it is seldom declared over


@pytest.mark.parametrize("shift", [1.5, 4])
def test_the_delay_is_near_that_of_a_chart_that_knows_both_rates(random, shift):
    histories, rate = cusum.Histories(random, 500), cusum.RATE + shift * cusum.STANDARD_ERROR
    false_alarms = cusum.onsets(histories.alarms(cusum.RATE, 52))
    known = cusum.oracle_delays(random, rate, false_alarms, count=500, weeks=52)
    assert np.median(cusum.delays(histories.alarms(rate, 20) == 1)) <= 1.5 * np.median(known)


@pytest.mark.parametrize(
    ("kind", "leeway"),
    [
        ({"weeks": 8}, 1.5),
        ({"overdispersion": 0.3}, 1.5),
        ({"overdispersion": 1}, 1.5),
        ({"overdispersion": 0.4, "autocorrelation": 0.6}, 2.5),
    ],
)
def test_false_alarms_stay_near_their_part_of_alpha(random, kind, leeway):
    alarms = cusum.Histories(random, 500, **kind).alarms(cusum.RATE, 52)
    assert max(cusum.onsets(alarms, 1), cusum.onsets(alarms, -1)) < leeway * cusum.TARGET_ALPHA


def test_single_records_accumulate_too(random):
    histories = cusum.Histories(random, 25)
    histories.records = 1
    assert (histories.alarms(0.4, weeks=150)[:, -1] == 1).mean() > 0.9


@pytest.mark.parametrize("rates", [np.linspace(0.08, 0.22, 30), np.repeat([0.1, 0.2], 15)], ids=["trend", "step"])
def test_drift_in_the_baseline_does_not_widen_the_limits(random, rates):
    totals = np.full((25, 30), 1000)

    def upper_limit(model):
        usual = model.predict(NO_SEASON)
        return np.median(usual.of_batch().limit(totals[:, 0], np.full(25, 0.001), 1, nearest=usual.rate))

    drifting, steady = (RateModel.fit(random.binomial(totals, level), totals) for level in (rates, 0.15))
    assert np.median(drifting.drifts, axis=0) == pytest.approx(rates[[0, -1]], abs=0.02)
    assert not np.ptp(steady.drifts, axis=1).any()
    assert upper_limit(drifting) == pytest.approx(upper_limit(steady), abs=0.01)


def test_a_slow_drift_of_a_rare_violation_is_caught(random):
    histories = cusum.Histories(random, 100, weeks=52, rate=0.01, records=800)
    evidence, usual = Evidence.blank(100), histories.model.predict(NO_SEASON)
    totals, alphas = np.full(100, 800), np.full(100, 1e-5)  # as one among dozens of items
    for week, rate in enumerate(np.linspace(0.01, 0.026, 52)):
        verdicts = evidence.add(random.binomial(totals, rate), totals, week, usual, alphas, 1.25)
    assert (verdicts.sides == 1).mean() > 0.9


def test_a_lasting_rise_says_since_when_and_stays_open_until_it_returns(project, random):
    office = Inspectorate(project, random)
    assert office.check(2).lines[-1].endswith("nothing new.")
    rise = office.check(9, rate=0.2)
    [alert] = rise.query("FROM alerts WHERE subject = 'grade=bad'").itertuples()
    assert 2 <= alert.since_number < alert.number <= 8
    assert f"It began with {alert.since}." in alert.message

    checks = rise.query("FROM checks WHERE subject = 'grade=bad'").set_index("number")
    assert checks.index[checks["evidence"] >= checks["threshold"]][0] == alert.number
    assert checks.loc[alert.number, "rate"] < checks.loc[alert.number, "upper"]  # that week alone shows nothing
    assert (checks.loc[alert.number :, "alert_id"] == alert.alert_id).all()

    later = office.check(rate=0.2)
    [rate] = later.query("FROM checks WHERE subject = 'grade=bad'")["rate"]
    [latest] = later.query("FROM open_alerts WHERE subject = 'grade=bad'")["latest"]
    assert f"was {rate:.0%} on 210 records, against a usual 15%" in latest
    assert f"Still open since {alert.since}: {alert.alert_id}, grade=bad. At the last check: {latest}" in later.lines
    assert "nothing new" not in later.lines[0]

    back = office.check(6, rate=0.14)
    assert back.query("SELECT status, since FROM alerts").to_numpy().tolist() == [["ended", alert.since]]


def test_an_alert_that_was_stored_without_evidence_carries_on(project, random):
    office = Inspectorate(project, random)
    ledger = office.check(rate=0.35).ledger
    [episode] = ledger.get("episodes")
    del episode["latest"]
    ledger.commit(Entry({"episodes": [episode], "evidence": {}}))
    ledger.rows("UPDATE alerts SET since = NULL, since_number = NULL")

    going_on = office.check(3, rate=0.22)
    assert going_on.table("alerts").empty
    assert going_on.lines[-1].startswith(f"Still open since week31.csv: {episode['id']}")
    assert office.check(4, rate=0.13).table("alerts")["status"].tolist() == ["ended"]


def test_drift_is_noted_and_every_target_is_watched(project, random):
    def with_leaks(table, rate):
        return table.assign(leak=np.where(random.random(len(table)) < rate, "yes", "no"))

    weeks = inspections(random, range(15), rate=0.08) + inspections(random, range(15, 30), rate=0.2)
    targets = [{"column": "grade", "adverse": "bad"}, {"column": "leak", "adverse": "yes"}]
    office = Inspectorate(project, random, [with_leaks(week, 0.1) for week in weeks], targets)
    alerts = office.check(edit=lambda table: with_leaks(table, 0.3)).table("alerts")
    assert alerts[["check", "subject", "direction"]].to_numpy().tolist() == [
        ["grade", "leak=yes", "worse"],
        ["drift", "baseline", "noted"],
    ]
    assert "grade is bad went from 7.5% to 19.5%" in alerts["message"][1]


def test_measurements_and_the_number_of_records(project, random):
    def raised(**changes):
        alerts = office.check(**changes).query("FROM alerts WHERE adverse")
        return dict(zip(alerts["check"] + ": " + alerts["subject"], alerts["message"], strict=True))

    office = Inspectorate(project, random)
    spike = raised(edit=lambda table: table.assign(so2=table["so2"].mask(table.index == 5, 2500)))
    assert list(spike) == ["level: extremes of so2"] and "2,500 (I30-5)" in spike["level: extremes of so2"]
    assert "12 records, where about 210" in raised(records=12)["volume: records"]
    assert "2,000 records" in raised(records=2000)["volume: records"]
    assert list(raised(skew=0.55)) == ["level: spread of so2"]
    rulemill.baseline(project.config)
    higher = raised(edit=lambda table: table.assign(so2=table["so2"] + 3))
    assert list(higher) == ["level: so2"] and "the median of so2 is 1" in higher["level: so2"]


def test_a_numeric_target_and_hard_limits(project, random):
    office = Inspectorate(project, random, target="so2", limits={"so2": {"min": 1, "max": 40}})

    def with_values(*values):
        return lambda table: table.assign(so2=[*values, *table["so2"][len(values) :]])

    first = office.check(edit=with_values(40, 41, 0.5, 1))
    assert first.table("alerts")["message"].tolist() == [
        "so2 is beyond its limit (at least 1 and at most 40) in 2 rows: 41 (I30-1), 0.5 (I30-2)."
    ]
    listed = first.query("""SELECT record, source_row FROM outside WHERE "check" = 'limit'""")
    assert listed.to_numpy().tolist() == [["I30-1", 3], ["I30-2", 4]]
    assert office.check(edit=with_values(45)).raised  # though the first is still open
    corrected = pd.read_csv(project.folder / "incoming/week32.csv")[3:4].assign(so2=50)
    assert "50 (I31-3)" in rulemill.monitor(project.config, corrected, track=False).lines[1]

    lower = office.check(edit=lambda table: table.assign(so2=table["so2"] * 0.8)).table("alerts")
    assert lower[["check", "subject", "adverse"]].to_numpy().tolist() == [["level", "so2", True]]

    project.config.write_text(project.config.read_text().replace(" so2:", " so3:"))
    with pytest.raises(rulemill.RulemillError, match=r"so3.*not a column of numbers"):
        office.check()


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "standard_exponential", "lognormal"])
def test_a_value_is_seldom_extreme_by_chance(random, draw):
    beyond = 0
    for _ in range(200):
        values = getattr(random, draw)(size=3000)
        lower, upper = Measurement.fit(values[:1000]).fences(chance=1e-5)
        beyond += ((values < lower) | (values > upper)).sum()
    assert beyond <= 16  # twice what the chance allows for 400,000 values and two sides


def test_volume_allows_for_weekends_part_days_and_longer_batches(random):
    days = np.arange("2024-01-01", "2024-07-01", dtype="M8[D]")
    baseline = days.repeat(random.poisson(np.where(np.is_busday(days), 100, 10))).astype("M8[us]")
    calibration = type("Calibration", (), {"times": baseline, "files": np.zeros(len(baseline), int)})

    def flagged(first, *counts):
        times = (np.datetime64(first) + np.arange(len(counts)).astype("m8[D]")).repeat(counts).astype("M8[us]")
        return any(change.flagged for change in volume.check(calibration, Monitoring(), times, Past()))

    assert not flagged("2024-07-05", 2, 10, 10, 3)  # from late on Friday to early on Monday
    assert flagged("2024-07-01", 2, 10, 10, 3)
    assert not flagged("2024-07-01", *[100, 100, 100, 100, 100, 10, 10] * 3)
    assert flagged("2024-07-01", 300, 300, 300, 300, 300)


def test_a_sites_usual_ups_and_downs_raise_no_alert(random):
    means = random.uniform(0.2, 0.6, 40)

    def risks(records, rise=0):
        scores = np.tile(means + rise * (np.arange(40) == means.argmin()), records)
        scores += random.normal(0, 0.06, len(scores))
        sites = np.tile(np.arange(40), records).astype(str)
        levels = np.digitize(scores, [0.25, 0.5, 0.75])
        return SiteRisks.of(pd.DataFrame({"site": sites, "score": scores, "level": levels, "forced_level": -1}))

    def flagged(batch):
        return [change.subject for change in usual.changes(batch, list("abcd"), 0.0005, Past()) if change.flagged]

    usual = risks(4)
    assert not [site for _ in range(30) for site in flagged(risks(1))]
    assert flagged(risks(1, rise=0.5)) == [str(means.argmin())]


def test_what_went_unchecked_or_undelivered_is_said(project, random):
    result = Inspectorate(project, random).check()
    result.ledger.rows("UPDATE batches SET unchecked = 'grade is absent.'")
    insert = "INSERT INTO deliveries (channel, payload, error, refused_at, run) VALUES (?, ?, ?, ?, 'earlier')"
    result.ledger.rows(insert, "webhook", "{}", "HTTP 400", "2024-01-01")
    result.ledger.rows(insert, "block", "{}", "HTTP 503", None)
    assert "nothing new" not in result.lines[0]
    assert result.lines[1:] == [
        "  Not checked: grade is absent.",
        "Not yet delivered to the block: 1 message (HTTP 503).",
        "Refused by the webhook, and not sent again: 1 message (HTTP 400).",
    ]
