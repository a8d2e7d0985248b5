"""The stage of a check that sends its alerts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from rulemill.config.monitoring import Monitoring
from rulemill.errors import MachineError, RulemillError, TransientError
from rulemill.flows.runner import log
from rulemill.monitoring import delivery
from rulemill.monitoring.journal import Journal


def send_pending(journal: Journal, settings: Monitoring, do: Callable[..., Any], tracked: bool) -> None:
    """To all channels at once, so that none waits for another. `do` runs one piece of work under its policy."""

    def send_to(channel: str) -> None:
        try:
            if channel == "block" and not tracked:
                raise TransientError("Alerts reach monitoring.block only through Prefect.")
            send = partial(delivery.deliver, journal.ledger, channel, settings)
            do("deliver", f"send to the {channel}", send, after="check")
        except MachineError:
            raise
        except RulemillError as error:
            log.warning("%s They are kept for the next check.", error)

    waiting = {row["channel"] for row in delivery.pending(journal.ledger)}
    with ThreadPoolExecutor() as pool:
        sendings = [pool.submit(copy_context().run, send_to, name) for name in journal.channels if name in waiting]
    for sending in sendings:
        sending.result()
