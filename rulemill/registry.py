"""The analyses. The flows, the config, the schemas, the terminal, the report, export and `score` all go by this list.

It holds only names, so that nothing is imported before it is needed. docs/architecture.md says what each name leads to.
"""

from typing import NamedTuple


class Analysis(NamedTuple):
    name: str  # of its folder in `analyses`, and of its module in `schemas`
    steps: tuple[str, ...]  # its modules in `tasks`
    main_tables: tuple[str, ...] = ()  # which lead an exported workbook


# In the order in which they are shown. A step runs after those that it needs, wherever they stand here.
ANALYSES = (
    Analysis("rules", ("mine", "validate"), main_tables=("findings", "rules")),
    Analysis("causes", ("causes",)),
    Analysis("window", ("window",), main_tables=("operating_window",)),
    Analysis("drivers", ("drivers",), main_tables=("drivers",)),
    Analysis("worklist", ("worklist",)),
    Analysis("classification", ("classify",)),
    Analysis("taxonomy", ("taxonomy",)),
    Analysis("maps", ("distances", "cluster"), main_tables=("clusters",)),
    Analysis("networks", ("hubs", "networks"), main_tables=("network_metrics",)),
    Analysis("risk", ("risk",), main_tables=("risk_sites", "risk_scores")),
)

ANALYSIS_STEPS = tuple(step for analysis in ANALYSES for step in analysis.steps)
STEP_NAMES = ("read", "clean", "split", "discretize", *ANALYSIS_STEPS, "report")
