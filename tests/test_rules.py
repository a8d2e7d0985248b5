from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import association_rules, fpgrowth

import rulemill
from rulemill.algorithms.mining.inputs import incidence
from rulemill.algorithms.mining.lattice import Lattice
from rulemill.algorithms.mining.rules import item_hashes
from rulemill.algorithms.mining.search import Miner, Side
from rulemill.algorithms.threads import Cancel

ALL = {"validation": {"holdout": 0}}
BASKETS = {"source": {"layout": "baskets"}} | ALL
ITEMS = np.arange(6)
SOME = st.sets(st.sampled_from(ITEMS.tolist()), max_size=2)


def brute_force(flags, least, confidence, longest, most_consequent=1):
    def count(items):
        return int(flags[:, list(items)].all(axis=1).sum())

    return {
        (tuple(sorted({*whole} - {*then})), then): (count(whole), count({*whole} - {*then}), count(then))
        for size in range(2, longest + 1)
        for whole in combinations(range(flags.shape[1]), size)
        for part in range(1, min(most_consequent, size - 1) + 1)
        for then in combinations(whole, part)
        if count(whole) >= least and count(whole) >= confidence * count({*whole} - {*then})
    }


def as_dict(rules):
    sides = zip(
        *(map(tuple, side.to_arrow().to_pylist()) for side in (rules.antecedent, rules.consequent)), strict=True
    )
    counts = zip(rules.count, rules.antecedent_count, rules.consequent_count, strict=True)
    return dict(zip(sides, counts, strict=True))


def miner(left=(), right=(), required=(), **options):
    sides = (Side(~np.isin(ITEMS, [*left]), [item == ITEMS for item in required]), Side(~np.isin(ITEMS, [*right])))
    return Miner(item_hashes(map(str, ITEMS)), ITEMS, *sides, Cancel(), **options)


def random_flags(seed):
    random = np.random.default_rng(seed)
    return random.random((40, 6)) < random.uniform(0.2, 1, 6)


@given(
    st.integers(0, 999), st.integers(1, 12), st.integers(0, 10), st.integers(2, 6), SOME, SOME, SOME, st.integers(0, 3)
)
def test_constrained_rules_match_brute_force(seed, least, tenths, longest, left, right, required, most):
    flags = random_flags(seed)
    limits = {"min_support": least / 40, "min_confidence": tenths / 10, "max_length": longest}
    found = miner(left, right, required, by_class=not most, max_consequent=most or 1, **limits).rules(
        incidence(flags)[0]
    )[0]
    expected = {
        (when, then): counts
        for (when, then), counts in brute_force(flags, least, Fraction(tenths, 10), longest, most or 1).items()
        if not left & {*when} and not right & {*then} and required <= {*when}
    }
    assert as_dict(found) == expected
    assert len(found) == len(expected)


@given(st.integers(0, 999), st.sampled_from(["support", "leverage", "lift", "confidence"]), st.booleans())
def test_top_rules_are_the_best(seed, measure, by_class):
    data = incidence(random_flags(seed))[0]
    every = miner(min_support=5 / 40, min_confidence=0).rules(data)[0].measures()[measure]
    best = miner(by_class=by_class).top(data, 7, measure, 0)[0].measures()[measure]
    assert best.tolist() == sorted(every, reverse=True)[:7]


@given(st.integers(0, 999), st.integers(0, 9))
def test_the_best_simpler_rule_matches_brute_force(seed, tenths):
    flags = random_flags(seed)
    data, search = incidence(flags)[0], miner(min_support=0.05, min_confidence=tenths / 10, max_length=6)
    rules, every = search.rules(data)[0], brute_force(flags, 1, 0, 6)
    lattice = Lattice.of(rules.antecedent, rules.consequent, search.hashes)
    covered, hits = lattice.count(data, Cancel())
    best = lattice.best_below(hits / covered)[lattice.given]
    assert (hits[lattice.given] == rules.count).all()
    assert (hits[lattice.base[lattice.given]] == rules.consequent_count).all()
    for (when, then), node in zip(as_dict(rules), best, strict=True):
        simpler = [every[part, then] for size in range(1, len(when)) for part in combinations(when, size)]
        assert max((a / b for a, b, _ in simpler), default=None) == (hits[node] / covered[node] if node >= 0 else None)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(3)
    table = pd.DataFrame({name: random.choice(list("xyz"), 400) for name in "abcd"})
    return table.assign(size=random.normal(size=400).round(2), b=table["b"].where(table["a"] != "x", "y"))


def test_the_three_algorithms_agree_and_the_measures_are_mlxtends(project, table):
    limits = {"min_support": 0.02, "min_confidence": 0.3, "max_length": 3}
    ours, *others = (
        project.run(table.drop(columns="size"), until="mine", mining=limits | {"algorithm": name}, **ALL).table("rules")
        for name in ("bitset", "fpgrowth", "apriori")
    )
    for other in others:
        pd.testing.assert_frame_equal(ours, other)
    itemsets = fpgrowth(pd.get_dummies(table[list("abcd")], prefix_sep="="), 0.0199, use_colnames=True, max_len=3)
    theirs = association_rules(itemsets, min_threshold=0.3 - 1e-9)
    theirs = theirs[theirs["consequents"].map(len) == 1]
    theirs.index = [
        str((sorted(a), sorted(c))) for a, c in zip(theirs["antecedents"], theirs["consequents"], strict=True)
    ]
    ours.index = [str(sides) for sides in zip(ours["antecedent"], ours["consequent"], strict=True)]
    measures = ["support", "confidence", "lift", "leverage", "conviction"]
    pd.testing.assert_frame_equal(ours[measures].sort_index(), theirs[measures].sort_index(), atol=1e-12)


@pytest.mark.parametrize("algorithm", ["bitset", "fpgrowth", "apriori"])
def test_a_rule_exactly_at_the_support_is_found(project, algorithm):
    mining = {"min_support": 0.28, "min_confidence": 1, "algorithm": algorithm}
    rules = project.run("A,B\n" * 7 + "C\n" * 18, until="mine", mining=mining, **BASKETS).table("rules")
    assert rules["count"].tolist() == [7, 7]


def test_no_rules_is_a_result_that_says_what_to_lower(project):
    result = project.run("a\nb\nc\n", mining={"min_support": 0.9}, **BASKETS)
    assert result.table("rules").empty and result.table("findings").empty
    assert {"rule_id", "antecedent", "p_adjusted", "verdict"} <= set(result.table("rules").columns)
    assert "Lower mining.min_support" in result.report.read_text()


def test_a_longer_rule_with_no_more_confidence_is_redundant(project):
    result = project.run("a,b,y\n" * 3 + "c\n", mining={"min_support": 0.5, "min_confidence": 0.5}, **BASKETS)
    rules = result.query("FROM rules WHERE consequent = ['y']")
    rules.index = rules["antecedent"].map("".join)
    assert rules["verdict"]["ab"] == "redundant"
    assert rules["reason"]["ab"] in {f"no better than rule {rules['rule_id'][name]}" for name in "ab"}


def test_maximal_itemsets(project):
    result = project.run("a,b\na,c\nc\n", until="mine", mining={"min_support": "1/3", "itemsets": "maximal"}, **BASKETS)
    assert sorted(result.table("itemsets")[["items", "count"]].to_numpy().tolist()) == [
        [["a", "b"], 1],
        [["a", "c"], 1],
    ]


def test_the_three_layouts_give_the_same_rules(project):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(0.6, (60, 4)), columns=["007", "15E2", "NA", "a"])
    counts = counts[counts.any(axis=1)]
    events = counts.reset_index(names="site").melt("site", var_name="code", value_name="points")
    baskets = "".join(",".join(counts.columns[row > 0]) + "\n" for row in counts.to_numpy())
    layouts = [
        (counts, {"columns": dict.fromkeys(counts, "count"), "source": {"header_row": 1}}),
        (events, {"source": {"layout": "events", "record": "site", "item": "code", "count": "points"}}),
        (baskets, {"source": {"layout": "baskets"}}),
    ]
    mining = {"min_support": 0.05, "min_confidence": 0}
    first, *others = (project.run(c, until="mine", mining=mining, **ALL, **s).table("rules") for c, s in layouts)
    assert set(first["consequent"].explode()) == set(counts)
    for other in others:
        pd.testing.assert_frame_equal(first, other)


@pytest.mark.slow
def test_many_levels_give_the_counts_of_a_group_by(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"part": [f"p{n}" for n in random.integers(700, size=5000)], "x": random.normal(size=5000)})
    table["grade"] = random.choice(["ok", "bad"], 5000)
    mining = {"min_support": 0.001, "min_confidence": 0, "max_length": 2, "antecedent": {"allow": "part"}}
    rules = project.run(table, target="grade", mining=mining, **ALL).table("rules")
    counts = table.groupby(["part", "grade"]).size()
    expected = {(f"part={part}", f"grade={grade}", n) for (part, grade), n in counts[counts >= 5].items()}
    assert {(a[0], c[0], n) for a, c, n in rules[["antecedent", "consequent", "count"]].to_numpy()} == expected


def test_mining_per_group_equals_mining_each_alone(project, table):
    mining = {"min_support": 0.1, "min_confidence": 0.1, "max_length": 2}
    categories = table.drop(columns="size")
    grouped = project.run(categories, mining=mining | {"per": "d"}, **ALL).query("FROM rules WHERE \"group\" = 'd=x'")
    alone = project.run(categories.query("d == 'x'").drop(columns="d"), mining=mining, **ALL).table("rules")
    assert all(items[-1] == "d=x" for items in grouped["antecedent"])
    for column in ("support", "lift"):
        assert sorted(grouped[column]) == sorted(alone[column])


def test_ranges_span_neighbouring_bins(project, table):
    columns = {"size": {"bins": {"edges": [-1, 0, 1]}}}
    mining = {
        "span": 2,
        "min_support": 0.01,
        "min_confidence": 0,
        "antecedent": {"require": "size", "bar": ["c", "d=x"]},
    }
    rules = project.run(table, until="mine", columns=columns, target="a", mining=mining, **ALL).table("rules")
    wide = rules[rules["antecedent"].map(["size=[-1, 1)"].__eq__) & rules["consequent"].map(["a=x"].__eq__)]
    assert wide["count"].tolist() == [len(table.query("-1 <= size < 1 and a == 'x'"))]
    assert all(sum(item.startswith("size") for item in items) == 1 for items in rules["antecedent"])
    assert not {"c=x", "d=x", "size=(-inf, 1)"} & set(rules["antecedent"].explode())


def test_rule_ids_depend_only_on_the_items(project, table):
    def ids(rows, **sections):
        rules = project.run(rows, until="mine", **sections).table("rules")
        return {str(sides): rule for rule, *sides in rules[["rule_id", "antecedent", "consequent"]].to_numpy()}

    one, other = ids(table), ids(table[["b", "a"]][::-1], target="b", seed=5)
    assert one.keys() & other.keys()
    assert all(one[rule] == other[rule] for rule in one.keys() & other.keys())


def test_the_support_curve_counts_rules_with_and_without_the_lift_filter(example):
    curve, rules = example.result.table("support_curve"), example.result.query("FROM rules WHERE origin = 'mined'")
    assert curve["rules_with_lift"].tolist() == [(rules["support"] >= s).sum() for s in curve["min_support"]]
    assert curve["rules"][0] > curve["rules_with_lift"][0] == len(rules)


@pytest.mark.slow
def test_chosen_thresholds_finish_on_500_columns_and_given_ones_are_refused(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice(["a", "b"], (1500, 500), p=[0.3, 0.7])).add_prefix("c")
    table["grade"] = np.where(random.random(1500) < np.where(table["c7"] == "a", 0.5, 0.1), "bad", "ok")
    result = project.run(table, until="validate", target="grade")
    assert "c7 is a, grade is bad" in result.table("findings")["sentence"][0]
    assert result.table("thresholds")["chosen"].all()
    with pytest.raises(rulemill.RulemillError, match="To fit, set max_length to 3"):
        project.run(table, target="grade", mining={"min_support": 0.001})
