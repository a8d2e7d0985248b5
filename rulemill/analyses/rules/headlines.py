"""For the top of the report: how large the problem is, how much of it the findings account for, and what to do."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from rulemill.language import _
from rulemill.report import charts
from rulemill.report.charts import GREY, RED, Chart
from rulemill.report.section import Action, Tile
from rulemill.sql import Connection, rows
from rulemill.text import percent

MOST_ACTIONS = 2  # findings to start with
MOST_BARS = 12

Row = dict[str, Any]


def of(connection: Connection, findings: list[Row], outcomes: list[Row]) -> dict[str, list]:
    defects = [outcome for outcome in outcomes if outcome["is_defect"] and outcome["cases"]]
    explained = defects or outcomes[:1]
    tiles = list(_problem(explained) if explained else _rules(connection))
    sound = [finding for finding in findings if _is_sound(finding)]
    if len(sound) == len(findings):
        tiles.append(Tile(f"{len(findings):,}", _("findings that are beyond chance")))
    else:
        tiles.append(Tile(f"{len(findings):,}", _("findings, %(n)s with a warning", n=len(findings) - len(sound))))
    of_defects = [finding for finding in findings if finding["is_defect"]]
    return {
        "tiles": tiles,
        "actions": list(_actions(of_defects or findings, has_target=bool(outcomes))),
        "pictures": [_pareto(of_defects, defects)] if of_defects else [],
    }


def _problem(outcomes: list[Row]) -> Iterator[Tile]:
    first = outcomes[0]
    name, records = first["conclusion"], f"{max(outcome['records'] for outcome in outcomes):,}"
    if first["median"] is not None:
        yield Tile(f"{first['median']:.4g}", _("is the median %(name)s of %(n)s records", name=name, n=records))
        yield Tile(percent(first["explained"]), _("of its variation, by rank, goes with the findings"))
        return
    cases = sum(outcome["cases"] for outcome in outcomes)
    share = percent(sum(outcome["cases"] * outcome["explained"] for outcome in outcomes) / max(cases, 1))
    if len(outcomes) == 1:
        counts = {"name": name, "cases": f"{cases:,}", "n": records}
        yield Tile(percent(first["rate"]), _("of the records: %(name)s in %(cases)s of %(n)s", **counts))
        covered = percent(first["covered"] / first["records"])
        yield Tile(share, _("of those cases fall under a finding, in %(share)s of the records", share=covered))
    else:
        yield Tile(f"{cases:,}", _("cases of %(kinds)s kinds, in %(n)s records", kinds=len(outcomes), n=records))
        yield Tile(share, _("of those cases fall under a finding"))
    if any(outcome["unit_cost"] for outcome in outcomes):
        total = sum(outcome["cases"] * _unit_cost(outcome) for outcome in outcomes)
        yield Tile(_amount(total), _("is what all the cases cost"))


def _rules(connection: Connection) -> Iterator[Tile]:
    [counts] = rows(connection, "SELECT count(*) AS n, count(*) FILTER (verdict = 'confirmed') AS sure FROM rules")
    yield Tile(f"{counts['n']:,}", _("rules were mined"))
    yield Tile(f"{counts['sure']:,}", _("of them were confirmed"))


def _is_sound(finding: Row) -> bool:
    return finding["later"] != "failed" and not finding["confounding"]


def _excess(finding: Row) -> float:
    """The cases that it has beyond those that the rate elsewhere would give."""
    elsewhere = finding["base_rate"] if finding["rate_elsewhere"] is None else finding["rate_elsewhere"]
    return finding["cases"] - finding["covered"] * elsewhere


def _worth(finding: Row) -> float:
    """What is at stake: for a number, the shift times the records; else the excess cases, or their cost."""
    if finding["effect"] is not None:
        return abs(finding["effect"]) * finding["covered"]
    return _excess(finding) * (finding["cost"] / finding["cases"] if finding["cost"] else 1)


def _actions(findings: list[Row], has_target: bool) -> Iterator[Action]:
    sound = list(filter(_is_sound, findings))
    for finding in (sorted(sound, key=_worth, reverse=True) if has_target else sound)[:MOST_ACTIONS]:
        yield Action(_advice(finding), f"finding-{finding['rank']}", frozendict(finding["meanings"]))
    for finding in [finding for finding in findings if finding["confounding"]][:1]:
        doubt = {"rank": finding["rank"], "column": finding["confounded_by"]}
        text = _("Before you act on finding %(rank)s, rule out %(column)s as its real cause.", **doubt)
        yield Action(text, f"finding-{finding['rank']}")
    if not sound:
        text = _("No finding is firm enough to act on. More records, or other columns, may show what these do not.")
        yield Action(text, "section-findings")


def _advice(finding: Row) -> str:
    facts = {"when": _(" and ").join(finding["conditions"]), "then": finding["conclusion"]}
    if finding["effect"] is not None:
        shift = f"{finding['effect']:+.3g}"
        return _("Look into the records where %(when)s: %(then)s shifts by %(shift)s there.", shift=shift, **facts)
    if finding["is_defect"]:
        return _(
            "Look into the records where %(when)s. There, %(then)s in about %(cases)s more records than the rate "
            "elsewhere would give.",
            cases=f"{_excess(finding):,.0f}",
            **facts,
        )
    rate = percent(finding["confidence"])
    return _("Where %(when)s, expect that %(then)s: it was so in %(rate)s of the records.", rate=rate, **facts)


def _unit_cost(outcome: Row) -> float:
    return outcome["unit_cost"] or 1


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _pareto(findings: list[Row], defects: list[Row]) -> Chart:
    """Each case counts once, under the first finding that covers it, so the bars add up to the whole."""
    unit_costs = {outcome["consequent"]: _unit_cost(outcome) for outcome in defects}
    total = sum(outcome["cases"] * _unit_cost(outcome) for outcome in defects)

    def size(finding: Row) -> float:
        return finding["new_cases"] * unit_costs[finding["consequent"]]

    shown = sorted(findings, key=size, reverse=True)[:MOST_BARS]
    sizes = [*map(size, shown), max(total - sum(map(size, shown)), 0)]
    rest = _("no finding") if len(shown) == len(findings) else _("all the rest")
    names = [*(_bar_name(finding, len(defects)) for finding in shown), rest]
    conditions = [*(_(" and ").join(finding["conditions"]) for finding in shown), ""]
    hovers = [
        charts.hover(name, condition, _("With those above it: %(share)s", share=percent(min(running / total, 1))))
        for name, condition, running in zip(names, conditions, accumulate(sizes), strict=True)
    ]
    bars = charts.bars(
        sizes,
        range(len(sizes)),
        [*[RED] * len(shown), GREY],
        hovers,
        orientation="h",
        customdata=[*(f"#finding-{finding['rank']}" for finding in shown), None],
        **charts.written(f"{_amount(amount)} · {percent(amount / total)}" for amount in sizes),
    )
    has_costs = any(outcome["unit_cost"] for outcome in defects)
    xaxis = charts.axis(_("cost") if has_costs else _("cases"), range=[0, 1.4 * max(sizes)])
    return Chart(
        name="pareto",
        title=_("Where the cost lies") if has_costs else _("Where the cases lie"),
        traces=[bars],
        layout=charts.rows_layout(names, xaxis),
        note=_("The bars have the findings' numbers. Each case counts once, under the first finding that covers it."),
    )


def _bar_name(finding: Row, kinds: int) -> str:
    """What tells it from the others."""
    words = finding["conclusion"] if kinds > 1 else _(" and ").join(finding["conditions"])
    return f"{finding['rank']}. {words}"
