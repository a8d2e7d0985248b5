"""The secrets of a local Prefect server, kept in Prefect's home folder for their owner alone."""

import secrets
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from prefect.settings import get_current_settings

LOOPBACK = "127.0.0.1"

PASSWORD_FILE = "rulemill-password"
CERTIFICATE_FILE = "rulemill-server.pem"

# A certificate serves one start of the server, so its dates need only survive any change of the clock.
VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(9999, 12, 31, tzinfo=UTC)


def in_home(name: str) -> Path:
    return get_current_settings().home.absolute() / name


def write_private(path: Path, text: str) -> None:
    """The file has mode 0600 from its creation, and appears whole."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


def new_password() -> str:
    """In Prefect's form, user:password."""
    return f"rulemill:{secrets.token_hex(16)}"


def configured_password() -> str | None:
    """The one in Prefect's settings, for its servers or else for its clients."""
    settings = get_current_settings()
    secret = settings.server.api.auth_string or settings.api.auth_string
    return secret.get_secret_value() if secret else None


def stored_password() -> str:
    """It is generated once, so that a browser stays signed in across restarts."""
    path = in_home(PASSWORD_FILE)
    password = path.read_text("utf-8").strip() if path.exists() else ""
    if not password:
        password = new_password()
        write_private(path, f"{password}\n")
    return password


def new_certificate() -> str:
    """A private key and a self-signed certificate for loopback, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "rulemill serve")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))]), critical=False)
        .sign(key, SHA256())
    )
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return key_pem.decode() + certificate.public_bytes(Encoding.PEM).decode()
