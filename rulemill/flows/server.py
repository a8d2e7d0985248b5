"""Finding a Prefect server: the user's own, else the one that rulemill serves, else a temporary one."""

import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx
from prefect.client.orchestration import get_client
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, get_current_settings, temporary_settings

from rulemill.errors import RulemillError

SERVED = "rulemill-server.url"  # in Prefect's home folder: the API address of a long-lived local server
log = logging.getLogger("rulemill")


@contextmanager
def connected(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Point Prefect at a server. `meanwhile` runs while a temporary one starts."""
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise RulemillError(
                    f"Prefect is set to use {httpx.URL(url).copy_with(userinfo=b'')}, which does not answer "
                    f"({type(error).__name__}). Start that server, unset PREFECT_API_URL, or add --no-track."
                )
        yield
    elif url := _served():
        with temporary_settings({PREFECT_API_URL: url}):
            yield
    else:
        password = f"rulemill:{secrets.token_hex(16)}"  # keeps out web pages and the machine's other users
        with _temporary(password, meanwhile) as url:  # noqa: SIM117
            with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}):
                yield


def _served() -> str | None:
    with suppress(OSError, httpx.HTTPError, httpx.InvalidURL):
        url = (Path(get_current_settings().home) / SERVED).read_text().strip()
        if httpx.get(f"{url}/health", timeout=2, trust_env=False).text == "true":
            return url
    return None


@contextmanager
def _temporary(password: str, meanwhile: Callable[[], object]) -> Iterator[str]:
    log.info("Starting a temporary Prefect server (--no-track skips this)")
    settings = get_current_settings().to_environment_variables(exclude_unset=True) | {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_UI_ENABLED": "false",
    }
    command, pipe = [sys.executable, "-P", "-m", "rulemill.flows.temporary"], subprocess.PIPE
    with TemporaryFile() as errors:
        server = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=errors, env=os.environ | settings, start_new_session=True
        )
        assert server.stdin and server.stdout
        try:
            meanwhile()
            if not (port := server.stdout.readline().decode().strip()).isdecimal():
                errors.seek(0)
                cause = "\n".join(errors.read().decode(errors="replace").strip().splitlines()[-5:])
                raise RulemillError(f"The Prefect server did not start; --no-track runs without it.\n{cause}")
            yield f"http://127.0.0.1:{port}/api"
        finally:
            server.stdin.close()
            server.stdout.close()
            threading.Thread(target=server.wait, daemon=True).start()  # nothing waits for it to wind down
