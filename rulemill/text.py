"""What counts as the same text, and how text is decoded and put into SQL."""

import re
import unicodedata

lazy import chardet

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PUNCTUATION = str.maketrans("、。“”‘’【】〔〕—–−‐", ",.\"\"''[][]----")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_NEEDLESS = re.compile(r"(?<=[\u2e80-\u9fff]) | (?=[\u2e80-\u9fff])| (?=[,;:()])|(?<=[,;:()]) |(?<=\w)\.$")
_SYMBOL = re.compile(r"^[A-Z][a-z](?=[-+\d]*$)|(?<![A-Za-z])m[A-Z][a-z]?(?![A-Za-z])")  # Co, or milli
_SHORT_WORDS = frozenset(("ok", "ng", "no", "on", "go", "up", "hi", "lo", "am", "pm"))


def trim(text: str) -> str:
    """Without invisible characters, and with single spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def tidy(text: str) -> str:
    """Trimmed, with full-width letters, digits and punctuation as their plain forms."""
    return trim(text).translate(_HALF_WIDTH)


def fold(text: str) -> str:
    """A key that is equal for two spellings of one name, whatever their case, width and punctuation style."""
    return _NEEDLESS.sub("", unicodedata.normalize("NFKC", trim(text)).translate(_PUNCTUATION).casefold())


def fold_value(text: str) -> str:
    """As `fold`, for a cell's value. A symbol keeps its case: Co is not CO, and mW is not MW."""
    key = fold(text)
    if text.islower() or text.isupper() or key in _SHORT_WORDS:
        return key
    symbols = _SYMBOL.findall(tidy(text))
    return " ".join([key, *symbols])


def encoding_of(content: bytes) -> str | None:
    """The encoding of a file's bytes, or None if they are not text."""
    return chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content) or 1)["encoding"]


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value as an SQL string, for the statements that take no parameters."""
    return "'" + str(value).replace("'", "''") + "'"


def percent(share: float) -> str:
    """Whole percents, with a decimal near the ends, where rounding would say never or always."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def percents(*shares: float) -> list[str]:
    """To be compared, so all with a decimal if one has."""
    fine = any("." in percent(share) for share in shares)
    return [f"{share:.1%}" if fine and 0.001 <= share <= 0.999 else percent(share) for share in shares]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    unit, size = next(
        (pair for pair in (("day", 86400), ("hour", 3600), ("minute", 60)) if seconds >= 2 * pair[1]), ("second", 1)
    )
    return plural(round(seconds / size), unit)
