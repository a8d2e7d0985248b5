"""Whole runs on simulated tables: beside what an analyst would otherwise write, step by step, and under Prefect.

python -m benchmarks.pipeline [scripts] [steps] [scale] [overheads] [results]

`results` needs the extra `dev`, and Chromium.
"""

import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import httpx
import numpy as np
import pandas as pd
import psutil

import rulemill
from benchmarks.timing import best, process

AUTH = "rulemill", secrets.token_hex(16)
RUN = "-m", "rulemill", "run", "table.yaml"
PEERS = "discretize: {method: quantile, count: 4}\nmining: {min_support: 0.01, min_confidence: 0.3, max_length: 4}"
SCRIPT = """
import pandas as pd
from sklearn.preprocessing import KBinsDiscretizer
table = pd.read_csv("table.csv")
bins = KBinsDiscretizer(4, encode="ordinal").fit_transform(table).astype(int) + 4 * pd.RangeIndex(20).to_numpy()
"""
MINERS = {
    "pyfim": """import fim
rules = pd.DataFrame(fim.apriori(bins.tolist(), "r", supp=1, conf=30, zmin=2, zmax=4, mode="o", report="Scl"))""",
    "mlxtend": """from mlxtend.frequent_patterns import apriori, association_rules
itemsets = apriori(pd.get_dummies(pd.DataFrame(bins).astype("category")), 0.01, max_len=4, low_memory=True)
rules = association_rules(itemsets, min_threshold=0.3)""",
}
TRIVIAL = "from prefect import flow, task\nflow(lambda: task(lambda: 1, name='t')(), name='trivial')()"


def simulate(rows: int, columns: int = 20, settings: str = PEERS, graded: bool = False) -> None:
    """Measurements to three decimals, of which five follow a shared cause. So does the grade, if there is one."""
    random = np.random.default_rng(0)
    with Path("table.csv").open("wb") as file:
        for start in range(0, rows, 10**7 // columns):
            size = min(rows - start, 10**7 // columns)
            values, cause = random.normal(size=(size, columns)), random.normal(size=size)
            values[:, :5] += cause[:, None]
            table = pd.DataFrame((50 + 10 * values).round(3)).add_prefix("m")
            table = table.assign(grade=np.where(cause > 1.3, "bad", "ok")) if graded else table
            duckdb.from_df(table).to_csv("part.csv", header=not start)
            file.write(Path("part.csv").read_bytes())
    Path("table.yaml").write_text(f"source: table.csv\n{settings}")


def simulate_baskets(rows: int) -> None:
    """About ten of 20,000 items each, whose popularity falls with their rank."""
    random, ranks = np.random.default_rng(0), np.arange(20, 20_020)
    items = pd.DataFrame(random.choice(ranks, (rows, 10), p=1 / ranks / (1 / ranks).sum()))
    items[1] = items[1].where(random.random(rows) < 0.7, items[0] + 1)
    items.to_csv("table.csv", index=False, header=False)
    Path("table.yaml").write_text("source: {path: table.csv, layout: baskets}")


class StepTimes(logging.Handler):
    """The time of each step, from one line of progress to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = {}
        self._last = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self.seconds[record.getMessage().split()[0]], self._last = record.created - self._last, record.created


def step_times(*overrides: str, runs: int = 3) -> tuple[dict[str, float], rulemill.Result]:
    """Each step's best time, through Python."""
    log, found = logging.getLogger("rulemill"), []
    log.setLevel(logging.INFO)
    for _ in range(runs):
        log.handlers = [times := StepTimes()]
        result = rulemill.run("table.yaml", track=False, refresh=True, overrides=overrides)
        found.append(times.seconds)
    return {step: min(run[step] for run in found) for step in found[0] if step != "Running"}, result


@contextmanager
def served() -> Iterator[tuple[str, psutil.Process]]:
    os.environ["PREFECT_API_AUTH_STRING"] = ":".join(AUTH)
    command = [sys.executable, "-m", "rulemill", "serve", "table.yaml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield next(line for line in server.stdout if "UI:" in line).split()[-1] + "/api", psutil.Process(server.pid)
        finally:
            server.terminate()


def triggered(api: str, server: psutil.Process) -> str:
    """From the trigger to the end of a served run, with the peak memory of the largest process."""
    with httpx.Client(base_url=api, auth=AUTH) as client:
        deployment = client.get("/deployments/name/rulemill/table").json()["id"]
        start, peak = time.perf_counter(), 0
        run = client.post(f"/deployments/{deployment}/create_flow_run", json={"parameters": {"refresh": True}}).json()
        while not (state := client.get(f"/flow_runs/{run['id']}").json())["end_time"]:
            peak = max(peak, *(child.memory_info().rss for child in server.children()))
            time.sleep(0.2)
    assert state["state_name"] == "Completed"
    return f"{time.perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB"


def scripts() -> None:
    for rows, miner in ((1_000_000, "pyfim"), (200_000, "mlxtend")):
        simulate(rows)
        ours = process(*RUN, "--no-track", "--refresh", runs=3)
        theirs = process("-c", f"{SCRIPT}{MINERS[miner]}\nrules.to_html('rules.html')")
        print(f"{rows:,} x 20: {ours}; with {miner}: {theirs}; {theirs.seconds / ours.seconds:.1f}x", flush=True)


def steps() -> None:
    def bare_read() -> None:
        Path("bare.duckdb").unlink(missing_ok=True)
        with duckdb.connect("bare.duckdb") as connection:
            connection.execute("CREATE TABLE t AS FROM read_csv('table.csv'); CHECKPOINT")

    simulate(1_000_000)
    (seconds, result), bare = step_times("mining.min_confidence=0.249"), best(bare_read)
    reading = seconds["read"] + seconds["clean"]
    print(f"read and clean: {reading:.2f} s, {reading / bare:.1f}x a bare DuckDB read of {bare:.2f} s")
    rules, holdout = result.query("SELECT count(*), (SELECT holdout FROM split) FROM rules").iloc[0]
    print(f"{rules:,} rules, {holdout:,} held out: mine {seconds['mine']:.2f} s, validate {seconds['validate']:.2f} s")


def scale() -> None:
    """At default settings, with a target unless they are baskets."""
    cases = {
        f"{rows:,} x {columns}": (rows, columns)
        for rows, columns in ((10**4, 20), (10**6, 20), (10**7, 20), (10**4, 500))
    }
    simulate(100)
    with served() as server:
        for name, size in (cases | {"1,000,000 baskets": None}).items():
            simulate(*size, "target: grade", graded=True) if size else simulate_baskets(1_000_000)
            command = process(*RUN, "--no-track", "--refresh")
            (seconds, _) = step_times(runs=1 if size == (10**7, 20) else 2)
            print(f"{name}: command {command}; Python {sum(seconds.values()):.1f} s; served {triggered(*server)}")
            print("  ", ", ".join(f"{step} {time:.2f}" for step, time in seconds.items()), flush=True)
            process("-m", "rulemill", "prune", "table.yaml")


def overheads() -> None:
    simulate(10_000)
    plain, cached = process(*RUN, "--no-track", "--refresh", runs=5), process(*RUN, "--no-track", runs=5)
    imports = process("-c", "import pandas, duckdb", runs=5)
    print(f"cached: {cached.seconds:.2f} s, {cached.seconds / imports.seconds:.2f}x importing pandas and DuckDB")

    def tracking(kind: str, **settings: str) -> None:
        ours, trivial = (
            process(*command, runs=4, **settings).seconds for command in ((*RUN, "--refresh"), ("-c", TRIVIAL))
        )
        added = ours - plain.seconds
        print(f"{kind} server: tracking adds {added:.1f} s, {added / trivial:.2f}x a trivial flow's {trivial:.1f} s")

    tracking("temporary", PREFECT_SERVER_EPHEMERAL_ENABLED="true")
    with served() as (api, _):
        tracking("running", PREFECT_API_URL=api)


def results() -> None:
    """Using a finished run."""
    from playwright.sync_api import sync_playwright

    for rows in (10_000, 1_000_000):
        simulate(rows, settings="target: grade", graded=True)
        process(*RUN, "--no-track")
        commands = {
            "query": ("query", "table.yaml", "FROM findings"),
            "score": ("score", "table.yaml", "table.csv", "-o", "graded.csv", "--no-track"),
            "export to CSV": ("export", "table.yaml", "out"),
            "export to a workbook": ("export", "table.yaml", "out.xlsx"),
        }
        for name, command in commands.items():
            print(f"{rows:,} x 20, {name}:", process("-m", "rulemill", *command), flush=True)
    simulate(100_000)
    result = step_times("mining.min_confidence=0.249", runs=1)[1]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        seconds = best(lambda: browser.new_page().goto(result.report.as_uri()))
    size = result.report.stat().st_size / 1e6
    print(f"a report of {len(result.table('rules')):,} rules: {size:.1f} MB, open in {seconds:.2f} s")


if __name__ == "__main__":
    from rulemill.flows import environment

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PREFECT_HOME"] = folder
        os.environ.pop("PREFECT_API_URL", None)
        environment.prepare()
        for part in (scripts, steps, scale, overheads, results):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
