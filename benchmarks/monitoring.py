"""Monitoring's false alarms, power and speed on simulated batches, and a replay of New York's inspections.

python -m benchmarks.monitoring [alarms] [power] [nyc] [speed]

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
from benchmarks.timing import process
from rulemill.monitoring.watch import Watch

NYC = Path(__file__).parent.parent / "config/public/nyc_watch.yaml"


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
    day = np.datetime64("2020-01-06") + 7 * week + np.sort(random.integers(7, size=records))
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


def flagged(
    seed: int, weeks: int, count: int, overdispersion: float, dated: bool, confidence: float = 0.9
) -> pd.DataFrame:
    """The checks that are flagged in some weeks of 1,000 lots. An alert that goes on counts in each of its batches."""
    random = np.random.default_rng([seed, weeks, dated])
    dropped = [] if dated else ["day"]
    baseline = pd.concat([batch(random, week, 1000, overdispersion) for week in range(weeks)]).drop(columns=dropped)
    batches = [batch(random, weeks + n, 1000, overdispersion, confidence).drop(columns=dropped) for n in range(count)]
    with TemporaryDirectory() as folder:
        result = watched(Path(folder), baseline, batches, target={"column": "grade", "adverse": "bad"})
        assert len(result.table("batches").query("status == 'checked'")) == count
        return result.query("FROM checks WHERE flagged")


def alarms() -> None:
    for weeks, overdispersion, dated in (
        (12, 0, True),
        (12, 0.3, True),
        (26, 0.15, True),
        (52, 0.6, True),
        (26, 0.3, False),
    ):
        raised = sum(flagged(seed, weeks, 50, overdispersion, dated)["number"].nunique() for seed in range(10))
        case = f"{weeks} weeks, overdispersion {overdispersion}, {'dated' if dated else 'undated'}"
        print(f"{case}: {raised} of 500 batches flag anything", flush=True)


def power() -> None:
    for weeks, dated in ((5, False), (5, True), (26, True)):
        caught = 0
        for seed in range(20):
            checks = flagged(seed, weeks, count=10, overdispersion=0, dated=dated, confidence=0.6)
            caught += checks.query("subject == 'line=A, oven=hot → grade=bad'")["number"].nunique()
        case = f"{weeks} weeks, {'dated' if dated else 'undated'}"
        print(f"{case}: 0.9 to 0.6 is flagged in {caught} of 200 batches", flush=True)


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
        print(
            alerts.query("adverse")[["batch", "subject"]].to_string(index=False),
            alerts["status"].value_counts(),
            sep="\n",
        )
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
    for part in (alarms, power, nyc, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
