"""Each statistical safeguard decides a verdict here, so that removing any one of them fails a test.

The tables are planted with exact counts on each side of the split. Expected p-values are SciPy's, on a recount.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit

from rulemill.algorithms.dependence import SamplingClusters
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.classification import performance as grading
from rulemill.config.monitoring import Monitoring
from rulemill.monitoring import rate_tests
from rulemill.monitoring.control_limits import OVERDISPERSIONS, Usual
from rulemill.monitoring.past import Past
from rulemill.monitoring.rates import Rate

ALPHA = 0.05
CLEAR = (60, 40)  # bad and ok records, where 30% of all are bad


class Study:
    """Records, 30% of them bad and half of them held out, into which columns of yes and no are planted."""

    def __init__(self, project, records=2000, copies=1, **validation):
        """Each record is written `copies` times in a row, an hour apart and under the name of one site."""
        self.project, self.copies, self.flags = project, copies, []
        self.validation = {"holdout": 0.5, "by": "random"} | validation
        grades = np.where(np.arange(records) % 10 < 3, "bad", "ok")
        self.table = pd.DataFrame({"grade": np.random.default_rng(0).permutation(grades)})
        self.table["site"] = np.arange(records)
        self.parts = self._run("split").table("records")["part"].to_numpy()[::copies]

    def plant(self, cells, within=True):
        """`cells` maps the columns that are yes, as in "ab", to (bad, ok) counts: first mined, then held out."""
        for flag in sorted(set("".join(cells)) - set(self.flags)):
            self.flags.append(flag)
            self.table[flag] = "no"
        free = (self.table[self.flags] == "no").all(axis=1) & within
        random = np.random.default_rng(1)
        for flags, by_part in cells.items():
            for part, by_grade in zip(("mined", "holdout"), by_part, strict=False):
                for grade, count in zip(("bad", "ok"), by_grade, strict=True):
                    pool = np.flatnonzero(free & (self.parts == part) & (self.table["grade"] == grade))
                    chosen = random.choice(pool, count, replace=False)
                    self.table.loc[chosen, list(flags)] = "yes"
                    free[chosen] = False

    def rules(self, mining=None, **validation):
        """The rules from yeses to bad, unless `mining` says otherwise. They are indexed as in "a=yes b=yes"."""
        sides = {"antecedent": {"allow": [f"{flag}=yes" for flag in self.flags]}, "consequent": {"bar": ["grade=ok"]}}
        result = self._run("validate", validation, mining=sides | (mining or {}))
        assert np.array_equal(result.table("records")["part"][:: self.copies], self.parts)
        rules = result.table("rules")
        return rules.set_index(rules["antecedent"].str.join(" "))

    def counts(self, flags, simpler="", grade="bad", part="holdout", within=True):
        """The 2 x 2 table of a rule against the other records of a simpler one. Copies count once."""
        among = (self.table[list(simpler)] == "yes").all(axis=1) & (self.parts == part) & within
        covered = (self.table[list(flags)] == "yes").all(axis=1)
        return pd.crosstab(~covered[among], (self.table["grade"] != grade)[among]).to_numpy()

    def p(self, *arguments, **options):
        return fisher(self.counts(*arguments, **options))

    def _run(self, until, validation=None, **sections):
        rows = self.table.loc[self.table.index.repeat(self.copies)]
        rows = rows.assign(hour=pd.date_range("2000-01-01", periods=len(rows), freq="h"))
        validation = self.validation | (validation or {})
        columns = {
            "site": "id" if "group" in validation else "ignore",
            "hour": "time" if validation["by"] == "time" else "id",
        }
        return self.project.run(rows, until=until, target="grade", columns=columns, validation=validation, **sections)


def fisher(counts):
    return stats.fisher_exact(counts, "greater").pvalue


def odds_ratio(counts):
    return stats.contingency.odds_ratio(counts, kind="sample").statistic


def exactly(expected):
    """`approx` alone would take all tiny p-values for equal."""
    return pytest.approx(expected, rel=1e-6, abs=0)


def confirmed(rules):
    return set(rules.index[rules["verdict"] == "confirmed"])


def test_holm_corrects_for_the_other_candidates(project):
    study = Study(project)
    study.plant({"a": (CLEAR, CLEAR), "b": (CLEAR, (40, 60)), "c": (CLEAR, (39, 61)), "d": (CLEAR, (38, 62))})
    a, b, c, d = map(study.p, "abcd")
    assert a < b < c < d < ALPHA  # uncorrected, all four would pass
    assert 4 * b > ALPHA  # and by Bonferroni, only a

    rules = study.rules().sort_index()
    assert rules["p_value"].tolist() == exactly([a, b, c, d])
    assert rules["p_adjusted"].tolist() == exactly([4 * a, 3 * b, 2 * c, max(2 * c, d)])
    assert confirmed(rules) == {"a=yes", "b=yes"}


def test_the_classes_share_alpha(project):
    study = Study(project)
    study.plant({"a": (CLEAR, (38, 62)), "b": ((5, 95), (5, 95))})
    assert ALPHA / 2 < study.p("a") < ALPHA
    assert confirmed(study.rules()) == {"a=yes"}

    rules = study.rules({"consequent": {}})
    assert rules["p_adjusted"]["a=yes"] == exactly(2 * study.p("a"))
    assert rules["p_adjusted"]["b=yes"] == exactly(2 * study.p("b", grade="ok"))
    assert confirmed(rules) == {"b=yes"}


def test_the_groups_of_per_share_alpha(project):
    study = Study(project, records=4000)
    study.table["line"] = np.resize(["east", "west"], 4000)
    east = study.table["line"] == "east"
    study.plant({"a": (CLEAR, (39, 61))}, within=east)
    study.plant({"a": (CLEAR, CLEAR)}, within=~east)
    assert ALPHA / 2 < study.p("a", within=east) < ALPHA

    rules = study.rules({"per": "line"})
    assert rules["p_adjusted"]["a=yes line=east"] == exactly(2 * study.p("a", within=east))
    assert rules["p_adjusted"]["a=yes line=west"] == exactly(2 * study.p("a", within=~east))
    assert confirmed(rules) == {"a=yes line=west"}


def possible_antecedents(table, columns, length):
    return sum(len(list(product(*(table[name].unique() for name in names)))) for names in combinations(columns, length))


@pytest.mark.parametrize("per", [None, "line"])
def test_without_a_holdout_alpha_is_shared_by_every_rule_that_could_have_been_found(project, per):
    study = Study(project, holdout=0)
    study.table["line"] = np.resize(["east", "west"], 2000)
    study.table["tool"] = np.resize(["p", "q", "r"], 2000)
    within = study.table["line"] == "east" if per else True
    study.plant({"ab": [(60, 40)], "a": [(20, 80)], "b": [(20, 80)], "c": [(55, 45)]}, within)
    columns = [name for name in ("a", "b", "c", "tool", "line") if name != per]
    classes, lengths, groups = 2, 2, 2 if per else 1
    mining = {"antecedent": {}, "consequent": {}, "max_length": 3, "per": per}

    for flags, simpler_rules in {"c": [""], "ab": ["", "a", "b"]}.items():
        p = max(study.p(flags, simpler, part="mined", within=within) for simpler in simpler_rules)
        adjusted = p * possible_antecedents(study.table, columns, len(flags)) * classes * lengths * groups
        rule = " ".join(f"{flag}=yes" for flag in flags) + (" line=east" if per else "")
        # Each factor is at least 2, so the rule would pass at the stricter alpha without any one of them.
        strict = study.rules(mining, alpha=float(0.9 * adjusted))
        assert rule not in confirmed(strict)
        assert strict["p_adjusted"][rule] == exactly(adjusted)
        assert rule in confirmed(study.rules(mining, alpha=float(1.1 * adjusted)))


def test_a_holdout_that_shares_its_sites_is_corrected_like_none(project):
    study = Study(project)
    study.plant({"a": (CLEAR, (41, 59)), "b": ((30, 70), (30, 70)), "c": ((30, 70), (30, 70))})
    study.table["site"] //= 2
    mining = {"antecedent": {}, "max_length": 2}
    assert "a=yes" in confirmed(study.rules(mining))

    rule = study.rules(mining, group="site").loc["a=yes"]
    assert rule["p_value"] == pytest.approx(study.p("a"), rel=0.5)
    assert rule["p_adjusted"] == exactly(rule["p_value"] * possible_antecedents(study.table, "abc", 1))
    assert rule["verdict"] == "unconfirmed"


@pytest.mark.parametrize("dependence", [{"by": "group", "group": "site"}, {"by": "time"}], ids=["groups", "time"])
def test_copies_of_a_record_are_no_further_evidence(project, dependence):
    copies = 8
    study = Study(project, records=1024, copies=copies, **dependence)
    study.plant({"a": ((45, 15), (37, 63)), "b": ((45, 15), (45, 15))})
    assert fisher(copies * study.counts("a")) < ALPHA / 10  # if each row were evidence
    assert study.p("a") > ALPHA

    rules = study.rules()
    assert confirmed(rules) == {"b=yes"}
    rule = rules.loc["a=yes"]
    assert rule["design_effect"] == pytest.approx(copies, rel=0.25)
    assert rule["p_value"] == pytest.approx(study.p("a"), rel=0.5)
    interval = stats.binomtest(37, 100).proportion_ci(method="wilson")
    assert (rule["holdout_lower"], rule["holdout_upper"]) == pytest.approx(interval, abs=0.015)


def test_a_grader_is_tested_on_sites_and_corrected_for_its_answers():
    confusion = np.array([[42, 29, 29], [29, 36, 35], [29, 35, 36]])
    actual, answers = np.divmod(np.repeat(np.arange(9), confusion.ravel()), 3)
    p = fisher([[42, 58], [58, 142]])
    assert p < ALPHA < 3 * p

    plain = grading.assess(actual, answers, 3, [], Cancel())
    assert plain.p == exactly(3 * p)
    site = np.repeat(np.arange(300), 8)
    copied = grading.assess(actual[site], answers[site], 3, [SamplingClusters.groups(site)], Cancel())
    assert copied.p == pytest.approx(3 * p, rel=0.1)
    assert not plain.beats_guessing(ALPHA) and not copied.beats_guessing(ALPHA)


def test_a_rule_must_beat_each_simpler_rule(project):
    study = Study(project)
    study.plant({"ab": ((90, 10), (68, 32)), "a": (CLEAR, CLEAR), "b": ((20, 80), (20, 80))})
    assert max(study.p("ab"), study.p("ab", "b")) < 1e-9
    assert odds_ratio(study.counts("ab", "a")) > 1.25  # so it is the test that stops it, and not min_effect

    rules = study.rules()
    assert rules["p_value"]["a=yes b=yes"] == exactly(study.p("ab", "a"))
    assert confirmed(rules) == {"a=yes", "b=yes"}


def test_a_rule_that_beats_its_simpler_rules_must_also_beat_chance(project):
    study = Study(project)
    study.plant({"ab": (CLEAR, (36, 64)), "a": ((5, 95), (5, 95)), "b": ((5, 95), (5, 95))})
    assert max(study.p("ab", "a"), study.p("ab", "b")) < 1e-6
    assert odds_ratio(study.counts("ab")) > 1.25

    rules = study.rules()
    assert rules["p_value"]["a=yes b=yes"] == exactly(study.p("ab"))
    assert not confirmed(rules)


def test_a_rule_is_redundant_beside_a_much_simpler_one_that_is_as_confident(project):
    study = Study(project)
    cells = {"abc": (30, 20), "ab": (5, 35), "ac": (5, 35), "bc": (5, 35), "a": (170, 5)}
    study.plant({flags: (counts, counts) for flags, counts in cells.items()})
    assert max(study.p("abc", simpler) for simpler in ("", "ab", "ac", "bc")) < 1e-4

    rules = study.rules()
    rule = rules.loc["a=yes b=yes c=yes"]
    assert rule["confidence"] < rules["confidence"]["a=yes"]
    assert (rule["verdict"], rule["reason"]) == ("redundant", f"no better than rule {rules['rule_id']['a=yes']}")


SLIGHT, LARGE = (1550, 3280), (2000, 2900)  # of 3,000 bad and 7,000 ok records


@pytest.mark.parametrize(
    ("mined", "holdout", "reason"),
    [(LARGE, SLIGHT, "did not hold"), (SLIGHT, LARGE, "no better than chance")],
    ids=["holdout", "mined"],
)
def test_a_sure_but_slight_effect_is_not_confirmed(project, mined, holdout, reason):
    study = Study(project, records=20_000)
    study.plant({"a": (mined, holdout)})
    assert study.p("a") < 1e-4
    assert 1.2 < min(odds_ratio(study.counts("a", part=part)) for part in ("mined", "holdout")) < 1.25

    mining = {"min_confidence": 0}
    assert study.rules(mining)["reason"]["a=yes"] == reason
    assert confirmed(study.rules(mining, min_effect=1.2)) == {"a=yes"}


def test_min_effect_holds_against_simpler_rules_too(project):
    study = Study(project)
    study.plant({"ab": ((95, 5), (80, 20)), "a": (CLEAR, CLEAR), "b": ((20, 80), (20, 80))})
    assert odds_ratio(study.counts("ab", "a")) < 3 < odds_ratio(study.counts("ab"))
    assert "a=yes b=yes" in confirmed(study.rules())
    assert "a=yes b=yes" not in confirmed(study.rules(min_effect=3))


BASELINE, BATCH, USUAL = 200_000, 20_000, 0.1  # so many records that each halving of alpha moves a limit by ten


def monitored(hits, checks, **settings):
    """The changes of rates that are steady in the baseline, given each one's hits in a batch and its kind of check."""
    size = len(checks)
    rates = [Rate(check, f"rate {n}", "It", (), (), 1, of_target=check == "grade") for n, check in enumerate(checks)]
    steady = np.eye(len(OVERDISPERSIONS))[[0] * size]
    zeros, ones = np.zeros(steady.shape), np.ones(size)
    usual = Usual(BASELINE * ones, steady, zeros + logit(USUAL), zeros, zeros, BATCH * ones, ones)
    counts = rate_tests.RateCounts(rates, np.full(size, hits), np.full(size, BATCH), usual)
    return rate_tests.assess([counts], Monitoring(**settings), Past())


def tail(hits, side):
    usual = round(USUAL * BASELINE)
    return stats.fisher_exact([[hits, BATCH - hits], [usual, BASELINE - usual]], side).pvalue


@pytest.mark.parametrize(("side", "step", "limit"), [("greater", 1, "upper"), ("less", -1, "lower")])
def test_monitoring_shares_alpha_between_checks_then_rates_then_sides(side, step, limit):
    checks = ["grade", "confidence", "confidence", "confidence", "confidence"]
    settings = {"alpha": 0.01, "min_effect": 1}
    for position, part in ((0, 10 / 11), (1, 1 / 11 / 4)):
        share = 0.01 * 0.85 * part / 2 / 2  # for each side, and for the batch alone and with earlier ones
        critical = round(USUAL * BATCH) + 100 * step
        while tail(critical, side) > share:
            critical += step
        inside, beyond = critical - 2 * step, critical + 2 * step
        assert tail(inside, side) < 2 * share  # it would be flagged if any one of those were not shared

        assert not monitored(inside, checks, **settings)[position].flagged
        change = monitored(beyond, checks, **settings)[position]
        assert change.flagged
        assert change.figures[limit] * BATCH == pytest.approx(critical, abs=8)


@pytest.mark.parametrize(("slight", "large", "side"), [(2350, 2500, "greater"), (1700, 1600, "less")])
def test_monitoring_does_not_flag_a_sure_but_slight_change(slight, large, side):
    usual_odds = USUAL / (1 - USUAL)
    assert tail(slight, side) < 1e-9
    assert 1 / 1.25 < slight / (BATCH - slight) / usual_odds < 1.25

    (change,) = monitored(slight, ["grade"], min_effect=1.25)
    assert not change.flagged
    limit_odds = [change.figures[end] / (1 - change.figures[end]) for end in ("lower", "upper")]
    assert limit_odds == pytest.approx([usual_odds / 1.25, usual_odds * 1.25], rel=0.01)
    assert monitored(slight, ["grade"], min_effect=1)[0].flagged
    assert monitored(large, ["grade"], min_effect=1.25)[0].flagged
