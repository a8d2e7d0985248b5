"""What all the analyses in the registry say, show and score."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from rulemill.registry import ANALYSES
from rulemill.report.account import account
from rulemill.report.overview import Overview, gravest_first
from rulemill.sql import Connection, rows, table_names
lazy from rulemill.data.dataset import Dataset
lazy from rulemill.data.scores import Scorer
lazy from rulemill.report.page import render
lazy from rulemill.report.section import Section


def overview(connection: Connection) -> Overview:
    """A run in sentences. It tells as much as the tables allow, since a run may have stopped early."""
    tables = table_names(connection)
    summaries = {name: module.summarise(connection, tables) for name, module in _modules("wording").items()}
    cautions = rows(connection, "FROM cautions") if "cautions" in tables else []
    return Overview(
        account(connection, tables),
        {name: summary for name, summary in summaries.items() if summary},
        gravest_first(cautions),
    )


def report(name: str, connection: Connection, first: Sequence[Section] = (), monitored: bool = False) -> str:
    """The HTML page. If the dataset is `monitored`, it links to monitoring's page."""
    sections = [section for module in _modules("section").values() for section in module.SECTIONS]
    return render(name, connection, overview(connection), [*first, *sections], monitored)


def scorers_of(dataset: Dataset) -> list[Scorer]:
    """Those that a finished run can apply to new records."""
    loaded = (module.load(dataset) for module in _modules("scoring").values())
    return [scorer for scorer in loaded if scorer]


def _modules(name: str) -> dict[str, ModuleType]:
    """By analysis, its module of that name."""
    paths = {analysis.name: f"{__package__}.{analysis.name}.{name}" for analysis in ANALYSES}
    return {analysis: import_module(path) for analysis, path in paths.items() if find_spec(path)}
