"""What the search finds, on simulated tables whose causes are known."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulemill
from benchmarks import causes
from benchmarks.causes import findings_of, search
from benchmarks.planted import KINDS


@pytest.fixture
def random():
    return np.random.default_rng(0)


def bad_where(random, at_risk, inside=0.6, outside=0.03):
    return np.where(random.random(len(at_risk)) < np.where(at_risk, inside, outside), "bad", "ok")


@pytest.fixture
def parts(random):
    """They fail on machines B and E when hot, and at a low pressure."""
    table = pd.DataFrame(
        {
            "machine": random.choice(list("ABCDEFGH"), 3000),
            "heat": random.normal(200, 10, 3000).round(1),
            "pressure": random.uniform(0, 10, 3000).round(1),
        }
    )
    return table.assign(y=bad_where(random, table.eval("(machine in ['B', 'E'] and heat >= 204) or pressure < 0.5")))


HOT = "\"heat\" >= 204 AND \"machine\" IN ('B', 'E')"
LOW = '"pressure" < 0.5'


def test_planted_causes_are_recovered_with_little_surplus():
    scores = causes.recovery_scores(list(KINDS), 3000, range(1), []).set_index("kind")
    assert scores["recovery"].drop(["smooth edges", "weak effect"]).min() >= 0.9
    assert scores["recovery"].min() >= 0.75
    assert scores["surplus"].mean() <= 0.1


def test_figures_match_a_recount_and_each_finding_has_its_rule(parts):
    result = rulemill.analyse(parts, target="y")
    findings = result.table("findings")
    assert findings["condition"].tolist() == [HOT, LOW]
    insides = [duckdb.from_df(parts).select(condition).df().iloc[:, 0] for condition in (HOT, LOW)]
    bad = parts["y"] == "bad"
    for finding, inside in zip(findings.itertuples(), insides, strict=True):
        assert (
            f"y is bad in {bad[inside].mean():.0%} of records ({bad[inside].sum()} of {inside.sum()})"
            in finding.sentence
        )
        assert finding.rate_elsewhere == pytest.approx(bad[~insides[0] & ~insides[1]].mean())
        assert finding.caught == pytest.approx(bad[inside].sum() / bad.sum())
        wilson = stats.binomtest(finding.cases, finding.covered).proportion_ci(method="wilson")
        assert finding.lower < wilson.low and finding.expected < finding.confidence
    assert findings["new_cases"].sum() == bad[insides[0] | insides[1]].sum()

    rules = result.query("SELECT rules.* FROM findings JOIN rules USING (rule_id) ORDER BY rank")
    assert rules["antecedent"].tolist() == [["heat=[204, inf)", "machine={B, E}"], ["pressure=(-inf, 0.5)"]]
    assert (rules["origin"][0], rules["lift"][0]) == ("search", pytest.approx(bad[insides[0]].mean() / bad.mean()))
    assert result.table("rules")["lift"].is_monotonic_decreasing


def test_a_rare_defect_gets_its_own_limit(random):
    table = pd.DataFrame({"x": random.uniform(0, 1000, 50_000).round(2), "z": random.normal(size=50_000)})
    result = search(table.assign(y=np.where(table["x"] < 2, "bad", "ok")), target="y")
    assert result.table("findings")[["condition", "confidence"]].to_numpy().tolist() == [['"x" < 2', 1]]
    assert result.table("cautions")["message"][0].startswith("x all but fixes y")


def test_a_gradual_risk_is_one_finding_with_a_round_limit(random):
    table = pd.DataFrame({"NO2": random.normal(22, 8, 20_000), "wind": random.gamma(2, 2, 20_000)})
    table["y"] = bad_where(random, np.ones(20_000, bool), inside=1 / (1 + np.exp((36 - table["NO2"]) / 5)))
    [limit] = search(table, target="y").query("FROM conditions WHERE side = 'antecedent'").itertuples()
    assert limit.column == "NO2" and 25 < limit.lower < 33 and limit.lower == round(limit.lower, 1)


def test_fixed_bins_are_only_joined_and_the_classes_keep_their_order(example):
    findings = example.result.table("findings")
    assert findings["consequent"].tolist() == ["quality=bad", "quality=bad", "quality=best"]
    assert findings["condition"][1] == '"loss" >= 50 AND "voltage" < 20'
    limits = example.result.query("SELECT \"column\", unnest([lower, upper]) FROM conditions WHERE kind = 'range'")
    edges = example.result.query('SELECT "column", unnest([lower, upper]) FROM bins')
    assert set(map(tuple, limits.to_numpy())) <= set(map(tuple, edges.to_numpy()))


def test_a_numeric_target_is_a_number_whatever_its_outliers(parts, random):
    strength = random.normal(40, 3, 3000) - 9 * (parts["pressure"] < 2)
    strength[::100] = 4000
    table = parts.assign(y=[f"{value:.1f} MPa" for value in strength])
    [finding] = findings_of(table, target="y").itertuples()
    assert (finding.condition, finding.consequent) == ('"pressure" < 2', "y")
    assert finding.effect_lower < -9 < finding.effect_upper < -8
    assert " MPa lower. It is typically 31" in finding.sentence
    binned = findings_of(table, target="y", columns={"y": {"bins": {"edges": [35]}}})
    assert binned["consequent"].tolist() == ["y=(-inf, 35)"]


def test_the_causes_of_a_number_add_up(parts, random):
    effects = 10 * (parts["machine"] == "B") - 8 * (parts["heat"] >= 210) + 6 * (parts["pressure"] < 3)
    findings = findings_of(parts.assign(y=random.normal(50, 2, 3000) + effects), target="y")
    assert dict(findings[["condition", "effect"]].to_numpy()) == pytest.approx(
        {"\"machine\" = 'B'": 10, '"heat" >= 210': -8, '"pressure" < 3': 6}, abs=0.4
    )


def test_a_column_may_matter_when_blank_and_in_steps(parts, random):
    rate = np.select([parts["heat"] >= 220, parts["heat"] >= 200], [0.95, 0.15], 0.02)
    [finding] = findings_of(parts.assign(y=bad_where(random, rate > 0, rate)), target="y").itertuples()
    assert "heat is at least 220" in finding.sentence and "heat is at least 20" in finding.sentence

    table = parts.assign(heat=parts["heat"].mask(parts.index % 10 == 0))
    findings = findings_of(table.assign(y=bad_where(random, ~(table["heat"] < 210))), target="y")
    assert sorted(findings["condition"]) == ['"heat" >= 210', '"heat" IS NULL']


def test_one_cause_of_two_defects_and_a_blank_that_tells(random):
    feeder, lost = random.integers(1, 30, 4000), random.random(4000) < 0.1
    kinds = np.where(np.isin(feeder, [3, 17]), random.choice(["dent", "scratch"], 4000), "ok")
    table = pd.DataFrame({"feeder": feeder, "torque": np.where(lost, np.nan, random.random(4000).round(2))})
    findings = findings_of(table.assign(q=np.where(lost & (random.random(4000) < 0.5), "loose", kinds)), target="q")
    assert dict(findings[["consequent", "condition"]].to_numpy()) == {
        "q=dent": '"feeder" IN (3, 17)',
        "q=scratch": '"feeder" IN (3, 17)',
        "q=loose": '"torque" IS NULL',
    }


@pytest.mark.parametrize(
    ("config", "conditions"),
    [
        ({"mining": {"antecedent": {"bar": "Pressure"}}}, [HOT]),
        ({"mining": {"antecedent": {"allow": "pressure"}}}, [LOW]),
        ({"mining": {"antecedent": {"allow": ["heat", "machine=B"]}}}, ['"heat" >= 204 AND "machine" = \'B\'']),
        ({"mining": {"antecedent": {"require": "pressure"}, "max_length": 2}}, [LOW]),
        ({"mining": {"min_support": 0.04}}, [HOT]),
        ({"findings": {"known": ["pressure -> y"]}}, [HOT]),
        ({"findings": {"known": ["pressure -> y=ok"]}}, [HOT, LOW]),
        ({"findings": {"known": ["machine=B -> y=bad", "machine=E"]}}, [LOW]),
        ({"findings": {"count": 1}}, [HOT]),
    ],
    ids=str,
)
def test_the_config_binds_the_search(parts, config, conditions):
    assert findings_of(parts, target="y", **config)["condition"].tolist() == conditions


def test_each_group_is_searched_on_its_own(parts):
    findings = findings_of(parts, target="y", mining={"per": "machine", "antecedent": {"allow": "heat"}})
    assert [sentence.partition(": when heat")[0] for sentence in findings["sentence"]] == [
        "Where machine is B",
        "Where machine is E",
    ]
    assert findings["base_rate"][0] == (parts.query("machine == 'B'")["y"] == "bad").mean()


def test_parts_of_the_target_are_named_and_left_out_until_they_are_put_back(parts, random):
    table = parts.assign(dent=1 * (random.random(3000) < 0.02), scratch=1 * (parts["y"] == "bad"))
    table["repair"] = np.where(random.random(3000) < 0.02, "weld", None)
    table["y"] = np.where(table.eval("dent + scratch > 0") | table["repair"].notna(), "bad", "ok")
    result = search(table, target="y")
    assert result.table("findings")["condition"].tolist() == [HOT, LOW]
    assert "parts of y or as fixing it: dent, scratch, repair." in result.table("cautions")["message"][0]
    assert findings_of(table, target="y", findings={"include": "dent"})["condition"].tolist() == [
        HOT,
        '"dent" = 1',
        LOW,
    ]


@pytest.mark.parametrize(
    ("target", "named"),
    [
        (lambda table: table.eval("a + 2 * b").round(2), "a, b."),
        (lambda table: table.eval("100 * a / b").round(2), "a, b."),
        (lambda table: np.exp(table["a"] / 3), "a."),
        (lambda table: pd.cut(table["a"], [0, 18, 22, 99], labels=list("CBA")).astype(str), "a."),
    ],
    ids=["sum", "ratio", "unit", "grade"],
)
def test_columns_that_the_target_is_worked_out_from_are_left_out(random, target, named):
    table = pd.DataFrame(random.normal(20, 2, (1500, 3)).round(2), columns=list("abc"))
    table["a"] += 3 * (table["c"] > 22)
    result = search(table.assign(y=target(table)), target="y")
    assert f"fixing it: {named}" in result.table("cautions")["message"][0]
    assert set(result.query("FROM conditions WHERE side = 'antecedent'")["column"]) == {"c"}


class TestInTime:
    hour = np.arange(2000)

    def findings(self, random, at_risk, columns, inside=0.6, **config):
        table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=2000, freq="h")} | columns)
        table["y"] = bad_where(random, at_risk, inside)
        return findings_of(table.sample(frac=1, random_state=0), target="y", columns={"at": "time"}, **config)

    def test_an_excursion_is_named_with_its_column_and_its_dates(self, random):
        excursion = (self.hour >= 600) & (self.hour < 900)
        pressure = (random.normal(50, 2, 2000) + 15 * excursion).round(1)
        [finding] = self.findings(random, excursion, {"pressure": pressure}, inside=1).itertuples()
        assert finding.condition.startswith('"pressure" >= ') and finding.later == "did_not_recur"
        assert "from 2024-01-26 until 2024-02-07 12:00:00" in finding.sentence

    def test_excursions_do_not_hide_each_other(self, random):
        findings = self.findings(random, np.isin(self.hour // 120, [2, 6, 10]), {"heat": random.normal(size=2000)})
        assert findings["later"].tolist() == ["did_not_recur"] * 3

    def test_what_arrived_with_a_lasting_change_is_not_offered_as_its_cause(self, random):
        late = self.hour >= 1608
        paper = np.where(late, "new", random.choice(["a", "b"], 2000))
        [finding] = self.findings(random, late, {"paper": paper}, 0.9, validation={"by": "random"}).itertuples()
        assert finding.condition == "\"at\" >= TIMESTAMP '2024-03-08'"
        assert (finding.coincides, finding.later) == ("\"paper\" = 'new'", "new")
        [barred] = self.findings(random, late, {"paper": paper}, mining={"antecedent": {"bar": "at"}}).itertuples()
        assert barred.condition == finding.coincides

    @pytest.mark.parametrize(("until", "later"), [(2000, "held"), (1400, "failed")])
    def test_holding_later_is_judged_apart(self, random, until, later):
        heat = random.normal(size=2000)
        assert self.findings(random, (heat > 1) & (self.hour < until), {"heat": heat})["later"].tolist() == [later]


def test_a_defect_that_began_only_in_the_holdout_is_found(project, parts, random):
    late = (parts.index >= 2700) & (parts["machine"] == "B")
    table = parts.assign(day=pd.date_range("2020-01-01", periods=3000), y=bad_where(random, late, 0.8, 0))
    result = project.run(table, target={"column": "y", "adverse": "bad"}, columns={"day": "time"}, monitoring={})
    [finding] = result.table("findings").itertuples()
    assert finding.sentence.startswith("When machine is B and day is from 2027-0") and finding.later == "new"
    assert len(result.score(table.tail())) == 5
    later = table.tail(300).assign(day=lambda rows: rows["day"] + pd.Timedelta(days=300))
    assert len(rulemill.monitor(project.config, later, track=False).table("batches")) == 1


def test_conditions_select_their_records_whatever_the_names_fills_and_words(project, random):
    odd = 'it\'s "hot"'
    table = pd.DataFrame(
        {odd: random.choice(["o'k", "a,b", "c", None], 3000), "count": random.normal(9, 2, 3000).round(1)}
    )
    at_risk = (table[odd] == "o'k") | (table.index % 10 < 2)
    table["count"] = table["count"].astype(object).mask(table.index % 10 == 0, "TNTC").mask(table.index % 10 == 1)
    table["y"] = bad_where(random, at_risk)
    for columns in ({}, {"count": {"fill": 0}, odd: {"fill": "o'k"}}):
        result = project.run(table, target="y", columns=columns, until="causes")
        findings = result.table("findings")
        assert len(findings) >= 2
        for finding in findings.itertuples():
            [counts] = result.query(
                f"SELECT count(*), count_if(y = 'bad') FROM clean WHERE {finding.condition}"
            ).to_numpy()
            assert counts.tolist() == [finding.covered, finding.cases]


@pytest.mark.parametrize("name", ["defects", "inspections"])
def test_conditions_select_the_records_of_events_and_of_a_taxonomy(examples, name):
    result = examples(name).result
    findings = result.query("FROM findings JOIN rules USING (rule_id)")
    assert len(findings)
    for finding in findings.itertuples():
        held = f"FROM clean JOIN records USING (source_row) WHERE part = 'holdout' AND {finding.condition}"
        assert len(result.query(held)) == finding.covered


def test_a_cause_among_events_may_be_that_one_is_absent(random):
    visits = pd.DataFrame({code: random.random(1500) < 0.4 for code in ("mice", "drain", "bait", "lights")})
    grade = bad_where(random, visits["mice"] & ~visits["bait"])
    rows = visits.assign(seen=True).stack().loc[lambda held: held].rename_axis(["visit", "code"]).reset_index()
    rows = rows[["visit", "code"]].assign(y=grade[rows["visit"]])
    source = {"layout": "events", "record": "visit", "item": "code"}
    result = search(rows, source=source, target="y", columns={"y": "category"})
    [finding] = result.table("findings").itertuples()
    assert finding.sentence.startswith("When mice is present and bait is absent, y is bad")
    assert set(result.query(f"FROM clean WHERE {finding.condition}")["visit"].astype(int)) == set(
        visits.query("mice and not bait").index
    )


def test_a_finding_is_monitored_and_has_neighbours(project, parts, random):
    config = project.configure(parts, target={"column": "y", "adverse": "bad"}, monitoring={})
    result = rulemill.run(config, track=False)
    hot = result.table("findings")["rule_id"][0]
    [nearest] = rulemill.nearest_rules(config, hot, count=1).itertuples()
    assert nearest.consequent == ["y=bad"] and nearest.antecedent[0].startswith("heat=[20") and nearest.distance < 0.5

    worse = parts.head(1500).assign(
        y=lambda table: table["y"].mask(table.eval("machine in ['B', 'E'] and heat >= 204"), "bad")
    )
    checks = rulemill.monitor(config, worse.assign(pressure=random.permutation(worse["pressure"])), track=False).table(
        "checks"
    )
    [check] = checks.query("check == 'confidence' and rule_id == @hot").itertuples()
    assert check.flagged and check.rate == 1
    assert check.records == len(worse.query("machine in ['B', 'E'] and heat >= 204"))
