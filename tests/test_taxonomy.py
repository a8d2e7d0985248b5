"""Taxonomies, fuzzy mining and their verdicts, against the paper's figures and brute force."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulemill
from rulemill.analyses.taxonomy import paths as taxonomy
from rulemill.errors import ConfigError

PAPER = [("S", "GS", 1), ("S", "QS", 1), ("GS", "TC", 1), ("GS", "XS", 0.6), ("QS", "XS", 0.7), ("QS", "YH", 0.6)]
PAPER += [("QS", "JZ", 1), ("R", "YB", 0.6)]
BASKETS = {"layout": "baskets"}


def inline(edges):
    return [{"parent": parent, "child": child, "membership": membership} for parent, child, membership in edges]


def lines(baskets):
    return "".join(",".join(basket) + "\n" for basket in baskets)


def paths(edges, top, bottom):
    """Every way down from one node to another, as its list of edges."""
    if top == bottom:
        yield []
    for parent, child in edges:
        if parent == top:
            yield from ([(parent, child), *rest] for rest in paths(edges, child, bottom))


def random_dag(random, memberships):
    """Groups g0 to g3 above items i0 to i5; i6 is left out."""
    nodes = [f"g{n}" for n in range(4)] + [f"i{n}" for n in range(6)]
    pairs = [(a, b) for a, b in combinations(nodes, 2) if a[0] == "g" and random.random() < 0.3]
    return {pair: float(random.choice(memberships)) for pair in [*pairs, ("g3", "i0")]}


def test_the_papers_distances(examples):
    result = examples("defects").result
    distance = result.table("item_distances").set_index(["a", "b"])["distance"]
    printed = {"S XS": 0.34, "S R": 0.6, "TC YH": 0.67, "TC JZ": 0.6, "XS YH": 0.31, "XS JZ": 0.24}
    for pair, value in (printed | {"YB YH": 1.47, "YB JZ": 1.4}).items():
        assert round(distance[*pair.split()], 2) == value == round(distance[*pair.split()[::-1]], 2)
    assert round(distance.unstack().loc[["TC", "XS", "YB"], ["YH", "JZ"]].mean(axis=None), 3) == 0.781
    assert len(distance) == 13**2

    rules = result.table("rules").set_index("rule_id")
    assert {*rules["antecedent"].explode(), *rules["consequent"].explode()}.isdisjoint({"S", "GS", "QS", "R"})
    for pair in result.table("rule_distances").sample(30, random_state=0).itertuples():
        sides = [
            distance.unstack().loc[rules[side][pair.a], rules[side][pair.b]].mean(axis=None)
            for side in ("antecedent", "consequent")
        ]
        assert [pair.antecedent_distance, pair.consequent_distance, pair.distance] == pytest.approx(
            [*sides, sum(sides)]
        )
    assert "under-pickling → under-pickling" in result.table("clusters")["label"].tolist()


@given(st.integers(0, 10**6))
def test_distances_and_degrees_match_every_path(seed):
    edges, levels = taxonomy.rooted(random_dag(np.random.default_rng(seed), [0.2, 0.5, 0.9, 1]), {})
    lengths, deepest = taxonomy.edge_lengths(edges, levels, ()), max(levels.values())
    above = taxonomy.ancestors({edge: taxonomy.Path(edges[edge], lengths[edge]) for edge in edges}, levels)
    down = {}
    for top in levels:
        for node in levels:
            if ways := [*paths(edges, top, node)]:
                assert above[node][top].degree == max(min((edges[edge] for edge in way), default=1) for way in ways)
                down[top, node] = min(
                    sum((deepest - level) / 10 / edges[a, b] for a, b in way for level in range(levels[a], levels[b]))
                    for way in ways
                )
    expected = [
        [min(down.get((c, a), np.inf) + down.get((c, b), np.inf) for c in levels) for b in levels] for a in levels
    ]
    assert taxonomy.distances([above[node] for node in levels]) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("seed", range(8))
def test_weighted_fuzzy_rules_match_brute_force(project, seed):
    """The first two seeds have all memberships and weights at 1, which is crisp multi-level mining."""
    random = np.random.default_rng(seed)
    edges = random_dag(random, [1] if seed < 2 else [0.25, 0.6, 1 / 3, 1])
    items = [f"i{n}" for n in range(7)]
    baskets = [[item for item in items if random.random() < 0.35] or ["i6"] for _ in range(80)]
    baskets[0].append("g1")  # a record may name a group itself
    nodes = sorted({*items, "g1", *(node for edge in edges for node in edge)})
    weights = {} if seed < 2 else {node: float(random.choice([0.4, 0.8, 1])) for node in nodes}

    def degree(node, item):
        return max((min((edges[edge] for edge in way), default=1) for way in paths(edges, node, item)), default=0)

    held = {node: np.array([max(degree(node, item) for item in basket) for basket in baskets]) for node in nodes}
    expected = {}
    for whole in [*combinations(nodes, 2), *combinations(nodes, 3)]:
        degrees, weight = np.min([held[node] for node in whole], axis=0), np.mean([weights.get(n, 1) for n in whole])
        shared = any(degree(a, node) and degree(b, node) for a, b in combinations(whole, 2) for node in nodes)
        for then in whole if not shared and degrees.mean() * weight >= 0.03 - 1e-12 else ():
            rest = tuple(node for node in whole if node != then)
            if (confidence := degrees.sum() / np.min([held[node] for node in rest], axis=0).sum()) >= 0.25 - 1e-12:
                expected[rest, then] = pytest.approx((np.count_nonzero(degrees), degrees.mean(), confidence))

    mining = {
        "min_support": 0.03,
        "min_confidence": 0.25,
        "max_length": 3,
        "algorithm": "apriori" if seed == 7 else "bitset",
    }
    sections = {"taxonomy": {"edges": inline((*e, m) for e, m in edges.items()), "weights": weights}, "mining": mining}
    rules = project.run(lines(baskets), source=BASKETS, validation={"holdout": 0}, until="mine", **sections).table(
        "rules"
    )
    found = {(tuple(r.antecedent), r.consequent[0]): (r.count, r.support, r.confidence) for r in rules.itertuples()}
    assert found == expected
    assert len(found) > 10


@pytest.mark.slow
def test_independent_items_under_several_parents_confirm_nothing(project):
    confirmed = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        flags = pd.DataFrame(random.random((3000, 6)) < 0.3, columns=["TC", "XS", "YH", "JZ", "YB", "other"]).astype(
            int
        )
        sections = {"columns": dict.fromkeys(flags, "count"), "mining": {"min_support": 0.0125, "min_confidence": 0.05}}
        rules = project.run(flags, taxonomy={"edges": inline(PAPER)}, until="validate", **sections).table("rules")
        assert len(rules) > 100
        confirmed += (rules["verdict"] == "confirmed").any()
    assert confirmed <= 1


def test_files_of_edges_and_of_levels(project):
    project.write("Parent;Child;Membership;Name\nS;GS;;\nS;QS;1;\nGS;TC;;stop mark\nGS;xs ;0,6;\n", "edges.csv")
    result = project.run("TC,XS\nXS,NJ\n", source=BASKETS, taxonomy={"edges": "edges.csv"})
    assert result.table("taxonomy_edges").set_index(["parent", "child"])["membership"]["GS", "XS"] == 0.6
    assert result.query("SELECT node, level FROM taxonomy_nodes WHERE lacking").to_numpy().tolist() == [["NJ", 3]]

    project.write(
        "item,group,aisle\nsausage,sausage,meat\nham,sausage,meat\nbeef,beef,meat\ntea,hot,drinks\n", "levels.csv"
    )
    sections = {"taxonomy": {"edges": "levels.csv", "roll_up": 3}, "validation": {"holdout": 0}}
    result = project.run("ham,tea\nsausage,tea\nbeef,soap\n" * 3, source=BASKETS, **sections)
    rules = {(*rule.antecedent, *rule.consequent): rule.count for rule in result.table("rules").itertuples()}
    assert rules == {
        ("hot", "sausage (group)"): 6,
        ("sausage (group)", "hot"): 6,
        ("soap", "beef (group)"): 3,
        ("beef (group)", "soap"): 3,
    }
    project.write("item,group,aisle\nham,cold,meat\nsausage,cold,meat\nbeef,raw,meat\ntea,hot,drinks\n", "levels.csv")
    assert "cold" in rulemill.run(project.config, track=False).table("items")["item"].tolist()


def test_groups_of_one_name_are_one_only_if_they_hold_the_same_items(project):
    rows = "meat,other,offal\ndairy,other,kefir\nmeat,deli,brie\ndairy,deli,brie\n"
    project.write(f"aisle,group,item\n{rows}", "levels.csv")
    file = {"path": "levels.csv", "columns": ["aisle", "group", "item"]}
    edges = project.run("offal,kefir\nbrie\n", source=BASKETS, taxonomy={"file": file}).table("taxonomy_edges")
    assert edges.query("parent in ['meat', 'dairy']").groupby("parent")["child"].agg(set).to_dict() == {
        "meat": {"other (meat)", "deli"},
        "dairy": {"other (dairy)", "deli"},
    }


def test_causes_lead_to_defects_and_the_grader_knows_groups(project):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"cause": random.choice([f"c{n}" for n in range(12)], 900), "line": random.choice(["A", "B"], 900)}
    )
    table["grade"] = np.where(table["cause"].isin(["c1", "c2", "c3", "c4", "c5"]), "bad", "ok")
    edges = inline(("acid", f"c{n}", 1) for n in range(1, 6)) + inline([("rolls", "c6", 1), ("rolls", "c7", 1)])
    result = project.run(table, target="grade", taxonomy={"edges": edges}, mining={"antecedent": {"under": "acid"}})
    assert result.table("findings")["sentence"][0].startswith("When acid is present, grade is bad in 100%")
    assert {*result.table("rules")["antecedent"].explode()} == {"acid", *(f"cause=c{n}" for n in range(1, 6))}
    graded = rulemill.score(project.config, project.write("cause\nc3\nc7\n", "new.csv"), track=False)
    assert graded["prediction"].tolist() == ["bad", "ok"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"edges": inline([("a", "b", 1), ("b", "c", 1), ("c", "a", 1)])}, "cycle: (. → ){3}"),
        ({"edges": inline([("g", "a", 1.2)])}, r"plant.yaml:\d+.*1.2 for g → a"),
        ({"edges": inline([("g", "a", 0)])}, "0 for g → a"),
        ({"edges": inline([("g", "a", 1), ("g", "a", 0.5)])}, "two memberships"),
        ({"edges": "bad.csv"}, "bad.csv, row 3: g → b has the membership 7"),
        ({"edges": "misspelt.csv"}, "a column of shares, membershp"),
        ({"edges": "merged.csv"}, "row 3: b has no parent"),
        ({"edges": "unnamed.csv"}, "For a row per edge"),
        ({"edges": inline([("g", "a", 1)]), "weights": {"gg": 0.5}}, "Did you mean g"),
        ({"edges": inline([("g", "h", 1), ("h", "a", 1)]), "levels": {"a": 2}}, "its parent h is at level 2"),
        ({"edges": inline([("g", "x", 1)])}, "names none of the items"),
        ({"edges": inline((str(a), str(b), 1) for a, b in pairwise(range(30)))}, "limit is 20"),
    ],
)
def test_faults_name_their_nodes(project, section, message):
    project.write("parent,child,membership\ng,a,1\ng,b,7\n", "bad.csv")
    project.write("parent,child,membershp\ng,a,1\ng,b,0.5\n", "misspelt.csv")
    project.write("parent,child\ng,a\n,b\nh,c\n", "merged.csv")
    project.write("from,to\ntop,g\ng,a\ng,b\n", "unnamed.csv")
    with pytest.raises(rulemill.RulemillError, match=message):
        project.run("a,b\nb,c\n", source=BASKETS, taxonomy=section)


def test_codes_take_their_descriptions_from_a_file_without_any_edges(project):
    project.write("code,year,meaning\n04L,2019,Rats\n04L,2020,Mice\n99Z,2020,Never cited\n", "codes.csv")

    def run(descriptions):
        taxonomy = {"descriptions": descriptions}
        return project.run("04L,08A\n02B\n" * 9, source=BASKETS, taxonomy=taxonomy, until="taxonomy")

    assert run("codes.csv").table("descriptions").to_numpy().tolist() == [["04L", "Mice"]]
    for columns, message in [({"code": "year"}, "describes none of the items"), ({"code": "cod"}, "not a column")]:
        with pytest.raises(ConfigError, match=message):
            run({"path": "codes.csv"} | columns)
