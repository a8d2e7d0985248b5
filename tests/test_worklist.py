"""A site's past, the worklist and its backtest. All the records are simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import rulemill
from rulemill.cleaning import frozen
from rulemill.errors import RulemillError
from rulemill.scoring.batch import ScoringBatch

FAIL = {"column": "result", "adverse": ["fail"]}
SITES = {"columns": {"day": "time"}, "validation": {"group": "site"}, "target": FAIL}
EVENTS = {"layout": "events", "record": ["site", "day"], "item": "code"}
START = pd.Timestamp("2022-01-01")


def visits(seed=0, sites=300, rounds=8):
    """Grills are likelier to fail, and so is a visit after one that found mice. A visit finds its `points`."""
    random = np.random.default_rng(seed)
    kind = random.choice(["bar", "cafe", "grill"], sites)
    had_mice = np.zeros(sites, bool)
    parts = []
    for number in range(rounds):
        risk = expit(-2 + 2.5 * had_mice + (kind == "grill"))
        fails = random.random(sites) < risk
        had_mice = random.random(sites) < 0.25
        columns = {
            "site": [f"S{site:03}" for site in range(sites)],
            "day": START + pd.to_timedelta(60 * number + random.integers(60, size=sites), "D"),
            "kind": kind,
            "points": random.normal(10 + 8 * fails, 4).round(1),
            "mice": had_mice.astype(int),
            "result": np.where(fails, "fail", "pass"),
            "risk": risk,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values("day", kind="stable", ignore_index=True)


def as_events(table):
    """A row per violation. Every visit finds a worn floor or dust."""
    others = table.assign(code=np.where(table["points"] * 10 % 2 < 1, "floor", "dust"))
    rows = pd.concat([others, table[table["mice"] == 1].assign(code="mice")])
    return rows.sort_index(kind="stable").drop(columns=["mice", "risk"])


def as_counts(table):
    return table.drop(columns="risk")


LAYOUTS = {
    "events": (
        as_events,
        SITES | {"source": EVENTS, "columns": {"day": "time", "kind": "category", "points": "number"}},
    ),
    "counts": (as_counts, SITES | {"columns": {"day": "time", "mice": "count"}}),
}


def after(day, table):
    """Each site's next visit."""
    return table[table["day"] > pd.Timestamp(day)].drop_duplicates("site").set_index("site")


@pytest.fixture(scope="module")
def table():
    return visits()


@pytest.fixture(scope="module")
def result(table):
    """A run on what came before 2023, without what the visits measured."""
    return rulemill.analyse(as_events(table[table["day"] < "2023"]), **SITES, source=EVENTS)


@settings(max_examples=20)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from(["A", "B", None]), st.integers(1, 9), st.sampled_from(["pass", "fail", None])),
        max_size=14,
    )
)
def test_a_sites_past_is_its_strictly_earlier_records_with_an_outcome(project, rows):
    rows = [("A", 5, "fail"), *[("C", 1, "pass")] * 20, *rows]
    frame = pd.DataFrame([(s, f"2024-01-0{d}", r) for s, d, r in rows], columns=["site", "day", "result"])
    cleaned = project.clean(frame, **SITES, site_history=True).table.to_pylist()
    for (site, day, _), row in zip(rows, cleaned, strict=True):
        earlier = sorted((r for r in rows if site and r[0] == site and r[1] < day), key=lambda r: r[1])
        outcomes = [r[2] for r in earlier if r[2]]
        assert row["days_since_last"] == (day - earlier[-1][1] if earlier else None)
        assert row["last_result"] == (outcomes[-1] if outcomes else None)
        assert row["result_fail_in_last_3"] == (outcomes[-3:].count("fail") if outcomes else None)
        assert row["result_fail_share_before"] == pytest.approx(
            outcomes.count("fail") / len(outcomes) if outcomes else None
        )


def test_the_days_since_a_value_can_be_asked_for(project):
    text = "day,result\n2024-01-01,fail\n2024-01-03,pass\n2024-01-07,fail\n2024-01-08,pass\n"
    history = {"quiet": {"of": "result", "equals": "fail", "take": "days_since"}}
    assert project.clean(text, columns={"day": "time"}, history=history).table["quiet"].to_pylist() == [None, 2, 6, 1]


def test_an_event_with_a_count_of_0_did_not_happen(project):
    text = "site,day,code,n,result\nA,2024-01-01,mice,0,pass\nA,2024-01-02,mice,2,fail\nA,2024-01-03,mice,0,pass\n"
    cleaned = project.clean(text, source=EVENTS | {"count": "n"}, **SITES, site_history=True)
    assert cleaned.table["mice_last_time"].to_pylist() == [None, 0, 1]


def test_the_users_columns_keep_their_names(project, table):
    history = {"days_since_last": {"of": "points"}}
    cleaned = project.clean(as_counts(table).assign(Last_Result="mine"), **SITES, history=history)
    assert set(cleaned.table["Last_Result"].to_pylist()) == {"mine"}
    assert {"last_result_2", "days_since_last_2"} <= cleaned.site_history.keys()
    assert not project.clean(as_counts(table), **SITES, site_history=False).site_history


def test_the_search_finds_what_came_before_and_the_miner_leaves_it_alone(result):
    assert result.table("findings")["sentence"][0].startswith("When mice_last_time is ")
    assert result.table("drivers")["column"][0] == "mice_last_time"
    assert set(result.table("items")["column"]) == {"code", "result"}


def test_a_lots_earlier_outcomes_are_no_finding():
    random = np.random.default_rng(0)
    lot = np.arange(3000) // 50
    fails = random.random(3000) < expit(random.normal(-1.5, 1.2, 60))[lot]
    frame = pd.DataFrame({"site": lot, "day": pd.date_range(START, periods=3000, freq="h"), "x": random.random(3000)})
    frame["result"] = np.where(fails, "fail", "pass")
    result = rulemill.analyse(frame, **SITES)
    assert result.table("site_history").empty
    assert result.table("findings").empty


def repeated_outcomes(seed, spread, carry_over, sites=100, rounds=30):
    """Sites differ by a lasting `spread` of their log-odds, and a failure adds `carry_over` to the next ones."""
    random = np.random.default_rng(seed)
    lasting = random.normal(-1.5, spread, sites)
    fails = [np.zeros(sites, bool)]
    for _ in range(rounds):
        fails.append(random.logistic(size=sites) < lasting + carry_over * fails[-1])
    columns = {"site": np.arange(sites * rounds) % sites, "day": pd.date_range(START, periods=sites * rounds, freq="h")}
    return pd.DataFrame(columns | {"result": np.where(np.concatenate(fails[1:]), "fail", "pass")})


def test_past_outcomes_are_a_finding_only_where_their_order_matters():
    lasting = rulemill.analyse(repeated_outcomes(0, spread=1.3, carry_over=0), **SITES)
    assert lasting.table("findings").empty
    assert lasting.table("adverse_model")["auc"][0] > 0.7
    carried = rulemill.analyse(repeated_outcomes(0, spread=0.5, carry_over=1.5), **SITES)
    assert carried.table("findings")["sentence"][0].startswith("When last_result is fail, ")


def test_score_looks_back_on_the_stored_records(result, table):
    coming = after("2022-12-31", table).reset_index()
    planned = coming[["site", "day"]].assign(code="dust")
    scored = result.score(planned)
    assert roc_auc_score(coming["risk"] > 0.5, scored["p_adverse"]) > 0.97
    assert scored["adverse_reasons"][scored["p_adverse"].idxmax()].startswith("mice_last_time is")

    # Neither a record's own outcome, nor a column with the name of a made one, nor another site's old date counts.
    stray = pd.DataFrame({"site": ["X"], "day": [START], "code": ["dust"]})
    with_more = pd.concat([planned, stray]).assign(result="fail", mice_last_time=1)
    assert result.score(with_more)["p_adverse"].tolist()[:-1] == scored["p_adverse"].tolist()


def test_scoring_the_runs_own_records_gives_them_the_same_past(project, table):
    frame = as_counts(table[:900])
    stored = project.run(frame, until="discretize", **LAYOUTS["counts"][1])
    names = stored.table("site_history")["column"].tolist()
    for content in (frame, frame.assign(result="pending"), frame.drop(columns="result")):
        source = stored.pipeline.config.source.model_copy(update={"path": project.write(content, "new.csv")})
        with stored.dataset() as dataset:
            run = frozen.pipeline(stored.pipeline, dataset.tables)
            batch = ScoringBatch.read(run, dataset, source, "new.csv", lambda _: names)
            assert batch.cleaned.table.select(names).equals(dataset.tables.table("clean", names))


def test_monitoring_makes_the_past_of_new_batches(project, table):
    frame = as_counts(table)
    project.run(frame[:1800], **LAYOUTS["counts"][1], monitoring={})
    batches = [project.write(frame[start : start + 300], f"{start}.csv") for start in (1800, 2100)]
    checked = rulemill.monitor(project.config, *batches, track=False)
    assert checked.table("batches")["status"].tolist() == ["checked", "checked"]
    assert checked.table("alerts").empty

    undated = rulemill.score(project.config, frame[1800:].drop(columns="day"), track=False)
    assert undated["note"].str.contains("past is unknown without day").all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_worklist_knows_the_risk_of_the_next_visit(project, table, layout):
    reshape, sections = LAYOUTS[layout]
    sites = rulemill.worklist(project.configure(reshape(table), **sections), as_of="2022-12-31").set_index("site")
    coming = after("2022-12-31", table).loc[sites.index]
    assert sites["rank"].tolist() == list(range(1, 301))
    assert sites["p_adverse"].is_monotonic_decreasing
    assert (sites["p_adverse"] - coming["risk"]).abs().mean() < 0.07
    assert sites["adverse_reasons"].iloc[0].startswith("mice_last_time is")

    latest = table[table["day"] < "2023"].groupby("site").last().loc[sites.index]
    assert list(sites) == ["rank", "p_adverse", "adverse_reasons", "kind", "last_day", "last_result"]
    assert (
        sites[["kind", "last_day", "last_result"]].values.tolist() == latest[["kind", "day", "result"]].values.tolist()
    )


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), days=st.integers(200, 400), layout=st.sampled_from(sorted(LAYOUTS)))
def test_records_after_the_day_change_nothing(project, seed, days, layout):
    reshape, sections = LAYOUTS[layout]
    table, as_of = visits(seed, sites=60), START + pd.Timedelta(days=days)
    is_later = table["day"] > as_of
    before = rulemill.worklist(project.configure(reshape(table), **sections), as_of)

    # Other outcomes, new sites and classes, spellings that would win, and text that would change a column's type.
    others = visits(seed + 1, sites=200)
    others = others.assign(day=others["day"] + pd.Timedelta(days=days + 1), kind=others["kind"].str.upper())
    others = reshape(others.assign(result=others["result"].replace({"pass": "FAIL", "fail": "closed"})))
    for later in (others.assign(points="not taken"), others[:0]):
        project.write(pd.concat([later, reshape(table[~is_later])]).assign(day=lambda rows: rows["day"].dt.date))
        pd.testing.assert_frame_equal(rulemill.worklist(project.config, as_of), before, check_exact=True)


def test_the_backtest_counts_the_next_visits(result, table):
    backtest = result.table("worklist_backtest")
    known = table[table["day"] < "2023"]
    as_of = pd.Timestamp(backtest["as_of"][0])
    coming = after(as_of, known)
    fails = coming["result"] == "fail"
    assert backtest[["sites", "cases"]].drop_duplicates().values.tolist() == [[len(coming), fails.sum()]]

    tenth = backtest[backtest["top"] >= len(coming) / 10].iloc[0]
    failed_last = known[known["day"] <= as_of].groupby("site")["result"].last()[coming.index] == "fail"
    assert tenth["by_last_outcome"] == pytest.approx(tenth["top"] * fails[failed_last].mean())
    assert tenth["caught"] / tenth["top"] == pytest.approx(fails[coming["risk"] > 0.5].mean(), abs=0.15)
    assert f"would have put {tenth['top']} of the {len(coming)} sites" in repr(result)


def test_the_backtest_of_noise_is_no_better_than_chance():
    table = visits(sites=600, rounds=4)
    shuffled = np.random.default_rng(0).permutation(len(table))
    outcomes = {name: table[name].to_numpy()[shuffled] for name in ("result", "points")}
    backtest = rulemill.analyse(as_counts(table).assign(**outcomes), **SITES).table("worklist_backtest")
    assert (backtest["caught"] < backtest["by_chance"] + 3 * np.sqrt(backtest["by_chance"])).all()


def test_the_command_writes_the_top_sites(project, table):
    project.configure(as_counts(table[:900]), **SITES)
    out = project.invoke("worklist", "plant.yaml", "-o", "first.csv", "--top", 7).stdout
    assert f"Wrote 7 of 300 sites to first.csv, as of {table['day'][899].date()}." in out
    assert pd.read_csv(project.folder / "first.csv")["rank"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert "source" in project.invoke("worklist", "plant.yaml", "-o", "data.csv", status=2).stderr


@pytest.mark.parametrize(
    ("changes", "as_of", "message"),
    [
        ({"validation": {}}, None, "validation.group must name the column of sites"),
        ({"columns": {}}, None, "must declare the records' date"),
        ({"target": "result"}, None, "target must name its bad values"),
        ({}, "31/12/2022", "must be a day such as"),
        ({}, "2021-12-31", "no records up to 2021-12-31. The first is of 2022-01-01"),
        ({}, "2022-02-01", "too little to learn"),
    ],
)
def test_what_a_worklist_lacks_is_named(project, table, changes, as_of, message):
    with pytest.raises(RulemillError, match=message):
        rulemill.worklist(project.configure(as_counts(table), **SITES | changes), as_of)


def test_a_site_saved_with_a_decimal_point_is_the_same_site(project):
    frame = visits(rounds=4).drop(columns="risk").assign(site=lambda rows: rows["site"].str[1:].astype(int) + 1000)
    project.run(frame, **SITES)
    planned = pd.DataFrame({"site": [1007, 1008, 5], "day": "2023-01-01", "kind": "bar", "points": 10, "mice": 0})
    whole = rulemill.score(project.config, project.write(planned, "whole.csv"), track=False)
    pointed = rulemill.score(project.config, project.write(planned.astype({"site": float}), "point.csv"), track=False)
    assert pointed["p_adverse"].tolist() == whole["p_adverse"].tolist()
    assert pointed["note"].fillna("").str.contains("no earlier record").tolist() == [False, False, True]


def test_a_mistyped_year_and_a_blank_site_are_left_out_and_said(project, caplog):
    frame = visits(rounds=4).drop(columns="risk")
    last_day = frame["day"].max().date().isoformat()
    frame.loc[0, "day"] = pd.Timestamp("2204-01-01")
    frame.loc[1:3, "site"] = None
    project.run(frame, until="clean", **SITES)
    assert rulemill.worklist(project.config).attrs == {"as_of": last_day, "sites": 300}
    assert "1 row whose day is in the future" in caplog.text and "3 records without a site" in caplog.text
