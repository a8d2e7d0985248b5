"""The scikit-learn estimators. All data here is simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rulemill


@pytest.fixture(scope="module")
def band():
    """Bad where heat is from 55 to 65, which no line can tell."""
    random = np.random.default_rng(0)
    x = pd.DataFrame({"heat": random.uniform(40, 80, 900), "noise": random.normal(size=900)})
    return x, np.where(x["heat"].between(55, 65), "bad", "good")


@pytest.mark.parametrize("name", ["Discretizer", "RuleListClassifier", "RBFNetwork"])
def test_an_estimator_passes_scikit_learns_checks(name):
    results = check_estimator(getattr(rulemill, name)(), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_bins_let_a_linear_model_find_a_band(band):
    binned = make_pipeline(rulemill.Discretizer(), OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    assert cross_val_score(binned, *band, scoring="balanced_accuracy").min() > 0.95
    assert cross_val_score(LogisticRegression(), *band, scoring="balanced_accuracy").max() < 0.6


def test_the_others_work_in_a_pipeline(band):
    x, y = band
    assert cross_val_score(make_pipeline(StandardScaler(), rulemill.RuleListClassifier()), x, y).min() > 0.95
    assert cross_val_score(make_pipeline(StandardScaler(), rulemill.RBFNetwork()), x, np.sin(x["heat"] / 8)).min() > 0.9


def test_the_rule_list_takes_categories_and_gaps_and_speaks_in_column_names():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"line": random.choice(["A", "B", "C"], 600), "heat": random.normal(size=600)})
    y = (x["line"] == "B").to_numpy()
    x.loc[::7, "heat"] = np.nan
    model = rulemill.RuleListClassifier().fit(x, y)
    assert (model.predict(x) == y).all()
    assert "line is B" in model.rules_["condition"].tolist()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(x[["heat", "line"]])


def test_a_category_is_known_whatever_its_dtype():
    codes = np.arange(600) % 3
    x, y = pd.DataFrame({"press": pd.Categorical(codes), "on": np.arange(600) % 2 == 0}), codes == 1
    y &= x["on"].to_numpy()
    model = rulemill.RuleListClassifier().fit(x, y)
    for other in (x.astype(float), x.astype(object), x.reindex(range(601))):
        assert (model.predict(other)[:600] == y).all()


def test_numbers_are_numbers_in_any_frame_and_an_id_changes_nothing(band):
    x, y = band
    plain = rulemill.RuleListClassifier().fit(x, y).rules_
    with_id = x.assign(lot=[f"L{number}" for number in range(len(x))])
    for other in (x.astype(object), with_id, pl.from_pandas(with_id)):
        pd.testing.assert_frame_equal(rulemill.RuleListClassifier().fit(other, y).rules_, plain)
