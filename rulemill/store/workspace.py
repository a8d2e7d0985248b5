"""One dataset's folder: its runs, which of them is the latest, and the room for unfinished work.

    format.json   the version of this layout
    latest        the id of the run in use
    runs/ID/      results.duckdb, report.html, config.yaml, run.json
    steps/        the cache
    running/      a lock and a scratch folder for each run under way
    monitoring.sqlite, monitoring.html   the ledger, and the report on it
    trials/ID/    those two as each of the latest trial checks left them
    shared        made by the user, to have the folder's permissions left alone

No file holds the folder's own path, so it can be moved or copied.

Only its owner can open the folder. Copying the source's permissions would not do: a database has none, a file's also
depend on the folders above it, and they can be narrowed long after its rows were stored here.
"""

import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from rulemill import machine
from rulemill.errors import ConfigError, DataError, MachineError, suggest
from rulemill.store import outputs
from rulemill.store.ledger import Ledger

FORMAT = 1
DATABASE, REPORT, CONFIG, RECORD = "results.duckdb", "report.html", "config.yaml", "run.json"
MONITORING_REPORT = "monitoring.html"
TRIALS, TRIALS_KEPT = "trials", 3
SHARED = "shared"
GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO
MOVE = "set `workspace` in the config to another folder"


@dataclass(frozen=True)
class Run:
    """What run.json holds."""

    id: str
    seconds: float
    trial: bool
    outputs: list[str]  # the folders under steps/ that it was made from
    cached: list[str]
    flow_run: str | None = None
    format: int = FORMAT


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps, self.runs, self.running = (folder / name for name in ("steps", "runs", "running"))
        with machine.faults(folder, MOVE):
            if (marker := folder / "format.json").exists() and json.loads(marker.read_bytes())["format"] > FORMAT:
                raise DataError(f"{folder} was written by a later version of rulemill. Upgrade to use it.")
        with suppress(OSError):  # a reader may have no right to, and `create` makes sure before anything is written
            if self._is_exposed():
                folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~GROUP_AND_OTHERS)

    def create(self) -> Path:
        """Make the folder, closed to other users from its first moment, and return it."""
        with machine.faults(self.folder, MOVE):
            self.folder.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
            if self._is_exposed():
                raise MachineError(
                    f"{self.folder} is open to other users, and this user cannot close it: it is another's, or its "
                    f"disk is read-only or keeps no permissions. Either {MOVE}, or if it is meant to be open, create "
                    f"the file {self.folder / SHARED}."
                )
            for folder in (self.steps, self.runs, self.running):
                folder.mkdir(exist_ok=True)
        return self.folder

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.folder)

    def trial_ledger(self, check: str) -> Ledger:
        """A copy of the ledger, for the check with this id to change as it likes. The oldest copies make way."""
        folder = self.folder / TRIALS / check
        with self._turn():
            folder.mkdir(parents=True)
            self._delete([path for path in sorted(folder.parent.iterdir())[:-TRIALS_KEPT] if path != folder])
        return self.ledger.copy_to(folder)

    def latest(self) -> str | None:
        pointer = self.folder / "latest"
        return pointer.read_text().strip() if pointer.exists() else None

    def history(self) -> list[Run]:
        """The finished runs, oldest first."""
        return [Run(**json.loads(path.read_bytes())) for path in sorted(self.runs.glob(f"*/{RECORD}"))]

    def find(self, run: str | None) -> Path:
        """The folder of a run, or of the latest."""
        run = run or self.latest()
        if run is None:
            raise DataError(f"{self.folder.name} has no results yet. `rulemill run` makes them.")
        known = sorted((path.name for path in self.runs.glob("*")), reverse=True)
        if run not in known:
            hint = suggest(run, known) if known else "`rulemill run` makes a new one."
            raise ConfigError(f"{self.folder.name} has no run {run}. {hint}")
        return self.runs / run

    @contextmanager
    def start(self) -> Iterator[Path]:
        """A scratch folder named by a new run id. Its lock shows that the run is alive, and dies with it."""
        now = datetime.now(UTC)
        scratch = self.running / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}"
        self.create()
        alive = FileLock(scratch.with_suffix(".lock"))
        with self._turn():
            self._clear_dead()
            if not (self.folder / "format.json").exists():
                self._replace("format.json", json.dumps({"format": FORMAT}))
            alive.acquire()
            scratch.mkdir()
        try:
            with machine.faults(self.folder, MOVE):
                yield scratch
        finally:
            with self._turn():
                alive.release()
                self._clear_dead()

    def publish(self, folder: Path, run: Run) -> Path:
        """Rename a finished folder into place. It becomes the latest unless it is a trial or started earlier."""
        (folder / RECORD).write_text(json.dumps(asdict(run), indent=1))
        outputs.flush(folder)
        with self._turn():
            folder.rename(self.runs / run.id)
            newest = self.latest()
            overtaken = newest and run.id < newest < f"{datetime.now(UTC):%Y%m%d-%H%M%S}~"
            if not run.trial and not overtaken:
                self._replace("latest", run.id)
        return self.runs / run.id

    def prune(self, keep: int = 0) -> tuple[int, int]:
        """Keep the latest, the baseline, the `keep` newest and those under way. Returns the runs and bytes freed."""
        if not self.runs.exists():
            return 0, 0
        with self._turn():
            busy, history = self._clear_dead(), self.history()
            wanted = {
                self.latest(),
                self.ledger.get("baseline", {}).get("run"),
                *busy,
                *(run.id for run in history[::-1][:keep]),
            }
            runs = [self.runs / run.id for run in history if run.id not in wanted]
            used = {name for run in history if run.id in wanted for name in run.outputs}
            # A run under way may pick up any cached output, so those wait for a quiet moment.
            cached = [] if busy else [path for path in self.steps.glob("*") if path.name not in used]
            cached += [] if busy else self.folder.glob(f"{TRIALS}/*")
            size = sum(file.stat().st_size for folder in runs + cached for file in folder.rglob("*"))
            self._delete(runs + cached)
        return len(runs), size

    def expire(self, lifetime: Callable[[str], float]) -> None:
        """Delete the cached outputs that are too old ever to be used again, given each step's lifetime."""
        with self._turn():
            if not self._clear_dead():
                ages = {path: time.time() - path.stat().st_mtime for path in self.steps.glob("*")}
                self._delete([path for path, age in ages.items() if age > lifetime(path.name.partition("-")[0])])

    def _delete(self, folders: list[Path]) -> None:
        for folder in folders:
            folder.rename(self.running / folder.name)  # never leave half a folder in sight
        self._clear_dead()

    def _is_exposed(self) -> bool:
        """Whether other users can open the folder, without its owner having chosen so."""
        if os.name != "posix" or (self.folder / SHARED).exists():
            return False
        return bool(self.folder.stat().st_mode & GROUP_AND_OTHERS)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The sole right to change the folder's entries."""
        with machine.faults(self.folder, MOVE), FileLock(self.folder / "lock"):
            yield

    def _clear_dead(self) -> list[str]:
        """Delete what ended runs left behind, and return the ids of those still alive."""
        alive = []
        for name in {path.stem for path in self.running.glob("*")}:
            lock = self.running / f"{name}.lock"
            try:
                with FileLock(lock, blocking=False):
                    shutil.rmtree(self.running / name, ignore_errors=True)
                lock.unlink(missing_ok=True)
            except Timeout:
                alive.append(name)
        return alive

    def _replace(self, name: str, text: str) -> None:
        draft = self.running / "draft"
        draft.mkdir(exist_ok=True)
        (draft / name).write_text(text)
        outputs.flush(draft)
        (draft / name).replace(self.folder / name)
