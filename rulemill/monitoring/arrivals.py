"""Finding what is new: files that are whole and not yet read, or a database's rows past the watermark."""

import os
import re
import signal
import sys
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

WAIT = 10  # seconds; a file that needs longer to settle is left for the next check
PATIENCE = 30  # times `settle`, for a file that looks cut off
_PARTIAL = (".part", ".partial", ".tmp", ".crdownload", ".filepart")


@dataclass(frozen=True)
class Arrival:
    name: str
    origin: Origin
    key: str  # under which the ledger notes how far it has been read
    before: dict[str, Any]  # that note
    stamp: dict[str, Any] = field(default_factory=dict)  # a file's size, time and digest
    young: bool = False  # if it cannot be read, it may yet be unfinished
    renamed: Sequence[dict] = ()  # the rows of files that have gone, one of which it may be the sequel of


@dataclass
class Survey:
    arrivals: list[Arrival] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    marks: dict[str, dict] = field(default_factory=dict)  # of files that were only touched or renamed
    gone: list[str] = field(default_factory=list)
    absent: Path | None = None  # the folder to look in, if there is none


def survey(pipeline: Pipeline, origin: Origin, given: Sequence[Path], marks: dict[str, dict], settle: float) -> Survey:
    """Files come oldest first. Those that are `given` by name are taken to be finished."""
    if not given and origin.path is None:
        return _survey_database(origin, marks)
    found, moved = Survey(), {mark.get("digest"): key for key, mark in marks.items()}
    found.gone = [key for key, mark in marks.items() if "status" in mark and not (pipeline.folder / key).exists()]
    newest = sorted(found.gone, key=lambda key: marks[key]["status"][1])[-5:]
    renamed = [marks[key]["rows"] for key in newest if "rows" in marks[key]]
    if (
        not given
        and origin.path
        and not (folder := Path(re.split(r"[*?\[]", str(origin.path))[0] + "x").parent).is_dir()
    ):
        found.absent = folder
    for path in given or _matching(origin.path):
        key = Path(os.path.relpath(path, pipeline.folder)).as_posix()
        before = {} if given and marks.get(key, {}).get("unreadable") else marks.get(key, {})
        try:
            if (status := _status(path)) == before.get("status"):
                continue
            if not given and settle <= WAIT:
                time.sleep(max(settle - max(_age(path), 0), 0))
            young = not given and _age(path) < PATIENCE * settle
            unsettled = young and (_age(path) < settle or _ends_midline(path))
            if unsettled or status != _status(path) or _being_written(path):
                found.unfinished.append(path.name)
                continue
            stamp = {"status": status, "digest": file_digest(path)}
        except FileNotFoundError:
            continue
        except OSError:  # reading it will say why not
            stamp, young = {"status": status}, False
        old_name = moved.get(stamp.get("digest"))
        if "digest" in stamp and before.get("digest") == stamp["digest"]:
            found.marks[key] = before | stamp
        elif "digest" in stamp and not before and old_name in found.gone:
            found.marks[key] = marks[str(old_name)] | stamp
        else:
            own = origin.model_copy(update={"path": path})
            found.arrivals.append(Arrival(path.name, own, key, before, stamp, young, renamed))
    return found


def _survey_database(origin: Origin, marks: dict[str, dict]) -> Survey:
    """The key has the query as written. A history from 0.1.0 has it with its variables filled in."""
    key = f"{origin.url} {origin.table or origin.query}"
    mark = marks.get(key, {})
    if not mark and origin.query:
        with suppress(ConfigError):  # reading will say which variable is not set
            mark = marks.get(f"{origin.url} {expand(origin.query)}", {})
    return Survey([Arrival("the database", origin, key, mark)])


def unchanged(arrival: Arrival) -> bool:
    return not arrival.origin.path or _status(arrival.origin.path) == arrival.stamp["status"]


def _matching(pattern: Any) -> list[Path]:
    try:
        paths = files.matching(pattern / "*" if pattern.is_dir() else pattern)
    except MissingSourceError:
        return []
    return sorted((path for path in paths if path.suffix.lower() not in _PARTIAL), key=lambda path: _status(path)[1:])


def _status(path: Path) -> list[int]:
    with suppress(FileNotFoundError):
        return [(status := path.stat()).st_size, status.st_mtime_ns]
    return [0, 0]


def _age(path: Path) -> float:
    """A file from a machine whose clock is far ahead must not wait for ours to catch up."""
    return age if (age := time.time() - path.stat().st_mtime) > -1 else -age


def _ends_midline(path: Path) -> bool:
    try:
        if path.suffix == ".gz" or files.kind_of(path) != "text":
            return False
    except (DataError, EOFError):
        return True
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def _being_written(path: Path) -> bool:
    """Linux refuses a lease on a file that is open for writing. A logger never closes, so a minute is enough."""
    if sys.platform != "linux" or _age(path) > 60:
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal for a broken lease would end us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
