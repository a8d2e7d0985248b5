"""Records that have a key: which are new, and how later rows correct or complete the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.monitoring import hashing
from rulemill.monitoring.identity import Identity, Seen
from rulemill.sources.extract import stacked

COUNTED = 1
AWAITS_OUTCOME = 2  # it came when no record had one, and so is checked once it has


@dataclass(frozen=True)
class Revision:
    """What an arrival changes in the records that came before it."""

    identity: Identity
    rows: pa.Table  # that correct or complete a record
    by_key_alone: np.ndarray  # for each of them, whether its time or item may differ from its record's
    superseded: np.ndarray  # the entries of records that come anew, now with their outcome

    def __bool__(self) -> bool:
        return bool(len(self.rows) or len(self.superseded))

    def applied_to(self, earlier: pa.Table) -> tuple[pa.Table, np.ndarray]:
        """The earlier rows as they now stand, and which of this revision's rows belong among them."""
        identity = self.identity
        keys, entries = identity.keys(earlier), identity.entries(earlier)
        revised_entries = identity.entries(self.rows)
        with_same_key = pc.if_else(self.by_key_alone, _first(identity.keys(self.rows), keys), None)
        originals = pc.coalesce(_first(revised_entries, entries), with_same_key)
        belongs = originals.is_valid().to_numpy(zero_copy_only=False)
        originals = originals.drop_null().to_numpy()

        replaced = np.isin(entries, np.append(revised_entries, self.superseded))
        if not identity.item:
            replaced[originals] = True
        if not (belongs.any() or replaced.any()):
            return earlier, belongs

        revised = self.rows.filter(belongs)
        for name in earlier.column_names:
            if name not in revised.column_names:
                revised = revised.append_column(name, earlier[name].take(originals))
        in_place = np.argsort(np.append(np.flatnonzero(~replaced), originals), kind="stable")
        return stacked([earlier.filter(~replaced), revised]).take(in_place), belongs


def sort_events(rows: pa.Table, identity: Identity, seen: Seen) -> tuple[np.ndarray, Revision]:
    """Which rows are those of new records. The rows of a known record and item replace the earlier ones."""
    keys, entries = identity.keys(rows), identity.entries(rows)
    contents = _never_zero(hashing.sums(identity.contents(rows), entries))

    is_new = seen.get("key", keys) == 0
    differs = seen.get("entry", entries) != contents
    seen.put("key", keys[is_new], COUNTED)
    seen.put("entry", entries[differs], contents[differs])
    revised = rows.filter(np.isin(keys, keys[differs & ~is_new]))
    return is_new, Revision(identity, revised, np.ones(len(revised), bool), superseded=entries[:0])


def sort_records(rows: pa.Table, identity: Identity, seen: Seen, targets: Sequence[str]) -> tuple[np.ndarray, Revision]:
    """Which rows are new records. Of several versions of a record, the last counts."""
    keys, entries, contents = identity.keys(rows), identity.entries(rows), _never_zero(identity.contents(rows))
    states, known_contents = seen.get("key", keys), seen.get("entry", entries)
    is_latest = ~pd.Series(entries).duplicated(keep="last").to_numpy()

    # A known id with another time is a correction if it is the exception. If it is the rule, ids are being reused.
    same_time = known_contents != 0
    other_time = (states != 0) & ~same_time
    is_exception = (other_time.sum() <= same_time.sum()) & (hashing.equal_among(keys, keys[is_latest]) == 1)
    redated = other_time & (is_exception | (identity.times(rows) == 0))
    is_new = is_latest & ~same_time & ~redated

    outcomes = has_outcome(rows, targets)
    is_due = is_latest & ~is_new & outcomes & (states == AWAITS_OUTCOME)
    differs = is_latest & (known_contents != contents)
    is_revised = differs & ~is_new & ~is_due

    seen.put("key", keys[is_new], AWAITS_OUTCOME if targets and not outcomes[is_new].any() else COUNTED)
    seen.put("key", keys[is_due], COUNTED)
    seen.put("entry", entries[differs], contents[differs])
    return is_new | is_due, Revision(identity, rows.filter(is_revised), redated[is_revised], entries[is_due])


def are_renumbered(rows: pa.Table, identity: Identity, seen: Seen) -> bool:
    """Whether undated ids only number the rows of each file: they start at 1, and most were of other content before."""
    if identity.time or identity.item or len(identity.key) != 1 or not set(identity.content) <= set(rows.column_names):
        return False
    if identity.keys(pa.table({identity.key[0]: ["1"]}))[0] not in identity.keys(rows):
        return False
    known = seen.get("entry", identity.entries(rows))
    unchanged = known == _never_zero(identity.contents(rows))
    return bool(2 * unchanged.sum() < np.count_nonzero(known))


def has_outcome(rows: pa.Table, targets: Sequence[str]) -> np.ndarray:
    known = np.zeros(len(rows), bool)
    for name in set(targets).intersection(rows.column_names):
        known |= rows[name].is_valid().to_numpy()
    return known


def _first(hashes: np.ndarray, among: np.ndarray) -> pa.Array:
    """The position of each, or null."""
    return pc.index_in(hashes, pa.array(among))


def _never_zero(contents: np.ndarray) -> np.ndarray:
    """Zero stands for what has not been seen."""
    return contents | 1
