from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulemill.data.binning import fit_edges, label, number

METHODS = ["auto", "kmeans", "quantile", "width"]


def edges(values, method, count=None, classes=None):
    return fit_edges(np.array(values, float), method, count, classes)[0]


def squares(parts):
    """The sum of squares within the parts."""
    return sum(((part - part.mean()) ** 2).sum() for part in parts)


@given(st.lists(st.integers(-50, 50), min_size=5, max_size=12), st.integers(2, 4))
def test_kmeans_is_exact(values, count):
    values = np.sort(values) / 7
    bins = np.digitize(values, edges(values, "kmeans", count))
    best = min(squares(np.split(values, cuts)) for cuts in combinations(range(1, len(values)), count - 1))
    assert squares(values[bins == position] for position in set(bins)) == pytest.approx(best, abs=1e-9)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=30),
    st.sampled_from([*METHODS, "supervised"]),
    st.integers(2, 6),
)
def test_no_bin_is_empty_and_labels_read_back(values, method, count):
    fitted = edges(values, method, count, np.arange(len(values)) % 2 if method == "supervised" else None)
    assert set(np.searchsorted(fitted, values, "right")) == set(range(len(fitted) + 1))
    assert [float(number(edge)) for edge in fitted] == fitted
    assert len(fitted) < count


@pytest.mark.parametrize("method", METHODS)
def test_ties_get_a_bin_of_their_own(method):
    fitted = edges([0] * 8 + [1, 2], method, 3)
    assert 0 < fitted[0] <= 1 < fitted[1] <= 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("values", [np.arange(1, 10) * 1e-9, 1000 + np.arange(1, 10) / 1000])
def test_tiny_differences_are_binned_like_any_others(method, values):
    fitted = edges(values, method, 3)
    assert np.bincount(np.digitize(values, fitted)).tolist() == [3, 3, 3]
    assert len({*map(number, fitted)}) == 2
    assert all(len(number(edge)) <= 9 for edge in fitted)


@pytest.mark.parametrize("clusters", [2, 3, 5, 6])
def test_the_count_follows_clear_clusters(clusters):
    random = np.random.default_rng(clusters)
    centres = 20 * random.integers(clusters, size=2000)
    assert len(edges(random.normal(centres), "kmeans")) == clusters - 1


def test_auto_leaves_kmeans_when_outliers_take_its_bins():
    values = [*np.random.default_rng(0).normal(size=500), 1e4, 1e5, 1e6]
    assert fit_edges(np.array(values), "auto")[1] == "quantile"


def test_edges_are_short_even_among_many_values():
    values = np.random.default_rng(0).random(200_000) * 100
    assert edges(values, "quantile", 4) == pytest.approx([25, 50, 75], abs=0.3)
    assert all(len(number(edge)) <= 5 for method in METHODS for edge in edges(values, method, 4))
    assert edges(range(101), "width", 4) == [25, 50, 75]


def test_supervised_finds_a_band_and_ignores_noise():
    random = np.random.default_rng(0)
    values = random.random(6000) * 100
    bad = random.random(6000) < np.where((values > 30) & (values < 45), 0.7, 0.05)
    assert edges(values, "supervised", classes=bad.astype(int)) == pytest.approx([30, 45], abs=0.5)
    assert fit_edges(values, "auto", classes=random.integers(2, size=6000))[1] == "quantile"


def test_labels():
    assert [label(1, 100, "left"), label(-np.inf, 0.5, "left"), label(50, np.inf, "right")] == [
        "[1, 100)",
        "(-inf, 0.5)",
        "(50, inf)",
    ]


def test_stored_bins_and_the_columns_left_out(project):
    table = pd.DataFrame(
        {
            "aqi": [50, 51, 100, 101, 150, 400, 1, 2, 3, 4],
            "measured": np.arange(10) * 1.5,
            "same": 7,
            "void": "",
            "serial": range(1001, 1011),
            "remark": [f"note {letter}" for letter in "abcdefghij"],
            "checked": ["yes", "no", "", "yes", "no"] * 2,
        }
    )
    given_edges = {"aqi": {"bins": {"edges": [50, 100, 150], "closed": "right"}}}
    result = project.run(table, columns=given_edges, validation={"holdout": 0})
    bins = result.table("bins")
    assert bins.query("column == 'aqi'")[["item", "count"]].to_numpy().tolist() == [
        ["aqi=(-inf, 50]", 5],
        ["aqi=(50, 100]", 2],
        ["aqi=(100, 150]", 2],
        ["aqi=(150, inf)", 1],
    ]
    assert set(bins["column"]) == {"aqi", "measured"}
    reasons = dict(result.table("left_out").to_numpy())
    assert set(reasons) == {"same", "void", "serial", "remark"}
    assert "identifier" in reasons["serial"] and "identifier" in reasons["remark"]
    assert "remark" in result.report.read_text()
    assert result.table("items").query("column == 'checked'")["count"].tolist() == [4, 4]
    assert result.table("clean")["checked"].isna().sum() == 2


def test_bins_and_fills_see_only_the_training_records(project):
    def learned(late):
        table = pd.DataFrame({"x": [*np.arange(69) / 2, None, *late], "kind": ["a", "b"] * 50})
        result = project.run(table, until="discretize", validation={"by": "row"}, columns={"x": {"fill": "mean"}})
        return result.table("bins"), result.table("fills")

    bins, fills = learned(np.arange(30) / 3)
    other_bins, _ = learned(np.arange(30) * 1e3)
    pd.testing.assert_frame_equal(bins, other_bins)
    assert fills.to_numpy().tolist() == [["x", "17", 1]]
    assert bins["count"].sum() == 70


def test_the_largest_numbers_do_not_overflow(project):
    assert project.run("x,q\n1,a\n2,b\n" + "1e308,a\n-1e308,b\n" * 3).report.exists()


def test_a_common_zero_gets_a_bin_of_its_own():
    random = np.random.default_rng(0)
    scrap = np.where(random.random(2000) < 0.6, 0, random.uniform(0.1, 20, 2000).round(1))
    assert 0 < edges(scrap, "auto")[0] <= 0.1
