"""One spelling for each category."""

import re
from collections.abc import Iterable

from rulemill.cleaning.words import Words
from rulemill.errors import LimitError
from rulemill.text import fold, tidy

MAX_DISTINCT = 500_000
FLAGS = (("true", "yes", "y", "1", "1.0", "是", "✓", "✔", "√"), ("false", "no", "n", "0", "0.0", "否", "✗", "✘"))
_TOKEN = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w-]{10,}")  # a generated key, in which case matters


def merge_spellings(words: Words, name: str, preferred: Iterable[str]) -> None:
    """Give values that differ only in case or punctuation, and Y and yes, the config's or the commonest spelling."""
    if len(words.values) > MAX_DISTINCT:
        raise LimitError(
            f"{name} has {len(words.values):,} distinct values, and the limit is {MAX_DISTINCT:,}. "
            "If it names records and not items, declare it with `type: id`."
        )
    counts: dict[str, int] = {}
    for value, count in zip(words.values.to_pylist(), words.counts.tolist(), strict=True):
        if value is not None:
            counts[value] = counts.get(value, 0) + count
    keys = {value: value if _TOKEN.fullmatch(value) else fold(value) for value in counts}
    same = {word: words[0] for words in FLAGS for word in words}
    if len({*keys.values()} - {*same}) > 1:  # among other values, N may be north
        same = {}
    keys = {value: same.get(key, key) for value, key in keys.items()}
    chosen = {same.get(fold(value), fold(value)): tidy(value) for value in preferred}
    for value in sorted(counts, key=lambda value: (-counts[value], len(value), value.isupper(), value)):
        chosen.setdefault(keys[value], value)
    words.repair("other spelling", words.present, lambda value: chosen[keys[value]])
