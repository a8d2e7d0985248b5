"""The search's promises. Each safeguard is also taken away, to show that its test would notice.

These are a few tables of each kind. benchmarks/causes.py measures the rates on many.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.causes import findings_of, search
from benchmarks.planted import NOISES, pure_noise
from rulemill.analyses.causes import covering, dependence, estimates, kernels
from rulemill.analyses.causes.dependence import Dependence
from rulemill.data import grouping

TABLES = 8


def with_a_finding(kind):
    tables = (pure_noise(kind, seed) for seed in range(TABLES))
    return sum(not findings_of(table, target="y", **config).empty for table, config in tables)


@pytest.mark.parametrize("kind", [kind for kind in NOISES if kind != "100 x 500"])
def test_noise_gives_no_finding(kind):
    assert with_a_finding(kind) <= 1


def test_nor_do_more_columns_than_records():
    assert findings_of(pure_noise("100 x 500", 0)[0], target="y").empty


@pytest.mark.parametrize(
    ("kind", "owner", "safeguard", "instead"),
    [
        ("independent", covering, "price", lambda terms: 0),
        ("autocorrelated", dependence, "_of_order", lambda by_scale: 1),
        ("lots in order", dependence, "_of_order", lambda by_scale: 1),
        ("lots shuffled", dependence, "_of_groups", lambda *values: 1),
        ("lots shuffled", grouping, "find", lambda *values, **named: None),
    ],
)
def test_without_its_safeguard_noise_would(kind, owner, safeguard, instead, monkeypatch):
    monkeypatch.setattr(owner, safeguard, instead)
    assert with_a_finding(kind) > TABLES / 2


def test_the_classes_share_alpha():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.choice(["on", "off"], 600)})
    table["y"] = np.where((table["x"] == "on") & (random.random(600) < 0.2), "a", random.choice(list("abcd"), 600))
    [finding] = findings_of(table, target="y").query("consequent == 'y=a'").itertuples()
    counts = pd.crosstab(table["x"] == "off", table["y"] != "a")
    assert finding.p_value >= stats.fisher_exact(counts, "greater").pvalue * (1 - 1e-9)
    choices = 2 * 2 * 4  # its two values, the share of alpha that one condition gets, and the classes
    assert finding.p_adjusted == pytest.approx(choices * finding.p_value, rel=1e-6, abs=0)


def test_a_sure_but_tiny_effect_is_no_finding():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.choice(["on", "off"], 60_000)})
    table["y"] = np.where(random.random(60_000) < np.where(table["x"] == "on", 0.33, 0.3), "bad", "ok")
    assert findings_of(table, target="y").empty
    assert len(findings_of(table, target="y", validation={"min_effect": 1})) == 1


def test_lots_hide_no_cause_that_varies_within_them():
    table, _ = pure_noise("lots shuffled", 0)
    random = np.random.default_rng(0)
    table["speed"] = random.normal(size=len(table))
    table["y"] = table["y"].mask((table["speed"] > 1) & (random.random(len(table)) < 0.3), "bad")
    result = search(table, target="y")
    assert result.query("FROM conditions WHERE side = 'antecedent'")["column"].tolist() == ["speed"]
    assert result.table("cautions")["message"][0].startswith("lot groups the records")
    assert result.table("split")[["group", "by"]].to_numpy().tolist() == [["lot", "group"]]


def test_whole_numbers_that_others_follow_smoothly_are_no_lots():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"heat": random.integers(40, size=3000)})
    table = table.assign(
        wear=table["heat"] + random.normal(size=3000), load=table["heat"] ** 2 + random.normal(size=3000)
    )
    table["y"] = np.where(random.random(3000) < 0.1, "bad", "ok")
    assert search(table, target="y").table("split")["group"].isna().all()


def test_intervals_allow_for_the_winners_curse():
    """Of many tests of a true effect of 2 standard errors, those that pass a threshold of 4 look twice as large."""
    z = np.random.default_rng(0).normal(2, size=20_000)
    passed = z[z > 4]
    price = np.log(0.05) - stats.norm.logsf(4)
    allowances = np.array([estimates.optimism(one, price, alpha=0.05, fitted=0) for one in passed])
    assert (passed - 1.96 <= 2).mean() == 0
    assert (passed - allowances[:, 1] <= 2).mean() > 0.95
    assert estimates.optimism(12, price, alpha=0.05, fitted=0) == pytest.approx((0, 1.96), abs=0.01)


def test_design_effects_match_theory():
    random = np.random.default_rng(0)
    everything = np.ones(100_000, bool)
    site, (x, y) = random.permutation(np.arange(100_000) // 10), random.random((2, 100_000)) < 0.3
    assert Dependence.of(None, site).design_effect(x[site], everything, y[site]) == pytest.approx(10, rel=0.05)
    assert Dependence.of(np.arange(100_000), site).design_effect(x, everything, y) == pytest.approx(1, abs=0.05)

    x, y = np.cumsum(random.random((2, 100_000)) < 0.05, axis=1) % 2 == 1  # their autocorrelations are 0.9^k
    bartlett = (1 + 0.81) / (1 - 0.81)
    assert bartlett < Dependence.of(np.arange(100_000), None).design_effect(x, everything, y) < 1.5 * bartlett


@given(st.lists(st.floats(allow_infinity=False), max_size=20), st.sets(st.floats(allow_nan=False), max_size=254))
def test_codes_match_numpy(values, edges):
    values, edges = np.array([*values, *edges, np.nan]), np.array(sorted(edges), float)
    expected = np.where(np.isnan(values), kernels.NO_VALUE, np.searchsorted(edges, values, side="right"))
    assert kernels.encode(values, edges).tolist() == expected.tolist()


@pytest.mark.parametrize("ordered", [True, False])
def test_the_best_cut_matches_trying_them_all(ordered):
    random = np.random.default_rng(0)
    for _ in range(10):
        codes = random.integers(6, size=2000).astype(np.uint8)
        cases = random.random(2000) < random.choice([0.1, 0.5], 6)[codes]
        runs = [range(start, stop) for start, stop in combinations(range(7), 2) if stop - start < 6]
        sets = [members for size in range(1, 6) for members in combinations(range(6), size)]

        def ratio(members, codes=codes, cases=cases):
            inside = np.isin(codes, members)
            table = pd.crosstab(inside, cases)
            g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
            return g / 2 if cases[inside].mean() > cases.mean() else 0

        about_the_feature = codes[None], np.array([6]), np.array([ordered]), np.zeros(1)  # which has no price
        totals = kernels.Totals(2000.0, float(cases.sum()), 1.0)
        [best], _, [chosen] = kernels.best_cuts(*about_the_feature, np.arange(2000), cases.astype(float), totals)
        assert best == pytest.approx(ratio(np.flatnonzero(chosen)))
        assert best == pytest.approx(max(map(ratio, runs if ordered else sets)), rel=0.01)
