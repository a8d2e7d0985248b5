"""Where alerts are sent."""

from typing import Annotated

from pydantic import AfterValidator

from rulemill.config.values import Name
from rulemill.errors import ConfigError

APPRISE_SCHEMES = ("wecombot", "dingtalk", "feishu", "lark", "workflow", "workflows", "slack", "mailto", "mailtos")


def checked_address(address: str) -> str:
    """The error does not repeat the address, which is often a secret."""
    scheme, _, rest = address.partition("://")
    if not rest or scheme.lower() not in ("http", "https", *APPRISE_SCHEMES):
        raise ConfigError(f"must start with http://, https:// or one of {'://, '.join(APPRISE_SCHEMES)}://.")
    return address


def _webhook(given: str) -> str:
    """What a variable holds is checked when it is used."""
    return given if not given or given.startswith("${") else checked_address(given)


def _block(given: str) -> str:
    if given.count("/") != 1:
        raise ValueError("must be a type and a name, as slack-webhook/plant")
    return given


Webhook = Annotated[str, AfterValidator(_webhook)]
Block = Annotated[Name, AfterValidator(_block)]
