"""Items in words."""

import math

import pandas as pd

from rulemill.data.binning import number


def phrase(item: pd.Series) -> str:
    """A row of the table `items`, as in `voltage is below 1`."""
    name = item.get("name")  # from a taxonomy
    named = isinstance(name, str)
    if item["kind"] in ("category", "state"):
        return f"{item['column']} is {name if named else item['value']}"
    if item["kind"] == "range" and not named:
        return f"{item['column']} is {_range(item)}"
    return f"{name if named else item['item']} is present"


def _range(item: pd.Series) -> str:
    lower, upper = number(item["lower"]), number(item["upper"])
    if item["closed"] == "right":
        if item["lower"] == -math.inf:
            return f"at most {upper}"
        return f"above {lower}" if item["upper"] == math.inf else f"above {lower} up to {upper}"
    if item["lower"] == -math.inf:
        return f"below {upper}"
    if item["upper"] == math.inf:
        return f"at least {lower}"
    first, last = math.ceil(item["lower"]), math.ceil(item["upper"]) - 1
    if item["whole"] and first <= last:
        return str(first) if first == last else f"from {first} to {last}"
    return f"from {lower} to under {upper}"
