"""Time the steps on simulated tables, beside what an analyst would otherwise write.

python -m benchmarks.pipeline [ROWS]
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import rulemill

CONFIG = """
source: table.csv
discretize: {method: quantile, count: 4}
mining: {min_support: 0.01, min_confidence: 0.3, max_length: 4}
"""
NOTEBOOK = """
import fim, pandas as pd
from sklearn.preprocessing import KBinsDiscretizer
table = pd.read_csv("table.csv")
bins = KBinsDiscretizer(4, encode="ordinal", subsample=None).fit_transform(table).astype(int)
baskets = (bins + 4 * pd.RangeIndex(table.shape[1]).to_numpy()).tolist()
pd.DataFrame(fim.arules(baskets, supp=1, conf=30, zmin=2, zmax=4, mode="o", report="Scl")).to_csv("rules.csv")
"""


class StepTimes(logging.Handler):
    """The time of each step, from one line of progress to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = {}
        self._last = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self.seconds[record.getMessage().split()[0]], self._last = record.created - self._last, record.created


def simulate(rows: int) -> None:
    """Twenty measurements to three decimals, of which five follow a shared cause."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 20))
    values[:, :5] += random.normal(size=(rows, 1))
    table = pd.DataFrame((50 + 10 * values).round(3)).add_prefix("m")
    duckdb.from_df(table).to_csv("table.csv")
    Path("table.yaml").write_text(CONFIG)


def best(call: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def bare_read() -> None:
    Path("bare.duckdb").unlink(missing_ok=True)
    with duckdb.connect("bare.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM read_csv('table.csv'); CHECKPOINT")


def process(*arguments: str) -> str:
    """The time and peak memory of a whole Python process."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.1f} GB" if not status else "failed"


def steps(*overrides: str) -> tuple[dict[str, float], rulemill.Result]:
    """Each step's best time of three, with the libraries already loaded."""
    log, runs = logging.getLogger("rulemill"), []
    log.setLevel(logging.INFO)
    for _ in range(3):
        log.handlers = [times := StepTimes()]
        result = rulemill.run("table.yaml", track=False, refresh=True, overrides=overrides)
        runs.append(times.seconds)
    return {step: min(run[step] for run in runs) for step in runs[0] if step != "Running"}, result


def main(rows: int) -> None:
    simulate(rows)
    command = ("-m", "rulemill", "run", "table.yaml")
    print(f"{rows:,} rows x 20 columns, whole process")
    print("  pandas, scikit-learn and pyfim:", process("-c", NOTEBOOK))
    print("  rulemill run --no-track:", process(*command, "--no-track"))
    print("  the same, cached:", process(*command, "--no-track"))
    print("  on a temporary Prefect server:", process(*command, "--refresh"))
    seconds, bare = steps()[0], best(bare_read)
    print("steps:", ", ".join(f"{step} {time:.2f} s" for step, time in seconds.items()))
    reading = seconds["read"] + seconds["clean"]
    print(f"read and clean: {reading:.2f} s, {reading / bare:.1f}x a bare DuckDB read of {bare:.2f} s")
    seconds, result = steps("mining.min_confidence=0.2515")
    tested = result.query("SELECT count(*), (SELECT holdout FROM split) FROM rules").iloc[0].tolist()
    print("{:,} rules on {:,} holdout records:".format(*tested), end=" ")
    print(f"mine {seconds['mine']:.2f} s, validate {seconds['validate']:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PREFECT_HOME"] = folder
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
