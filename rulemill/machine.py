"""Knowing a fault of the machine, such as a full disk, whichever library reports it."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from rulemill.errors import MachineError, RulemillError

# What to do about each of the system's error numbers.
REMEDIES = {
    errno.ENOSPC: "Free some space on that disk",
    errno.EDQUOT: "Free some space on that disk",
    errno.EFBIG: "Raise the limit on a file's size (`ulimit -f`)",
    errno.EROFS: "Make that disk writable",
    errno.EACCES: "Give this user access to it",
    errno.EPERM: "Give this user access to it",
}
REFUSALS = (errno.EACCES, errno.EPERM)
TEMPORARY_PREFIX = "rulemill-temporary-"
MOVE = "use another folder"
MOVE_TEMPORARY = "set TMPDIR to another folder"

# These libraries' errors have no number, so their words must do. They go by name, since importing them takes memory.
DUCKDB_ERRORS = ("IOException", "TransactionException", "FatalException", "OutOfMemoryException")
SPILL_LIMIT = "max_temp_directory_size"  # DuckDB has spilled all that the temporary folder holds
WORDS = {os.strerror(number): number for number in (*REMEDIES, errno.ENOMEM)} | {
    SPILL_LIMIT: errno.ENOSPC,
    "Out of Memory Error": errno.ENOMEM,
    "failed to allocate": errno.ENOMEM,
    "could not allocate": errno.ENOMEM,
}
NO_MEMORY = {  # by the error's type
    "RuntimeError": "can't start new thread",
    "ArrowException": "Failed to launch worker thread",
    "ImportError": "failed to map segment from shared object",
    "OSError": "failed to map segment from shared object",  # from ctypes
}


@contextmanager
def faults(place: Path | None = None, otherwise: str = MOVE) -> Iterator[None]:
    """Turn a fault of the machine into a MachineError. It also serves as a decorator.

    `place` is the folder that is being written in, and `otherwise` says how to do without it.
    """
    callers_error = sys.exception()
    try:
        yield
    except MachineError:
        raise
    except Exception as error:
        for cause in _causes(error, callers_error):
            number = _number(cause)
            if number in REFUSALS and isinstance(error, RulemillError):
                break  # a source or a config that cannot be read has a message of its own
            if number:
                raise MachineError(_message(number, _path(cause), place, otherwise)) from error
        raise


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """One that no other user can open."""
    with faults(Path(gettempdir()), MOVE_TEMPORARY), TemporaryDirectory(prefix=TEMPORARY_PREFIX) as folder:
        yield Path(folder)


def is_fault(error: BaseException) -> bool:
    return _number(error) is not None


def _message(number: int, path: Path | None, place: Path | None, otherwise: str) -> str:
    """The error's own `path` is shown only if it lies outside the `place`, whose name means more to the user."""
    if number == errno.ENOMEM:
        return (
            "There is not enough memory, or no more threads can be started. Close other programs, raise the limits of "
            "the container or of `ulimit`, or use fewer rows or columns."
        )
    if path and TEMPORARY_PREFIX in str(path):
        place = Path(gettempdir())
        otherwise = MOVE_TEMPORARY
    elif path and not (place and path.resolve().is_relative_to(place.resolve())):
        place = path
        otherwise = MOVE
    verb = "use" if number in REFUSALS else "write to"
    where = place.absolute() if place else "a file"
    return f"Cannot {verb} {where}: {os.strerror(number)}. {REMEDIES[number]}, or {otherwise}."


def _causes(error: BaseException | None, end: BaseException | None) -> list[BaseException]:
    """An error and those behind it, since the code in between may have taken a fault for one of the data."""
    causes = []
    while error is not None and error is not end and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def _number(error: BaseException) -> int | None:
    if isinstance(error, MemoryError):
        return errno.ENOMEM
    if isinstance(error, OSError) and error.errno in (*REMEDIES, errno.ENOMEM):
        return error.errno
    kind = type(error).__name__
    if kind in DUCKDB_ERRORS:
        return next((number for words, number in WORDS.items() if words in str(error)), None)
    if kind in NO_MEMORY and NO_MEMORY[kind] in str(error):
        return errno.ENOMEM
    return None


def _path(error: BaseException) -> Path | None:
    if SPILL_LIMIT in str(error):
        return Path(gettempdir(), TEMPORARY_PREFIX)
    if isinstance(error, OSError):
        return Path(os.fsdecode(error.filename)) if isinstance(error.filename, str | bytes | Path) else None
    quoted = re.search(r'(?:file|directory) \\?"(.+?)\\?"', str(error))
    return Path(quoted[1]) if quoted else None
