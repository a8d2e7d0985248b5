"""Standard output and standard error, which may lead to a full disk or to a pipe that `head` has closed."""

import io
import os
from typing import Any, TextIO

from rulemill.errors import MachineError


def prepared(stream: TextIO | None, essential: bool) -> TextIO:
    """A file or a pipe gets UTF-8 whatever the locale. Only the failure of an `essential` stream ends the command."""
    if stream is None:  # it was closed before the command began
        stream = io.TextIOWrapper(io.FileIO(os.devnull, "w"))
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    file = io.BufferedWriter(_Redirected(os.dup(stream.fileno()), essential))
    return io.TextIOWrapper(file, "utf-8", errors="backslashreplace", line_buffering=stream.line_buffering)


class _Redirected(io.FileIO):
    """It fails with a MachineError, since Typer and Rich would turn an OSError into exit status 1.

    After a failure it drops what it is given, or Python would complain once more when it flushes at exit.
    """

    def __init__(self, descriptor: int, essential: bool) -> None:
        super().__init__(descriptor, "w")
        self._essential = essential
        self._failed = False

    def write(self, data: Any) -> int:
        if self._failed:
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self._failed = True
            if not self._essential:
                return len(data)
            if isinstance(error, BrokenPipeError):
                raise MachineError("The output is cut short, because the program that was reading it ended.") from None
            raise MachineError(f"Cannot write the output: {error.strerror}. Send it somewhere else.") from None
