"""Whether a finding is really that, and the operating window. The tables are simulated."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulemill
from benchmarks import decisions
from benchmarks.causes import findings_of, search
from rulemill.algorithms import stratified
from rulemill.errors import ConfigError


@pytest.fixture(scope="module")
def parts():
    """Heat lowers the risk on every machine, but the worst machine runs the hottest."""
    random = np.random.default_rng(0)
    machine, offset = random.integers(3, size=6000), random.normal(0, 5, 6000)
    table = pd.DataFrame({"machine": np.array(list("ABC"))[machine], "heat": (200 + 12 * machine + offset).round(1)})
    table["pressure"] = random.uniform(0, 10, 6000).round(1)
    table["flow"] = (3 * table["pressure"] + random.normal(0, 1, 6000)).round(1)
    rate = np.array([0.02, 0.02, 0.3])[machine] * np.exp(-offset / 12) + 0.4 * (table["pressure"] < 1.5)
    return table.assign(y=np.where(random.random(6000) < rate, "bad", "ok"))


@pytest.fixture(scope="module")
def result(parts):
    return rulemill.analyse(parts, target="y", columns={"pressure": {"controllable": True}})


def test_the_stratified_test_matches_a_published_example():
    """Admissions to six departments at Berkeley in 1973 (Bickel, Hammel and O'Connell), uncorrected."""
    men, men_admitted = np.array([[825, 560, 325, 417, 191, 373], [512, 353, 120, 138, 53, 22]], float)
    women, women_admitted = np.array([[108, 25, 593, 375, 393, 341], [89, 17, 202, 131, 94, 24]], float)
    admitted = men_admitted + women_admitted
    sums = stratified.StrataSums(men + women, men, admitted, men_admitted, admitted)
    assert stratified.within(sums).z ** 2 == pytest.approx(1.5246, abs=1e-4)
    assert stratified.within(sums).difference < 0
    assert stratified.within(sums.pooled()).difference == pytest.approx(1198 / 2691 - 557 / 1835)


def test_what_reverses_within_the_machine_is_marked_in_findings_rules_and_hunches(parts, result):
    assert result.table("findings")["confounding"].isna().all()
    [finding] = findings_of(parts, target="y", mining={"antecedent": {"allow": "heat"}}).head(1).itertuples()
    assert (finding.confounding, finding.confounded_by) == ("reversed", "machine")
    assert "But it is reversed within each machine" in finding.sentence
    assert "But it is reversed within each machine" in result.explain("heat > 216").sentence

    rules = result.query("FROM rules WHERE verdict = 'confirmed' AND len(antecedent) = 1 AND consequent = ['y=bad']")
    marked = rules.groupby(rules["antecedent"].str[0].str.partition("=")[0])["reversed_within"].agg(
        lambda v: {*v.dropna()}
    )
    assert marked["heat"] == {"machine"} and not marked["pressure"] and not marked["machine"]


@pytest.mark.parametrize("kind", decisions.SUSPICIONS)
def test_a_proxy_is_marked_and_a_cause_is_not(kind):
    is_to_blame = decisions.SUSPICIONS[kind][2]
    outcome = decisions.suspicion(kind, seed=0)
    assert (outcome["hunch"], outcome["unmarked"]) == (not is_to_blame, is_to_blame)


def test_two_columns_that_change_together_cannot_be_told_apart(parts):
    table = parts.assign(hall=np.where(parts["machine"] == "C", "west", "east")).drop(columns="heat")
    finding = findings_of(table, target="y").query("condition.str.contains('hall|machine')").iloc[0]
    assert finding["confounding"] == "inseparable" and finding["confounded_by"] not in finding["condition"]


def test_the_evidence_matches_a_recount(parts, result):
    rank = result.query("FROM findings WHERE condition LIKE '%pressure%'")["rank"][0]
    explanation = result.explain(rank)
    low = parts["pressure"] < 1.5
    assert explanation.records["source_row"].tolist() == (parts.index[low] + 1).tolist()
    assert explanation.along["records"].sum() == len(parts)
    assert explanation.along.query("inside == 1")["cases"].sum() == (parts["y"][low] == "bad").sum()
    [stand_in] = explanation.stand_ins.itertuples()
    other = duckdb.from_df(parts).select(stand_in.condition).df().iloc[:, 0]
    assert stand_in.condition.startswith('"flow" <') and stand_in.agreement == pytest.approx(other.corr(low))
    assert explanation.within["verdict"].tolist() == ["stands"]


def test_a_hunch_is_tested_and_stays_text_in_a_notebook(result):
    explanation = result.explain("source_row % 2 = 0 AND machine <> '<b>' -- evens")
    assert "That could be chance" in explanation.sentence and len(explanation.records) == 3000
    assert "<b>" not in explanation._repr_html_() and "&lt;b&gt;" in explanation._repr_html_()


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        (9, "There is no finding 9"),
        ("heat", "neither a finding's rank nor a condition"),
        ("haet > 1", "haet"),
        ("heat > 999", "No record meets"),
        ("true) FROM clean; SELECT (true", "one SELECT statement"),
    ],
)
def test_what_cannot_be_explained_gets_a_message(result, finding, message):
    with pytest.raises(ConfigError, match=message):
        result.explain(finding)


def test_the_command_shows_the_evidence_and_writes_the_records(project, parts):
    project.run(parts.assign(y=40 - 9 * (parts["pressure"] < 1.5) + parts["flow"] % 1), target="y")
    printed = project.invoke("explain", project.config, 1, "--records", "low.csv").stdout
    assert "y is 9.0 lower" in printed and "median" in printed and "Conditions that could stand in" in printed
    assert len(pd.read_csv(project.folder / "low.csv")) == (parts["pressure"] < 1.5).sum()
    project.invoke("explain", project.config, 1, "--records", "data.csv", status=2)


@pytest.mark.parametrize("kind", decisions.WINDOWS)
def test_the_window_nears_the_best(kind):
    outcome = decisions.window(kind, seed=0)
    assert outcome["avoided"] >= 0.9 and outcome["left_out"] <= 1.1


def test_the_window_is_chosen_without_the_holdout_and_measured_on_it(parts, result, tmp_path):
    held = (result.table("records")["part"] == "holdout").to_numpy()
    [window] = result.table("operating_window").itertuples()
    assert window.condition == '"pressure" >= 1.5'
    inside, bad = parts["pressure"][held] >= 1.5, parts["y"][held] == "bad"
    assert (window.rate, window.left_out) == pytest.approx((bad[inside].mean(), 1 - inside.mean()))
    assert window.avoided == pytest.approx(bad[~inside].sum() / bad.sum())
    assert "Confirm it by a trial" in result.save_report(tmp_path / "report.html").read_text()

    late_harm = parts.assign(y=parts["y"].mask((parts.index >= 4200) & (parts["pressure"] > 8), "bad"))
    chosen = search(late_harm, target="y", columns={"pressure": {"controllable": True}}, validation={"by": "row"})
    assert chosen.table("operating_window")["condition"].tolist() == ['"pressure" >= 1.5']


def test_settings_that_do_not_matter_get_no_window(parts):
    table = parts.assign(speed=np.random.default_rng(1).normal(size=6000))
    result = search(table, target="y", columns={"speed": {"controllable": True}})
    assert result.table("operating_window").empty
    with pytest.raises(ConfigError, match="does not say what a defect is"):
        search(table, target="flow", columns={"speed": {"controllable": True}})
    with pytest.raises(ConfigError, match="needs a `target`"):
        search(table, columns={"speed": {"controllable": True}})
