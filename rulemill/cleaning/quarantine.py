"""The rows that are set aside, each for its first fault."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import numpy as np

from rulemill.cleaning.logic import CONTRADICTS
from rulemill.cleaning.parsed import Fault
from rulemill.errors import DataError, listing
from rulemill.sources.extract import FILE, ROW, Extract, Rejected, as_json
from rulemill.text import plural

USUAL_LIMIT = 0.2  # the share of faulty rows that stops a run
FEW_ROWS, LIMIT_FOR_FEW = 10, 0.5
MOST_CAUSES = 5  # that the message lists


class SetAside:
    """`source_names` gives, by a column's name in the config, its name in the source."""

    def __init__(self, faults: Iterable[Fault], rows: int) -> None:
        self._faults = list(faults)
        self._first_fault = np.full(rows, -1, np.int32)
        for number, fault in reversed(list(enumerate(self._faults))):
            self._first_fault[fault.rows] = number
        self.kept = self._first_fault < 0

    def with_more(self, faults: Iterable[Fault]) -> Self:
        return type(self)([*self._faults, *faults], len(self.kept))

    def entries(self, source: Extract, source_names: dict[str, str]) -> list[dict]:
        """The rows of the table `quarantine`, with those that reading set aside."""
        entries: list[dict] = [row._asdict() | {"column": None, "value": None} for row in source.rejected]
        positions = np.flatnonzero(~self.kept)
        rows = source.take(positions)
        for row, original, position in zip(rows.to_pylist(), as_json(rows), positions, strict=True):
            fault = self._faults[self._first_fault[position]]
            value = row[source_names[fault.column]] if fault.column else None
            entry = Rejected(row[ROW], fault.reason, original, fault.counted, row.get(FILE))._asdict()
            entries.append(entry | {"column": fault.column, "value": None if value is None else str(value)})
        return sorted(entries, key=lambda entry: (entry[FILE] or "", entry[ROW]))

    def stop_if_too_many(self, source: Extract, source_names: dict[str, str], limit: float | None) -> None:
        counts = np.bincount(self._first_fault[~self.kept], minlength=len(self._faults))
        counts *= np.array([fault.counted for fault in self._faults], bool)
        unread = Counter(row.reason for row in source.rejected if row.fault)
        faulty = int(counts.sum()) + unread.total()
        rows = len(self.kept) + unread.total()
        if limit is None:
            limit = USUAL_LIMIT if faulty > FEW_ROWS else LIMIT_FOR_FEW
        if faulty <= limit * rows and self.kept.any():
            return

        causes: Counter[str] = Counter()
        for reason, count in unread.items():
            first_rows = [row.source_row for row in source.rejected if row.reason == reason][:3]
            causes[f"{plural(count, 'row')}, each of which {reason} (first at row {listing(first_rows)})"] = count
        for number in np.flatnonzero(counts):
            fault = self._faults[number]
            examples = source.take(np.flatnonzero(self._first_fault == number)[:3])
            where = f"first at rows {listing(examples[ROW].to_pylist())}"
            if fault.column and (values := examples[source_names[fault.column]].drop_null().to_pylist()):
                where += f": {listing(map(repr, values))}"
            cause = f"{fault.column or 'the row'} {fault.reason} in {counts[number]:,} of {rows:,} rows ({where})"
            causes[cause] = counts[number]
        message = f"{faulty:,} of {rows:,} rows would be set aside ({faulty / rows:.0%}), "
        message += f"and the limit is {limit:.0%}:\n"
        message += "".join(f"  {cause}\n" for cause, _ in causes.most_common(MOST_CAUSES))
        if any("cells than the header" in reason for reason in unread):
            message += "Check source.separator and source.header_row, or set source.layout if each line is a basket.\n"
        if counts.any():
            message += "Check the type, `missing` and `map` of those columns, or raise cleaning.max_set_aside."
        else:
            message += "To go on without these rows, raise cleaning.max_set_aside."
        if any(count and fault.reason == CONTRADICTS for count, fault in zip(counts, self._faults, strict=True)):
            message += " An id that rightly repeats belongs in validation.group."
        raise DataError(message)
