"""A Prefect server on loopback, run as `python -m rulemill.flows.local_server [PORT]`.

With a port it has the UI and the scheduler, and also listens with TLS on a free port. Without, it is a temporary one.
Prefect's own outlives a killed parent, and two that start together race to create the database. This one ends when its
standard input closes, and takes turns at starting. It prints its ports once it is ready.
"""

import asyncio
import os
import sys
import threading
from typing import Any

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from starlette.datastructures import URL, Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rulemill.flows import reports, sign_in
from rulemill.flows.credentials import CERTIFICATE_FILE, LOOPBACK, in_home
from rulemill.flows.patience import patient

POLL = 0.01  # seconds between looks at a listener that is starting
GRACE = 2  # seconds that open requests get at the end


def own_pages_only(app: ASGIApp) -> ASGIApp:
    """A browser lets any web page post to loopback, or rebind its own name to it. CORS only hides the answer."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _from_own_page(Headers(scope=scope)):
            await app(scope, receive, send)
        else:
            await PlainTextResponse("Only this server's own pages may use it.", 403)(scope, receive, send)

    return guarded


def _from_own_page(headers: Headers) -> bool:
    host = headers.get("host")
    return URL(f"//{host}").hostname in (LOOPBACK, "localhost") and headers.get("origin") in (None, f"http://{host}")


def _listener(app: ASGIApp, port: int, **options: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        own_pages_only(app), LOOPBACK, port, log_level="error", timeout_graceful_shutdown=GRACE, **options
    )
    return uvicorn.Server(config)


def _listeners(port: int | None) -> list[uvicorn.Server]:
    app = create_app(ephemeral=port is None, final=True)
    if port is None:
        return [_listener(app, 0)]
    token = os.environ[sign_in.TOKEN_VARIABLE]
    password = os.environ["PREFECT_SERVER_API_AUTH_STRING"]
    for_browsers = sign_in.with_sign_in(reports.with_reports(patient(app), password), token, password)
    return [
        _listener(for_browsers, port),
        _listener(app, 0, ssl_certfile=in_home(CERTIFICATE_FILE), lifespan="off"),  # the first runs the services
    ]


def _stop_with_parent(listeners: list[uvicorn.Server]) -> None:
    sys.stdin.read()
    for listener in listeners:
        listener.should_exit = True


async def _run(listeners: list[uvicorn.Server]) -> None:
    async with asyncio.TaskGroup() as group:
        with FileLock(in_home("rulemill-start.lock"), mode=0o600):
            for listener in listeners:
                serving = group.create_task(listener.serve())
                while not listener.started:
                    if serving.done():
                        sys.exit(1)  # uvicorn has logged the cause
                    await asyncio.sleep(POLL)
        ports = [listener.servers[0].sockets[0].getsockname()[1] for listener in listeners]
        print(*ports, flush=True)
        threading.Thread(target=_stop_with_parent, args=[listeners], daemon=True).start()


if __name__ == "__main__":
    asyncio.run(_run(_listeners(int(sys.argv[1]) if len(sys.argv) > 1 else None)))
