"""Several targets at once, and their costs. The data is simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rulemill
from rulemill.errors import ConfigError

DEFECTS = ["scratch", "dent", "crack"]
SCRATCHED, DENTED, CRACKED = '"speed" >= 70', "\"press\" = 'C'", '"heat" >= 90'


def simulated(seed):
    """Each defect has a cause of its own, and only a scratched part can chip."""
    random = np.random.default_rng(seed)
    parts = pd.DataFrame({name: random.integers(0, 100, 4000) + 0.5 for name in ("speed", "heat", "damp")})
    parts["press"] = random.choice(list("ABCDE"), 4000)
    parts["scratch"] = random.random(4000) < np.where(parts["speed"] > 70, 0.6, 0.02)
    parts["dent"] = random.random(4000) < np.where(parts["press"] == "C", 0.5, 0.02)
    parts["crack"] = random.random(4000) < np.where(parts["heat"] > 90, 0.5, 0.01)
    parts["chip"] = parts["scratch"] & (random.random(4000) < 0.5)
    return parts.astype(dict.fromkeys([*DEFECTS, "chip"], int))


@pytest.fixture(scope="module")
def parts():
    return simulated(0).drop(columns="chip")


def test_findings_rank_by_cases_without_costs(parts):
    findings = rulemill.analyse(parts, target=DEFECTS[::-1]).table("findings")
    assert findings["target"].tolist() == DEFECTS
    assert findings["condition"].tolist() == [SCRATCHED, DENTED, CRACKED]
    assert findings["cost"].tolist() == findings["cases"].tolist()


def test_findings_rank_by_cases_times_cost(parts):
    result = rulemill.analyse(parts, target=["scratch", {"column": "dent", "cost": 5}, {"column": "crack", "cost": 40}])
    findings = result.table("findings")
    cracks = parts.query("heat > 90")["crack"].sum()
    assert findings["condition"].tolist() == [CRACKED, DENTED, SCRATCHED]
    assert findings["cost"][0] == 40 * cracks
    assert f"They cost {40 * cracks:,}." in findings["sentence"][0]
    assert result.explain(2).records["press"].unique().tolist() == ["C"]
    assert "crack is 1" in result.explain("heat > 92").sentence


def test_no_target_is_a_cause_of_another():
    result = rulemill.analyse(simulated(1), target=["chip", *DEFECTS])
    chip = result.query("FROM findings WHERE target = 'chip'")
    assert chip["condition"].tolist() == [SCRATCHED]
    for table, conditions in (("rules", "antecedent"), ("rule_list", "antecedent")):
        used = {item.partition("=")[0] for items in result.table(table)[conditions] for item in items}
        assert "speed" in used and used <= {"speed", "heat", "damp", "press"}
    assert {items[0] for items in result.table("rules")["consequent"]} >= {"chip=1", "crack=1"}
    first = result.query('SELECT target, "column" FROM drivers WHERE rank = 1')
    assert first.to_numpy().tolist() == [["chip", "speed"], ["scratch", "speed"], ["dent", "press"], ["crack", "heat"]]


def test_totals_of_the_targets_are_left_out(parts):
    faults = parts[DEFECTS].sum(axis=1)
    result = rulemill.analyse(parts.assign(faults=faults, verdict=np.where(faults, "scrap", "ok")), target=DEFECTS)
    assert result.table("findings")["condition"].tolist() == [SCRATCHED, DENTED, CRACKED]
    [caution] = result.query("FROM cautions WHERE kind = 'fixes_target'")["message"]
    assert "faults" in caution and "verdict" in caution
    assert result.score(parts.drop(columns=DEFECTS))[["prediction", "p_adverse"]].notna().all(axis=None)


def test_a_target_without_a_cause_is_named(parts):
    stain = np.random.default_rng(2).random(len(parts)) < 0.1
    result = rulemill.analyse(parts.assign(stain=stain.astype(int)), target=[*DEFECTS, "stain"])
    assert "No cause of stain stands out from noise." in repr(result)


def test_each_target_keeps_the_records_that_another_lacks(parts):
    sampled = parts.assign(crack=parts["crack"].where(parts.index % 3 == 0))
    findings = rulemill.analyse(sampled, target=DEFECTS).table("findings").set_index("target")
    assert findings["covered"]["scratch"] == (parts["speed"] > 70).sum()
    assert findings["covered"]["crack"] < (parts["heat"] > 90).sum() / 2


def test_the_window_and_p_adverse_are_about_any_defect(parts):
    targets = [{"column": name, "adverse": 1} for name in DEFECTS]
    columns = {name: {"controllable": True} for name in ("speed", "heat", "damp")}
    result = rulemill.analyse(parts, target=targets, columns=columns)
    [window] = result.table("operating_window")["condition"]
    assert "speed" in window and "heat" in window and "damp" not in window

    fresh = simulated(3)
    stated = result.score(fresh[["speed", "heat", "damp", "press"]])["p_adverse"]
    happened = fresh[DEFECTS].any(axis=1)
    assert stated.mean() == pytest.approx(happened.mean(), abs=0.02)
    assert roc_auc_score(happened, stated) > 0.8


def test_the_targets_share_the_chance_of_a_false_finding(parts):
    [alone] = rulemill.analyse(parts.drop(columns=DEFECTS[:2]), target="crack").table("findings")["p_adjusted"]
    together = rulemill.analyse(parts, target=DEFECTS).table("findings")["p_adjusted"][2]
    assert together / alone == pytest.approx(3)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (["dent", "dent"], "names dent twice"),
        (["dent", "dnt"], "names dnt, which is not a column"),
        (["dent", {"column": "crack", "cost": 0}], r"target\[1\].cost is 0 but must be above 0"),
        ({"column": "heat", "cost": 2}, "heat is a number"),
    ],
)
def test_mistakes_are_explained(parts, target, message):
    with pytest.raises(ConfigError, match=message):
        rulemill.analyse(parts, target=target)


@pytest.mark.parametrize("mark", ["x", "1"])
def test_a_blank_is_never_the_defect_however_rare(parts, mark):
    marks = np.where((parts["speed"] > 30) == (parts.index % 20 > 0), mark, None)
    columns = {"scratch": {"map": {"": "none"}}, "speed": {"controllable": True}}
    result = rulemill.analyse(parts[["speed", "heat"]].assign(scratch=marks), target="scratch", columns=columns)
    [window] = result.table("operating_window").itertuples()
    assert window.condition == '"speed" < 30'
    assert window.sentence.endswith(f"A defect is a record where scratch is {mark}.")


def test_init_takes_several_targets(project, parts):
    project.write(parts.assign(crack=np.where(parts["crack"], "x", None)))
    project.invoke("init", "data.csv", "--target", "scratch", "--target", "crack", "-o", "both.yaml")
    findings = rulemill.run(project.folder / "both.yaml", track=False, until="causes").table("findings")
    assert findings["consequent"].tolist() == ["scratch=1", "crack=x"]
