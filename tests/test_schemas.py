"""True tables pass their schemas. With one invariant broken, each is rejected by the check for that invariant."""

from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from conftest import Project
from pandera.errors import SchemaError
from pandera.pyarrow import DataFrameSchema

from benchmarks import causes, decisions, monitoring
from rulemill.algorithms.mining.rules import Rules
from rulemill.schemas import TABLES, base, conform
from rulemill.schemas.rules import count_agrees_with_confidence, support_of

FIRST, LAST = "rowid = 0", "rowid = (SELECT max(rowid) FROM t)"
SECOND = "rowid = 1"
REPEAT = "INSERT INTO t FROM t LIMIT 1"


def put(assignments, where=FIRST):
    return f"UPDATE t SET {assignments} WHERE {where}"


def drop(where):
    return f"DELETE FROM t WHERE {where}"


# By table and check, one or several statements that each break it. The table is called t.
ALERT_BREAKS = {"adverse_agrees": put("adverse = NOT adverse"), "named_batch_has_a_number": put("number = NULL")}
WINDOW_BREAKS = {"rate_agrees": put("cases = cases + 1"), "lower <= rate <= upper": put("lower = upper, upper = lower")}
BREAKS = {
    "quarantine": {"value_has_its_column": put('"column" = NULL', "value IS NOT NULL")},
    "repairs": {"one_row_per(column, repair)": REPEAT},
    "records": {"some_record_is_mined": put("part = 'holdout'", "true")},
    "split": {
        "single_row": REPEAT,
        "1 <= mined": put("mined = 0"),
        "method_has_its_grounds": [put("spells = true"), put("\"by\" = 'group'")],
        "sharing_takes_two_sides": put("shared_units = true, holdout = 0"),
        "unlabelled_takes_a_target": put("target = NULL, unlabelled = 3"),
    },
    "bins": {
        "edges_rise": put("lower = upper, upper = lower", SECOND),
        "bins_join_up": [drop(FIRST), drop(SECOND), drop(LAST), put("upper = upper + 0.001")],
        "bins_close_alike": put("closed = 'right'"),
    },
    "items": {
        "items_are_sorted": put("item = 'zinc'"),
        "kind_has_its_fields": [put("kind = 'category'"), put("span = 0"), put("span = 2", "kind = 'category'")],
        "edges_rise": put("upper = lower"),
        "null_together(lower, upper, closed, whole)": put("closed = NULL"),
        "null_together(node, level, above, below, degrees, searched)": put("node = item"),
        "members_have_degrees": [put("below = ['a', 'b'], degrees = [1]"), put("below = ['a'], degrees = [1.5]")],
    },
    "thresholds": {
        "one_row_per(group, consequent)": REPEAT,
        "1 <= min_count": put("min_count = 0"),
        "0 <= min_support": put("min_support = -0.1"),
        "given_confidence_is_stated": put("min_confidence = NULL"),
    },
    "rules": {
        "sides_have_items": [put("antecedent = []"), put("consequent = []")],
        "count_bears_out_support": [put("count = 0"), put("count = 100000")],
        "weighted_support <= support <= confidence": [put("weighted_support = 1"), put("confidence = support / 2")],
        "lift_gives_a_base_rate": [put("lift = -3", LAST), put("lift = 0", LAST), put("lift = 1e6")],
        "leverage_agrees": [put("leverage = -leverage"), put("lift = lift * 1.001"), put("support = support * 1.001")],
        "conviction_agrees": [
            put("conviction = 'inf'", "confidence < 1"),
            put("confidence = 1", LAST),
            put("confidence = confidence * 0.999", LAST),
        ],
        "falling(lift)": "INSERT INTO t SELECT * REPLACE ('other' AS rule_id) FROM t LIMIT 1",
        "null_together(holdout_covered, holdout_count)": put("holdout_count = NULL"),
        "holdout_count <= holdout_covered": put("holdout_count = holdout_covered + 1"),
        "holdout_confidence_agrees": [
            put("holdout_covered = holdout_covered + 1", LAST),
            put("holdout_confidence = NULL", LAST),
        ],
        "null_together(holdout_confidence, holdout_lower, holdout_upper)": put("holdout_upper = NULL", LAST),
        "holdout_lower <= holdout_confidence <= holdout_upper": [
            put("holdout_lower = holdout_upper", LAST),
            put("holdout_upper = holdout_lower", LAST),
        ],
        "holdout_confidence <= holdout_lift": put("holdout_lift = -3", LAST),
        "null_together(p_value, p_adjusted, design_effect)": put("p_adjusted = NULL", "true"),
        "1 <= design_effect": put("design_effect = design_effect / 2", "true"),
        "correction_never_lowers_p": put("p_adjusted = p_value / 2", "p_value < 1e-20"),
        "null_together(reason, reason_code)": put("reason_code = NULL", "verdict = 'redundant'"),
        "verdict_has_its_grounds": [
            put("reason = 'did not hold'", "verdict = 'confirmed'"),
            put("reason = NULL", "verdict = 'redundant'"),
            put("verdict = 'confirmed', reason = NULL", "verdict = 'redundant'"),
        ],
    },
    "support_curve": {
        "thresholds_rise": put("min_support = 1"),
        "falling(rules)": put("rules = 100000", LAST),
        "falling(rules_with_lift)": put("rules_with_lift = 0"),
        "rules_with_lift <= rules": put("rules_with_lift = rules + 1"),
    },
    "itemsets": {
        "1 <= count": put("count = 0", LAST),
        "falling(support)": put("support = 1", LAST),
        "maximal_is_closed": put("closed = false", "maximal"),
    },
    "findings": {
        "numbered(rank)": [drop(FIRST), drop(SECOND)],
        "lower <= expected <= confidence <= upper": [put("lower = upper, upper = lower"), put("expected = upper")],
        "rate_elsewhere <= confidence": put("rate_elsewhere = upper"),
        "new_cases <= cases <= covered": put("new_cases = covered"),
        "confidence_agrees": put("confidence = confidence + 0.001"),
        "null_together(effect, effect_lower, effect_upper)": put("effect = 1"),
        "effect_lower <= effect <= effect_upper": put("effect_lower = 2, effect = 1, effect_upper = 3"),
        "null_together(later, later_covered, later_cases)": put("later = 'held', later_covered = NULL"),
        "later_cases <= later_covered": put("later_cases = 2, later_covered = 1"),
        "null_together(confounding, confounded_by)": put("confounding = 'reversed', confounded_by = NULL"),
        "p_value <= p_adjusted": put("p_value = 1"),
    },
    "conditions": {
        "one_row_per(rank, side, item)": REPEAT,
        "kind_has_its_limits": [put("upper = lower", "kind = 'range'"), put('"values" = NULL', "kind = 'among'")],
    },
    "operating_window": WINDOW_BREAKS,
    "window_trade_off": WINDOW_BREAKS | {"numbered(step)": put("step = 9")},
    "drivers": {
        "ranks_count_each_target": drop(FIRST),
        "one_row_per(target, column)": REPEAT,
        "clear_drivers_come_first": put("noise = score"),
        "1 <= design_effect": put("design_effect = 0.5"),
    },
    "adverse_model": {"cases <= records": put("cases = records + 1")},
    "adverse_inputs": {
        "numbered(input)": drop(FIRST),
        "scales_have_edges": [put("edges = NULL", "coding = 'scale'"), put("edges = [1]", "coding = 'flag'")],
        "low_below <= high_from": put("low_below = 2, high_from = 1"),
    },
    "adverse_trees": {"nodes_are_complete": [put("cuts = [0]"), put("inputs = [0]")]},
    "adverse_calibration": {"curve_rises": [put("sum = 99"), put("log_odds = 99")]},
    "worklist_backtest": {
        "caught <= top <= sites": [put("caught = top + 1"), put("sites = 0")],
        "caught <= cases": put("caught = cases + 1"),
        "chance_is_proportional": put("by_chance = by_chance + 1"),
    },
    "profiles": {"one_row_per(consequent, column)": REPEAT},
    "rule_list": {
        "numbered(position)": drop(FIRST),
        "last_rule_fits_everything": drop(LAST),
        "count <= covered": put("count = covered + 1"),
        "holdout_count <= holdout_covered": put("holdout_count = holdout_covered + 1"),
    },
    "grader_metrics": {"one_row_per(model)": REPEAT, "null_together(p_value, beats_guessing)": put("p_value = NULL")},
    "grader_recall": {
        "one_row_per(model, actual)": REPEAT,
        "recall_is_of_records": [put("recall = NULL"), put("records = 3, recall = 0.5")],
    },
    "confusion": {
        "one_row_per(model, actual, predicted)": REPEAT,
        "1 <= count": put("count = 0"),
        "models_grade_the_same_records": [put("count = count + 1"), drop(LAST)],
    },
    "taxonomy_nodes": {
        "root_comes_first": [drop(FIRST), put("level = 1", LAST)],
        "unlisted_nodes_are_deepest": [put("listed = false", SECOND), put("lacking = true")],
    },
    "taxonomy_edges": {
        "one_row_per(parent, child)": REPEAT,
        "edges_have_one_root": drop("child = 'S'"),
        "children_lie_below_parents": [
            put("length = -length", "child = 'TC'"),
            put("length = 2 * length", "parent = 'GS' AND child = 'XS'"),  # XS has another parent
            "INSERT INTO t VALUES ('TC', 'S', 1, 0.1)",  # a cycle
        ],
    },
    "item_distances": {
        "pairs_form_a_matrix": [drop(LAST), put("a = b, b = a", SECOND), put("b = 'other'", LAST)],
        "0 <= distance": put("distance = -distance", "true"),
        "distance_is_symmetric": put("distance = distance + 0.001", SECOND),
        "only_the_diagonal_is_zero": [put("distance = 1"), put("distance = 0", "true")],
    },
    "rule_distances": {
        "pairs_form_a_matrix": put("a = b", SECOND),
        "0 <= distance": put("distance = -1"),
        "distance_is_symmetric": put("distance = distance + 0.001", SECOND),
        "null_together(antecedent_distance, consequent_distance)": put("antecedent_distance = NULL"),
        "0 <= antecedent_distance": put("antecedent_distance = -1"),
        "0 <= consequent_distance": put("consequent_distance = -1"),
        "sides_are_symmetric": [put("antecedent_distance = 9", SECOND), put("consequent_distance = 9", SECOND)],
    },
    "map": {
        "single_row": [REPEAT, drop(FIRST)],
        "null_together(distance, exact, quantisation_error, topographic_error)": put("exact = NULL"),
        "0 <= quantisation_error": put("quantisation_error = -1"),
        "-1 <= silhouette <= 1": [put("silhouette = 1.1"), put("silhouette = -1.1")],
    },
    "map_units": {
        "numbered(unit)": drop(FIRST),
        "0 <= height": put("height = -1"),
        "units_make_falling_clusters": [put("cluster = cluster - 1", "true"), put("rules = 999", "cluster = 2")],
    },
    "rule_clusters": {
        "rules_make_falling_clusters": [drop("cluster = 1"), put("cluster = 3 - cluster", "cluster < 3")],
        "unit_has_one_cluster": put("unit = 0", "true"),
    },
    "clusters": {
        "numbered(cluster)": drop(FIRST),
        "falling(rules)": put("rules = 999", LAST),
        "confirmed <= rules": put("confirmed = rules + 1"),
        "-1 <= silhouette <= 1": put("silhouette = 2"),
    },
    "hubs": {
        "target_is_no_input": put("input = target"),
        "null_together(support, confidence, lift)": put("lift = NULL"),
        "support <= confidence <= lift": [put("lift = -3"), put("confidence = support / 2")],
    },
    "models": {"null_together(network, applied, intercept)": put("intercept = NULL")},
    "network_metrics": {
        "one_row_per(target, model)": REPEAT,
        "networks_have_units": [put("units = NULL", "model = 'bp'"), put("units = 3", "model = 'linear'")],
        "0 <= mined_mae <= mined_rmse": put("mined_mae = mined_rmse, mined_rmse = mined_mae"),
        "null_together(holdout_mae, holdout_rmse)": put("holdout_mae = NULL"),
        "0 <= holdout_mae <= holdout_rmse": put("holdout_mae = -1"),
        "-1 <= mined_r <= 1": put("mined_r = 1.01"),
        "-1 <= holdout_r <= 1": put("holdout_r = -1.01"),
    },
    "model_inputs": {
        "null_together(lower, upper)": put("lower = NULL"),
        "floor <= lower <= mean <= upper <= ceiling": [put("mean = upper + 1"), put("ceiling = '-inf'")],
        "scale_is_positive": put("scale = 0"),
    },
    "model_units": {"units_take_the_same_inputs": "INSERT INTO t SELECT * REPLACE ([1] AS weights) FROM t LIMIT 1"},
    "learning_curves": {
        "steps_rise": REPEAT,
        "0 <= training_rmse": put("training_rmse = -1"),
        "0 <= validation_rmse": put("validation_rmse = -1"),
    },
    "risk_weights": {
        "siblings_sum_to_one": put("local_weight = 0.45", "parent = '(goal)'"),  # four of them make 1.8
        "weights_multiply_down": [put("weight = local_weight", LAST), put("parent = 'other'", "parent = 'people'")],
        "indicators_are_the_leaves": drop("parent = 'people'"),
        "null_together(variable, direction, lower, upper, tail)": put("direction = NULL", LAST),
        "lower <= upper": put("lower = upper, upper = lower", LAST),
    },
    "risk_consistency": {
        "whole_comes_last": [drop(LAST), put("criterion = NULL")],
        "null_together(criterion, size, open, lambda_max)": put("size = NULL"),
        "open_pairs_exist": put("open = 7"),
        "size <= lambda_max": put("lambda_max = size - 0.1"),
        "index_agrees": put("lambda_max = lambda_max + 0.1"),
        "ratio_agrees": [put("consistency_ratio = consistency_index"), put("random_index = 0")],
    },
    "risk_grades": {"grades_rise_from_zero": [drop(FIRST), put("lower = 0.1", LAST)]},
    "risk_forces": {"one_row_per(indicator, grade)": REPEAT},
    "risk_sites": {
        "null_together(grade, rank, worst_record, worst_grade)": put("worst_record = NULL"),
        "grade_has_its_grounds": put("score = NULL, forced_by = NULL"),
        "rank_follows_score": put("rank = rank + 1", "true"),
        "grades_are_bands": put("forced_by = NULL", "true"),
    },
    "risk_scores": {
        "null_together(grade, rank)": put("rank = NULL"),
        "grade_has_its_grounds": put("score = NULL"),
        "rank_follows_score": put("rank = 25 - rank", "true"),
        "grades_are_bands": put("grade = (SELECT arg_min(grade, score) FROM t)", "rank = 1"),
        "risk_has_a_driver": put("driver = NULL"),
        "null_together(grade_move, grade_node)": put("grade_node = NULL", "true"),
        "-1 <= grade_move <= 1": put("grade_move = 1.5"),
    },
    "risk_contributions": {"0 <= contribution <= 1": [put("contribution = -0.1"), put("contribution = 1.1")]},
    "risk_sensitivity": {
        "null_together(grade_move, grade_record)": put("grade_record = NULL", "true"),
        "null_together(rank_move, rank_record)": put("rank_record = NULL", "true"),
        "null_together(top_move, top_record)": put("top_move = 0, top_record = NULL"),
        "moves_leave_a_share": [put("grade_move = -2 * weight"), put("rank_move = 1"), put("top_move = 1")],
    },
    "batches": {
        "1 <= number": put("number = 0"),
        "null_together(first_time, last_time)": put("last_time = NULL"),
        "times_are_in_order": put("first_time = last_time, last_time = first_time"),
        "unreadable_is_unchecked": put("status = 'unreadable'"),
    },
    "checks": {
        "rate_is_of_records": [put("records = 0"), put("records = 3, rate = 0.5")],
        "lower <= expected <= upper": put("lower = upper, upper = lower", "true"),
        "flagged_is_kept": put("kept = false", "flagged"),
        "alert_is_for_flagged": put("flagged = false", "flagged"),
    },
    "alerts": ALERT_BREAKS,
    "open_alerts": ALERT_BREAKS,
    "deliveries": {
        "one_row_per(delivery_id, channel)": REPEAT,
        "outcome_takes_an_attempt": [put("error = 'HTTP 500'"), put("delivered_at = '2020-01-06'")],
    },
}
PENDING = {"delivery_id": "1", "channel": "webhook", "payload": "{}", "attempts": 0, "run": "1"}


def each_break():
    for name, checks in BREAKS.items():
        for check, statements in checks.items():
            for number, statement in enumerate([statements] if isinstance(statements, str) else statements):
                yield pytest.param(name, check, statement, id=f"{name}-{check}-{number}")


def typed(table, name):
    return table.cast(pa.schema({column: c.metadata["arrow"] for column, c in TABLES[name].columns.items()}))


@pytest.fixture(scope="module")
def true_table(examples, tmp_path_factory):
    """By name, a table of the first of these results that has rows for it."""
    random = np.random.default_rng(0)
    baseline, worse = monitoring.batch(random, 0, 3000), monitoring.batch(random, 1, 1000, confidence=0.3)
    results = [examples(name).result for name in ("quality", "defects", "inspections", "mine_risk", "visits")]
    results.append(monitoring.watched(tmp_path_factory.mktemp("watched"), baseline, [worse]))
    results.append(Project(tmp_path_factory.mktemp("sets")).run(worse, mining={"itemsets": "frequent"}, until="mine"))
    plant = decisions.plant(random)
    plant = decisions.with_defects(plant, np.where(plant["heat"] > 215, 0.4, 0.02), random)
    results.append(causes.search(plant, target="y", columns={"heat": {"controllable": True}}))
    risk = {"hierarchy": ["gas"], "indicators": {"gas": {"forces": {"high": 3}}}}
    sites = "site,gas\nA,0\nA,0\nA,3\nB,2\nC,9\nD,4\nD,0\nD,0\nE,2.5\n"
    results.append(Project(tmp_path_factory.mktemp("sites")).run(sites, validation={"group": "site"}, risk=risk))
    tables = {"deliveries": conform([PENDING], TABLES["deliveries"])}
    for result in results:
        names = TABLES.keys() & result.tables()
        with result.connect() as connection:
            for name in names - tables.keys():
                if len(table := connection.table(name).to_arrow_table()):
                    tables[name] = table
    return cache(lambda name: typed(tables[name], name))


@pytest.fixture(scope="module")
def broken(true_table):
    def break_table(name, statement):
        connection.register("true_table", true_table(name))
        connection.execute("CREATE OR REPLACE TABLE t AS FROM true_table")
        connection.execute(statement)
        return typed(connection.sql("FROM t").to_arrow_table(), name)

    with duckdb.connect() as connection:
        yield break_table


@pytest.mark.parametrize("name", BREAKS)
def test_a_true_table_passes(name, true_table):
    assert conform(true_table(name), TABLES[name]).equals(true_table(name))


@pytest.mark.parametrize(("name", "check", "statement"), list(each_break()))
def test_a_broken_table_is_rejected_by_its_check(name, check, statement, broken):
    [declared] = [one for one in TABLES[name].checks if one.name == check]
    with pytest.raises(SchemaError) as raised:
        DataFrameSchema(checks=[declared]).validate(broken(name, statement))
    assert raised.value.reason_code.name == "DATAFRAME_CHECK"  # and not a crash of the check


def test_every_check_is_described_and_has_a_break():
    for name, schema in TABLES.items():
        assert {check.name for check in schema.checks} == BREAKS.get(name, {}).keys(), name
        assert all(check.description.endswith(".") for check in schema.checks)


@pytest.mark.parametrize("name", sorted(TABLES.keys() - {"split", "map"}))
def test_an_empty_table_passes(name):
    assert conform([], TABLES[name]).column_names == list(TABLES[name].columns)


def test_counts_must_agree_with_the_mined_records(true_table, broken):
    rules, mined = TABLES["rules"], true_table("split")["mined"][0].as_py()
    crisp, fuzzy = [support_of(mined, fuzzy=False)], [support_of(mined, fuzzy=True)]
    is_mined = pc.field("origin") == "mined"
    conform(true_table("rules").filter(is_mined), rules, [*crisp, count_agrees_with_confidence])
    more, fewer = (broken("rules", put(f"count = count + {change}", LAST)).filter(is_mined) for change in (1, -1))
    conform(more, rules, fuzzy)  # a record may hold the rule only in part
    for table, checks in ((more, crisp), (fewer, crisp), (fewer, fuzzy)):
        with pytest.raises(SchemaError, match="count_agrees_with_support"):
            conform(table, rules, checks)
    with pytest.raises(SchemaError, match="count_agrees_with_confidence"):
        conform(more, rules, [count_agrees_with_confidence])


@pytest.mark.parametrize("form", ["rows", "columns", "no rows"])
def test_a_misspelt_column_is_an_error(form):
    rows = [{"name": "encoding", "value": "utf-8"}, {"name": "sheet", "value": "1", "source_fiel": "a.xlsx"}]
    columns = {"name": ["sheet"], "value": ["1"], "source_fiel": ["a.xlsx"]}
    data = {"rows": rows, "columns": columns, "no rows": {name: [] for name in columns}}[form]
    with pytest.raises(SchemaError, match="reading has no column source_fiel"):
        conform(data, TABLES["reading"])


def test_a_wrong_measure_stops_the_run_and_is_not_stored(project, monkeypatch):
    table, measures = monitoring.batch(np.random.default_rng(0), 0, 500), Rules.measures
    with monkeypatch.context() as patch, pytest.raises(SchemaError, match="leverage_agrees"):
        patch.setattr(Rules, "measures", lambda rules: measures(rules) | {"leverage": np.zeros(len(rules))})
        project.run(table, target="grade", until="mine")
    assert (project.run(table, target="grade", until="mine").table("rules")["leverage"] > 0).all()


@pytest.mark.parametrize(
    ("declared", "sound", "unsound"),
    [
        (base.count("A count."), [0, 3], [3, -1]),
        (base.count("A count."), [0, 3], [3, None]),
        (base.count("A count."), [0, 3], [0.0, 3.0]),
        (base.count("A count.", null=True), [None, 3], [None, -1]),
        (base.share("A share."), [0.0, 1.0], [0.5, 1.01]),
        (base.share("A share.", null=True), [None, 1.0], [None, -0.01]),
        (base.number("A number."), [float("inf")], [float("nan")]),
        (base.text("A choice.", "a", "b", null=True), ["a", None], ["a", "c"]),
        (base.text("A name.", unique=True), ["a", "b"], ["a", "a"]),
    ],
)
def test_a_column_is_held_to_its_declaration(declared, sound, unsound):
    schema = base.table("example", "An example.", value=declared)
    conform(pa.table({"value": sound}), schema)
    for columns in ({"value": unsound}, {"value": sound, "extra": sound}):
        with pytest.raises(SchemaError):
            conform(pa.table(columns), schema)
