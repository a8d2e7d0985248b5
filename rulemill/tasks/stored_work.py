"""Running a step on its inputs in the workspace, and writing its tables there."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill import sql
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.data.dataset import Dataset
from rulemill.sources.snapshot import Snapshot
from rulemill.store import database, outputs, tables
from rulemill.store.outputs import Output
from rulemill.tasks.job import StoredJob
from rulemill.tasks.step import Step
lazy from rulemill.tasks.dask import cluster_map


class StoredWork:
    def __init__(self, pipeline: Pipeline, inputs: Mapping[str, Output], folder: Path, distributed: bool) -> None:
        on_cluster = None
        if distributed:
            on_cluster = cluster_map()
        connection = sql.connect()
        outputs.show(connection, inputs)
        self._job = StoredJob(
            dataset=Dataset(tables.StoredTables(connection), Layout.of(pipeline.config.source)),
            extract=lambda: Snapshot(inputs["read"].folder),
            on_cluster=on_cluster,
            connection=connection,
            folder=folder,
            config_folder=pipeline.folder,
        )

    def run(self, step: Step, arguments: dict[str, Any]) -> None:
        try:
            self._write(step, arguments)
        finally:
            pa.default_memory_pool().release_unused()  # or the next step would start with this one's memory

    def stop(self) -> None:
        self._job.dataset.cancel.set()
        self._job.connection.interrupt()

    def _write(self, step: Step, arguments: dict[str, Any]) -> None:
        with self._job.connection as connection:
            database.attach_new(connection, self._job.folder / outputs.TABLES, "output")
            for name, table in self._job.tables(step, arguments):
                tables.write(connection, "output", name, table)
            database.finish(connection, "output")
