"""Where an alert's change is, and its next step. The records are simulated."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import rulemill
from benchmarks import places
from benchmarks.monitoring import watched


def alert_after(folder, change, seed=0, **sections):
    """The alert on the target, within six weeks in which `change` gives the rate of failures."""
    random = np.random.default_rng(seed)
    baseline = pd.concat(places.weeks(random, range(30)))
    result = watched(folder, baseline, places.weeks(random, range(30, 36), change), **places.CONFIG | sections)
    return next(result.query("""FROM alerts WHERE "check" = 'grade' AND adverse""").itertuples())


def test_a_rise_in_one_district_names_it_with_its_figures_and_records(project):
    project.folder = project.folder / "it's here"
    project.folder.mkdir()
    alert = alert_after(project.folder, places.in_district("D7", 0.95))
    listing, acceptance = (shlex.split(step.partition(": rulemill ")[2]) for step in alert.next_step.splitlines())

    files = sorted((project.folder / "incoming").iterdir())[alert.since_number - 1 : alert.number]
    recent = pd.concat(map(pd.read_csv, files))
    there = recent.query("district == 'D7'")
    failed = there.query("grade == 'bad'")
    assert "Where district is D7, the rate went from 1" in alert.message
    assert f"({len(failed)} of {len(there)})" in alert.message and "share of the records" not in alert.message

    listed = json.loads(project.invoke(*listing, "--format", "json").stdout)
    assert {row["record"] for row in listed} == set(recent.query("grade == 'bad'")["id"])
    assert {row["record"] for row in listed[: len(failed)]} == set(failed["id"])
    assert listed[0]["place"] == "\"district\" = 'D7'"
    assert "Accepted" in project.invoke(*acceptance).stdout


def test_more_records_from_a_worse_line_are_a_change_of_share(tmp_path):
    def more_from_line_a(week, random):
        week.loc[random.random(len(week)) < 0.5, "line"] = "A"
        return places.usual_rate(week)

    message = alert_after(tmp_path, more_from_line_a).message
    assert re.search(r"Where line is A, the share of the records went from 2\d% to 6\d%; the rate there", message)
    assert "rate went" not in message


def test_a_range_is_named_and_a_column_that_only_drifts_is_not(tmp_path):
    def hot_and_damp(week, random):
        week["damp"] += 20
        return np.where(week["heat"] >= 210, 0.8, places.usual_rate(week))

    message = alert_after(tmp_path, hot_and_damp).message
    assert "Where heat is at least 210, the rate went" in message and "Where damp" not in message


def test_a_site_is_named_although_no_finding_may_name_it(tmp_path):
    alert = alert_after(tmp_path, places.in_district("D7", 0.95), validation={"group": "district"})
    assert "Where district is D7, the rate went" in alert.message


@pytest.mark.parametrize("validation", [{}, {"group": "district"}])
def test_a_rise_in_one_district_that_the_overall_rate_hides_is_caught(validation):
    message = places.first_alert(0, places.in_district("D7", 0.5), validation=validation)
    assert message.startswith("When district is D7, the share in which grade is bad rose")


def test_new_and_corrected_values_beyond_a_limit_are_announced_together(tmp_path):
    *baseline, first, second = places.weeks(np.random.default_rng(0), range(14))
    overlapping = pd.concat([first, second], ignore_index=True)
    overlapping.loc[[0, 300], "heat"] = [262, 261]
    monitoring = {"source": "incoming/*.csv", "settle": 0, "limits": {"heat": {"max": 260}}}
    result = watched(tmp_path, pd.concat(baseline), [first, overlapping], **places.CONFIG, monitoring=monitoring)
    [message] = result.query("""FROM alerts WHERE "check" = 'limit'""")["message"]
    assert "in 2 rows: 262 (I12-0), 261 (I13-90)" in message


def test_a_rise_everywhere_names_no_place():
    named = [places.found(np.random.default_rng(seed), places.everywhere) for seed in range(40)]
    assert sum(map(bool, named)) <= 2


def test_a_planted_district_comes_first():
    change = places.in_district("D7", 0.8)
    named = [places.found(np.random.default_rng(seed), change)[:1] for seed in range(40)]
    assert named.count(["district=D7"]) >= 36


@pytest.mark.parametrize("overrides", [[], ["monitoring.alpha=0.05"]])
def test_the_command_prints_the_next_step_unless_it_is_a_trial(plant, overrides):
    plant.configure(limits={"m0": {"max": 9}})
    batch = plant.batch()
    batch.loc[3, "m0"] = 12.5
    plant.project.write(batch, "incoming/1.csv")
    lines = rulemill.monitor(plant.project.config, overrides=overrides, track=False).lines
    commands = [shlex.split(line.partition(": rulemill ")[2]) for line in lines if "See its records" in line]
    assert bool(commands) != bool(overrides)
    for command in commands:
        [row] = json.loads(plant.project.invoke(*command, "--format", "json").stdout)
        assert (row["source_row"], row["columns"]) == (5, "m0")
