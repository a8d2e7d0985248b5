"""What an analysis answers for new records."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from rulemill.data.records import Records


@dataclass(frozen=True)
class Scores:
    """Each part has an entry per record. A remark is missing where there is none."""

    answers: pd.DataFrame
    reasons: list[pd.Series] = field(default_factory=list)  # why an answer is lacking
    notes: list[pd.Series] = field(default_factory=list)  # caveats on one that is given
    outside: dict[str, np.ndarray] = field(default_factory=dict)  # by input, where it is beyond what was learned


class Scorer(Protocol):
    needed: list[str]  # the columns that new records must have
    optional: list[str]  # those that it uses if they are there

    def score(self, records: Records, columns: Collection[str]) -> Scores:
        """`columns` are those that the records have."""
