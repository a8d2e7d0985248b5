"""The causes in words. They are stored, and the rules' summary and section show them."""

import math
from collections.abc import Iterator

from rulemill.analyses.causes.evidence import Evidence
from rulemill.analyses.causes.findings import Counts, Finding, Numbers
from rulemill.analyses.causes.strata import Check
from rulemill.data.cautions import Caution
from rulemill.data.conditions import Period, moment
from rulemill.data.dataset import Dataset
from rulemill.data.wording import period
from rulemill.errors import listing
from rulemill.text import percent

MOST_NAMED = 20  # columns in a caution
OWES_TO_OTHERS = 0.8  # a finding whose rate alone is under this share of its whole rate says so
_CAUTIONS = {
    "parts": (
        "Left out of the findings, as parts of {target} or as fixing it: {names}. "
        "`findings.include` puts a column back, and `type: ignore` drops it from the rules and graders too."
    ),
    "nearly_fixed": (
        "{names} all but fixes {target}: alone, it tells {told:.0%} of the records' classes. "
        "If {target} is worked out from it, give it `type: ignore`."
    ),
    "groups": (
        "{column} groups the records: other columns vary with it, so the tests count each {column} as less than its "
        "records, and no finding names one. If it is a possible cause instead, list it in `findings.include`."
    ),
    "uneven_groups": "How often {outcome} differs by {column}. It is commonest in {names}.",
}
_STEPS = {
    True: "It is highest where {where}: {rate}.",
    False: "The rise starts before that limit: where {where}, it is {rate} in the records that this adds.",
}
_DOUBTS = {
    "reversed": "But {effect} is reversed within each {stratum}, so look to the {stratum} instead.",
    "vanishes": "But {effect} mostly vanishes within each {stratum}, so it cannot be told apart from the {stratum}.",
    "inseparable": "But {effect} cannot be told apart from the {stratum}, since the two change together.",
}
_LATER = {
    "held": "It held later{counts}.",
    "failed": "It failed later{counts}, so do not count on it.",
    "ended": "It failed later: after that period, the other conditions no longer had this effect{counts}.",
    "unclear": "The later records are too few to tell whether it held{counts}.",
    "new": "It is new, so there are no later records to try it on.",
    "did_not_recur": "It did not recur in the later records.",
}


def finding(finding: Finding, dataset: Dataset) -> str:
    describe = dataset.vocabulary.describe
    when = " and ".join(map(describe, finding.conditions))
    opening = f"Where {describe(finding.group)}: when" if finding.group else "When"
    then = _shift(finding, finding.numbers, dataset) if finding.numbers else _rate(finding, dataset)
    sentences = [f"{opening} {when}, {then}", *_in_time(finding, dataset)]
    if doubt := finding.doubt:
        sentences.append(_doubt(doubt.check, describe(doubt.condition) if len(finding.conditions) > 1 else None))
    return " ".join(sentences)


def hunch(evidence: Evidence) -> str:
    """For a condition of the user's own."""
    [part] = evidence.parts
    inside, outside = evidence.figures(evidence.inside), evidence.figures(evidence.labelled & ~evidence.inside)
    if evidence.outcome.numbers is None:
        conclusion = evidence.study.dataset.vocabulary.describe(evidence.outcome.conclusion)
        counts = Counts(inside["records"], inside["cases"])
        then = f"{conclusion} in {percent(counts.rate)} of records ({_of(counts)}), against {percent(outside['rate'])}"
    else:
        then = (
            f"the median {evidence.outcome.consequent} is {inside['median']:.4g} in {inside['records']:,} records, "
            f"against {outside['median']:.4g}"
        )
    p = "p below 0.001" if evidence.p_value < 0.001 else f"p = {evidence.p_value:.2g}"
    if evidence.p_value > evidence.study.settings.alpha:
        return f"When {part.words}, {then} elsewhere. That could be chance ({p})."
    sentence = f"When {part.words}, {then} elsewhere. If you chose it without looking, that is beyond chance ({p})."
    doubts = [check for _, check in evidence.checks if check.verdict]
    return f"{sentence} {_doubt(min(doubts, key=lambda check: check.gravity), None)}" if doubts else sentence


def _doubt(check: Check, condition: str | None) -> str:
    layers = check.strata
    stratum = layers.column if not layers.is_time else "period" if layers.column else "stretch of the file"
    effect = f"the part played by “{condition}”" if condition else "it"
    return _DOUBTS[check.verdict or ""].format(effect=effect, stratum=stratum)


def caution(caution: Caution) -> str:
    facts = {name: listing(fact, MOST_NAMED) if name == "names" else fact for name, fact in caution.facts.items()}
    return _CAUTIONS[caution.code].format(**facts)


def _rate(finding: Finding, dataset: Dataset) -> str:
    conclusion = dataset.vocabulary.describe(finding.cause.outcome.conclusion)
    inside, alone = finding.inside, finding.alone
    expected, lower, upper = map(percent, finding.rate)
    sentences = [
        f"{conclusion} in {percent(inside.rate)} of records ({_of(inside)}), "
        f"against {percent(finding.elsewhere.rate)} elsewhere.",
        f"Allowing for the search, expect {expected} (95% interval {lower} to {upper}).",
        f"It covers {percent(inside.cases / finding.overall.cases)} of the cases.",
    ]
    if finding.cost not in (None, inside.cases):
        sentences.append(f"They cost {finding.cost:,.10g}.")
    if alone.records and alone.rate < OWES_TO_OTHERS * inside.rate:
        sentences.append(f"Where no other finding applies, its rate is {percent(alone.rate)} ({_of(alone)}).")
    for step, counts in finding.steps:
        where, rate = dataset.vocabulary.describe(step.condition), f"{percent(counts.rate)} ({_of(counts)})"
        sentences.append(_STEPS[step.is_inside].format(where=where, rate=rate))
    return " ".join(sentences)


def _of(counts: Counts) -> str:
    return f"{counts.cases:,} of {counts.records:,}"


def _shift(finding: Finding, numbers: Numbers, dataset: Dataset) -> str:
    outcome, size = finding.cause.outcome, numbers.shift.observed
    unit = dataset.columns[outcome.consequent]["unit"]
    decimals = max(1 - math.floor(math.log10(size)), 0) if size < math.inf else 0  # two digits of the difference

    def amount(value: float) -> str:
        return f"{round(value, decimals) + 0.0:,.{decimals}f}"

    difference = " ".join(filter(None, [amount(size), unit, "higher" if outcome.sign > 0 else "lower"]))
    expected, lower, upper = map(amount, numbers.shift.estimate)
    return (
        f"{outcome.consequent} is {difference}{', other findings being equal' if numbers.is_net else ''}. "
        f"It is typically {amount(numbers.inside)} in these {finding.inside.records:,} records, and "
        f"{amount(numbers.elsewhere)} elsewhere. "
        f"Allowing for the search, expect a difference of {expected} (95% interval {lower} to {upper})."
    )


def _in_time(finding: Finding, dataset: Dataset) -> Iterator[str]:
    twin = finding.cause.coincides
    if twin and isinstance(twin.condition, Period):
        yield f"That was mostly in one period, {period(twin.condition)}, so all that changed then is suspect too."
    elif twin:
        yield f"The period cannot be told apart from this: {dataset.vocabulary.describe(twin.condition)}."
    if not (later := finding.later):
        return
    has_dates = twin or finding.cause.has_period
    if later.verdict in ("did_not_recur", "new") and finding.seen and not has_dates:
        first, last = map(moment, finding.seen)
        yield f"These records are from {first} to {last}."
    counts = f" in {later.inside.records:,} records" if finding.numbers else f" ({_of(later.inside)})"
    has_ended = later.verdict == "failed" and finding.cause.has_period
    yield _LATER["ended" if has_ended else later.verdict].format(counts=counts)
