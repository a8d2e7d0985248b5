"""Rules, findings and cautions in words."""

from collections.abc import Callable, Iterator

from rulemill.errors import listing
from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, plural
lazy from rulemill.analyses.rules.findings import Finding
lazy from rulemill.data.cautions import Caution
lazy from rulemill.data.split import Split
lazy from rulemill.data.vocabulary import Vocabulary

REASONS = {
    "simpler_rule": "no better than rule ",  # and its name
    "chance": "no better than chance",
    "did_not_hold": "did not hold",
    "too_few_records": "too few records",
    "too_few_clusters": "too few independent groups or periods",
    "fitted_bins": "its bins were fitted to the target, and no records were kept back",
}
_CAUTIONS = {
    "repeats": "{others} and {last} repeat each other. `type: ignore` drops a column.",
    "drift": "The base rate drifts: {item} in {earlier:.1%} of the earlier records and {later:.1%} of the later ones.",
    "too_few_clusters": (
        "Some or all rules could not be tested: that takes at least {fewest} groups or distinct times among the "
        "tested records. Name a finer group, or raise validation.holdout."
    ),
    "fitted_bins": "Rules on supervised bins cannot be tested without a holdout. Keep one, or choose another method.",
}
_NO_CAUSE = (
    "No cause was found. Of the conditions that the config allows, none is better than guessing by more than a search "
    "of this size finds in noise."
)
_NONE_HELD = "None of these held on the later records, where none is better than guessing."
_FIGURES = """SELECT array_to_string(antecedent, ', ') AS antecedent,
    array_to_string(rules.consequent, ', ') AS consequent,
    round(support, 3) AS support, round(rules.confidence, 2) AS confidence, round(lift, 2) AS lift,
    round(holdout_confidence, 2) AS holdout, later
    FROM findings JOIN rules USING (rule_id) ORDER BY rank"""


def finding(finding: Finding, vocabulary: Vocabulary, split: Split, per: str | None) -> str:
    groups = [item for item in finding.conditions if vocabulary.of_column(per)[item]]
    when = " and ".join(vocabulary.phrase(item) for item in finding.conditions if item not in groups)
    then = " and ".join(map(vocabulary.phrase, finding.conclusions))
    opening = f"Where {vocabulary.phrase(groups[0])}: when" if groups else "When"
    among = "in that group" if groups else "overall"
    tested = "mined" if not split.has_holdout else "later" if split.is_in_time else "held-out"
    figures = finding.figures
    return (
        f"{opening} {when}, {then} in {percent(figures['confidence'])} of records, against "
        f"{percent(figures['base_rate'])} {among}. That is {figures['cases']:,} of {figures['covered']:,} "
        f"{tested} records "
        f"(95% interval {percent(figures['lower'])} to {percent(figures['upper'])}), "
        f"and it covers {percent(figures['caught'])} of the cases."
    )


def caution(caution: Caution, vocabulary: Vocabulary) -> str:
    spell: dict[str, Callable] = {"item": vocabulary.phrase, "others": listing}
    facts = {name: spell[name](fact) if name in spell else fact for name, fact in caution.facts.items()}
    return _CAUTIONS[caution.code].format(**facts)


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "rules" not in tables:
        return None
    account = [_counts(connection), *_chosen_thresholds(connection)]
    if "findings" not in tables:
        return Summary("Findings", account=account)
    findings = rows(connection, "FROM findings ORDER BY rank")
    if not findings:
        reason = _NO_CAUSE if "conditions" in tables else _why_none(connection)
        return Summary("Findings", [reason], account=account)
    verdicts = {finding["later"] for finding in findings}
    lines = [_NONE_HELD] if "failed" in verdicts and not verdicts & {"held", "new"} else []
    lines += _unexplained_targets(connection)
    sentences = [finding["sentence"] for finding in findings]
    return Summary("Findings", lines, numbered=sentences, account=account, figures=rows(connection, _FIGURES))


def _unexplained_targets(connection: Connection) -> Iterator[str]:
    [split] = rows(connection, "SELECT targets FROM split")
    explained = {row["target"] for row in rows(connection, "SELECT target FROM findings")}
    if len(split["targets"]) > 1 and (others := [name for name in split["targets"] if name not in explained]):
        yield f"No cause of {' or '.join(others)} stands out from noise."


def unconfirmed(connection: Connection) -> dict[str, int]:
    """The number of rules for each reason, the commonest first."""
    query = "SELECT reason_code, count(*) AS n FROM rules WHERE reason_code NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    reasons = REASONS | {"simpler_rule": "no better than a simpler rule"}
    return {reasons[row["reason_code"]]: row["n"] for row in rows(connection, query)}


def _counts(connection: Connection) -> str:
    counts = dict(
        connection.execute("SELECT verdict, count(*) FROM rules WHERE origin = 'mined' GROUP BY 1").fetchall()
    )
    total = f"Found {plural(sum(counts.values()), 'rule')}"
    verdicts = [f"{counts[name]:,} {name}" for name in ("confirmed", "unconfirmed", "redundant") if name in counts]
    return f"{total}: {', '.join(verdicts)}." if verdicts else f"{total}."


def _chosen_thresholds(connection: Connection) -> Iterator[str]:
    chosen = []
    for used in rows(connection, "FROM thresholds WHERE chosen"):
        subject = " ".join(filter(None, [used["group"], used["consequent"]]))
        confidence = "above the base rate" if used["min_confidence"] is None else f"{used['min_confidence']:.3g}"
        chosen.append(f"{subject} support {used['min_support']:.2g} and confidence {confidence}".strip())
    if chosen:
        yield f"Chose thresholds: {listing(chosen, 3)}."


def _why_none(connection: Connection) -> str:
    if rows(connection, "FROM rules WHERE verdict = 'confirmed' LIMIT 1"):
        return "Every confirmed rule is one that findings.known lists."
    if reasons := unconfirmed(connection):
        counts = listing(f"{count:,}: {reason}" for reason, count in reasons.items())
        return f"No rule was confirmed, so on this evidence none is better than guessing ({counts})."
    if rows(connection, "FROM support_curve"):
        return "No rule reaches mining.min_lift. Lower it."
    [limits] = rows(
        connection,
        """SELECT (SELECT count(DISTINCT CASE kind WHEN 'event' THEN item ELSE "column" END) FROM items) AS sources,
        (SELECT max(count) FROM (FROM items ORDER BY count DESC OFFSET 1)) AS reachable,
        min(min_count) AS needed FROM thresholds""",
    )
    if limits["sources"] < 2:
        return "There are no rules, because a rule needs two columns or items that can be mined."
    if limits["needed"] and limits["reachable"] < limits["needed"]:
        return "No two items reach the support, so there are no rules. Lower mining.min_support."
    return (
        "No rule meets the settings. Lower mining.min_support or mining.min_confidence, "
        "or loosen any limits on the antecedent and the consequent."
    )
