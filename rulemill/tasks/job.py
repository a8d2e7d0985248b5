"""What a running step has to work with, and the check of what it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill import schemas
from rulemill.data.dataset import Dataset
from rulemill.sources.extract import Extract
from rulemill.sql import Connection
from rulemill.tasks.step import Appended, Step


@dataclass(frozen=True)
class Job:
    dataset: Dataset  # on the tables of the steps that it needs
    extract: Callable[[], Extract]  # gives the rows as they were read
    on_cluster: Callable[..., list] | None  # like `parallel_map`, for a step that distributes its work on Dask

    def tables(self, step: Step, arguments: dict[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """Run a step. Each of its tables has passed its schema."""
        for name, content in step.run(self, **arguments).items():
            self.dataset.cancel.check()
            if not isinstance(content, Appended):
                yield name, schemas.validated(name, content)
                continue
            table = schemas.validated(name, content.rows)
            if name in self.dataset.tables.names:
                table = pa.concat_tables([self.dataset.tables.table(name).cast(table.schema), table])
            yield name, table


@dataclass(frozen=True)
class StoredJob(Job):
    """In a workspace. The steps `read` and `report`, which leave files, run only there."""

    connection: Connection  # to the tables of the steps that it needs
    folder: Path  # for its output
    config_folder: Path
