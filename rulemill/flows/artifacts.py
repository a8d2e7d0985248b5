"""What the Prefect UI shows of a run's results."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from prefect.artifacts import create_markdown_artifact

from rulemill.report.overview import Summary
from rulemill.result.stored import Monitored, Result
from rulemill.store.keys import digest


def of_analysis(name: str, result: Result) -> None:
    overview = result.overview()
    _publish(name, "cleaning", overview.account)
    shared: dict[str, list[Summary]] = {}
    for block in overview.blocks:
        shared.setdefault(block.artifact or block.heading.lower().replace(" ", "-"), []).append(block)
    for part, blocks in shared.items():
        lines = [sentence for block in blocks for sentence in block.sentences]
        _publish(name, part, lines, "\n".join(_table(block.figures) for block in blocks if block.figures))


def of_monitoring(name: str, result: Monitored) -> None:
    if result.eventful:
        _publish(name, "alerts", result.lines)


def _publish(name: str, part: str, lines: Sequence[str], table: str = "") -> None:
    """A key may hold only lower-case letters, digits and dashes."""
    if lines:
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") if name.isascii() else digest(name)[:8]
        text = "".join(f"- {plain(line)}\n" for line in lines)
        create_markdown_artifact(f"# {plain(name)}: {part}\n\n{text}\n{table}", key=f"{slug}-{part}")


def _table(found: list[dict[str, Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        return f"| {' | '.join(plain('' if cell is None else cell) for cell in cells)} |\n"

    return line(found[0]) + "| --- " * len(found[0]) + "|\n" + "".join(line(row.values()) for row in found)


def plain(text: Any) -> str:
    """As Markdown that shows just this text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
