"""What a running step has to work with."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill import schemas, sql
from rulemill.data.tables import Tables
from rulemill.store import database
from rulemill.store.outputs import TABLES, Output, show
from rulemill.text import quoted

CELLS = 25_000_000  # written at a time


class Job(Tables):
    """The tables of the steps that it needs, and a database for its own."""

    def __init__(self, inputs: Mapping[str, Output], folder: Path, config_folder: Path, on_dask: bool) -> None:
        self.inputs, self.folder, self.config_folder = inputs, folder, config_folder
        self.cluster = _cluster() if on_dask else None  # a function like `parallel_map`
        show(connection := sql.connect(), inputs)
        super().__init__(connection)
        database.attach_new(self.connection, folder / TABLES, "output")

    def close(self) -> None:
        self.connection.close()
        pa.default_memory_pool().release_unused()  # or the next step would start with this one's memory

    def stop(self) -> None:
        self.cancel.set()
        self.connection.interrupt()

    def write(self, name: str, data: Any, schema: Any = None, append: bool = False, checks: Sequence[Any] = ()) -> None:
        """Store a table once it has passed its schema. A schema given here knows its columns by position.

        The table replaces an earlier step's of the same name, unless it is to `append` to that.
        Further `checks` compare it with what only the step knows.
        """
        self.cancel.check()
        if schema is None:
            data = schemas.conform(data, schemas.TABLES[name], checks)
        else:
            schemas.conform(data.rename_columns([*schema.columns]), schema, checks)
        own, step = f"output.{quoted(name)}", 1 + CELLS // data.num_columns
        earlier = f"FROM {quoted(name)} UNION ALL " if append and name in self.names else ""
        for start in range(0, len(data) or 1, step):  # DuckDB would hold a second copy of all that one statement writes
            self.connection.register("written", data.slice(start, step))
            into = f"CHECKPOINT output; INSERT INTO {own}" if start else f"CREATE TABLE {own} AS {earlier}"
            self.connection.execute(f"{into} FROM written")
        self.connection.unregister("written")


def _cluster() -> Callable[..., list]:
    """Called on a Dask worker's thread, which gives up its slot so that it can wait for work of its own."""
    import cloudpickle
    import distributed

    distributed.secede()
    client = distributed.get_client()

    def parallel_map(function: Callable, jobs: Iterable) -> list:
        shared = client.scatter(cloudpickle.dumps(function), hash=False)  # its arrays travel once to each worker
        return client.gather([client.submit(_branch, shared, job, pure=False) for job in jobs])

    return parallel_map


def _branch(function: bytes, job: Any) -> Any:
    return pickle.loads(function)(job)
