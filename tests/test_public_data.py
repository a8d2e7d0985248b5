"""Reference values for the public data sets, from R's arules and from the sets' publishers."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import rulemill
from benchmarks import grading
from benchmarks.causes import findings_of
from rulemill.api.checking import init

RECORDS = {
    "steel_plates.csv": 1_941,
    "winequality-white.csv": 4_898,
    "beijing_daily.csv": 1_461,
    "seismic-bumps.csv": 2_578,
    "groceries.csv": 9_835,
    "groceries_taxonomy.csv": 169,
    "fimi/chess.dat.gz": 3_196,
    "nyc/violations.csv.gz": 480_621,
    "nyc/violation_codes.csv": 97,
    "nyc/code_categories.csv": 140,
    "messy/AirQualityUCI.csv": 9_357,
    "messy/beijing_weather_gbk.csv": 2_916,
    "messy/china_weather_stations_2017.xls": 2_423,
    "messy/Residential-Building-Data-Set.xlsx": 372,
}


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.slow
def test_init_then_run(project, data, name):
    result = rulemill.run(init(data / name, None, project.config, []), track=False)
    clean = result.table("clean")
    assert len(clean) == RECORDS[name]
    assert result.table("quarantine").empty
    if "AirQuality" in name:
        assert clean.shape[1] == 15 + 1
        assert (clean["CO(GT)"].count(), round(clean["CO(GT)"].mean(), 5)) == (7_674, 2.15275)
        assert clean["Date"][0] == pd.Timestamp("2004-03-10")
    if "gbk" in name:
        assert clean["weather_am"][0] == "晴"
    if "Residential" in name:
        assert clean.shape[1] == 109 + 1
        assert clean["V-9"][0] == 2200
    if "violations" in name:
        assert len(result.table("records")) == 160_260


@pytest.mark.parametrize(
    ("support", "confidence", "rules", "not_redundant"),
    [(0.001, 0.5, 5668, 5096), (0.001, 0.8, 410, 392), (0.005, 0.25, 662, 635)],
)
def test_groceries(project, data, support, confidence, rules, not_redundant):
    result = project.run(
        source={"path": data / "groceries.csv", "layout": "baskets"},
        mining={"min_support": support, "min_confidence": confidence, "max_length": 10, "itemsets": "frequent"},
        validation={"holdout": 0},
    )
    found, itemsets = result.table("rules"), result.table("itemsets")
    assert (len(found), (found["verdict"] != "redundant").sum()) == (rules, not_redundant)
    if confidence == 0.5:
        assert (len(itemsets), itemsets["closed"].sum(), itemsets["maximal"].sum()) == (13_492, 13_464, 7_794)
        top = found.iloc[0]
        assert (top["antecedent"], top["consequent"]) == (["Instant food products", "soda"], ["hamburger meat"])
        assert (top["count"], round(top["lift"], 5)) == (12, 18.99565)


def test_nyc_visits(project, data):
    source = {"layout": "events", "record": ["camis", "inspection_date"], "item": "violation_code"}
    result = project.run(
        source=source | {"path": data / "nyc/violations.csv.gz"}, validation={"holdout": 0}, until="mine"
    )
    rule = result.query("FROM rules WHERE antecedent = ['04L'] AND consequent = ['08A']").iloc[0]
    assert (rule["count"], rule["support"], rule["confidence"]) == (27_583, 27_583 / 160_260, 27_583 / 33_902)


def test_seismic_bumps_lead_with_hazards(project, data):
    result = project.run(source={"path": data / "seismic-bumps.csv"}, target="class", until="validate")
    first = result.query("SELECT rules.* FROM findings JOIN rules USING (rule_id) ORDER BY rank").iloc[0]
    assert (first["consequent"], first["verdict"]) == (["class=1"], "confirmed")
    assert set(result.table("left_out")["column"]) == {"nbumps6", "nbumps7", "nbumps89"}


def test_steel_findings_cover_the_faults_and_different_plates(project, data):
    result = project.run(source={"path": data / "steel_plates.csv"}, target="fault", until="validate")
    findings = result.table("findings")
    assert findings["consequent"].nunique() == 7
    covers = result.query(f"SELECT {', '.join(findings['condition'])} FROM clean").to_numpy(float).T
    shared = covers @ covers.T
    jaccard = shared / (covers.sum(1) + covers.sum(1)[:, None] - shared)
    assert np.triu(jaccard, 1).max() < 0.5
    assert any("Pixels_Areas" in text and "LogOfAreas" in text for text in result.table("cautions")["message"])


@pytest.mark.slow
def test_the_steel_rule_list_beats_cba_and_nears_the_forest(data):
    plates = pd.read_csv(data / "steel_plates.csv")
    found = grading.cross_validate(plates, "fault", grading.shuffled(plates, "fault"), peers=False)
    assert found["rule list"] >= 0.73
    assert found["rules"] <= 50


@pytest.mark.parametrize("path", sorted((ROOT / "config/public").glob("*.yaml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_public_configs(path, data, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", str(data))
    until = "causes" if path.stem == "nyc_worklist" else None  # `benchmarks.adverse nyc` runs its slow models
    result = rulemill.run(path, track=False, overrides=[f"workspace={tmp_path}"], until=until)
    assert len(result.table("findings")) > 0


def test_tennessee_eastmans_excursions_are_named_with_their_variables(data):
    findings = findings_of(data / "tennessee_eastman.csv.gz", target="state").set_index("consequent")
    assert findings["condition"]["state=fault1"].startswith(('"XMEAS1" >=', '"XMV3" >='))
    assert findings["condition"]["state=fault4"].startswith('"XMV10" >=')
    assert findings["later"][["state=fault1", "state=fault4"]].tolist() == ["did_not_recur"] * 2


def test_bands_are_put_down_to_the_press_and_not_to_what_arrived_in_1992(data):
    columns = {"timestamp": "time", "press": "category"}
    conditions = " ".join(findings_of(data / "cylinder_bands.csv", target="band", columns=columns)["condition"])
    assert '"press" IN' in conditions and "815" in conditions and "IS NULL" not in conditions


def test_concretes_findings_lead_with_age_and_the_mix(data):
    first = findings_of(data / "concrete.csv", target="strength").iloc[0]
    assert '"age"' in first["condition"] and '"cement"' in first["condition"] and abs(first["effect"]) > 10
