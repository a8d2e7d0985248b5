"""The command `rulemill`. Results go to stdout, and progress and faults to stderr."""

import atexit
import gc
import io
import logging
import sys

from rulemill.cli.commands import app
from rulemill.cli.output import complain
from rulemill.errors import RulemillError


def main() -> None:
    # The libraries make a million lasting objects. Sweeping them, on import and at exit, takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe gets UTF-8 whatever the locale
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    log = logging.getLogger("rulemill")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except RulemillError as error:
        complain(error)
        sys.exit(2)
