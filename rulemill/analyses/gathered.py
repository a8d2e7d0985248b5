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
lazy from rulemill.report.charts import Chart, charts_in
lazy from rulemill.report.page import gather, render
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


def report(
    name: str, connection: Connection, first: Sequence[Section] = (), monitored: bool = False, source: str = ""
) -> str:
    """The HTML page. `source` is what it calls the data. If the dataset is `monitored`, it links to that page."""
    return render(name, source, connection, overview(connection), [*first, *_sections()], monitored)


def charts(connection: Connection) -> list[Chart]:
    """Those of the report, in its order."""
    return list(charts_in([values for _, values in gather(connection, _sections())]))


def scorers_of(dataset: Dataset) -> list[Scorer]:
    """Those that a finished run can apply to new records."""
    loaded = (module.load(dataset) for module in _modules("scoring").values())
    return [scorer for scorer in loaded if scorer]


def _sections() -> list[Section]:
    return [*module.SECTIONS for module in _modules("section").values()]


def _modules(name: str) -> dict[str, ModuleType]:
    """By analysis, its module of that name."""
    paths = {analysis.name: f"{__package__}.{analysis.name}.{name}" for analysis in ANALYSES}
    return {analysis: import_module(path) for analysis, path in paths.items() if find_spec(path)}
