import csv

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score

import rulemill
from rulemill.algorithms import threads
from rulemill.analyses.classification.forest import NO_SPLIT, fit_forest

HEADER = "lot,line,voltage,leakage,loss,capacity\n"


def score(project, content, name="new.csv"):
    return rulemill.score(project.config, project.write(content, name), track=False)


def test_scoring_the_holdout_gives_the_reported_figures(example, lots):
    graded = score(example, lots).set_index("source_row")
    held = graded.loc[example.result.query("SELECT source_row FROM records WHERE part = 'holdout'")["source_row"]]
    metrics = example.result.table("grader_metrics").set_index("model")
    for model, column in (("rule_list", "prediction"), ("profile", "profile")):
        assert metrics["balanced_accuracy"][model] == pytest.approx(
            balanced_accuracy_score(held["quality"], held[column])
        )
    confusion = example.result.query("SELECT actual[9:], predicted[9:], count FROM confusion WHERE model = 'rule_list'")
    assert {(a, p): n for a, p, n in confusion.to_numpy()} == held.groupby(["quality", "prediction"]).size().to_dict()
    assert metrics["balanced_accuracy"]["rule_list"] > 0.8
    assert metrics["beats_guessing"].to_dict() == {"rule_list": True, "profile": True, "tree": True, "commonest": False}


def test_a_profile_is_the_commonest_bin_of_its_class(example):
    mined = example.result.query("FROM clean JOIN records USING (source_row) WHERE part = 'mined' AND quality = 'best'")
    profile = example.result.query("FROM profiles JOIN bins USING (item) WHERE consequent = 'quality=best'")
    assert len(profile) == 4
    for row in profile.itertuples():
        bins = example.result.table("bins").query("column == @row.column")
        shares = {b.item: mined[row.column].between(b.lower, b.upper, "left").mean() for b in bins.itertuples()}
        assert len(shares) > 1
        assert row.confidence == shares[row.item] == max(shares.values())


def test_every_record_keeps_its_row(example):
    rows = "N1,a,0.5,200,95,20\nN1,Z,60,200,3,20\nN3,A,9999,200,3,20\nN4,A,60,200,oops,20\n"
    rows += "N5,A\nN6,A,0.5,200,,20\nN7,A,60,,3,20\n"
    graded = score(example, HEADER + rows)
    assert graded["source_row"].tolist() == [*range(2, 9)]
    assert graded["prediction"].fillna("").tolist() == ["bad", "best", "", "", "", "", "ok"]
    assert graded["rule"][0] == "loss is at least 50 and voltage is below 20"
    assert 0.7 < graded["probability"][0] < 0.95
    assert graded["reason"][2:4].tolist() == ["voltage is above 500", "loss cannot be read, and the answer turns on it"]
    assert graded["reason"][4].startswith("has fewer cells")
    assert graded["reason"][5] == "loss is missing, and the answer turns on it"
    assert graded["note"][6] == "leakage is missing."


def test_a_new_file_may_be_saved_differently_but_needs_the_models_columns(example):
    assert score(example, "LOSS;extra;Voltage;leakage\n95,0;x;0,5;200\n")["prediction"].tolist() == ["bad"]
    assert score(example, 'loss,voltage,leakage\n3,60,"7,500"\n')["prediction"].tolist() == ["bad"]
    assert score(example, HEADER + "N1,A,9999,1,1,1\n")["reason"].tolist() == ["voltage is above 500"]
    with pytest.raises(rulemill.RulemillError, match=r"new\.csv lacks the column voltage"):
        score(example, "loss,leakage\n3,60\n")


def test_the_command_writes_a_csv_in_which_text_stays_text(example):
    example.write(HEADER + "=1+1,晴,0.5,200,95,20\n", "new.csv")
    assert "Graded 1 record" in example.command("score", "plant.yaml", "new.csv", "-o", "out.csv", "--no-track").stdout
    (row,) = csv.DictReader((example.folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["lot"], row["line"], row["prediction"]) == ("'=1+1", "晴", "bad")
    assert "file to be graded" in example.command("score", "plant.yaml", "new.csv", "-o", "new.csv", status=2).stderr


@pytest.fixture(scope="module")
def rare():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(4000).round(3), "kind": random.choice(["Early", "Late"], 4000)})
    return table.assign(fault=(random.random(4000) < 0.2 * table["x"] ** 3).astype(int))


def test_a_rare_class_is_not_given_up_and_its_cost_moves_the_recall(project, rare):
    def recall(**classify):
        return project.run(rare, target="fault", classify=classify).table("grader_recall")["recall"][1]

    assert 0.95 > (usual := recall()) > 0.5
    assert score(project, "x,kind\n0.99,LATE\n0.01,late\n")["prediction"].tolist() == [1, 0]
    assert recall(cost={"1": 8}) > usual


def test_barred_columns_reach_no_grader(project, rare):
    result = project.run(rare.assign(leak=rare["fault"]), target="fault", mining={"antecedent": {"bar": "leak"}})
    assert (result.table("grader_metrics")["balanced_accuracy"] < 0.9).all()


def test_new_records_look_back_on_the_runs_own(project):
    random = np.random.default_rng(0)
    load = random.choice(["high", "low"], 600)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600), "load": load})
    table["state"] = np.where(np.roll(load, 1) == "high", "fault", "fine")
    project.run(table, target="state", columns={"day": "time"}, history={"load_before": {"of": "load"}})
    graded = score(project, "day,load\n2030-01-01,HIGH\n2030-01-02,low\n2030-01-03,low\n")
    assert graded["prediction"].tolist() == ["fault" if load[-1] == "high" else "fine", "fault", "fine"]


def test_events_are_graded_a_record_at_a_time(project):
    random = np.random.default_rng(0)
    visits = [random.choice(["mice", "heat", "sign", "dust"], 2, replace=False) for _ in range(300)]
    rows = [(f"V{n}", code, "fail" if "mice" in codes else "pass") for n, codes in enumerate(visits) for code in codes]
    source = {"layout": "events", "record": "visit", "item": "code"}
    project.run(pd.DataFrame(rows, columns=["visit", "code", "result"]), source=source, target="result")
    graded = score(project, "visit,code\nA,heat\nB,sign\nA,Mice\nB,dust\n")
    assert graded[["visit", "prediction"]].to_numpy().tolist() == [["A", "fail"], ["B", "pass"]]


def test_a_run_without_a_target_cannot_score(project, rare):
    project.run(rare)
    with pytest.raises(rulemill.RulemillError, match="has no grader"):
        score(project, rare)


def test_score_knows_other_spellings_and_what_a_blank_meant(project):
    rows = "2,False,crack,2024-01-13,bad\n1,True,,2024-01-14,worse\n3,False,,2024-01-15,good\n"
    for column, values in (("line", "2.0,1.0,3"), ("rework", "no,1,"), ("defect", "crack,,")):
        others = {name: "ignore" for name in ("line", "rework", "defect") if name != column}
        project.run(f"line,rework,defect,day,q\n{rows * 40}", target="q", columns={column: "category"} | others)
        new = project.write(
            f"{column},day\n" + "".join(f"{value},02/03/2025\n" for value in values.split(",")), "new.csv"
        )
        answers = rulemill.score(project.config, new, track=False)["prediction"]
        assert answers[int(column == "rework")] == ("worse" if column == "rework" else "bad")
        assert answers.notna().all() == (column != "rework")
    assert "is the source" in project.command("score", "plant.yaml", "new.csv", "-o", "data.csv", status=2).stderr


def test_score_reads_the_sheet_that_the_run_read(project):
    def save(name, **sizes):
        with pd.ExcelWriter(project.folder / name) as book:
            for sheet, size in sizes.items():
                pd.DataFrame({"line": ["A", "B"] * size, "q": ["ok", "bad"] * size}).to_excel(
                    book, sheet_name=sheet, index=False
                )
        return project.folder / name

    book = save("year.xlsx", Jan=10, Mar=30)
    project.run(source={"path": "year.xlsx", "sheet": "Mar"}, target="q")
    for file, sheet, rows in ((book, None, 60), (book, "Jan", 20), (save("next.xlsx", Apr=2), None, 4)):
        assert len(rulemill.score(project.config, file, track=False, sheet=sheet)) == rows
    with pytest.raises(rulemill.RulemillError, match="--sheet"):
        rulemill.score(project.config, save("later.xlsx", Apr=2, May=2), track=False)


def test_a_tick_is_a_tick_however_it_is_drawn(project):
    project.run("worn,grade\n" + "x,bad\n,ok\n,ok\n" * 50, target="grade", validation={"by": "random"})
    new = project.write("worn,line\n✓,A\nyes,A\nno,A\n", "new.csv")
    assert rulemill.score(project.config, new, track=False)["prediction"].tolist()[:2] == ["bad", "bad"]


@pytest.fixture(scope="module")
def flagged():
    """16 items, of which three bear on the three classes and one is constant."""
    random = np.random.default_rng(0)
    indicators = random.random((16, 600)) < np.linspace(0.6, 0, 16)[:, None]
    labels = indicators[0] * (1 + (indicators[3] ^ indicators[8]))
    return indicators, np.where(random.random(600) < 0.3, random.integers(3, size=600), labels)


@pytest.mark.parametrize("leaf_size", [1, 20])
def test_the_forest_votes_as_scikit_learns_does(flagged, leaf_size):
    indicators, labels = flagged
    forest = fit_forest(indicators, labels, trees=1000, leaf_size=leaf_size, seed=0)
    peer = RandomForestClassifier(min_samples_leaf=leaf_size, oob_score=True, random_state=0).fit(indicators.T, labels)

    def distance(votes, shares):
        return np.abs(votes / votes.sum(axis=1, keepdims=True) - shares).mean()

    # By chance, the peer's 100 trees are off by up to 0.02, and by 0.045 out of bag.
    assert distance(forest.votes(indicators), peer.predict_proba(indicators.T)) < 0.03
    assert distance(forest.out_of_bag_votes, peer.oob_decision_function_) < 0.055
    leaves = np.mean([np.count_nonzero(tree.items != NO_SPLIT) + 1 for tree in forest.trees])
    assert leaves == pytest.approx(np.mean([tree.get_n_leaves() for tree in peer.estimators_]), rel=0.1)


def test_the_forest_is_the_same_on_any_number_of_cores(flagged, monkeypatch):
    def votes(cores):
        monkeypatch.setattr(threads, "cores", lambda: cores)
        forest = fit_forest(*flagged, trees=20, leaf_size=1, seed=0)
        return np.vstack([forest.out_of_bag_votes, forest.votes(np.tile(flagged[0], 15))])

    assert np.array_equal(votes(1), votes(5))


def test_noise_gets_no_rules():
    random = np.random.default_rng(0)
    for _ in range(5):
        table = pd.DataFrame(random.choice(["A", "B", "C"], (500, 8)))
        assert len(rulemill.RuleListClassifier().fit(table, random.random(500) < 0.2).rules_) == 1
