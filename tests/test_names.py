"""Values and the config decide a column's type. A name only prompts a proposal by init."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rulemill
from rulemill.api.checking import init
from rulemill.config.loader import load

SUGGESTIVE = [
    *("units_per_day", "viscosity_index", "test_date", "made_at", "Inspected On", "timestamp", "日期", "day"),
    *("id", "machine_id", "serial", "row", "No.", "#", "编号", "violation_code", "zip", "lot", "site", "total", "mean"),
]
NAMES = st.sampled_from(SUGGESTIVE) | st.text("abcxyz_ 温度é", min_size=1, max_size=8).map(lambda text: f"n{text}n")


def plant(rows=2000):
    """Simulated lots that fail at a high output, and at a low viscosity."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "number": np.arange(rows),
            "output": random.integers(31_000, 59_000, rows),
            "viscosity": random.integers(50, 150, rows),
            "press": random.choice([802, 813, 815, 821], rows),
            "heat": random.normal(70, 5, rows).round(1),
            "crew": random.choice(["red", "blue", "green"], rows),
        }
    )
    risk = np.where((table["output"] > 54_000) | (table["viscosity"] < 65), 0.6, 0.05)
    return table.assign(result=np.where(random.random(rows) < risk, "NG", "OK"))


def outcome(project, names):
    """The types in order, and the findings with each column known by its position."""
    result = project.run(plant().set_axis(names, axis=1), target=names[-1], until="validate")
    query = """SELECT "column", conditions.lower, conditions.upper, "values"::VARCHAR, covered, confidence
        FROM findings JOIN conditions USING (rank) ORDER BY ALL"""
    findings = {(names.index(column), *map(str, rest)) for column, *rest in result.query(query).to_numpy()}
    return result.table("columns")["type"].tolist(), findings


@pytest.fixture(scope="module")
def plainly_named(tmp_path_factory):
    from conftest import Project

    return outcome(Project(tmp_path_factory.mktemp("names")), list(plant()))


@settings(max_examples=12)
@given(names=st.lists(NAMES, min_size=7, max_size=7, unique_by=lambda name: name.casefold().replace(" ", "")))
@example(names=["mean", "units_per_day", "viscosity_index", "violation_code", "made_at", "id", "test_date"])
@pytest.mark.slow
def test_renaming_the_columns_changes_neither_types_nor_findings(project, plainly_named, names):
    names = [" ".join(name.split()) for name in names]
    types, findings = outcome(project, names)
    assert (types, findings) == plainly_named
    assert {column for column, *_ in findings} >= {1, 2}


def proposed(project, table):
    return {
        name: column.type
        for name, column in load(init(project.write(table), None, project.config, ())).config.columns.items()
    }


@pytest.mark.parametrize("name", ["test_date", "made_at", "Inspected On", "createdAt", "检验日期"])
def test_init_proposes_that_day_numbers_are_dates_under_such_a_name(project, name):
    assert proposed(project, pd.DataFrame({"kind": "a", name: [45322, 45100]}))[name] == "time"
    assert rulemill.run(project.config, track=False, until="clean").table("clean")[name][0] == datetime.datetime(
        2024, 1, 31
    )


def test_init_proposes_codes_by_name_and_leaves_measurements_alone(project):
    measurements = ["units_per_day", "viscosity_index", "hours_on", "speed_at", "residue_on", "led_on", "line_speed"]
    codes = ["press", "machine_id", "cuisineCode", "Lot No", "设备编号"]
    table = pd.DataFrame(dict.fromkeys([*measurements, *codes], (45322, 45100, 45322)))
    assert proposed(project, table) == dict.fromkeys(measurements, "number") | dict.fromkeys(codes, "category")
    assert project.config.read_text().count("as its name suggests") == len(codes)
