"""The causes in words. They are stored, and the rules' summary and section show them."""

import math
from collections.abc import Iterator

from rulemill.analyses.causes.estimates import Shift
from rulemill.analyses.causes.findings import Counts, Finding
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
_LATER = {
    "held": "It held later{counts}.",
    "failed": "It failed later{counts}, so do not count on it.",
    "unclear": "The later records are too few to tell whether it held{counts}.",
    "new": "It is new, so there are no later records to try it on.",
    "did_not_recur": "It did not recur in the later records.",
}


def finding(finding: Finding, dataset: Dataset) -> str:
    describe = dataset.vocabulary.describe
    when = " and ".join(map(describe, finding.conditions))
    opening = f"Where {describe(finding.group)}: when" if finding.group else "When"
    then = _shift(finding, finding.shift, dataset) if finding.shift else _rate(finding, dataset)
    return " ".join([f"{opening} {when}, {then}", *_in_time(finding, dataset)])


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
    if alone.records and alone.rate < OWES_TO_OTHERS * inside.rate:
        sentences.append(f"Where no other finding applies, its rate is {percent(alone.rate)} ({_of(alone)}).")
    return " ".join(sentences)


def _of(counts: Counts) -> str:
    return f"{counts.cases:,} of {counts.records:,}"


def _shift(finding: Finding, shift: Shift, dataset: Dataset) -> str:
    outcome = finding.cause.outcome
    unit = dataset.columns[outcome.consequent]["unit"]
    size = abs(shift.inside - shift.outside)
    decimals = 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0  # two digits of the difference

    def amount(value: float) -> str:
        return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"

    difference = " ".join(filter(None, [amount(size), unit, "higher" if outcome.sign > 0 else "lower"]))
    expected, lower, upper = map(amount, shift.size)
    return (
        f"{outcome.consequent} is {difference}: typically {amount(outcome.sign * shift.inside)} in these "
        f"{finding.inside.records:,} records, against {amount(outcome.sign * shift.outside)} elsewhere. "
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
    counts = f" in {later.inside.records:,} records" if finding.shift else f" ({_of(later.inside)})"
    yield _LATER[later.verdict].format(counts=counts)
