import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill.report.overview import GRAVITY
from rulemill.schemas import TABLES


def test_help_imports_no_heavy_library():
    script = "import sys, rulemill.cli; print(sorted({'numpy', 'duckdb', 'pydantic', 'prefect'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_version(project):
    assert project.command("--version").stdout.startswith("rulemill 0.")


def test_a_run_shows_progress_then_findings_and_where_the_results_are(example):
    done = example.command("run", "plant.yaml", "--no-track")
    assert "mine       cached" in done.stderr and len(done.stderr.splitlines()) < 12
    assert "1. When " in done.stdout and "report.html" in done.stdout
    assert "latest" in example.command("runs", "plant.yaml").stdout
    assert "2,995 rows kept, 13 set aside" in example.command("check", "plant.yaml").stdout


def test_query_formats(example):
    def query(form):
        sql = "SELECT '[red]晴' AS a, ['x', 'y'] AS b, 'inf'::DOUBLE AS c, '-2+3' AS d, '-5' AS e, NULL AS f"
        return example.command("query", "plant.yaml", sql, "--format", form).stdout

    assert json.loads(query("json")) == [
        {"a": "[red]晴", "b": ["x", "y"], "c": None, "d": "-2+3", "e": "-5", "f": None}
    ]
    assert query("csv") == 'a,b,c,d,e,f\n[red]晴,"[""x"",""y""]",inf,\'-2+3,-5,\n'
    assert "[red]晴   x, y" in query("table")


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_query_reads_and_writes_the_users_files(example, tmp_path, form):
    (tmp_path / "in.csv").write_text("n\n7\n")
    statement = f"COPY (SELECT n, count(*) AS lots FROM clean, '{tmp_path}/in.csv' GROUP BY n) TO '{tmp_path}/out.csv'"
    example.command("query", "plant.yaml", statement, "--format", form)
    assert (tmp_path / "out.csv").read_text() == "n,lots\n7,2995\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["query", "plant.yaml", "FROM rule"], 'Did you mean "rules"'),
        (["query", "plant.yaml", "DELETE FROM rules"], "read-only"),
        (["query", "plant.yaml", " "], "The query is empty"),
        (["query", "plant.yaml", "FROM rules", "--run", "x"], "has no run x"),
        (["run", "absent.yaml"], "Cannot read the config"),
        (["run", "data/quality-simulated.csv"], "rulemill init"),
        (["run", "plant.yaml", "--until", "mining"], "Did you mean mine"),
        (["run", "plant.yaml", "--set", "seed"], "KEY=VALUE"),
    ],
)
def test_a_mistake_exits_2_without_a_traceback(example, arguments, cause):
    assert cause in example.command(*arguments, status=2).stderr


def test_bad_data_exits_2_and_leaves_the_results_whole(project):
    good = "x,grade\n" + "1.5,ok\n2.5,bad\n" * 20
    first = project.run(good, target="grade")
    for cause, content in {
        "is empty": "",
        "no records": "x,grade\n",
        "binary": bytes(range(256)) * 9,
        "not a column": good.replace("grade", "other"),
        "cut off": gzip.compress(good.encode())[:-12],
    }.items():
        project.write(content)
        assert cause in project.invoke("run", "plant.yaml", "--no-track", status=2).stderr
        assert rulemill.results(project.config) == first
    assert len(first.table("clean")) == 40


def test_one_datasets_fault_does_not_hold_up_the_next(project):
    project.write("source: absent.csv", "broken.yaml")
    project.write("x,grade\n1.5,ok\n2.5,bad\n")
    assert "rulemill run data.yaml" in project.invoke("init", "data.csv").stdout
    done = project.invoke("run", "broken.yaml", "data.yaml", "--no-track", status=2)
    assert "absent.csv" in done.stderr and "report.html" in done.stdout


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
@pytest.mark.parametrize(
    "sections", [{}, {"target": "grade"}, {"target": "x"}, {"target": "grade", "columns": {"day": "time"}}]
)
@pytest.mark.slow
def test_tiny_tables_give_a_report_or_a_reason(project, rows, sections):
    text = "day,x,grade\n" + "".join(f"2024-01-0{n + 1},{n}.5,{'ab'[n % 2]}\n" for n in range(rows))
    try:
        assert project.run(text, **sections).table("findings").empty
    except rulemill.RulemillError as error:
        assert rows < 3 and "Nothing can explain it" in str(error)


def test_the_gravest_cautions_come_first_and_the_rest_are_counted(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 9)).round(3)).add_prefix("x")
    table = table.join(2 * table.add_suffix("_again"))
    table["grade"] = np.where(random.random(400) < np.repeat([0.1, 0.7], [280, 120]), "bad", "ok")
    sections = {"target": "grade", "validation": {"by": "row"}, "mining": {"max_length": 2}}
    project.configure(table, **sections)
    printed = project.invoke("run", "plant.yaml", "--no-track").stdout
    lines = printed.partition("\nCautions\n")[2].splitlines()
    result = rulemill.results(project.config)
    assert lines[0].startswith("  - The base rate drifts")
    assert lines[8].startswith(f"  And {len(result.table('cautions')) - 8} more")
    report = result.report.read_text()
    assert report.index("The base rate drifts") < report.index("repeat each other")


def test_every_kind_of_caution_is_ranked():
    [check] = TABLES["cautions"].columns["kind"].checks
    assert set(check.statistics["allowed_values"]) <= set(GRAVITY)
