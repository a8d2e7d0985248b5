"""Finding a Prefect server: the user's own, else the one that rulemill serves, else a temporary one."""

import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from tempfile import TemporaryFile

import httpx
from filelock import FileLock, Timeout
from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings, temporary_settings

from rulemill.errors import RulemillError
from rulemill.flows import credentials, served, sign_in
from rulemill.flows.credentials import LOOPBACK, in_home, write_private

OWNER_ONLY = 0o077  # the server's umask: its database holds findings
TEMPORARY = ContextVar("temporary", default=False)  # whether the server in use ends with this command
log = logging.getLogger("rulemill")


@contextmanager
def connected(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Point Prefect at a server. `meanwhile` runs while a temporary one starts."""
    if server := _served_in_use():
        with temporary_settings(server.client_settings()):
            yield
    elif url := get_current_settings().api.url:
        _check_configured(url)
        yield
    else:
        with _temporary(meanwhile), TEMPORARY.set(True):
            yield


@contextmanager
def lasting(port: int | None) -> Iterator[None]:
    """Point Prefect at a server with a scheduler: the user's, another `serve`'s, or given a port, a new one."""
    configured = get_current_settings().api.url
    with ExitStack() as stack:
        if port is not None and not configured:
            get_current_settings().home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(Timeout):  # another `serve` has the server
                stack.enter_context(FileLock(in_home("rulemill-serve.lock"), blocking=False, mode=0o600))
                stack.enter_context(_published(port))
        if not (configured or served.find()):
            raise RulemillError(
                "No lasting Prefect server answers. Set PREFECT_API_URL, or wait for `serve` to start one."
            )
        with connected():
            yield


def directions() -> list[str]:
    """Lines that tell how to reach the UI. They hold no secret, since a service manager logs them."""
    lines = [f"Prefect UI: {_without_password(get_current_settings().ui_url or '')}"]
    if server := _served_in_use():
        lines.append(f"To sign in, open {in_home(served.SIGN_IN_FILE).as_uri()}")
        lines.append(f"Over SSH, or if the browser cannot open that, enter the password in {server.password_place}")
    return lines


def is_own() -> bool:
    """Whether the server in use is one of rulemill's, whose runs the UI of `serve` shows."""
    return TEMPORARY.get() or _served_in_use() is not None


def _served_in_use() -> served.Served | None:
    """The server of `serve`, unless Prefect is set to use another."""
    configured = get_current_settings().api.url
    server = served.find()
    if server and configured and not server.is_at(configured):
        return None
    return server


def _check_configured(url: str) -> None:
    problem = f"Prefect is set to use {_without_password(url)}, which"
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise RulemillError(
                f"{problem} does not answer ({type(error).__name__}). "
                "Start that server, unset PREFECT_API_URL, or add --no-track."
            )
        try:
            client.read_flows(limit=1)  # the health check needs no password
        except httpx.HTTPStatusError as refusal:
            raise RulemillError(
                f"{problem} refuses this user (HTTP {refusal.response.status_code}). "
                "Set PREFECT_API_AUTH_STRING to its user:password, or PREFECT_API_KEY for Prefect Cloud."
            ) from None


def _without_password(url: str) -> str:
    return str(httpx.URL(url).copy_with(userinfo=b""))


@contextmanager
def _temporary(meanwhile: Callable[[], object]) -> Iterator[None]:
    log.info("Starting a temporary Prefect server (--no-track skips this)")
    password = credentials.new_password()
    variables = {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_SERVER_UI_ENABLED": "false"}
    with (
        _local(None, variables, meanwhile) as (port,),
        temporary_settings({"api.url": f"http://{LOOPBACK}:{port}/api", "api.auth_string": password}),
    ):
        yield


@contextmanager
def _published(port: int) -> Iterator[None]:
    """Run a server with the UI, and leave in Prefect's home what its owner needs to get in."""
    log.info("Starting a Prefect server")
    if password := credentials.configured_password():
        password_place = "your Prefect settings"
    else:
        password = credentials.stored_password()
        password_place = str(in_home(credentials.PASSWORD_FILE))
    token = secrets.token_urlsafe()
    variables = {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(in_home("rulemill-ui")),
        sign_in.TOKEN_VARIABLE: token,
    }
    write_private(in_home(credentials.CERTIFICATE_FILE), credentials.new_certificate())
    try:
        with _local(port, variables) as (ui_port, tls_port):
            server = served.Served(
                ui_url=f"http://{LOOPBACK}:{ui_port}",
                api_url=f"https://{LOOPBACK}:{tls_port}/api",
                password=password,
                password_place=password_place,
            )
            write_private(in_home(served.SIGN_IN_FILE), sign_in.redirect_page(server.ui_url, token))
            server.publish()
            yield
    finally:
        served.withdraw()


@contextmanager
def _local(
    port: int | None, variables: dict[str, str], meanwhile: Callable[[], object] = lambda: None
) -> Iterator[list[int]]:
    """Run `local_server` with these environment variables, and yield its ports."""
    command = [sys.executable, "-P", "-m", "rulemill.flows.local_server"]
    if port is None:
        remedy = "--no-track runs without it"
    else:
        remedy = "if its port is taken, choose another with --port"
        command.append(str(port))
    environment = os.environ | get_current_settings().to_environment_variables(exclude_unset=True) | variables
    environment["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://{LOOPBACK}"
    with TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            start_new_session=True,
            umask=OWNER_ONLY,
        )
        assert process.stdin and process.stdout
        try:
            meanwhile()
            ports = process.stdout.readline().split()
            if not ports or not ports[0].isdigit():
                errors.seek(0)
                cause = "\n".join(errors.read().decode(errors="replace").strip().splitlines()[-5:])
                raise RulemillError(f"The Prefect server did not start; {remedy}.\n{cause}")
            yield [int(number) for number in ports]
        finally:
            process.stdin.close()
            process.stdout.close()
            threading.Thread(target=process.wait, daemon=port is None).start()  # nothing waits for a temporary one
