import gzip
import math
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import apriori
from scipy import sparse

import rulemill
from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.advice import frequent_or_advise
from rulemill.algorithms.mining.incidence import Sets
from rulemill.algorithms.mining.inputs import incidence
from rulemill.algorithms.mining.itemsets import Search, frequent
from rulemill.algorithms.threads import Cancel, Cancelled

BASKETS = st.lists(st.lists(st.integers(0, 8), max_size=8), min_size=1, max_size=70)


def itemset_counts(*arguments, **options):
    table = rulemill.frequent_itemsets(*arguments, **options)
    counts = dict(zip(map(frozenset, table["items"]), table["count"], strict=True))
    assert len(counts) == len(table)
    return counts


def brute_force(baskets, min_count, max_length=None):
    counts = Counter()
    for basket in map(set, baskets):
        for length in range(1, (max_length or len(basket)) + 1):
            counts.update(map(frozenset, combinations(basket, length)))
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def one_hot(baskets):
    largest_item = max(max(basket, default=0) for basket in baskets)
    flags = np.zeros((len(baskets), largest_item + 1), bool)
    for row, basket in zip(flags, baskets, strict=True):
        row[basket] = True
    return flags


@given(BASKETS, st.integers(1, 100), st.sampled_from([None, 1, 2, 3, 4]))
def test_every_input_form_matches_brute_force_and_mlxtend(baskets, percent, longest):
    min_count = math.ceil(Fraction(percent, 100) * len(baskets))
    expected = brute_force(baskets, min_count, longest)
    flags = one_hot(baskets)
    frame = pd.DataFrame(flags)
    sparse_frame = frame.astype(pd.SparseDtype(bool, False))
    for data in (baskets, map(tuple, baskets), flags, frame, frame * 1, sparse_frame, sparse.csc_array(flags)):
        assert itemset_counts(data, percent / 100, longest) == expected
    theirs = apriori(frame, (min_count - 0.5) / len(baskets), max_len=longest)
    assert set(theirs["itemsets"]) == set(expected)


@pytest.mark.parametrize(
    ("records", "items", "size", "least", "longest"),
    [(3000, 400, 6, 2, None), (640, 30, 9, 3, 4), (40_000, 24, 4, 12, 3), (127, 20, 10, 4, None)],
    ids=["sparse", "projected", "several blocks", "deep"],
)
def test_larger_inputs_match_brute_force(records, items, size, least, longest):
    random = np.random.default_rng(records)
    popularity = 1 / np.arange(2, items + 2)
    baskets = random.choice(items, (records, size), p=popularity / popularity.sum()).tolist()
    expected = brute_force(baskets, least, longest)
    assert itemset_counts(baskets, least / records, longest) == expected
    assert itemset_counts(pd.DataFrame(one_hot(baskets)), least / records, longest) == expected


@given(st.integers(0, 2**32), st.integers(1, 400), st.floats(0, 1))
def test_selecting_and_counting_records(seed, records, share):
    random = np.random.default_rng(seed)
    flags = random.random((records, 6)) < 0.7
    chosen = random.random(records) < share
    sets = [list(members) for size in range(1, 7) for members in combinations(range(6), size)]
    packed = Sets.of(np.array([*map(len, sets)]), np.concatenate(sets))
    expected = [flags[chosen][:, members].all(axis=1).sum() for members in sets]
    for data in (flags, sparse.csr_array(flags)):
        kept = incidence(data)[0].select(chosen)
        assert kept.count(packed, Cancel()).tolist() == expected
        assert (bits.unpack(kept.bitsets(np.array([3])).words[0], kept.records) == flags[chosen, 3]).all()


@pytest.mark.parametrize(
    ("name", "support", "count"),
    [("chess", 0.6, 254_944), ("mushroom", 0.1, 574_431), ("retail", 0.001, 7_589), ("T10I4D100K", 0.001, 27_532)],
)
def test_fimi_reference_counts(data, name, support, count):
    with gzip.open(data / f"fimi/{name}.dat.gz", "rt") as lines:
        assert len(rulemill.frequent_itemsets([[*map(int, line.split())] for line in lines], support)) == count


def test_support_is_inclusive_and_exact():
    assert itemset_counts([["A", "B"]] * 7 + [["C"]] * 18, 0.28)[frozenset("AB")] == 7
    assert itemset_counts([["a"]] * 21 + [[]] * 282, 21 / 303) == {frozenset("a"): 21}


@pytest.mark.parametrize("baskets", [[["a"], ["b"], ["c"]], [], [[]], pd.DataFrame()])
def test_nothing_frequent_gives_an_empty_table(baskets):
    table = rulemill.frequent_itemsets(baskets, 0.9)
    assert table.empty
    assert list(table.columns) == ["items", "count", "support"]


def test_blanks_are_no_items_and_repeats_count_once():
    counts = itemset_counts([["a", "", None, " ", np.nan], ["a", "b", "a"]], 0.5)
    assert counts == {frozenset("a"): 2, frozenset("b"): 1, frozenset("ab"): 1}


def test_labels_stay_as_written():
    assert set(itemset_counts([[1, "a"], ["007", "15E2", "NA"]], 0.5, 1)) == {
        frozenset([item]) for item in ("1", "a", "007", "15E2", "NA")
    }
    assert itemset_counts([[-5, 2**40]], 1, 1) == {frozenset([-5]): 1, frozenset([2**40]): 1}
    assert itemset_counts(pd.DataFrame({7: [True], 3: [False]}), 1) == {frozenset([7]): 1}


@pytest.mark.parametrize("other", [1.5, -1, 2**20 + 1, 2**31, 2**40])
def test_a_late_item_that_is_no_small_integer_keeps_its_value(other):
    assert itemset_counts([[1], [1], [other]], 0.1) == {frozenset([1]): 2, frozenset([other]): 1}


def test_one_basket_twice():
    assert list(itemset_counts([[1, 2, 3], [1, 2, 3]], 1).values()) == [2] * 7


def test_an_explosion_is_refused_with_a_setting_that_fits():
    with pytest.raises(rulemill.RulemillError, match="10,000,000") as refusal:
        rulemill.frequent_itemsets([list(range(40))], 0.5)
    length = int(re.search(r"max_length to (\d+)", str(refusal.value))[1])
    assert length == 6  # the subsets of up to six of forty number 4.6 million, and of up to seven 23 million


def test_advice_from_a_sample_fits_the_whole():
    data = incidence(np.random.default_rng(0).random((120_000, 30)) < 0.5)[0]
    with pytest.raises(rulemill.RulemillError) as refusal:
        frequent_or_advise(data, Search(6000, 4, limit=5000), Cancel(), data.records)
    length, support = re.search(r"max_length to (\d+), or min_support to ([\d.]+)\.", str(refusal.value)).groups()
    assert len(frequent(data, Search(6000, int(length), limit=5000), Cancel())) > 0
    assert len(frequent(data, Search(int(float(support) * data.records), 4, limit=5000), Cancel())) > 0


def test_a_cancelled_search_gives_no_result():
    cancel = Cancel()
    cancel.set()
    with pytest.raises(Cancelled):
        frequent(incidence([[1, 2, 3]])[0], Search(1), cancel)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((pd.DataFrame({"x": [0, 2]}),), "x holds 2"),
        ((pd.DataFrame({"x": ["yes"]}),), "x holds yes"),
        ((["milk", "eggs"],), "a basket is a list"),
        (([[1], b"ab"],), "Basket 1 is b'ab'"),
        (("file.csv",), "is a str"),
        (([[1]], 5), "write 0.05"),
        (([[1]], 0.5, 0), "max_length"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(rulemill.RulemillError, match=cause):
        rulemill.frequent_itemsets(*arguments)
