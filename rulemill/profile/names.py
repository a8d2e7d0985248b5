"""What a column's name suggests. A run never looks at names: these only prompt proposals, for the user to check."""

import re

_DATE = {"date", "datum", "datetime", "timestamp"}
_EVENT = re.compile(r"[a-z]+[a-df-z]ed|made|built|taken|sent|due")  # as in made_at, but not speed or led
_CODE = {"id", "code", "no", "nr", "serial", "uuid", "zip", "zipcode", "postcode", "clause"}
_SITE = {"site", "plant", "machine", "station", "shop", "store", "sensor", "device", "mine", "company"}
_BATCH = {"order", "visit", "batch", "lot", "job"}
_EQUIPMENT = {"line", "press", "unit", "tank", "tool", "cavity", "mould", "mold", "operator"}


def says_date(name: str) -> bool:
    words = _words(name)
    if len(words) > 1 and words[-1] in ("at", "on"):
        return bool(_EVENT.fullmatch(words[-2]))
    return "日期" in name or not _DATE.isdisjoint(words) or (words[-1:] == ["day"] and "per" not in words)


def says_code(name: str) -> bool:
    """By its last word: `line` is a code, and `line_speed` and `defects_per_lot` are not."""
    words = _words(name)
    if not words:
        return name == "#" or name.endswith(("号", "代码", "编码"))
    if len(words) == 1 and words[0] in ("index", "row"):
        return True
    return "per" not in words and words[-1] in _CODE | _SITE | _BATCH | _EQUIPMENT


def says_site(name: str) -> bool:
    return bool(re.search("企业|单位|设备|站点|编号", name)) or not (_SITE | _BATCH | {"id"}).isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    """Of snake_case, camelCase or plain words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
