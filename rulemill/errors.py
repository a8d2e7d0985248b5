"""The faults that are the user's to fix. Anything else that is raised is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches

BLANK_CLASS = 'If a blank is a class, such as no defect, give the column `map: {"": none}`.'


class RulemillError(Exception):
    """Base of every fault in the config, the data or the machine."""


class ConfigError(RulemillError, ValueError):
    """A setting is wrong. With a `key`, its path in the YAML, the message continues from the key's name."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class DataError(RulemillError):
    """The source cannot be used as it is."""


class NoRecordsError(DataError):
    """It can be read, but holds no records."""


class LimitError(RulemillError):
    """The job is past a stated limit."""


class MachineError(RulemillError):
    """The machine lacks something: disk space, memory, or the right to write. The data is not at fault."""


class TransientError(RulemillError):
    """A fault that may pass by itself, such as a locked file or a lost connection. Only these are retried."""


class MissingSourceError(TransientError):
    """No file is at the source's path."""


class StepTimeoutError(RulemillError):
    """A step ran out of time and was stopped."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]}?"
    return f"Choose from: {listing(folded.values(), 20)}."


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, with a count of the rest."""
    words = [str(value) for value in values]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
