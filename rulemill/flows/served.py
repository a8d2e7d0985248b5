"""How the owner's commands find the server of `rulemill serve`, and know that it is that server.

Any user can listen on a port once its server has gone: after kill -9 has left the address behind, or in the middle of
a run. So commands connect with TLS and trust the server's own certificate alone. Nothing else gets their password.
"""

import json
import ssl
from dataclasses import asdict, dataclass, field
from typing import Any

import httpx

from rulemill.flows.credentials import CERTIFICATE_FILE, in_home, write_private

ADDRESS_FILE = "rulemill-server.json"
SIGN_IN_FILE = "rulemill-open.html"
PATIENCE = 5  # seconds


@dataclass(frozen=True)
class Served:
    ui_url: str  # plain HTTP, for browsers and Prefect's own command
    api_url: str  # TLS
    password: str = field(repr=False)
    password_place: str  # where a person finds it

    def publish(self) -> None:
        write_private(in_home(ADDRESS_FILE), json.dumps(asdict(self)))

    def is_at(self, api_url: str) -> bool:
        """Whether an address, such as that of PREFECT_API_URL, names this server."""
        return api_url.rstrip("/").replace("//localhost:", "//127.0.0.1:") in (self.api_url, f"{self.ui_url}/api")

    def client_settings(self) -> dict[Any, Any]:
        """Prefect passes them on to the runs that `serve` starts, and to Dask tasks."""
        return {
            "api.url": self.api_url,
            "api.auth_string": self.password,
            "api.ssl_cert_file": str(in_home(CERTIFICATE_FILE)),
            "api.tls_insecure_skip_verify": False,
            "ui_url": self.ui_url,
        }


def find() -> Served | None:
    """The published server, if it answers and holds the certificate's key."""
    try:
        served = Served(**json.loads(in_home(ADDRESS_FILE).read_text("utf-8")))
        trusted = ssl.create_default_context(cafile=in_home(CERTIFICATE_FILE))
        httpx.get(f"{served.api_url}/health", verify=trusted, timeout=PATIENCE, trust_env=False).raise_for_status()
    except OSError, ValueError, httpx.HTTPError:
        return None
    return served


def withdraw() -> None:
    for name in (ADDRESS_FILE, SIGN_IN_FILE, CERTIFICATE_FILE):
        in_home(name).unlink(missing_ok=True)
