"""Hubs, BP and RBF networks, and applying them."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn.utils.estimator_checks import check_estimator

import rulemill
from benchmarks import networks


@pytest.fixture(scope="module")
def inspections(examples):
    return examples("inspections")


def points():
    """The example's points by site and category, worked out by pandas."""
    rows = pd.read_csv(ROOT / "config/data/inspections-simulated.csv")
    rows = rows.merge(pd.read_csv(ROOT / "config/data/inspections-categories.csv"))
    return rows.pivot_table("points", "site", "category", "sum", fill_value=0)


def test_bp_beats_linear_only_where_the_relation_bends(inspections):
    result = inspections.result
    r = result.table("network_metrics").pivot(index="target", columns="model", values="holdout_r")
    assert r.loc["fire safety", "bp"] > r.loc["fire safety", "linear"] + 0.1
    said = result.table("models").set_index("target")["sentence"]
    assert "beats a linear model" in said["fire safety"]
    assert "adds nothing" in said["management"]
    assert "total of all other counts explains as much" in said["management"]
    importance = result.query("FROM model_inputs WHERE target = 'fire safety' ORDER BY importance DESC")
    assert set(importance["input"][:2]) == {"electrical", "chemicals"}


def test_the_figures_follow_from_the_predictions(inspections):
    result = inspections.result
    held = result.query(
        "SELECT site, actual, predicted FROM predictions JOIN clean USING (source_row) WHERE target = 'fire safety'"
    )
    assert held["actual"].tolist() == points()["fire safety"][held["site"]].tolist()
    (bp,) = result.query("FROM network_metrics WHERE target = 'fire safety' AND model = 'bp'").itertuples()
    error = ((held["actual"] - held["predicted"]) ** 2).mean() ** 0.5
    expected = [held["actual"].corr(held["predicted"]), error, *np.polyfit(held["actual"], held["predicted"], 1)]
    assert [bp.holdout_r, bp.holdout_rmse, bp.slope, bp.offset] == pytest.approx(expected)


def test_a_stored_model_predicts_the_same_in_a_new_process(inspections):
    inspections.command("score", "plant.yaml", "data/inspections-simulated.csv", "-o", "out.csv", "--no-track")
    scored = pd.read_csv(inspections.folder / "out.csv").set_index("source_row")
    held = inspections.result.query("FROM predictions WHERE target = 'fire safety'")
    assert scored["predicted_fire safety"][held["source_row"]].tolist() == pytest.approx(
        held["predicted"].tolist(), abs=1e-9
    )
    assert 0.02 < scored["look_next"].notna().mean() < 0.06


def test_score_says_where_to_look_and_what_is_out_of_range(inspections):
    rows = "A,E1,2\nA,C2,2\nA,M1,2\nA,S1,5\nB,E1,90\nB,F1,3\nB,S1,50\nC,E1,2\nC,C2,2\nC,F1,9\nC,S1,5\n"
    scored = rulemill.score(
        inspections.config, inspections.write(f"site,finding,points\n{rows}", "new.csv"), track=False
    )
    assert scored["look_next"].fillna("").tolist()[::2] == ["fire safety", ""]
    assert scored["outside_range"].fillna("").tolist() == ["", "electrical, management", ""]


def test_the_holdout_plays_no_part_in_fitting(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 2)), columns=["a", "b"]).assign(flat=1.0, y=lambda t: t["a"] * t["b"])
    table.loc[5, "a"] = table.loc[6, "y"] = np.nan
    sections = {"networks": {"targets": "y", "rbf": None}, "validation": {"by": "row"}}
    first = project.run(table, **sections).table("network_metrics")
    table.loc[300:] = random.normal(size=(100, 4)).round(2)
    second = project.run(table, **sections).table("network_metrics")
    assert first["model"].tolist() == ["bp", "rbf", "linear", "mean"]
    assert first["mined_rmse"].tolist() == second["mined_rmse"].tolist()
    assert (first["holdout_r"][:2] > 0.95).all()


def test_nothing_to_learn_is_said(project):
    result = project.run("a,b\nb,c\nc,a\n" * 9, source={"layout": "baskets"}, networks={})
    assert result.table("hubs").empty
    assert "there are no hubs" in project.invoke("run", "plant.yaml", "--no-track").stdout
    result = project.run("a,b\n" * 40, source={"layout": "baskets"}, networks={})
    assert all("same value throughout" in sentence for sentence in result.table("models")["sentence"])
    with pytest.raises(rulemill.RulemillError, match="nothing to predict"):
        project.run("x,y\n1.5,2\n2.5,3\n", networks={})
    with pytest.raises(rulemill.RulemillError, match="Did you mean depth"):
        project.run("depth,y\n1.5,2\n2.5,3\n", networks={"targets": ["dept"]})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_rbf_network_is_a_scikit_learn_estimator():
    check_estimator(rulemill.RBFNetwork(centres=30))


def test_the_rbf_network_learns_an_ahp_score():
    errors = networks.ahp_errors(8).mean()
    assert errors["rbf"] < 0.01 * errors["mean"]
    assert errors["rbf by descent"] < errors["mean"]


def test_the_descent_stops_at_its_goal():
    x = np.linspace(-1, 1, 30)[:, None]
    y = np.sin(2 * x[:, 0])
    network = rulemill.RBFNetwork(centres=8, solver="momentum", goal=1e-3).fit(x, y)
    earlier = rulemill.RBFNetwork(centres=8, solver="momentum", goal=1e-2).fit(x, y)
    assert 0 < earlier.steps_ < network.steps_ < 5000
    assert 1e-4 < np.mean(((network.predict(x) - y) / np.ptp(y)) ** 2) <= 1e-3


@pytest.mark.slow
def test_nyc_gives_the_reference_hubs_and_correlations(data, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", str(data))
    settings = [f"workspace={tmp_path}", "validation.holdout=0"]
    hubs = rulemill.run(networks.NYC, track=False, until="hubs", overrides=settings).table("hubs")
    assert hubs.groupby("target").size().to_dict() == {"04": 7, "06": 8, "10": 10}
    found = networks.holdout_r(networks.NYC)
    assert (found["bp"].groupby("target").mean() >= np.array([0.87, 0.67, 0.69]) - 0.01).all()
    assert (found["bp"] >= found["linear"] - 0.005).all()


def test_the_rbf_network_on_wine(data, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", str(data))
    assert networks.holdout_r(networks.NYC.with_name("wine_rbf.yaml"), 1)["rbf"].item() >= 0.56


def wear(seed, size=400):
    """Heat works one way on line A and the other way on B, and a blank `coated` means that the part is not."""
    random = np.random.default_rng(seed)
    is_b, is_coated, heat = random.random(size) < 0.5, random.random(size) < 0.5, random.normal(size=size).round(2)
    table = pd.DataFrame({"line": np.where(is_b, "B", "A"), "coated": np.where(is_coated, "x", None), "heat": heat})
    return table.assign(wear=np.where(is_b, 10 - 2 * heat, 2 * heat) + is_coated + random.normal(0, 0.1, size))


def test_categories_are_inputs_in_fitting_scoring_and_monitoring(project):
    networks = {"targets": ["wear"], "hidden": 6, "rbf": {"centres": 40}}
    result = project.run(wear(0), networks=networks, mining={"max_length": 2}, monitoring={})
    errors = result.table("network_metrics").set_index("model")["holdout_rmse"]
    assert max(errors["bp"], errors["rbf"]) < 0.3 and errors["linear"] > 1.5
    importance = result.query("SELECT DISTINCT input, importance FROM model_inputs ORDER BY importance DESC")
    assert importance["input"].tolist() == ["line", "heat", "coated"]

    new = project.write("line,coated,heat\nA,x,1\nb,,1\nZ,x,1\n,x,1\n", "new.csv")
    scored = rulemill.score(project.config, new, track=False)
    training = result.query("FROM clean JOIN records USING (source_row) WHERE part = 'mined'")
    either = 3 + 6 * (training["line"] == "B").mean()
    assert scored["predicted_wear"].tolist() == pytest.approx([3, 8, either, either], abs=0.15)
    assert scored["outside_range"].fillna("").tolist() == ["", "", "line", ""]
    assert scored["note"].fillna("").tolist() == [
        "",
        "",
        "the mean stands in for line; line is Z, which the run saw too rarely or never",
        "the mean stands in for line",
    ]

    def large_errors(batch, name):
        checks = rulemill.monitor(project.config, project.write(batch, name), track=False).table("checks")
        return checks.set_index("check")["rate"]["model error"]

    assert large_errors(wear(1), "usual.csv") < 0.2
    assert large_errors(wear(2).replace({"line": {"A": "B", "B": "A"}}), "swapped.csv") > 0.9


def test_labels_and_groups_are_inputs_only_when_named(project):
    table = wear(0).assign(tool=[f"T{n % 80}" for n in range(400)], crew=np.arange(400) % 3 + 101)
    sections = {"columns": {"crew": "category"}, "validation": {"group": "coated", "by": "row"}, "until": "hubs"}
    hubs = project.run(table, networks={"targets": ["wear"]}, **sections).table("hubs")
    assert hubs["input"].tolist() == ["heat", "line", "crew"]
    hubs = project.run(networks={"targets": ["wear"], "inputs": ["Tool"]}, **sections).table("hubs")
    assert hubs["input"].tolist() == ["tool"]
