"""The temporary Prefect server, run as `python -m rulemill.flows.temporary`.

Prefect's own outlives a killed parent, and two that start together race to create the database. This one
ends when its standard input closes, and takes turns at starting. It prints its port once it is ready.
"""

import socket
import sys
import threading
from pathlib import Path

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        with FileLock(Path(get_current_settings().home) / "rulemill-start.lock"):
            await super().startup(sockets)
        if self.started:
            print(self.servers[0].sockets[0].getsockname()[1], flush=True)


def main() -> None:
    app = create_app(ephemeral=True, final=True)
    server = Server(uvicorn.Config(app, host="127.0.0.1", port=0, log_level="error", timeout_graceful_shutdown=2))

    def follow_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run()


if __name__ == "__main__":
    main()
