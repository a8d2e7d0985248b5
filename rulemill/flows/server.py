"""Finding a Prefect server: the user's own, else the one that rulemill serves, else a temporary one."""

import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx
from filelock import FileLock, Timeout
from prefect.client.orchestration import get_client
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, get_current_settings, temporary_settings

from rulemill.errors import RulemillError

SERVED = "rulemill-server.url"  # in Prefect's home folder: the API address of a long-lived local server
log = logging.getLogger("rulemill")


@contextmanager
def connected(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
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
        log.info("Starting a temporary Prefect server (--no-track skips this)")
        password = f"rulemill:{secrets.token_hex(16)}"  # keeps out the machine's other users
        settings = {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_SERVER_UI_ENABLED": "false"}
        with (
            _local(None, settings, meanwhile) as url,
            temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}),
        ):
            yield


@contextmanager
def lasting(port: int | None) -> Iterator[None]:
    """Point Prefect at a server with a scheduler: the user's, another `serve`'s, or given a port, a new one."""
    home = Path(get_current_settings().home)
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if port is not None and not get_current_settings().api.url:
            with suppress(Timeout):
                stack.enter_context(FileLock(home / "rulemill-serve.lock", blocking=False))
                log.info("Starting a Prefect server")
                settings = {
                    "PREFECT_SERVER_UI_API_URL": "/api",
                    "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "rulemill-ui"),
                }
                (home / SERVED).write_text(stack.enter_context(_local(port, settings)))
                stack.callback((home / SERVED).unlink, missing_ok=True)
        if not (get_current_settings().api.url or _served()):
            raise RulemillError(
                "No lasting Prefect server answers. Set PREFECT_API_URL, or wait for `serve` to start one."
            )
        with connected():
            yield


def ui_address() -> str:
    """Without any password."""
    settings = get_current_settings()
    address = str(settings.api.url).removesuffix("/api") if _served() == settings.api.url else settings.ui_url
    return str(httpx.URL(address or "").copy_with(userinfo=b""))


def _served() -> str | None:
    with suppress(OSError, httpx.HTTPError, httpx.InvalidURL):
        url = (Path(get_current_settings().home) / SERVED).read_text().strip()
        if httpx.get(f"{url}/health", timeout=2, trust_env=False).text == "true":
            return url
    return None


@contextmanager
def _local(port: int | None, settings: dict[str, str], meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
    settings |= {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1"}
    settings = get_current_settings().to_environment_variables(exclude_unset=True) | settings
    command, pipe = [sys.executable, "-P", "-m", "rulemill.flows.local_server"], subprocess.PIPE
    command += [] if port is None else [str(port)]
    with TemporaryFile() as errors:
        server = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=errors, env=os.environ | settings, start_new_session=True
        )
        assert server.stdin and server.stdout
        try:
            meanwhile()
            if not (bound := server.stdout.readline().decode().strip()).isdecimal():
                errors.seek(0)
                cause = "\n".join(errors.read().decode(errors="replace").strip().splitlines()[-5:])
                remedy = (
                    "--no-track runs without it" if port is None else "if its port is taken, choose another with --port"
                )
                raise RulemillError(f"The Prefect server did not start; {remedy}.\n{cause}")
            yield f"http://127.0.0.1:{bound}/api"
        finally:
            server.stdin.close()
            server.stdout.close()
            threading.Thread(target=server.wait, daemon=port is None).start()  # nothing waits for a temporary one
