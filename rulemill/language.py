"""The text that users read goes through gettext, as whole sentences with named placeholders, such as `%(count)s`."""

from contextvars import ContextVar
from gettext import NullTranslations

_ENGLISH = NullTranslations()
catalogue = ContextVar("catalogue", default=_ENGLISH)


def gettext(message: str) -> str:
    """The translation, with its placeholders unfilled."""
    return catalogue.get().gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return catalogue.get().ngettext(singular, plural, count)


def _(message: str, /, **values: object) -> str:
    """The translation, filled in. As in the templates, a percent sign is written `%%`."""
    return gettext(message) % values


def N_(message: str) -> str:
    """Marks a constant for the catalogues. It is translated where it is used."""
    return message
