"""AHP weights, risk scores and their sensitivity."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import rulemill
from rulemill.analyses.risk import sensitivity
from rulemill.analyses.risk.ahp import METHODS
from rulemill.analyses.risk.ranges import fit_range
from rulemill.api.checking import check
from rulemill.config.loader import load
from rulemill.config.risk import Indicator

SITES = "site,gas,dust,drills\nA,0,0,10\nB,10,10,0\nC,5,2,5\nD,8,,1\n"
TREE = {"air": ["gas", "dust"], "drills": None}


def risk(project, **section):
    project.configure(
        SITES, risk={"hierarchy": TREE, "indicators": {"drills": "higher_is_better"}} | section, columns={"site": "id"}
    )
    return rulemill.run(project.config, track=False)


def weights(result):
    return result.table("risk_weights").set_index("node")["weight"].to_dict()


def test_the_published_matrices(data):
    for case in yaml.safe_load((data / "ahp_published.yaml").read_text()).values():
        found = rulemill.ahp_weights(case["matrix"], random_index="saaty2005")
        assert found.weights == pytest.approx(case["published_weights"], abs=0.002)
        assert found.consistency_ratio == pytest.approx(case["published_consistency_ratio"], abs=0.002)
        assert found.random_index == pytest.approx(case["random_index"])


@given(st.integers(1, 16), st.sampled_from(METHODS), st.integers(0, 999))
def test_consistent_judgements_give_their_weights_however_few(size, method, seed):
    random = np.random.default_rng(seed)
    truth = random.dirichlet(np.full(size, 3))
    judged = (random.random((size, size)) < 0.4) | np.eye(size, k=1, dtype=bool)
    found = rulemill.ahp_weights(np.where(judged, truth[:, None] / truth, np.nan), method)
    assert found.weights == pytest.approx(truth)
    assert found.consistency_ratio == pytest.approx(0, abs=1e-9)


def test_the_three_methods_by_hand():
    matrix = [[1, 2, 6], ["1/2", 1, 1], [0.17, 1, 1]]
    summed, geometric = (rulemill.ahp_weights(matrix, method).weights for method in ("sum", "geometric"))
    assert summed[0] == pytest.approx((1 / (1 + 1 / 2 + 1 / 6) + 2 / 4 + 6 / 8) / 3)
    assert geometric[0] / geometric[1] == pytest.approx(24 ** (1 / 3))
    assert rulemill.ahp_weights(matrix).consistency_ratio == pytest.approx(
        (3 ** (1 / 3) + 3 ** (-1 / 3) - 2) / 2 / 0.58
    )
    assert (
        rulemill.ahp_weights([[1, 7], [None, 1]]).consistency_ratio
        == rulemill.ahp_weights([[1]]).consistency_ratio
        == 0
    )
    assert rulemill.ahp_weights(np.ones((16, 16))).random_index == pytest.approx(1.6, abs=0.01)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 3], [3, 1]], "inverse"),
        ([[1, 0], [None, 1]], "above 0"),
        ([[1, 2]], "1 rows of 1"),
        ([[2]], "itself"),
        ([], "0 rows"),
        ([1, 2], "list of rows"),
    ],
)
def test_a_bad_matrix_is_named(matrix, message):
    with pytest.raises(rulemill.RulemillError, match=message):
        rulemill.ahp_weights(matrix)


def test_scores_by_hand_and_no_mining(project):
    result = risk(project, judgements=[["air", "drills", 3], {"a": "dust", "b": "gas", "ratio": "1/4"}])
    assert weights(result) == pytest.approx({"air": 0.75, "gas": 0.6, "dust": 0.15, "drills": 0.25})
    scores = result.table("risk_scores")
    assert scores["score"][:3].tolist() == pytest.approx([0, 1, 0.3 + 0.03 + 0.125])
    assert scores["grade"].fillna("").tolist() == ["low", "severe", "moderate", ""]
    assert "rules" not in result.tables()
    new = rulemill.score(
        project.config, project.write("drills,gas,dust\n5,5,2\n10,99,0\n1,,1\n", "new.csv"), track=False
    )
    assert new["risk_score"][:2].tolist() == pytest.approx([0.455, 0.6])
    assert new[["risk_grade", "outside_range", "reason"]].fillna("").to_numpy().tolist() == [
        ["moderate", "", ""],
        ["high", "gas", ""],
        ["", "", "has no risk score without gas"],
    ]


@pytest.mark.parametrize(
    "sheet",
    [
        "expert,a,b,ratio\nAn,air,drills,8\nBo,drills,air,1\nBO,gas,dust,4\n",
        "remark,air,drills,gas,dust,name,expert\nsure,1,8,,,air,an\n,1,1,,,air,Bo\n,,,1,4,gas,Bo\n",
        "Expert;;air;drills;gas;dust\nAn;air;1;8\nAn;drills;0,125;1\nBo;air;1;1\nBo;dust;;;1/4;1\n",
    ],
)
def test_weighted_experts_from_a_sheet(project, sheet):
    project.write(sheet, "judgements.csv")
    result = risk(project, judgements="judgements.csv", experts={"An": 2})
    assert weights(result) == pytest.approx({"air": 0.8, "gas": 0.64, "dust": 0.16, "drills": 0.2})


def test_an_inconsistent_matrix_names_a_value_that_passes(project):
    judgements = [["gas", "dust", 3], ["dust", "drills", 3], ["gas", "drills", "1/2"]]
    with pytest.raises(rulemill.RulemillError, match="inconsistent") as raised:
        risk(project, hierarchy=["gas", "dust", "drills"], judgements=judgements)
    a, b, value = re.search(r"Revisit (\w+) : (\w+), .* At (\S+) the ratio .* passes", str(raised.value)).groups()
    mended = [[a, b, value] if pair[:2] == [a, b] else pair for pair in judgements]
    assert Fraction(value) > 0
    assert (
        risk(project, hierarchy=["gas", "dust", "drills"], judgements=mended)
        .table("risk_consistency")["consistency_ratio"]
        .max()
        <= 0.1
    )


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (
            {"hierarchy": [*"abcd"], "indicators": {}, "judgements": [["a", "b", 2], ["c", "d", 2]]},
            "groups {a, b}, {c, d}",
        ),
        ({"judgements": [["gas", "drills", 2]]}, r"plant.yaml:\d+.*different parents"),
        ({"judgements": [["gass", "dust", 2]]}, "Did you mean gas"),
        ({"hierarchy": {"air": ["gas", "gas"]}}, "gas more than once"),
        ({"hierarchy": ["site"], "indicators": {}}, "no numeric column"),
        ({"grades": {"low": 0.2}}, "starting from 0"),
        ({"indicators": {"gas": {"forces": {"sever": 1}}}}, r"plant.yaml:\d+.*not a grade. Did you mean severe"),
    ],
)
def test_faults(project, section, message):
    with pytest.raises(rulemill.RulemillError, match=message):
        risk(project, **section)
    if "numeric" not in message:
        with pytest.raises(rulemill.RulemillError, match=message):
            check(load(project.config))


def test_the_stated_moves_are_the_least_that_change_a_grade_or_rank(examples):
    result = examples("mine_risk").result
    parts = result.table("risk_contributions").pivot(index="source_row", columns="indicator", values="contribution")
    nodes, lowest = result.table("risk_weights").set_index("node"), result.table("risk_grades")["lower"]

    def after(node, move):
        own = parts.loc[:, [node in (name, nodes["parent"][name]) for name in parts]].sum(axis=1)
        weight = nodes["weight"][node]
        scores = own * (weight + move) / weight + (parts.sum(axis=1) - own) * (1 - weight - move) / (1 - weight)
        return {"grade": np.searchsorted(lowest, scores, "right").tolist(), "rank": scores.nlargest(3).index.tolist()}

    for row in result.table("risk_sensitivity").to_dict("records"):
        for what, now in after(row["node"], 0).items():
            move = row[f"{what}_move"]
            if np.isnan(move):
                assert all(after(row["node"], end - row["weight"])[what] == now for end in (0, 1))
                continue
            assert after(row["node"], 1.001 * move)[what] != now
            assert all(
                after(row["node"], max(factor * move, -row["weight"]))[what] == now for factor in (0.999, -0.999)
            )


def test_the_example_shows_that_a_linear_model_is_exact(examples):
    project = examples("mine_risk")
    errors = project.result.table("network_metrics").set_index("model")["holdout_mae"]
    assert errors["linear"] < 1e-9 < errors["rbf"] < 0.01 * errors["mean"]
    assert "a linear model is exact" in project.result.table("models")["sentence"][0]
    scored = rulemill.score(project.config, ROOT / "config/data/mine_risk-simulated.csv", track=False)
    pd.testing.assert_series_equal(
        scored["risk_score"], project.result.table("risk_scores")["score"], check_names=False
    )


def test_the_rbf_network_learns_an_observed_outcome_and_is_applied(project):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["gas", "dust"])
    table["incidents"] = 10 * table["gas"] * table["dust"]
    section = {"hierarchy": ["gas", "dust"], "judgements": [["gas", "dust", 1]], "network": {"target": "incidents"}}
    assert project.run(table, risk=section).table("models")["applied"].tolist() == ["rbf"]
    scored = rulemill.score(project.config, project.write("gas,dust\n0.5,0.2\n", "new.csv"), track=False)
    assert scored["predicted_incidents"][0] == pytest.approx(1, abs=0.01)


def test_each_sheet_is_an_expert_and_a_blank_name_is_the_one_above(project):
    with pd.ExcelWriter(project.folder / "judgements.xlsx") as book:
        for name, ratio in (("An", 8), ("Bo", 1)):
            pairs = pd.DataFrame([["air", "drills", ratio], ["gas", "dust", ratio]], columns=["a", "b", "ratio"])
            pairs.to_excel(book, sheet_name=name, index=False)
    project.write("expert,a,b,ratio\nAn,air,drills,8\n,gas,dust,8\nBo,air,drills,1\n,gas,dust,1\n", "merged.csv")
    for file in ({"path": "judgements.xlsx", "sheet": ["An", "Bo"]}, "merged.csv"):
        assert weights(risk(project, file=file, experts={"An": 2}))["gas"] == pytest.approx(0.64)


def test_what_was_not_measured_is_not_taken_for_safe(project):
    sections = {
        "taxonomy": {"edges": [{"parent": "faults", "child": name} for name in "ab"]},
        "risk": {"hierarchy": ["faults"]},
    }
    result = project.run("a,b\n4,1\n,2\n0,0\n", columns={"a": "count", "b": "count"}, **sections)
    assert result.table("risk_scores")["grade"].fillna("").tolist() == ["severe", "", "low"]
    events = {"layout": "events", "record": "site", "item": "code", "count": "n"}
    project.run("site,code,n\nA,04,3\nB,05,1\n", source=events, risk={"hierarchy": ["04"]})
    scored = rulemill.score(
        project.config, project.write("site,code,n\nC,4,1\nD,04,\nE,04,1\n", "new.csv"), track=False
    )
    assert scored["note"].fillna("").tolist() == ["the run never saw 4", "an item without a count is left out", ""]


@pytest.mark.parametrize(
    ("values", "given", "expected"),
    [
        ([*range(21)], {}, (0, 20, 0)),
        ([*range(21), 1e9], {}, (0, 20, 0.1)),
        ([1, 2, 3, 4, 100], {}, (1, 4, 0.1)),
        ([1.5, 2, 3, 7], {}, (1.5, 7, 0)),
        ([-9999, *range(21)], {}, (0, 20, 0)),  # at the safe end
        ([-9999, *range(21)], {"direction": "higher_is_better"}, (0, 20, 0.1)),
        ([0] * 500 + [1, 1, 2, 29], {}, (0, 2, 0.1)),
        ([0] * 500 + [1], {}, (0, 1, 0)),
        ([*range(20), *range(500, 505)], {}, (0, 502, 0.1)),  # a fifth of the records are not all outliers
        ([*range(21), 1e9], {"min": -5}, (-5, 20, 0.1)),
        ([*range(21), 1e9], {"max": 50}, (0, 50, 0)),
        ([7, 7, 7], {}, (7, 7, 0)),
    ],
)
def test_a_learned_range_leaves_outliers_out(values, given, expected):
    learned = fit_range("gas", Indicator(**given), np.array(values, float))
    assert (learned["lower"], learned["upper"], learned["tail"]) == expected


def test_the_example_has_plain_ranges(examples):
    samples = pd.read_csv(ROOT / "config/data/mine_risk-simulated.csv")
    ranges = examples("mine_risk").result.table("risk_weights").dropna().set_index("node")
    assert not ranges["tail"].any()
    for name, row in ranges.drop(["gas", "guards_working"]).iterrows():
        assert (row["lower"], row["upper"]) == (samples[name].min(), samples[name].max())


def test_outliers_stay_in_order_and_leave_the_others_their_grades():
    result = rulemill.analyse(pd.DataFrame({"fines": [*range(21), 40_000, 200] * 3}), risk={"hierarchy": ["fines"]})
    scores = result.table("risk_scores")["score"]
    assert scores[[0, 10, 20, 22, 21]].tolist() == pytest.approx([0, 0.45, 0.9, 0.99, 0.99995])
    assert result.score(pd.DataFrame({"fines": [-1, 10, 40]}))["risk_score"].tolist() == pytest.approx([0, 0.45, 0.95])
    assert "fines 0 to 20" in str(result)


QUARTERS = """mine,quarter,gas,drills,deaths
Ash,2020-04-01,2,10,0
Ash,2020-01-01,0,10,1
Birch,2020-01-01,10,4,0
Birch,2020-04-01,8,4,0
Cedar,2020-04-01,0,10,0
Cedar,2020-01-01,10,4,0
Elm,2020-01-01,0,2,0
Fir,2020-01-01,,10,2
Oak,2020-01-01,,10,0
"""


def test_forced_grades_and_sites_in_a_run_in_score_and_in_monitoring(project):
    section = {
        "hierarchy": ["gas", "drills", "deaths"],
        "judgements": [["gas", "drills", 3], ["drills", "deaths", 1]],
        "indicators": {
            "drills": {"direction": "higher_is_better", "min": 0, "max": 10, "forces": {"high": 2}},
            "deaths": {"forces": {"severe": 1}},
        },
    }
    sections = {"columns": {"quarter": "time"}, "validation": {"group": "mine"}, "monitoring": {}}
    result = project.run(QUARTERS, risk=section, **sections)
    records = result.query("SELECT record, round(score, 9), grade, forced_by FROM risk_scores ORDER BY rank LIMIT 2")
    assert records.iloc[0].tolist() == ["Ash 2020-01-01", 0.1, "severe", "deaths"]
    assert records["record"][1] == "Fir"  # which has no score
    sites = result.table("risk_sites")
    assert sites["site"].tolist() == ["Ash", "Fir", "Birch", "Elm", "Cedar", "Oak"]
    assert sites["score"].tolist() == pytest.approx([0.11, np.nan, 0.66, 0.16, 0.36, np.nan], nan_ok=True)
    assert sites["grade"][:5].tolist() == ["severe", "severe", "high", "high", "moderate"]
    assert sites.loc[4, ["worst_record", "worst_grade", "latest_grade"]].tolist() == ["Cedar 2020-01-01", "high", "low"]
    assert "The riskiest of 5 sites, by mine: Ash (0.11, severe, forced by deaths)" in result.report.read_text()

    rows = "Ash,2020-07-01,0,10,1\nYew,2020-07-01,1,10,1\nYew,2020-08-01,1,10,0\nBirch,2020-07-01,10,4,0\n"
    new = project.write(QUARTERS.partition("\n")[0] + "\n" + rows, "new.csv")
    scored = rulemill.score(project.config, new, track=False)
    assert scored["risk_grade"].tolist() == ["severe", "severe", "low", "high"]
    assert scored["risk_rank"].tolist() == [2, 1, 4, 3]
    assert scored["risk_site_rank"].tolist() == [2, 1, 1, 3]
    alerts = rulemill.monitor(project.config, new, track=False).table("alerts").set_index("check")
    message = alerts["message"]["site risk"]
    assert message.startswith("deaths forces the risk grade severe on 1 record of Ash.") and "deaths of Yew" in message


def test_a_site_column_that_is_empty_ranks_no_site():
    frame = pd.DataFrame({"mine": None, "gas": [1.5, 2.5, 3.5]})
    result = rulemill.analyse(frame, risk={"hierarchy": ["gas"]}, validation={"group": "mine"})
    assert result.table("risk_sites").empty
    assert result.table("risk_scores")["record"].tolist() == ["row 1", "row 2", "row 3"]


def test_the_report_says_what_would_unseat_the_riskiest(tmp_path):
    """North scores the weight of gas, and South the rest, so they draw level at a half."""
    frame = pd.DataFrame({"mine": ["North", "South"], "gas": [9.5, 0.5], "dust": [0.5, 9.5]})
    risk = {"hierarchy": ["gas", "dust"], "judgements": [["gas", "dust", 3]]}
    result = rulemill.analyse(frame, columns={"mine": "id"}, risk=risk)
    moves = result.table("risk_sensitivity").set_index("node")
    assert moves["top_move"].to_dict() == pytest.approx({"gas": -0.25, "dust": 0.25})
    page = result.save_report(tmp_path / "report.html").read_text()
    assert "South would unseat North as the riskiest if the weight of" in page and "0.750 from gas" in page


def test_the_stated_moves_allow_for_forced_grades():
    """Against a search over a fine grid of weights."""
    random = np.random.default_rng(0)
    edges, weight, moves = np.array([0, 0.25, 0.5, 0.75]), 0.4, np.linspace(-0.4, 0.6, 2001)
    for _ in range(200):
        first, second = random.random((2, 5))
        forced = random.choice(4, 5, p=[0.5, 0.1, 0.2, 0.2])
        scores = weight * first + (1 - weight) * second
        moved = scores + np.append(moves, 0)[:, None] * (first - second)
        grades = np.maximum(np.searchsorted(edges, moved, "right") - 1, forced)
        tops = np.argsort(-(2 * grades + moved))[:, :3]

        def least(changed):
            return np.abs(moves[changed[:-1]]).min(initial=np.inf)

        stated = sensitivity.grade_moves(scores, edges[forced], first - second, weight, edges)
        assert np.abs(stated) == pytest.approx([least(changed) for changed in (grades != grades[-1]).T], abs=0.001)
        stated, _ = sensitivity.rank_move(scores, edges[forced], first - second, weight, tops[-1])
        assert abs(stated) == pytest.approx(least((tops != tops[-1]).any(axis=1)), abs=0.001)
