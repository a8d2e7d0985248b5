"""Trying a request again when Prefect's database is busy.

Prefect answers 503 at once if a transaction that has read finds SQLite's write lock taken. The transaction is rolled
back, so Prefect's Python client sends the request again. Its UI does not, and the Run button would fail.
"""

import asyncio
import time
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

PATIENCE = 60  # seconds, as long as Prefect waits for the lock where it does wait
PAUSE = 0.1  # seconds


def patient(app: ASGIApp) -> ASGIApp:
    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            received: list[Message] = []
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline:
                if await _answered(app, scope, _replaying(received, receive), send):
                    return
                await asyncio.sleep(PAUSE)
            receive = _replaying(received, receive)
        await app(scope, receive, send)

    return retrying


async def _answered(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> bool:
    """One try. An answer of 503 is held back, with the error that Starlette raises after it."""
    busy = False

    async def send_unless_busy(message: Message) -> None:
        nonlocal busy
        busy = busy or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
        if not busy:
            await send(message)

    try:
        await app(dict(scope), receive, send_unless_busy)  # routing changes the scope
    except Exception:
        if not busy:
            raise
    return not busy


def _replaying(received: list[Message], receive: Receive) -> Receive:
    """First what earlier tries have read of the request, then the rest."""
    earlier = received.copy()

    async def replay() -> Message:
        if earlier:
            return earlier.pop(0)
        received.append(await receive())
        return received[-1]

    return replay
