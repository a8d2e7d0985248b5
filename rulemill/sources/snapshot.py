"""An extract kept as Arrow files, so that cleaning can take one column at a time."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from rulemill.sources.extract import Decision, Extract, Rejected

ROWS, REJECTED = "source.arrow", "rejected.arrow"


def save(extract: Extract, folder: Path) -> None:
    table = extract.table.replace_schema_metadata({"decisions": json.dumps(extract.decisions)})
    rejected = pa.Table.from_pylist([row._asdict() for row in extract.rejected])
    for name, content in ((ROWS, table), (REJECTED, rejected)):
        with pa.OSFile(os.fsencode(folder / name), "wb") as file, pa.ipc.new_file(file, content.schema) as writer:
            writer.write_table(content.unify_dictionaries(), max_chunksize=1 << 17)


class Snapshot(Extract):
    """A saved extract. Its `table` has the columns but no rows; those are read when asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        schema, rejected = self._open(ROWS).schema, self._open(REJECTED).read_all().to_pylist()
        decisions = [Decision(*decision) for decision in json.loads(schema.metadata[b"decisions"])]
        super().__init__(schema.empty_table(), [Rejected(**row) for row in rejected], decisions)

    def column(self, name: str) -> pa.ChunkedArray:
        return self._open(ROWS, included_fields=[self.table.schema.get_field_index(name)]).read_all()[0]

    def take(self, rows: np.ndarray) -> pa.Table:
        reader, start, found = self._open(ROWS), 0, []
        for number in range(reader.num_record_batches):
            if not len(rows) or start > rows[-1]:
                break
            batch = reader.get_batch(number)
            found.append(batch.take(rows[(start <= rows) & (rows < start + len(batch))] - start))
            start += len(batch)
        return pa.Table.from_batches(found, self.table.schema)

    def _open(self, name: str, **options: object) -> pa.ipc.RecordBatchFileReader:
        file = pa.OSFile(os.fsencode(self._folder / name))
        return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(**options))
