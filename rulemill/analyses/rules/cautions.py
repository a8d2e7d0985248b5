"""Things about the data that make findings mean less than they seem to."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import listing
from rulemill.text import percent

SAMPLE = 2_000
MOST_LEVELS = 50


def repeated_columns(records: Records, vocabulary: Vocabulary, target: str | None) -> Iterator[str]:
    """Numbers with a rank correlation beyond 0.98, and categories that are one grouping under two names."""
    rows = np.unique(np.linspace(0, len(records) - 1, SAMPLE).astype(int))
    items = vocabulary.items[(vocabulary.items["kind"] != "state") & ~vocabulary.of_column(target)]
    kinds = items.drop_duplicates("column").set_index("column")["kind"]
    if len(rows) < 30:
        return
    numeric = kinds.index[kinds == "range"]
    ranks = pd.DataFrame({name: records.column(name).take(rows).to_pandas() for name in numeric}).rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    centred = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    close = np.abs(centred.T @ centred) > 0.98
    groups: dict[object, list[str]] = {}
    for position, name in enumerate(numeric):
        groups.setdefault(int(close[position].argmax()) if close[position, position] else name, []).append(name)
    for name in kinds.index[kinds == "category"]:
        grouping = pd.factorize(records.column(name).take(rows).to_pandas())[0]
        if (
            np.count_nonzero(grouping != np.bincount(grouping + 1).argmax() - 1) >= 20
            and grouping.max() < len(rows) / 2
        ):
            groups.setdefault(grouping.tobytes(), []).append(name)
    for names in groups.values():
        if len(names) > 1:
            yield f"{listing(names[:-1])} and {names[-1]} repeat each other. `type: ignore` drops a column."


def columns_that_fix(data: Incidence, vocabulary: Vocabulary, target: str, cancel: Cancel) -> Iterator[str]:
    """Columns that alone remove nine tenths of the errors of always guessing the commonest class."""
    single = (vocabulary.items["span"] == 1).to_numpy()
    classes = np.flatnonzero(vocabulary.of_column(target))
    levels = np.bincount(vocabulary.groups, single)[vocabulary.groups]
    others = np.flatnonzero(single & ~vocabulary.of_column(target) & (levels <= min(MOST_LEVELS, data.records / 10)))
    pairs = Sets.singles(np.repeat(others, len(classes))).join(Sets.singles(np.tile(classes, len(others))))
    table = pd.DataFrame(data.count(pairs, cancel).reshape(len(others), len(classes)))
    for name, counts in table.groupby(vocabulary.items["column"].to_numpy()[others], sort=False):
        total = counts.to_numpy().sum()
        guessed, told = total - counts.sum().max(), total - counts.max(axis=1).sum()
        if (
            guessed >= 10
            and told <= 0.1 * guessed
            and vocabulary.items["kind"][others[counts.index[0]]] not in ("event", "group")
        ):
            yield (
                f"{name} all but fixes {target}: alone, it tells {1 - told / total:.0%} of the records' classes. "
                f"If {target} is worked out from it, give it `type: ignore`."
            )


def drifting_rates(mined: Incidence, holdout: Incidence, vocabulary: Vocabulary, target: str) -> Iterator[str]:
    """Classes whose odds moved by half or more, and by three standard errors."""
    before, after = mined.counts(), holdout.counts()
    for item in np.flatnonzero(vocabulary.of_column(target)).tolist():
        a, b, c, d = before[item], mined.records - before[item], after[item], holdout.records - after[item]
        if abs(z_scores(np.array([a, b, c, d], float))) > 3 and not a * d / 1.5 < b * c < a * d * 1.5:
            yield (
                f"The base rate drifts: {vocabulary.phrase(item)} in {a / (a + b):.1%} of the earlier records "
                f"and {c / (c + d):.1%} of the later ones."
            )


def telling_gaps(records: Records, labels: np.ndarray, vocabulary: Vocabulary, target: str) -> Iterator[str]:
    """Columns whose gaps double a class's odds, by four standard errors. `labels` are -1 without a class."""
    classes, found = np.flatnonzero(vocabulary.of_column(target)).tolist(), []
    totals = np.bincount(labels + 1, minlength=len(classes) + 1)[1:]
    items = vocabulary.items
    for name in items["column"][items["kind"].isin(["range", "category"]) & (items["column"] != target)].unique():
        if records.column(name).null_count:
            inside = np.bincount(labels[records.gaps(name)] + 1, minlength=len(classes) + 1)[1:]
            a, b, c, d = tables = two_by_two(inside, np.full(len(classes), inside.sum()), totals, totals.sum())
            if (z := z_scores(tables) * (a * d >= 2 * b * c)).max() > 4:
                found.append((-z.max(), name, classes[z.argmax()], *tables[:, z.argmax()].astype(int)))
    for _, name, item, a, b, c, d in sorted(found)[:3]:
        yield (
            f"Where {name} is missing, {vocabulary.phrase(item)} in {percent(a / (a + b))} of {a + b:,} records, "
            f"against {percent(c / (c + d))} elsewhere. No rule can say so, since a gap is no item."
        )
