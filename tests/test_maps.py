"""Distances between rules, the map, and its clusters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_score

import rulemill
from benchmarks import maps
from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.maps.distances import Average, Overlap, Transport
from rulemill.analyses.maps.som import Map


def random_sets(random, count, items, longest):
    sets = [random.choice(items, random.integers(1, longest + 1), replace=False) for _ in range(count)]
    return sets, Sets.of(np.array([*map(len, sets)]), np.concatenate(sets))


@given(st.integers(0, 10**6))
def test_the_three_distances_match_their_definitions(seed):
    random, every = np.random.default_rng(seed), np.arange(8)
    items, (sets, packed) = squareform(random.integers(1, 9, 45) / 7), random_sets(random, 8, 10, 6)

    def assigned(a, b):
        costs = items[np.ix_(np.repeat(a, len(b)), np.repeat(b, len(a)))]
        return costs[linear_sum_assignment(costs)].mean()

    moved = Transport(items, [(2, packed)], Cancel()).between(every, every)
    assert moved == pytest.approx(2 * np.array([[assigned(a, b) for b in sets] for a in sets]), abs=1e-9)
    means = Average(items, [(2, packed)]).between(every, every)
    assert means == pytest.approx(2 * np.array([[items[np.ix_(a, b)].mean() for b in sets] for a in sets]))
    flags = random.random((10, 300)) < 0.8
    shared = Overlap(Bitsets(np.array([*map(bits.pack, flags)]), 300), packed, Cancel()).between(every, every)
    assert shared == pytest.approx(squareform(pdist([flags[own].all(axis=0) for own in sets], "jaccard")))


def test_the_embedding_keeps_the_rows_as_far_apart_as_they_are():
    random, every = np.random.default_rng(0), np.arange(500)
    sides = [(weight, random_sets(random, 500, 30, 3)[1]) for weight in (0.5, 1, 2)]
    space = Average(maps.item_distances(random), sides)
    points = space.points(0)
    assert points.basis.shape[1] <= 90
    assert pdist(points.mix @ points.basis) == pytest.approx(pdist(space.between(every, every)), abs=1e-7)


@pytest.mark.parametrize("grid", [(5, 4), (3, 7)])
def test_the_fast_epoch_is_minisoms(grid):
    random = np.random.default_rng(1)
    points = Average(maps.item_distances(random), [(1, random_sets(random, 80, 40, 3)[1])]).points(0)
    rows = points.mix @ points.basis
    ours, theirs = Map(grid, rows), Map(grid, rows)
    ours.train(points, 12, Cancel())
    theirs.som.train_batch_offline(rows, 12)
    assert ours.som.get_weights() == pytest.approx(theirs.som.get_weights(), abs=1e-9)


@pytest.mark.parametrize("grid", [(11, 7), (10, 10)])
def test_inner_hexagons_have_six_neighbours(grid):
    neighbours = np.isfinite(Map(grid, np.random.default_rng(0).random((9, 3))).ridges)
    assert (neighbours == neighbours.T).all()
    assert (neighbours.sum(axis=1).reshape(grid)[1:-1, 1:-1] == 6).all()


@pytest.mark.parametrize(("seed", "distance"), [(2, "average"), (7, "average"), (10, "average"), (3, "transport")])
def test_planted_families_are_recovered(seed, distance):
    assert maps.recovery(seed, distance)[0] >= 0.9


@pytest.fixture
def three_causes(project):
    random = np.random.default_rng(0)
    baskets = ([f"{cause}{n}" for n in range(4) if random.random() < 0.7] for cause in random.choice(list("abc"), 900))
    project.write("".join(",".join(basket) + "\n" for basket in baskets))
    return project


@pytest.mark.parametrize("grid", [[11, 7], [10, 10]])
def test_overlap_finds_the_causes_without_a_taxonomy(three_causes, grid):
    result = three_causes.run(source={"layout": "baskets"}, clustering={"grid": grid, "rules": "all"})
    placed = result.query(
        "SELECT rule_id, cluster, consequent[1][1] AS cause FROM rule_clusters JOIN rules USING (rule_id) ORDER BY 1"
    )
    assert placed.groupby("cluster")["cause"].nunique().tolist() == [1, 1, 1]
    matrix = result.table("rule_distances").pivot(index="a", columns="b", values="distance")
    assert result.table("map")["silhouette"][0] == pytest.approx(
        silhouette_score(matrix, placed["cluster"], metric="precomputed")
    )
    assert result.table("clusters")["coverage"].sum() == pytest.approx(0.92, abs=0.04)  # two or more of four at 0.7
    assert len(result.table("map_units")) == grid[0] * grid[1]
    rule = placed["rule_id"][0]
    nearest = rulemill.nearest_rules(three_causes.config, rule, 30)
    assert nearest["distance"].tolist() == pytest.approx(sorted(matrix[rule].drop(rule))[:30])


def test_a_label_is_true_of_the_share_of_its_rules_that_it_states(three_causes):
    def holds(words, items):
        return words == "various" or any(set(option.split(" + ")) <= set(items) for option in words.split(" / "))

    def fits(label, rule):
        if label.startswith("with "):
            return holds(label.removeprefix("with "), [*rule.antecedent, *rule.consequent])
        when, then = label.split(" → ")
        return holds(when, rule.antecedent) and holds(then, rule.consequent)

    result = three_causes.run(source={"layout": "baskets"}, clustering={"count": 8})
    rules = result.query("FROM rule_clusters JOIN rules USING (rule_id)")
    for theme in result.table("clusters").itertuples():
        share = np.mean([fits(theme.label, rule) for rule in rules[rules["cluster"] == theme.cluster].itertuples()])
        assert theme.label_share == pytest.approx(share) and share > 0.6


def test_a_given_count_and_the_commands(three_causes):
    result = three_causes.run(source={"layout": "baskets"}, clustering={"count": 5, "matrix": 0})
    assert (len(result.table("clusters")), "rule_distances" in result.tables()) == (5, False)
    listed = three_causes.command("nearest", "plant.yaml", result.table("rules")["rule_id"][0], "--count", "2")
    assert len(listed.stdout.splitlines()) == 4
    assert "no rule nope" in three_causes.invoke("nearest", "plant.yaml", "nope", status=2).stderr


@pytest.mark.parametrize(("text", "rules"), [("a\nb\n", 0), ("a,b\nb\n", 1), ("a,b\n", 2), ("a,b,c\n", 9)])
def test_few_rules_give_a_result_or_a_sentence(project, text, rules):
    mining = {"min_support": 0.3, "min_confidence": 0.9}
    result = project.run(
        text * 9, source={"layout": "baskets"}, mining=mining, validation={"holdout": 0}, clustering=None
    )
    (told,) = result.table("map").itertuples()
    assert told.rules == rules
    assert ("too little to cluster" in told.sentence) == result.table("clusters").empty == (rules < 4)
