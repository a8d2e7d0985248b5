"""The command `rulemill`. Results go to stdout, and progress and faults to stderr."""

import atexit
import gc
import logging
import sys

from rulemill import machine
from rulemill.cli import streams
from rulemill.cli.commands import app
from rulemill.cli.output import complain
from rulemill.errors import RulemillError


def main() -> None:
    # The libraries make a million lasting objects. Sweeping them, on import and at exit, takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout = streams.prepared(sys.stdout, essential=True)
    sys.stderr = streams.prepared(sys.stderr, essential=False)
    sys.unraisablehook = _report_unraisable
    log = logging.getLogger("rulemill")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with machine.faults():
            try:
                app()
            finally:
                sys.stdout.flush()
    except RulemillError as error:
        complain(error)
        sys.exit(2)


def _report_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
    """A file that was left open when the disk filled fails once more as it is discarded, which is no news."""
    if unraisable.exc_value is None or not machine.is_fault(unraisable.exc_value):
        sys.__unraisablehook__(unraisable)
