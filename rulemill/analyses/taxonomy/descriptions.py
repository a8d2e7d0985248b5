"""What the items' codes mean, from a lookup file."""

from typing import Any

from rulemill.config.maps import Lookup
from rulemill.errors import ConfigError, listing, suggest
from rulemill.sources import side_file
from rulemill.sources.side_file import Sheet
from rulemill.text import fold_value

_KEY = ("taxonomy", "descriptions")


def describe(items: list[dict[str, Any]], lookup: Lookup) -> list[dict[str, str]]:
    """The table `descriptions`. The code `rust` also stands for `defect=rust`. A repeated code keeps its last text."""
    sheet = side_file.read(lookup, ".".join(_KEY))
    codes = _column(sheet, lookup.code or sheet.columns[0], "code")
    texts = _column(sheet, lookup.description or sheet.columns[-1], "description")
    if codes == texts:
        raise ConfigError(f"needs a column of codes and one of descriptions, but both would be {codes}.", _KEY)
    meanings = {fold_value(row[codes]): row[texts] for row in sheet.rows if row[codes] and row[texts]}
    described = []
    for item in items:
        by_value = meanings.get(fold_value(item.get("value") or ""))
        if description := meanings.get(fold_value(item["item"]), by_value):
            described.append({"item": item["item"], "description": description})
    if not described:
        raise ConfigError(
            f"describes none of the items. Its column {codes} has {listing(row[codes] for row in sheet.rows)}; "
            f"the items are {listing(item['item'] for item in items)}.",
            _KEY,
        )
    return described


def _column(sheet: Sheet, name: str, key: str) -> str:
    if column := sheet.column(name):
        return column
    raise ConfigError(f"is {name}, which is not a column of {sheet.name}. {suggest(name, sheet.columns)}", (*_KEY, key))
