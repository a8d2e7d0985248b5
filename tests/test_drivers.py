"""The ranking of the columns and `p_adverse`, against planted truths and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from pandera.errors import SchemaError
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import mutual_info_score, roc_auc_score

import rulemill
from benchmarks.planted import pure_noise
from rulemill.analyses.drivers import probability
from rulemill.schemas import conform
from rulemill.schemas.drivers import SCORES

BAD = {"column": "y", "adverse": ["bad"]}
FEW_RULES = {"max_length": 2}  # which only saves time


def with_outcome(table, chance, seed=1):
    return table.assign(y=np.where(np.random.default_rng(seed).random(len(table)) < chance, "bad", "ok"))


def plant(records, seed):
    """Bad where it is hot on line B, and less so under low pressure. Gives each record's true chance too."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(50, 10, (records, 4)).round(1), columns=["heat", "pressure", "speed", "damp"])
    table["line"] = random.choice(list("ABC"), records)
    chance = np.select([(table["heat"] > 55) & (table["line"] == "B"), table["pressure"] < 38], [0.8, 0.35], 0.04)
    return with_outcome(table, chance, seed + 100), chance


def ranked(result):
    return result.table("drivers").set_index("column")


def clear(result):
    return set(ranked(result).query("score > noise").index)


@pytest.fixture(scope="module")
def fitted():
    return rulemill.analyse(plant(3000, seed=0)[0], target=BAD, classify={"max_rules": 2, "max_conditions": 1})


@pytest.fixture(scope="module")
def fresh(fitted):
    table, chance = plant(5000, seed=1)
    return fitted.score(table).assign(chance=chance)


def test_p_adverse_ranks_as_well_as_gradient_boosting(fresh):
    table, _ = plant(3000, seed=0)
    x = pd.get_dummies(table.drop(columns="y"))
    peer = GradientBoostingClassifier(random_state=0).fit(x, table["y"] == "bad")
    theirs = peer.predict_proba(pd.get_dummies(plant(5000, seed=1)[0].drop(columns="y")))[:, 1]
    is_bad = (fresh["y"] == "bad").to_numpy(bool)
    assert roc_auc_score(is_bad, fresh["p_adverse"]) > roc_auc_score(is_bad, theirs) - 0.01


def test_p_adverse_is_the_true_chance(fresh):
    stated = fresh.groupby("chance")["p_adverse"].mean()
    assert stated.to_numpy() == pytest.approx(stated.index.to_numpy(), abs=0.05)


def test_calibration_takes_back_what_the_trees_learn_of_noise():
    """Without it, these probabilities run from 0.15 to 0.57."""
    table = with_outcome(plant(400, seed=2)[0], 0.3)
    scored = rulemill.analyse(table, target=BAD).score(plant(1000, seed=3)[0])
    assert scored["p_adverse"].to_numpy() == pytest.approx((table["y"] == "bad").mean(), abs=0.04)
    assert scored["adverse_reasons"].isna().all()


def test_a_sample_that_favours_the_cases_keeps_their_true_rate(monkeypatch):
    monkeypatch.setattr(probability, "SAMPLE", 1000)
    table, chance = plant(3000, seed=0)
    assert rulemill.analyse(table, target=BAD).score(table)["p_adverse"].mean() == pytest.approx(
        chance.mean(), abs=0.02
    )


def test_lots_that_the_trees_could_memorise_give_no_confidence_in_new_lots():
    def lots(seed):
        random = np.random.default_rng(seed)
        lot = random.permutation(np.repeat(np.arange(60), 20))
        table = pd.DataFrame(random.normal(size=(60, 4))[lot].round(3), columns=list("abcd"))
        return with_outcome(table.assign(lot=[f"L{seed}-{n}" for n in lot]), expit(2 * random.normal(size=60))[lot])

    result = rulemill.analyse(lots(0), target=BAD, validation={"group": "lot"})
    assert result.score(lots(1))["p_adverse"].std() < 0.1  # the lots' own rates have 0.3
    assert set(ranked(result).index) == set("abcd")
    assert not clear(result)


def test_the_reasons_are_the_planted_causes(fresh):
    hot = fresh.query("heat > 60 and line == 'B' and pressure > 45")
    for heat, reasons in zip(hot["heat"], hot["adverse_reasons"], strict=True):
        assert set(reasons.split("; ")[:2]) == {f"heat is high ({heat:g})", "line is B"}
    low = fresh.query("pressure < 35 and heat < 50")
    assert low["adverse_reasons"].str.startswith("pressure is low (").mean() > 0.95
    assert fresh.query("pressure > 45 and heat < 50")["adverse_reasons"].isna().mean() > 0.98


def test_the_tables_alone_give_the_probability(fitted, fresh):
    """As their descriptions have it."""
    inputs = fitted.table("adverse_inputs").to_dict("records")
    trees = fitted.table("adverse_trees").to_dict("records")
    curve = fitted.table("adverse_calibration")
    for _, record in fresh.head(20).iterrows():
        total = 0
        for tree in trees:
            node = 0
            while tree["inputs"][node] != -1:
                tested = inputs[tree["inputs"][node]]
                value, cut = record[tested["column"]], tree["cuts"][node]
                if tested["coding"] == "scale":
                    passes = sum(edge <= value for edge in tested["edges"]) <= cut
                else:
                    passes = tested["values"][cut] == value
                node = 2 * node + (1 if passes else 2)
            total += tree["values"][node]
        assert record["p_adverse"] == pytest.approx(expit(np.interp(total, curve["sum"], curve["log_odds"])))


def test_an_unknown_value_withholds_the_probability_only_if_it_matters(fitted):
    usual = {"heat": 70.0, "pressure": 50.0, "speed": 50.0, "damp": 50.0, "line": "B"}
    scored = fitted.score(pd.DataFrame([usual, usual | {"heat": None}, usual | {"damp": None}]))
    assert scored["p_adverse"][2] == pytest.approx(scored["p_adverse"][0], abs=0.1)
    assert "p_adverse is worked out without damp" in scored["note"][2]
    assert np.isnan(scored["p_adverse"][1])
    assert "there is no p_adverse without heat" in scored["note"][1]
    without_column = fitted.score(pd.DataFrame([usual]).drop(columns="damp"))
    assert without_column["p_adverse"][0] == scored["p_adverse"][2]


def test_the_output_is_held_to_its_schema():
    for probabilities in ([1.2], [None]):
        with pytest.raises(SchemaError):
            conform({"p_adverse": probabilities, "adverse_reasons": ["line is B"]}, SCORES)


@pytest.mark.parametrize(
    ("target", "classes"),
    [({"column": "y", "best": "ok"}, [["y=bad"]]), ({"column": "line", "adverse": ["A", "C"]}, [["line=A", "line=C"]])],
)
def test_the_adverse_classes_are_those_named_or_the_one_that_is_not_best(target, classes):
    table, _ = plant(300, seed=0)
    result = rulemill.analyse(table, target=target, mining=FEW_RULES)
    assert result.table("adverse_model")["classes"].tolist() == classes
    rate = table[target["column"]].isin(["bad", "A", "C"]).mean()
    assert result.score(table)["p_adverse"].mean() == pytest.approx(rate, abs=0.04)


def test_too_few_cases_give_the_base_rate():
    table = plant(200, seed=0)[0].assign(y=["bad", *["ok"] * 39] * 5)
    result = rulemill.analyse(table, target=BAD, mining=FEW_RULES)
    assert result.score(table)["p_adverse"].to_numpy() == pytest.approx(5 / 200, abs=0.003)
    assert "too little to learn" in str(result)


def test_events_and_history_are_inputs():
    """A visit is bad after a visit with mice, or if it finds a leak."""
    random = np.random.default_rng(0)
    visits = pd.MultiIndex.from_product([range(150), pd.date_range("2024-01-01", periods=8)], names=["site", "day"])
    found = pd.DataFrame(random.random((len(visits), 4)) < 0.25, visits, ["mice", "leak", "dust", "rust"])
    had_mice = found["mice"].groupby("site").shift(fill_value=False)
    chance = np.where(had_mice | found["leak"], 0.85, 0.05)
    outcomes = with_outcome(pd.DataFrame({"chance": chance}, visits), chance)
    events = found.assign(visit=True).rename_axis(columns="code").stack()
    events = events[events].reset_index("code")[["code"]].join(outcomes["y"]).reset_index()
    is_last = events["day"] == events["day"].max()
    result = rulemill.analyse(
        events[~is_last],
        source={"layout": "events", "record": ["site", "day"], "item": "code"},
        columns={"day": "time", "y": "category"},
        history={"mice_before": {"of": "code", "equals": "mice", "by": "site"}},
        target=BAD,
    )
    assert clear(result) == {"leak", "mice_before"}
    scored = result.score(events[is_last].drop(columns="y"))
    assert np.abs(scored["p_adverse"].to_numpy() - chance[7::8]).mean() < 0.05
    assert {"leak is present", "mice_before is 1"} <= set(scored["adverse_reasons"])


def test_the_planted_columns_lead_and_the_rest_are_noise(fitted):
    assert clear(fitted) == set(ranked(fitted).index[:3]) == {"heat", "line", "pressure"}
    assert len(ranked(fitted)) == 5


def test_the_score_of_a_flag_is_its_share_of_the_entropy():
    table, _ = plant(600, seed=0)
    table = table[["y"]].assign(on_b=np.where(table["line"] == "B", "yes", "no"))
    result = rulemill.analyse(table, target="y")
    share = mutual_info_score(table["on_b"], table["y"]) / mutual_info_score(table["y"], table["y"])
    assert ranked(result)["score"]["on_b"] == pytest.approx(share)
    assert "p_adverse" not in result.score(table)  # no class is named as adverse


def test_a_number_is_ranked_by_the_variance_explained_and_a_pair_is_seen():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(100, 10, (1000, 3)).round(2), columns=["inlet", "load", "idle"])
    table["outlet"] = (table["inlet"] + random.normal(size=1000)).round(2)
    is_wide = table["outlet"] - table["inlet"] > 0.5
    table["wear"] = (3 * is_wide + (table["load"] > 100) + random.normal(size=1000)).round(2)
    drivers = ranked(rulemill.analyse(table, target="wear", mining={"max_length": 3}))
    assert set(drivers.index[:2]) == {"inlet", "outlet"}
    assert drivers.index[2:].tolist() == ["load", "idle"]
    assert drivers["together_with"]["inlet"][0] == "outlet"
    assert drivers["score"]["inlet"] == pytest.approx(table["wear"].rank().corr(is_wide) ** 2, abs=0.06)


@pytest.mark.parametrize("kind", ["autocorrelated", "lots shuffled"])
def test_dependent_noise_raises_the_noise_level(kind):
    table, config = pure_noise(kind, seed=0)
    result = rulemill.analyse(table, **{"target": "y", "mining": FEW_RULES} | config)
    drivers = ranked(result).drop("day", errors="ignore")
    assert (drivers["score"] <= drivers["noise"]).all()
    assert (
        drivers["score"] > drivers["noise"] / drivers["design_effect"]
    ).any()  # as independent records would have it


def test_what_the_findings_leave_out_is_left_out():
    table, _ = plant(600, seed=0)
    table["scrapped"] = (table["y"] == "bad").astype(int)
    result = rulemill.analyse(table, target=BAD, mining=FEW_RULES | {"antecedent": {"bar": ["heat"]}})
    usable = {"pressure", "speed", "damp", "line"}
    assert set(ranked(result).index) == set(result.table("adverse_inputs")["column"]) == usable


def test_the_manual_quotes_the_summary_and_the_command(example, tmp_path):
    example.invoke("score", "plant.yaml", "data/quality-simulated.csv", "-o", tmp_path / "graded.csv", "--no-track")
    reasons = pd.read_csv(tmp_path / "graded.csv")["adverse_reasons"][2]
    manual = (ROOT / "docs/drivers.md").read_text("utf-8")
    lines = example.result.overview().summaries["drivers"].lines
    assert len(lines) == 2 and all(text in manual for text in (*lines, reasons))
    assert 'id="section-drivers"' in example.result.report.read_text("utf-8")
