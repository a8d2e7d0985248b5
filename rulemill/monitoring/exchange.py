"""Seeing what a receiver answered to Apprise or a Prefect block, and keeping its address out of the libraries' logs.

They say only whether they succeeded. To tell a refusal from an outage, and to read Retry-After, takes the answers
themselves, and they have no hook for those. So this module wraps the methods that answers pass through. Outside
`recorded`, the wrappers and the log filter do nothing.
"""

import logging
import smtplib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import httpx
import requests

LOGGERS_OF_ADDRESSES = ("apprise", "httpx", "urllib3.connection", "urllib3.connectionpool")


@dataclass
class Exchange:
    responses: list[requests.Response | httpx.Response] = field(default_factory=list)
    smtp_replies: list[tuple[int, bytes]] = field(default_factory=list)


_current = ContextVar[Exchange | None]("exchange", default=None)


@contextmanager
def recorded() -> Iterator[Exchange]:
    exchange = Exchange()
    with _current.set(exchange):
        yield exchange


def _record_results(owner: type, name: str, place: Callable[[Exchange], list]) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def recording(*arguments: Any, **keywords: Any) -> Any:
        result = method(*arguments, **keywords)
        if exchange := _current.get():
            place(exchange).append(result)
        return result

    setattr(owner, name, recording)


_record_results(requests.Session, "request", lambda exchange: exchange.responses)
_record_results(httpx.Client, "request", lambda exchange: exchange.responses)
_record_results(smtplib.SMTP, "getreply", lambda exchange: exchange.smtp_replies)
for _name in LOGGERS_OF_ADDRESSES:
    logging.getLogger(_name).addFilter(lambda _record: _current.get() is None)
