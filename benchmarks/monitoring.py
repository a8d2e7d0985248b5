"""Monitoring's false alarms, power and speed on simulated batches, and a replay of New York's inspections.

python -m benchmarks.monitoring [alarms] [rise] [delays] [nyc] [speed]

`nyc` needs RULEMILL_DATA.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit, logit

import rulemill
from benchmarks import cusum
from benchmarks.timing import process
from rulemill.monitoring.control_limits import RISE
from rulemill.monitoring.watch import Watch

NYC = Path(__file__).parent.parent / "config/public/nyc_watch.yaml"
SEED = 7000  # none from here on was used to tune the method


def days_of(random: np.random.Generator, week: int, records: int) -> np.ndarray:
    return np.datetime64("2020-01-06") + (7 * week + np.sort(random.integers(7, size=records))).astype("m8[D]")


def batch(
    random: np.random.Generator, week: int, records: int, overdispersion: float = 0, confidence: float = 0.9
) -> pd.DataFrame:
    """A week of lots. A hot one of line A is bad with the given confidence, and those cover 15% of the lots.

    Each week, the log odds of every rate move with the standard deviation `overdispersion`, and the mean of every
    measurement with half of that.
    """

    def flags(rate: float | np.ndarray) -> np.ndarray:
        return random.random(records) < expit(logit(rate) + overdispersion * random.normal())

    line = np.where(flags(0.5), "A", np.where(flags(0.5), "B", "C"))
    hot = flags(0.3)
    measured = {
        f"m{n}": (random.normal(size=records) + overdispersion * random.normal() / 2).round(3) for n in range(4)
    }
    bad = np.where(hot & (line == "A"), flags(confidence), flags(np.where(measured["m0"] > 1, 0.3, 0.05)))
    day = days_of(random, week, records)
    columns = {
        "day": day,
        "line": line,
        "oven": np.where(hot, "hot", "cool"),
        "tool": random.choice(list("pqrstu"), records),
    }
    return pd.DataFrame(columns | measured | {"grade": np.where(bad, "bad", "ok")})


def watched(folder: Path, baseline: pd.DataFrame, batches: list[pd.DataFrame], **sections: object) -> rulemill.Result:
    """Check some batches against a baseline, with dates if it has them."""
    (folder / "incoming").mkdir()
    baseline.to_csv(folder / "baseline.csv", index=False)
    for number, table in enumerate(batches):
        table.to_csv(folder / f"incoming/{number:04}.csv", index=False)
    config = {"source": "baseline.csv", "columns": {"day": "time"} if "day" in baseline else {}, "target": "grade"}
    config |= {"monitoring": {"source": "incoming/*.csv", "settle": 0}} | sections
    (folder / "plant.yaml").write_text(yaml.safe_dump(config))
    return rulemill.monitor(folder / "plant.yaml", track=False)


def inspections(
    random: np.random.Generator,
    weeks: range,
    rate: float = cusum.RATE,
    records: int = cusum.RECORDS,
    overdispersion: float = 0,
    seasons: float = 0,
    skew: float = 0.3,
) -> list[pd.DataFrame]:
    """A table for each week. `so2` is log-normal about 8, with the standard deviation `skew` of its logarithm.

    The log odds of a failure follow a yearly wave of the amplitude `seasons`, and move each week with the standard
    deviation `overdispersion`. The level of `so2` does both too, by half as many of its standard deviations.
    """
    tables = []
    for week in weeks:
        failure_shift, so2_shift = seasons * np.sin(2 * np.pi * week / 52.18) + overdispersion * random.normal(size=2)
        columns = {
            "id": [f"I{week}-{number}" for number in range(records)],
            "day": days_of(random, week, records),
            "district": random.choice(list("ABCDEFGH"), records),
            "so2": (8 * np.exp(skew * (random.normal(size=records) + so2_shift / 2))).round(2),
            "grade": np.where(random.random(records) < expit(logit(rate) + failure_shift), "bad", "ok"),
        }
        tables.append(pd.DataFrame(columns))
    return tables


def replayed(baseline: list[pd.DataFrame], batches: list[pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `alerts` and `checks`, where a bad grade is adverse."""
    with TemporaryDirectory() as folder:
        result = watched(Path(folder), pd.concat(baseline), batches, target={"column": "grade", "adverse": "bad"})
        assert len(result.table("batches").query("status == 'checked'")) == len(batches)
        return result.table("alerts"), result.table("checks")


def unchanged(seed: int, weeks: int, count: int, lots: bool = False, **kind: float) -> pd.DataFrame:
    """The alerts that begin in `count` weeks like the baseline's, the notes aside."""
    random = np.random.default_rng([seed, weeks])
    if lots:
        tables = [batch(random, week, 1000, **kind) for week in range(weeks + count)]
    else:
        tables = inspections(random, range(weeks + count), **kind)
    alerts, _ = replayed(tables[:weeks], tables[weeks:])
    return alerts.query("status == 'new' and direction != 'noted'")


def alarms() -> None:
    cases = {
        "steady": {"weeks": 30},
        "overdispersion 0.3": {"weeks": 30, "overdispersion": 0.3},
        "seasons of ±0.6": {"weeks": 52, "seasons": 0.6},
        "skewed measurements": {"weeks": 30, "skew": 1.5},
        "lots with rules, 12 weeks, overdispersion 0.3": {"weeks": 12, "lots": True, "overdispersion": 0.3},
    }
    for name, case in cases.items():
        runs = [unchanged(SEED + run, count=50, **case) for run in range(6)]
        raised = sum(alerts["number"].nunique() for alerts in runs)
        woke = sum(alerts.query("adverse")["number"].nunique() for alerts in runs)
        print(f"{name}: of 300 batches, {raised} begin an alert and {woke} an adverse one", flush=True)


def rise() -> None:
    """From 15% to 20% for 20 weeks, through files and the ledger."""
    raised = np.zeros((15, 20), bool)
    for run, weeks in enumerate(raised):
        random = np.random.default_rng(SEED + run)
        _, checks = replayed(inspections(random, range(30)), inspections(random, range(30, 50), rate=0.2))
        weeks[:] = checks.query("subject == 'grade=bad'")["alert_id"].notna()
    delays = cusum.delays(raised)
    print(f"15% to 20%: median delay {np.median(delays):g} weeks, then open in {cusum.share_open(raised):.1%}")


def delays() -> None:
    """Both charts have the same share of false alarms for a rise, measured over two unchanged years."""
    random = np.random.default_rng(SEED)
    for weeks, min_effect in ((30, 1.25), (30, 1), (104, 1)):
        histories = cusum.Histories(random, 2000, weeks)
        false_alarms = cusum.onsets(histories.alarms(cusum.RATE, 104, min_effect))
        print(f"{weeks} weeks of baseline, min_effect {min_effect}: false alarms in {false_alarms:.2%} of the weeks")
        for shift in (0.5, 1, 1.5, 2, 3, 4):
            rate = cusum.RATE + shift * cusum.STANDARD_ERROR
            raised = histories.alarms(rate, 104 if shift < 1.5 else 26, min_effect) == RISE
            ours = np.median(cusum.delays(raised))
            known = np.median(cusum.oracle_delays(random, rate, false_alarms, count=2000, weeks=104))
            print(
                f"  {shift} standard errors: median {ours:g} weeks against {known:g}, {ours / known:.2f}x", flush=True
            )


def replay(folder: Path, flies: float = 1) -> pd.DataFrame:
    """NYC's alerts. In February 2014, the visits with 04N can be made some times as many."""
    rows = pd.read_csv(Path(os.environ["RULEMILL_DATA"], "nyc/violations.csv.gz"), dtype=str)
    visits = rows[rows["inspection_date"].str.startswith("2014-02")]
    has = (visits["violation_code"] == "04N").groupby([visits["camis"], visits["inspection_date"]]).transform("any")
    others = visits[~has].drop_duplicates(["camis", "inspection_date"])
    added = others.sample(round((flies - 1) * (visits["violation_code"] == "04N").sum()), random_state=0)
    pd.concat([rows, added.assign(violation_code="04N")]).to_csv(folder / "violations.csv", index=False)
    config = yaml.safe_load(NYC.read_text())
    config["source"]["path"] = "violations.csv"
    config["monitoring"]["settle"] = 0
    (folder / "nyc.yaml").write_text(yaml.safe_dump(config))
    return rulemill.monitor(folder / "nyc.yaml", track=False).table("alerts")


def nyc() -> None:
    with TemporaryDirectory() as plain, TemporaryDirectory() as injected:
        alerts = replay(Path(plain))
        for alert in alerts.query("adverse").itertuples():
            print(alert.batch, alert.message)
        print(*replay(Path(injected), 5).query("batch == '2014-02'")["message"], sep="\n")


def speed() -> None:
    """The time from opening a file of 100,000 records to its commit, as the first batch and after 1,000 others."""
    random = np.random.default_rng(0)
    times = []  # two for each batch: to receive it, and to commit it

    def table(records: int) -> pd.DataFrame:
        values = random.normal(size=(records, 20)) + random.normal(size=(records, 1))
        return pd.DataFrame(values.round(3)).add_prefix("m").assign(grade=np.digitize(values.sum(axis=1), [-15, 15]))

    def timed(method: object) -> object:
        def call(*arguments: object) -> object:
            start = time.perf_counter()
            result = method(*arguments)
            times.append(time.perf_counter() - start)
            return result

        return call

    Watch.receive = timed(Watch.receive)
    Watch.commit = timed(Watch.commit)
    with TemporaryDirectory() as name:
        folder = Path(name)
        target = {"column": "grade", "adverse": "2", "best": "0"}
        result = watched(
            folder, table(200_000), [table(100_000), table(100_000)], target=target, mining={"max_length": 3}
        )
        rules = result.query("""SELECT count(*) FROM checks WHERE "check" = 'confidence' AND number = 2""").iloc[0, 0]
        print(f"100,000 records, {rules:,} rules: {sum(times[-2:]):.2f} s")
        for number in range(1000):
            table(200).to_csv(folder / f"incoming/small{number}.csv", index=False)
        table(100_000).to_csv(folder / "incoming/last.csv", index=False)
        rulemill.monitor(folder / "plant.yaml", track=False)
        print(
            f"  after 1,000 more batches: {sum(times[-2:]):.2f} s; a batch of 200: {sum(times[-2002:-2]) / 1000:.2f} s"
        )
        command = "-m", "rulemill", "monitor", str(folder / "plant.yaml"), "--no-track"
        print("  whole process with nothing new:", process(*command, runs=3))
        table(100_000).to_csv(folder / "incoming/more.csv", index=False)
        print("  whole process with 100,000 records:", process(*command))


if __name__ == "__main__":
    for part in (alarms, rise, delays, nyc, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
