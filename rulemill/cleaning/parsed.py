"""What is known of a column before its values are read, and what is known afterwards."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rulemill.config.columns import Column
from rulemill.config.plan import Learned, Role


@dataclass(frozen=True)
class Expected:
    name: str
    settings: Column
    role: Role = None
    decimal: str | None = None  # the configured mark
    usual_decimal: str | None = None  # the mark that the other columns show
    learned: Learned | None = None  # from a finished run, if these are new records

    @property
    def declared(self) -> bool:
        return self.settings.type is not None

    @property
    def unit(self) -> str | None:
        return self.settings.unit or (self.learned.unit if self.learned else None)


class Unreadable(NamedTuple):
    """Cells that are not of their column's type. Their rows stay."""

    rows: np.ndarray
    texts: pa.Array
    reason: str


class Fault(NamedTuple):
    """Rows that break what the config asks, and are set aside. Those not `counted` never stop a run."""

    rows: np.ndarray
    column: str | None
    reason: str
    counted: bool = True


@dataclass
class Parsed:
    """A typed column, and the account of how it got so."""

    type: str
    values: pa.ChunkedArray | pa.Array
    unreadable: list[Unreadable] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)
    note: str | None = None  # why it has this type
    doubtful: bool = False  # whether the values left the type open, so that the note is worth a caution
    decimal: str | None = None  # the mark that its values prove
    unit: str | None = None
    date_order: str | None = None

    @property
    def is_numeric(self) -> bool:
        """Flags and grades are categories that are stored as numbers."""
        return pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type)
