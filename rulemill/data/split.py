"""The split into training records and a holdout, so that rules are tested on records that did not suggest them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.dependence import SamplingClusters
from rulemill.data.tables import Tables
from rulemill.sources.extract import ROW

PARTS = ("mined", "holdout", "unlabelled")  # as the tables call them
TRAINING, HOLDOUT, UNLABELLED = range(3)
GROUPS, DUPLICATES = "groups", "twins"  # what a sampling cluster is, as the tables call it


@dataclass(frozen=True)
class Split:
    """The arrays have an entry per record."""

    source_rows: pa.ChunkedArray
    parts: np.ndarray
    by: str  # random, time, row or group
    targets: tuple[str, ...] = ()
    serially_dependent: bool = False  # whether that is why it is by row
    timestamps: np.ndarray | None = None  # if the records are taken as a series
    clusters: np.ndarray | None = None  # a number that the records of one sampling cluster share
    cluster_kind: str | None = None
    group: str | None = None  # the column, if the clusters are groups
    noticed_group: bool = False  # whether the run found that column, and the config did not name it

    @classmethod
    def load(cls, tables: Tables) -> Self:
        [summary], records = tables.rows("split"), tables.table("records")
        return cls(
            source_rows=records[ROW],
            parts=pc.index_in(records["part"], pa.array(PARTS)).to_numpy(),
            by=summary["by"],
            targets=tuple(summary["targets"]),
            serially_dependent=summary["spells"],
            timestamps=None if records["moment"].null_count else records["moment"].to_numpy(),
            clusters=records["unit"].to_numpy() if summary["units"] else None,
            cluster_kind=summary["units"],
            group=summary["group"],
            noticed_group=summary["noticed_group"],
        )

    def tables(self) -> dict[str, Any]:
        records = {ROW: self.source_rows, "part": pa.array(PARTS).take(self.parts)}
        if self.timestamps is not None:
            records["moment"] = self.timestamps
        if self.clusters is not None:
            records["unit"] = self.clusters
        summary: dict[str, Any] = dict(zip(PARTS, np.bincount(self.parts, minlength=len(PARTS)).tolist(), strict=True))
        summary |= {
            "by": self.by,
            "spells": self.serially_dependent,
            "units": self.cluster_kind,
            "shared_units": self.shares_clusters,
            "target": next(iter(self.targets), None),
            "targets": list(self.targets),
            "group": self.group,
            "noticed_group": self.noticed_group,
        }
        return {"records": records, "split": [summary]}

    @cached_property
    def training(self) -> np.ndarray:
        return self.parts == TRAINING

    @cached_property
    def holdout(self) -> np.ndarray:
        return self.parts == HOLDOUT

    @cached_property
    def has_holdout(self) -> bool:
        return bool(self.holdout.any())

    @property
    def tested(self) -> np.ndarray:
        """The records that results are measured on: the holdout, or without one, the training records."""
        return self.holdout if self.has_holdout else self.training

    @property
    def is_in_time(self) -> bool:
        """Whether the holdout is the later records."""
        return self.by in ("time", "row")

    @cached_property
    def shares_clusters(self) -> bool:
        """Whether some sampling cluster has records on both sides."""
        if self.clusters is None:
            return False
        return bool(np.isin(self.clusters[self.holdout], self.clusters[self.training]).any())

    def sampling_clusters(self, chosen: np.ndarray) -> list[SamplingClusters]:
        """The ways in which some records depend on each other."""
        ways = []
        if chosen.any() and self.clusters is not None:
            ways.append(SamplingClusters.groups(self.clusters[chosen]))
        if chosen.any() and self.timestamps is not None:
            ways.append(SamplingClusters.periods(self.timestamps[chosen]))
        return ways
