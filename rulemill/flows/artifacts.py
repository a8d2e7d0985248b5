"""What the Prefect UI shows of a run's results."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from prefect.artifacts import create_markdown_artifact

from rulemill.flows import reports, server
from rulemill.report.overview import Summary
from rulemill.result.stored import Monitored, Result
from rulemill.store.keys import digest


def of_analysis(name: str, result: Result, trial: bool) -> None:
    overview = result.overview()
    _publish(name, trial, "cleaning", overview.account)
    shared: dict[str, list[Summary]] = {}
    for block in overview.blocks:
        shared.setdefault(block.artifact or block.heading.lower().replace(" ", "-"), []).append(block)
    for part, blocks in shared.items():
        lines = [sentence for block in blocks for sentence in block.sentences]
        _publish(name, trial, part, lines, "\n".join(_table(block.figures) for block in blocks if block.figures))


def of_monitoring(name: str, result: Monitored, trial: bool) -> None:
    if result.eventful:
        _publish(name, trial, "alerts", result.lines)


def link(name: str, report: Path | None, dataset_folder: Path, trial: bool) -> None:
    """Only rulemill's own server can show a report, and a browser follows no link from a web page to a file."""
    if report is None:
        return
    key = _key(name, trial, report.stem)
    if server.is_own():
        link = f"[Open {report.name}]({reports.link_to(report, dataset_folder)})"
        create_markdown_artifact(link, key, description=f"The link to {report.name}")
    else:
        create_markdown_artifact(f"The report is the file {plain(report)}", key)


def _publish(name: str, trial: bool, part: str, lines: Sequence[str], table: str = "") -> None:
    if lines:
        heading = f"# {plain(name)}: {part}{' (trial)' if trial else ''}"
        text = "".join(f"- {plain(line)}\n" for line in lines)
        create_markdown_artifact(f"{heading}\n\n{text}\n{table}", _key(name, trial, part))


def _key(name: str, trial: bool, part: str) -> str:
    """The artifacts of one key make one history. It may hold only lower-case letters, digits and dashes."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") if name.isascii() else digest(name)[:8]
    return f"{slug}-{part}-trial" if trial else f"{slug}-{part}"


def _table(found: list[dict[str, Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        return f"| {' | '.join(plain('' if cell is None else cell) for cell in cells)} |\n"

    return line(found[0]) + "| --- " * len(found[0]) + "|\n" + "".join(line(row.values()) for row in found)


def plain(text: Any) -> str:
    """As Markdown that shows just this text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
