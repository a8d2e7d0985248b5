"""A Prefect server on loopback, run as `python -m rulemill.flows.local_server [PORT]`.

With a port it has the UI and the scheduler; without, it is a temporary one. Prefect's own outlives a killed parent,
and two that start together race to create the database. This one ends when its standard input closes, and takes
turns at starting. It prints its port once it is ready.
"""

import socket
import sys
import threading
from pathlib import Path
from typing import Any

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings
from starlette.datastructures import URL, Headers
from starlette.responses import PlainTextResponse


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        with FileLock(Path(get_current_settings().home) / "rulemill-start.lock"):
            await super().startup(sockets)
        if self.started:
            print(self.servers[0].sockets[0].getsockname()[1], flush=True)


def own_pages_only(app: Any) -> Any:
    """A browser lets any web page post to loopback, or rebind its own name to it. CORS only hides the answer."""

    async def guarded(scope: dict, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            host, origin = (Headers(scope=scope).get(name) for name in ("host", "origin"))
            if URL(f"//{host}").hostname not in ("127.0.0.1", "localhost") or origin not in (None, f"http://{host}"):
                return await PlainTextResponse("Only this server's own pages may use it.", 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def main(port: int | None) -> None:
    app = own_pages_only(create_app(ephemeral=port is None, final=True))
    server = Server(uvicorn.Config(app, "127.0.0.1", port or 0, log_level="error", timeout_graceful_shutdown=2))

    def follow_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else None)
