"""`analyse` on frames, and frames wherever records are taken."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import yaml
from conftest import ROOT

import rulemill
from rulemill.errors import ConfigError, DataError


@pytest.fixture(scope="module")
def frame():
    """Simulated: heat above 70 makes a lot bad."""
    random = np.random.default_rng(0)
    heat = random.normal(60, 10, 600).round(1)
    bad = random.random(600) < np.where(heat > 70, 0.8, 0.05)
    return pd.DataFrame({"heat": heat, "line": random.choice(["A", "B"], 600), "quality": np.where(bad, "bad", "good")})


@pytest.fixture(scope="module")
def result(frame):
    return rulemill.analyse(frame, target="quality")


@pytest.mark.parametrize("name", ["quality", "weather", "defects", "inspections", "mine_risk"])
@pytest.mark.slow
def test_analyse_gives_the_tables_and_scores_of_a_run(examples, name, monkeypatch):
    project = examples(name)
    monkeypatch.chdir(project.folder)
    config = yaml.safe_load(project.config.read_text("utf-8"))
    source = config.pop("source")
    source = source if isinstance(source, dict) else {"path": source}
    path = source.pop("path")
    for key in ("workspace", "monitoring", "schedule", "timezone"):
        config.pop(key, None)
    found = rulemill.analyse(path, source=source, **config)

    with project.result.connect(history=()) as connection:
        assert {*found.tables(), "format"} == {table for (table,) in connection.sql("SHOW TABLES").fetchall()}
    for table in found.tables():
        pd.testing.assert_frame_equal(found.table(table), project.result.table(table), check_exact=True, obj=table)
    if {"rule_list", "models", "risk_scores"} & set(found.tables()):
        pd.testing.assert_frame_equal(found.score(path), project.result.score(path))


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("line").cast(pl.Categorical)),
        lambda frame: frame.astype({"line": "category", "quality": object, "heat": "Float64"}),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.set_axis(np.arange(len(frame))[::-1] * 3),
    ],
)
@pytest.mark.slow
def test_every_kind_of_frame_gives_what_its_file_does(project, frame, convert):
    found, stored = rulemill.analyse(convert(frame), target="quality"), project.run(frame, target="quality")
    assert found.table("findings")["sentence"][0].startswith("When heat is at least 7")
    for table in ("findings", "rules", "rule_list"):
        pd.testing.assert_frame_equal(found.table(table), stored.table(table))


@pytest.mark.slow
def test_all_five_analyses_run_in_a_read_only_folder_and_leave_nothing(tmp_path):
    script = f"""
import sys, pandas as pd, yaml, rulemill
config = yaml.safe_load(open({str(ROOT / "config/mine_risk.yaml")!r}, encoding="utf-8"))
source = config["source"]
frame = pd.read_csv({str(ROOT / "config")!r} + "/" + (source if isinstance(source, str) else source["path"]))
first, second, *_ = frame.select_dtypes("number").columns[::-1]
frame["state"] = (frame[first] > frame[first].median()).map({{True: "high", False: "low"}})
result = rulemill.analyse(
    frame, target="state", columns=config["columns"],
    clustering={{}}, networks={{"targets": [second]}}, risk=config["risk"],
)
for table in ("rules", "rule_list", "map", "network_metrics", "risk_scores"):
    assert len(result.table(table)), table
assert result.score(frame.head())["risk_score"].notna().all()
assert "prefect" not in sys.modules
"""
    working, temporary = tmp_path / "working", tmp_path / "temporary"
    working.mkdir(0o555)
    temporary.mkdir()
    subprocess.run([sys.executable, "-c", script], cwd=working, env=os.environ | {"TMPDIR": str(temporary)}, check=True)
    assert not [*working.iterdir(), *temporary.iterdir()]


def test_the_frame_is_left_as_it_was(frame):
    before = frame.copy()
    rulemill.analyse(frame, target="quality").score(frame)
    pd.testing.assert_frame_equal(frame, before)


def test_a_mixed_column_is_cleaned_like_text(frame):
    mixed = frame.astype({"heat": object})
    mixed.loc[0, "heat"], mixed.loc[1, "heat"] = "61.5 ", None
    found = rulemill.analyse(mixed.rename(columns={"line": 7}), target="quality")
    assert found.table("clean")["heat"][:3].tolist() == pytest.approx([61.5, np.nan, frame["heat"][2]], nan_ok=True)
    assert "7" in found.table("clean")


def test_a_named_index_is_a_column(frame):
    dated = frame.set_axis(pd.date_range("2024-01-01", periods=len(frame), name="day"))
    found = rulemill.analyse(dated, target="quality", columns={"day": "time"})
    assert found.table("split")["by"][0] == "time"
    scored = found.score(dated.tail())
    assert scored.index.equals(dated.index[-5:])
    assert "day" not in scored.columns


def test_keywords_mean_what_they_do_in_yaml(frame):
    flags = frame.assign(quality=(frame["quality"] == "bad").astype(int))
    found = rulemill.analyse(
        flags, target={"column": "quality", "adverse": [1]}, mining={"min_support": np.float64(0.05)}
    )
    assert found.table("thresholds")["min_support"].eq(0.05).all()
    assert "quality is 1" in found.table("findings")["sentence"][0]


def test_score_keeps_the_index_also_of_rows_that_are_set_aside(frame):
    found = rulemill.analyse(frame, target="quality", columns={"heat": {"max": 200}})
    new = pd.DataFrame({"heat": [90.0, 900.0, 50.0], "line": "A"}, index=["c", "a", "a"])
    scored = found.score(new)
    assert scored.index.tolist() == ["c", "a", "a"]
    assert scored["prediction"].fillna("none").tolist() == ["bad", "none", "good"]


def test_score_keeps_the_index_only_of_rows_that_a_query_traces(frame):
    new = pd.DataFrame({"heat": [20.0, 90.0], "line": "A", "quality": "good"}, index=["cold", "hot"])
    for columns, index in (("*", ["hot"]), ("heat, quality", [0])):
        found = rulemill.analyse(
            frame, target="quality", source={"query": f"SELECT {columns} FROM source WHERE heat > 30"}
        )
        assert found.score(new).index.tolist() == index


def test_a_stored_run_scores_a_frame_as_it_does_a_file(project, frame):
    project.run(frame, target="quality")
    new = frame.drop(columns="quality").sample(50, random_state=0)
    of_frame = rulemill.score(project.config, new, track=False)
    of_file = rulemill.score(project.config, project.write(new, "new.csv"), track=False)
    assert of_frame.index.equals(new.index)
    for name in ("prediction", "probability", "rule"):
        assert of_frame[name].tolist() == of_file[name].tolist()


def test_a_result_shows_its_findings_as_text(frame, tmp_path):
    found = rulemill.analyse(frame.rename(columns={"heat": "<b>heat</b>"}), target="quality")
    assert "<li>When &lt;b&gt;heat&lt;/b&gt; is at least" in found._repr_html_()
    assert "When <b>heat</b> is at least" in repr(found)
    page = found.save_report(tmp_path / "lots.html").read_text("utf-8")
    assert 'id="section-findings"' in page
    assert "<b>heat" not in page


def test_sql_cannot_change_a_result_and_it_survives_pickling(result):
    result.query("DROP VIEW rules")
    copy = pickle.loads(pickle.dumps(result))
    assert len(copy.table("rules")) == len(result.table("rules")) > 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"targt": "quality"}, "targt is not a known key. Did you mean target"),
        ({"target": "qualty"}, "Did you mean quality"),
        ({"mining": {"min_support": 5}}, "mining.min_support is 5 but"),
        ({"source": "other.csv"}, "first argument"),
        ({"schedule": "1d"}, "schedules nothing"),
    ],
)
def test_a_wrong_keyword_is_named(frame, keywords, message):
    with pytest.raises(ConfigError, match=message):
        rulemill.analyse(frame, **keywords)


def test_what_is_no_table_is_refused(frame):
    for wrong in ([[1, 2]], frame["heat"], pl.from_pandas(frame).lazy(), None):
        with pytest.raises(DataError, match="pandas, Polars or Arrow"):
            rulemill.analyse(wrong)
    for empty in (frame.head(0), pd.DataFrame()):
        with pytest.raises(DataError, match="no records"):
            rulemill.analyse(empty)
    with pytest.raises(ConfigError, match=r"rulemill\.analyse"):
        rulemill.run(frame)


def test_empty_rows_are_skipped_as_in_a_file_but_each_is_scored(frame):
    padded = frame.reindex(range(-2, len(frame)))
    found = rulemill.analyse(padded, target="quality")
    assert found.table("clean")["source_row"].tolist() == list(range(3, len(frame) + 3))
    assert found.score(padded).index.equals(padded.index)


def test_a_boolean_target_is_answered_in_booleans(frame):
    flags = frame.assign(quality=frame["quality"] == "bad")
    assert (rulemill.analyse(flags, target="quality").score(flags)["prediction"] == flags["quality"]).mean() > 0.85


def test_a_categorical_of_numbers_is_a_category_unless_declared_otherwise(frame):
    coded = frame.assign(press=pd.Categorical(100 + np.arange(len(frame)) % 30))
    for columns, kind in (({}, "category"), ({"press": "number"}, "number")):
        found = rulemill.analyse(coded, target="quality", columns=columns)
        assert found.table("columns").set_index("column")["type"]["press"] == kind


def test_no_package_hides_a_public_name():
    assert not {path.stem for path in (ROOT / "rulemill").iterdir()} & set(rulemill.__all__)


def test_a_negative_duration_is_a_number(frame):
    minutes = np.arange(len(frame)) - 300
    found = rulemill.analyse(frame.assign(delay=pd.to_timedelta(minutes, unit="m")), target="quality")
    assert found.table("clean")["delay"].to_numpy() == pytest.approx(minutes / 60, abs=1e-6)
