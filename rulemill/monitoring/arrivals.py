"""Finding what is new: files that are whole and not yet read, or a database to look into.

The ledger has a checkpoint for each file or database, which says how far it has been read. It is stored as JSON:

    status      a file's size and time of modification
    digest      of its bytes
    columns     a digest of the columns that its rows were known by
    rows        the fingerprint of its rows, if it was last read by release 0.1.0
    watermark   a database's
    version     how many batches it has given
    unreadable  why it could not be read, or null
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rulemill.config.loader import Pipeline
from rulemill.config.source import Origin
from rulemill.config.variables import expand
from rulemill.errors import ConfigError, DataError, MissingSourceError
from rulemill.sources import files
from rulemill.store.keys import file_digest

LONGEST_WAIT = 10  # seconds; a file that needs longer to settle is left for the next check
PATIENCE = 30  # times `settle`, for a file that looks cut off
CLOCK_TOLERANCE = 1  # seconds
MOST_PREDECESSORS = 5  # of the files that have gone, the newest that a new one is compared with
PARTIAL_SUFFIXES = (".part", ".partial", ".tmp", ".crdownload", ".filepart")

Checkpoint = dict[str, Any]


@dataclass(frozen=True)
class Arrival:
    name: str
    origin: Origin
    key: str  # of its checkpoint
    checkpoint: Checkpoint  # from before it arrived; empty if it is new
    stamp: Checkpoint = field(default_factory=dict)  # a file's `status` and `digest` now
    recent: bool = False  # if it cannot be read, it may yet be unfinished
    predecessors: Sequence[dict] = ()  # the `rows` of files that have gone, of which it may be one that grew

    def has_changed(self) -> bool:
        """Whether a file has been written to since it was found."""
        return self.origin.path is not None and _status(self.origin.path) != self.stamp["status"]


@dataclass
class Survey:
    arrivals: list[Arrival] = field(default_factory=list)
    taken_by_release: list[Arrival] = field(default_factory=list)  # unchanged files whose records are not yet `seen`
    unfinished: list[str] = field(default_factory=list)  # the names of files that are still being written
    touched: dict[str, Checkpoint] = field(default_factory=dict)  # new checkpoints of files only touched or renamed
    gone: list[str] = field(default_factory=list)  # the keys of files that are there no more
    missing_folder: Path | None = None


def survey(
    pipeline: Pipeline, origin: Origin, given: Sequence[Path], checkpoints: dict[str, Checkpoint], settle: float
) -> Survey:
    """Files come oldest first. One that is `given` by name is taken to be finished, and tried even if it has failed."""
    if given:
        surveyor = _FileSurveyor(pipeline.folder, origin, checkpoints, settle=None)
        return surveyor.survey(list(dict.fromkeys(given)))
    if origin.path is None:
        return Survey([_database_arrival(origin, checkpoints)], gone=_gone(pipeline.folder, checkpoints))
    surveyor = _FileSurveyor(pipeline.folder, origin, checkpoints, settle)
    result = surveyor.survey(_matching_files(origin.path))
    result.missing_folder = _missing_folder(origin.path)
    return result


def _gone(folder: Path, checkpoints: dict[str, Checkpoint]) -> list[str]:
    file_keys = [key for key, checkpoint in checkpoints.items() if "status" in checkpoint]
    return [key for key in file_keys if not (folder / key).exists()]


def _database_arrival(origin: Origin, checkpoints: dict[str, Checkpoint]) -> Arrival:
    """The key has the query as written. A history from 0.1.0 has it with its variables filled in."""
    key = f"{origin.url} {origin.table or origin.query}"
    checkpoint = checkpoints.get(key, {})
    if not checkpoint and origin.query:
        with suppress(ConfigError):  # reading will say which variable is not set
            checkpoint = checkpoints.get(f"{origin.url} {expand(origin.query)}", {})
    return Arrival("the database", origin, key, checkpoint)


class _FileSurveyor:
    """Compares files with their checkpoints. `settle` is None for files that were given by name."""

    def __init__(self, folder: Path, origin: Origin, checkpoints: dict[str, Checkpoint], settle: float | None) -> None:
        self._folder = folder
        self._origin = origin
        self._checkpoints = checkpoints
        self._settle = settle
        self._key_by_digest = {checkpoint.get("digest"): key for key, checkpoint in checkpoints.items()}

        self._result = Survey(gone=_gone(folder, checkpoints))
        gone = sorted((checkpoints[key] for key in self._result.gone), key=lambda checkpoint: checkpoint["status"][1])
        self._predecessors = [checkpoint["rows"] for checkpoint in gone[-MOST_PREDECESSORS:] if "rows" in checkpoint]

    def survey(self, paths: Sequence[Path]) -> Survey:
        for path in paths:
            with suppress(FileNotFoundError):  # it was removed meanwhile
                self._examine(path)
        return self._result

    def _examine(self, path: Path) -> None:
        key = Path(os.path.relpath(path, self._folder)).as_posix()
        checkpoint = self._checkpoints.get(key, {})
        if self._settle is None and checkpoint.get("unreadable"):
            checkpoint = {}
        status = _status(path)
        stamp: Checkpoint = {"status": status}
        origin = self._origin.model_copy(update={"path": path})
        if status == checkpoint.get("status"):
            self._note_if_taken_by_release(Arrival(path.name, origin, key, checkpoint, stamp))
            return

        try:
            self._wait_to_settle(path)
            recent = self._settle is not None and _age(path) < PATIENCE * self._settle
            if (recent and self._looks_unfinished(path)) or _status(path) != status:
                self._result.unfinished.append(path.name)
                return
            stamp["digest"] = file_digest(path)
        except FileNotFoundError:
            raise
        except OSError:  # reading it will say what is wrong
            recent = False

        if same_bytes := self._checkpoint_of_same_bytes(checkpoint, stamp.get("digest")):
            self._result.touched[key] = same_bytes | stamp
            self._note_if_taken_by_release(Arrival(path.name, origin, key, same_bytes, stamp))
            return
        self._result.arrivals.append(
            Arrival(path.name, origin, key, checkpoint, stamp=stamp, recent=recent, predecessors=self._predecessors)
        )

    def _note_if_taken_by_release(self, unchanged: Arrival) -> None:
        if "rows" in unchanged.checkpoint and not unchanged.checkpoint.get("unreadable"):
            self._result.taken_by_release.append(unchanged)

    def _wait_to_settle(self, path: Path) -> None:
        if self._settle is not None and self._settle <= LONGEST_WAIT:
            age = max(_age(path), 0)
            time.sleep(max(self._settle - age, 0))

    def _looks_unfinished(self, path: Path) -> bool:
        return _age(path) < (self._settle or 0) or _ends_midline(path)

    def _checkpoint_of_same_bytes(self, checkpoint: Checkpoint, digest: str | None) -> Checkpoint | None:
        """The file's own if it was only touched, or that of its old name if it was only renamed."""
        if digest is None:
            return None
        if checkpoint:
            return checkpoint if checkpoint.get("digest") == digest else None
        old_key = self._key_by_digest.get(digest)
        return self._checkpoints[old_key] if old_key in self._result.gone else None


def _matching_files(pattern: Path) -> list[Path]:
    """Oldest first."""
    try:
        paths = files.matching(pattern / "*" if pattern.is_dir() else pattern)
    except MissingSourceError:
        return []
    whole = [path for path in paths if path.suffix.lower() not in PARTIAL_SUFFIXES]
    return sorted(whole, key=lambda path: _status(path)[1])


def _missing_folder(pattern: Path) -> Path | None:
    """The folder in which a pattern starts to look, if it does not exist."""
    before_wildcards = re.split(r"[*?\[]", str(pattern))[0]
    folder = Path(before_wildcards + "name").parent
    return None if folder.is_dir() else folder


def _status(path: Path) -> list[int]:
    """A file's size and time of modification, as a list since it is compared with JSON."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return [0, 0]
    return [status.st_size, status.st_mtime_ns]


def _age(path: Path) -> float:
    """In seconds. A file from a machine whose clock is far ahead must not wait for ours to catch up."""
    age = time.time() - path.stat().st_mtime
    return age if age > -CLOCK_TOLERANCE else -age


def _ends_midline(path: Path) -> bool:
    try:
        if path.suffix == ".gz" or files.kind_of(path) != "text":
            return False
    except DataError, EOFError:
        return True
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        ending = file.read().rstrip(b"\0")  # in UTF-16, a zero byte follows
    return not ending.endswith((b"\n", b"\r"))
