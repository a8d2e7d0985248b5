"""What the Prefect UI shows of a run's results."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from prefect.artifacts import create_markdown_artifact

from rulemill.report.overview import overview
from rulemill.report.sentences import monitoring_lines
from rulemill.store.database import rows
from rulemill.store.keys import digest
from rulemill.store.results import Monitored, Result

_RULES = """SELECT array_to_string(antecedent, ', ') AS antecedent, array_to_string(consequent, ', ') AS consequent,
    round(support, 3) AS support, round(rules.confidence, 2) AS confidence, round(lift, 2) AS lift,
    round(holdout_confidence, 2) AS holdout FROM findings JOIN rules USING (rule_id) ORDER BY rank"""
_MODELS = """SELECT target, model, round(holdout_r, 3) AS holdout_r, round(holdout_rmse, 4) AS holdout_rmse
    FROM network_metrics"""


def of_analysis(name: str, result: Result) -> None:
    with result.connect(history=()) as connection:
        told = overview(connection)
        rules = _table(rows(connection, _RULES)) if told.findings else ""
        models = _table(rows(connection, _MODELS)) if told.networks else ""
    _publish(name, "cleaning", told.account)
    _publish(name, "findings", [*filter(None, [*told.findings, told.instead]), *told.cautions], rules)
    _publish(name, "clusters", told.themes)
    _publish(name, "models", [*told.graders, *told.risk, *told.networks], models)


def of_monitoring(name: str, result: Monitored) -> None:
    if result.eventful:
        _publish(name, "alerts", monitoring_lines(result))


def _publish(name: str, part: str, lines: Sequence[str], table: str = "") -> None:
    """A key may hold only lower-case letters, digits and dashes."""
    if lines:
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") if name.isascii() else digest(name)[:8]
        text = "".join(f"- {plain(line)}\n" for line in lines)
        create_markdown_artifact(f"# {plain(name)}: {part}\n\n{text}\n{table}", key=f"{slug}-{part}")


def _table(found: list[dict[str, Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        return f"| {' | '.join(plain('' if cell is None else cell) for cell in cells)} |\n"

    return (
        line(found[0]) + "| --- " * len(found[0]) + "|\n" + "".join(line(row.values()) for row in found)
        if found
        else ""
    )


def plain(text: Any) -> str:
    """As Markdown that shows just this text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
