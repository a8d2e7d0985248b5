import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rulemill
from benchmarks import validity
from rulemill.algorithms import significance
from rulemill.algorithms.dependence import SamplingClusters
from rulemill.algorithms.mining.incidence import Sets
from rulemill.algorithms.mining.inputs import incidence
from rulemill.algorithms.threads import Cancel
from rulemill.data.serial_dependence import is_serial


@given(st.lists(st.integers(0, 12) | st.integers(0, 100_000), min_size=4, max_size=4))
def test_fisher_matches_scipy(cells):
    expected = stats.fisher_exact([cells[:2], cells[2:]], "greater").pvalue
    assert significance.fisher(np.array(cells, float)[:, None])[0] == pytest.approx(expected, rel=1e-6, abs=1e-300)


@given(st.integers(0, 50), st.integers(0, 50))
def test_wilson_matches_scipy(hits, misses):
    expected = stats.binomtest(hits, hits + misses + 1).proportion_ci(method="wilson")
    found = significance.wilson(np.array([hits]), np.array([hits + misses + 1]))
    assert np.ravel(found) == pytest.approx(expected)


def test_holm():
    assert significance.holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def effect(units, x, y):
    data, none = incidence(np.column_stack([x, y]))[0], Sets.of(np.array([0]), np.empty(0))
    return units.design_effects(data, Sets.singles(np.array([0])), none, Sets.singles(np.array([1])), Cancel())[0]


def test_copies_of_a_record_count_as_one():
    random = np.random.default_rng(0)
    site, (x, y) = random.permutation(np.arange(4000) // 10), random.random((2, 4000)) < 0.3
    assert effect(SamplingClusters.groups(site), x[site], y[site]) == pytest.approx(10, rel=0.05)
    assert effect(SamplingClusters.groups(site), x[site], y) == pytest.approx(1, abs=0.2)


def test_the_design_effect_of_series_follows_bartlett():
    """Two chains that each keep their state with probability 0.95 have autocorrelations 0.9^k."""
    flips = np.random.default_rng(0).random((2, 100_000)) < 0.05
    x, y = np.cumsum(flips[:, :2048], axis=1) % 2 == 1
    expected = (1 + 0.81) / (1 - 0.81)
    assert effect(SamplingClusters.periods(np.arange(2048)), x, y) == pytest.approx(expected, rel=0.3)
    x, y = np.cumsum(flips, axis=1) % 2 == 1
    assert effect(SamplingClusters.periods(np.arange(100_000)), x, y) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("scenario", validity.SCENARIOS)
@pytest.mark.slow
def test_noise_is_not_confirmed_and_a_planted_rule_is(scenario, tmp_path):
    """A few tables of each kind. benchmarks/validity.py measures the rates on many."""
    tables = [validity.rules_of(scenario, seed, tmp_path) for seed in range(4)]
    confirmed = [[set(items) for items in rules.query("verdict == 'confirmed'")["antecedent"]] for rules in tables]
    if scenario.startswith("noise"):
        assert min(map(len, tables)) >= 100
        assert sum(map(bool, confirmed)) <= 1
    else:
        assert sum({"a=yes", "b=yes"} in found for found in confirmed) >= 3
        assert not any(items > {"a=yes", "b=yes"} for found in confirmed for items in found)


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(1)
    table = pd.DataFrame({name: random.choice(["x", "y", "z"], 3000) for name in "abc"})
    risk = np.where((table["a"] == "x") & (table["b"] == "x"), 0.7, 0.1)
    return table.assign(grade=np.where(random.random(3000) < risk, "bad", "ok"))


def test_holdout_figures_and_p_values_match_a_recount(project, planted):
    result = project.run(planted, target="grade", until="validate", mining={"min_support": 0.01, "min_confidence": 0})
    held = planted[(result.table("records")["part"] == "holdout").to_numpy()]
    assert held["grade"].value_counts().tolist() == (0.3 * planted["grade"].value_counts()).round().tolist()
    flags, rules = pd.get_dummies(held, prefix_sep="="), result.table("rules")
    assert rules["p_value"].notna().sum() >= 3
    for rule in rules.itertuples():
        covered, hit = flags[rule.antecedent].all(axis=1), flags[rule.consequent[0]]
        assert rule.holdout_confidence == pytest.approx(hit[covered].mean())
        assert (rule.verdict == "confirmed") == pd.isna(rule.reason)
        if pd.notna(rule.p_value):
            simpler = [[], *([other for other in rule.antecedent if other != item] for item in rule.antecedent)]
            tables = (pd.crosstab(covered[within], hit[within]) for within in (flags[s].all(axis=1) for s in simpler))
            expected = max(stats.fisher_exact(table, "greater").pvalue for table in tables)
            assert rule.p_value == pytest.approx(expected, rel=1e-6, abs=0)
            assert rule.p_adjusted >= rule.p_value


def test_a_relation_that_vanishes_is_no_better_than_guessing(project, planted):
    table = planted.assign(day=pd.date_range("2015-01-01", periods=3000))
    table.loc[2100:, "grade"] = np.random.default_rng(0).choice(["bad", "ok"], 900, p=[0.4, 0.6])
    result = project.run(table.sample(frac=1, random_state=0), target="grade", columns={"day": "time"})
    assert result.query("SELECT reason FROM rules WHERE antecedent = ['a=x', 'b=x']")["reason"].tolist() == [
        "did not hold"
    ]
    assert result.query("FROM findings WHERE condition LIKE '\"a\" = %'")["later"].tolist() == ["failed"]
    assert "no better than guessing" in result.table("grader_metrics")["sentence"][0]
    assert result.table("cautions")["kind"].tolist() == ["drift"]
    assert "It failed later" in result.report.read_text()


def test_the_weather_example_reaches_the_papers_negative_verdict(tmp_path):
    result = rulemill.run(ROOT / "config/weather.yaml", track=False, overrides=[f"workspace={tmp_path}"])
    assert not result.table("grader_metrics")["beats_guessing"].any()
    assert "failed" in (later := set(result.table("findings")["later"])) and later <= {"failed", "unclear"}
    assert "None of these held on the later records" in result.report.read_text()
    assert set(result.query("FROM rules WHERE origin = 'mined'")["group"]) == {
        f"weather={name}" for name in ("sunny", "cloudy", "overcast", "rain")
    }


def test_too_few_groups_confirm_nothing_and_say_why(project, planted):
    result = project.run(planted.assign(site=np.arange(3000) % 12), target="grade", validation={"group": "site"})
    parts = result.table("records").groupby("unit")["part"].nunique()
    assert parts.tolist() == [1] * 12
    assert set(result.query("FROM rules WHERE verdict <> 'redundant'")["reason"]) == {
        "too few independent groups or periods"
    }
    assert "at least 10 groups" in result.table("cautions")["message"][0]


def test_undeclared_batches_confirm_nothing(project):
    random, batch = np.random.default_rng(0), np.repeat(np.arange(80), 40)
    table = pd.DataFrame({name: random.normal(size=80)[batch] + random.normal(0, 0.3, 3200) for name in "abc"})
    table["grade"] = random.choice(["bad", "ok"], 80, p=[0.3, 0.7])[batch]
    unaware = project.run(table, until="validate", target="grade", validation={"by": "random"})
    assert "confirmed" in set(unaware.table("rules")["verdict"])
    result = project.run(table, target="grade")
    assert result.table("findings").empty
    assert "neighbouring rows are alike" in result.report.read_text()
    assert project.run(table, until="validate").table("findings").empty


@pytest.mark.parametrize("key", [["heat"], ["bad"], ["machine"], ["machine", "bad"], ["bad", "heat"]])
def test_sorting_a_file_makes_no_series_of_it(key):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"heat": random.random(5000), "machine": random.integers(30, size=5000)})
    table["wear"] = table["heat"] + random.normal(0, 0.1, 5000)
    table["bad"] = random.random(5000) < 0.5 * table["heat"] + 0.5 * (table["machine"] % 2)
    *columns, target = table.sort_values(key).to_numpy(float).T
    assert not is_serial(target, columns)


def test_random_walks_are_a_series():
    walks = np.random.default_rng(0).normal(size=(4, 3000)).cumsum(axis=1)
    assert is_serial(1.0 * (walks[0] > np.median(walks[0])), walks[1:])
    assert is_serial(None, walks)


def test_without_a_holdout_only_unsupervised_bins_can_be_tested(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(1000).round(3), "kind": random.choice(["a", "b"], 1000)})
    table["grade"] = np.where(random.random(1000) < table["x"] ** 3, "bad", "ok")
    sections = {"target": "grade", "validation": {"holdout": 0}, "until": "validate"}
    confirmed = "FROM rules WHERE verdict = 'confirmed' AND origin = 'mined'"
    result = project.run(table, **sections)
    assert len(result.query(confirmed))
    assert result.table("rules")["holdout_confidence"].isna().all()
    assert project.run(table, discretize={"method": "supervised"}, **sections).query(confirmed).empty


def test_identical_measurements_stay_on_one_side(project):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)).round(2)).add_prefix("m")
    parts = project.run(pd.concat([table, table]), until="split").table("records")["part"].tolist()
    assert parts[:300] == parts[300:]
    assert parts.count("holdout") == 180


def test_records_without_a_target_are_not_mined(project, planted):
    table = planted.assign(grade=planted["grade"].mask(planted.index % 3 == 0))
    result = project.run(table, target="grade", validation={"holdout": 0}, mining={"min_confidence": 0}, until="mine")
    rule = result.query("FROM rules WHERE antecedent = ['c=x'] AND consequent = ['grade=ok']")
    assert rule["confidence"][0] == (table.dropna().query("c == 'x'")["grade"] == "ok").mean()


def test_known_relations_stay_out_and_repeated_columns_are_named(project, planted):
    table = planted.assign(
        points=np.where(planted["grade"] == "bad", 30, 5) + np.arange(3000) % 7, twin=planted["c"] + "!"
    )
    result = project.run(table, target="grade", until="validate", findings={"known": ["points -> grade"]})
    assert result.table("findings")["sentence"][0].startswith("When a is x and b is x")
    assert not result.table("findings")["condition"].str.contains("points").any()
    cautions = dict(result.table("cautions").to_numpy())
    assert cautions["repeats"].startswith("c and twin repeat each other")


def test_without_a_target_the_findings_are_confirmed_rules_with_the_holdouts_figures(project, planted):
    result = project.run(planted, until="validate")
    held = planted[(result.table("records")["part"] == "holdout").to_numpy()]
    finding = result.query("FROM findings WHERE consequent = 'grade=bad' ORDER BY rank").iloc[0]
    covered = held.query("a == 'x' and b == 'x'")
    cases = (covered["grade"] == "bad").sum()
    assert finding["condition"] == "\"a\" = 'x' AND \"b\" = 'x'"
    assert f"That is {cases} of {len(covered)} held-out records" in finding["sentence"]
    assert finding["caught"] == cases / (held["grade"] == "bad").sum()
