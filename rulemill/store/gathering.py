"""Gathering the steps' outputs into a run's own folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rulemill import sql
from rulemill.store.database import attach, finish
from rulemill.store.outputs import TABLES, Output
from rulemill.store.workspace import DATABASE, FORMAT, REPORT
from rulemill.text import literal, quoted


def gather(outputs: Mapping[str, Output], folder: Path) -> None:
    """Files are copied, never linked: a notebook that opens the results must not lock or alter the cache."""
    folder.mkdir()
    with sql.connect() as connection:
        origins = {
            table: step
            for step, output in outputs.items()
            for table in attach(connection, output.folder / TABLES, f"of_{step}")
        }
        # The biggest output is copied as a file, which is far quicker than table by table.
        first = max(outputs, key=lambda step: (outputs[step].folder / TABLES).stat().st_size)
        shutil.copyfile(outputs[first].folder / TABLES, folder / DATABASE)
        connection.execute(f"ATTACH {literal(folder / DATABASE)} AS results")
        for table, step in origins.items():
            if step != first:
                name = quoted(table)
                connection.execute(f"CREATE OR REPLACE TABLE results.{name} AS FROM of_{step}.{name}")
        connection.execute(f"CREATE VIEW results.format AS SELECT {FORMAT} AS version")
        finish(connection, "results")
    if "report" in outputs:
        shutil.copyfile(outputs["report"].folder / REPORT, folder / REPORT)
