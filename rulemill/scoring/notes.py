"""Caveats on new records that hold whichever analysis scores them. Each Series is indexed by record."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rulemill.config.columns import SiteHistory
from rulemill.config.pipeline import Config
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.errors import listing
from rulemill.scoring.batch import ScoringBatch

FAR = 0.25  # of the run's range of a column, beyond either end of it
FAR_BELOW = 10  # times less than the run's least value, where that is above 0


def on_events(records: Records, dataset: Dataset) -> Iterator[pd.Series]:
    """Those that no model can take into account."""
    layout = records.layout
    if not layout.item:
        return
    events, vocabulary = records.events(), dataset.vocabulary
    known = vocabulary.items["value"][vocabulary.of_kind("event")].tolist()
    is_new = ~np.isin(events.values, known)[events.codes]
    unseen = pd.Series(np.array(events.values, object)[events.codes[is_new]], events.records[is_new], "str")
    yield "the run never saw " + unseen.groupby(level=0).agg(lambda names: listing(names.unique())).astype("str")
    if layout.count:
        has_item = records.load(layout.item).is_valid().to_numpy()
        lacks_count = records.load(layout.count).is_null().to_numpy()
        yield pd.Series("an item without a count is left out", np.unique(records.of_row[has_item & lacks_count]))


def on_site_history(records: Records, dataset: Dataset, config: Config) -> Iterator[pd.Series]:
    """A record without a site or a time cannot look back."""
    if not any(isinstance(history, SiteHistory) for history in config.history.values()):
        return
    for name in filter(None, [config.validation.group, config.time]):
        is_lacking = np.ones(len(records), bool)
        if name in records.names:
            is_lacking = records.column(name, earliest=True).is_null().to_numpy()
        yield pd.Series(f"the site's past is unknown without {name}", np.flatnonzero(is_lacking))
    if (site := config.validation.group) and site in records.names:
        sites = records.column(site, earliest=True)
        is_new = pc.and_(sites.is_valid(), pc.invert(pc.is_in(sites, dataset.records.load(site).unique())))
        yield pd.Series("the run has no earlier record of this site", np.flatnonzero(is_new))


def on_values(batch: ScoringBatch, dataset: Dataset, needed: list[str]) -> Iterator[pd.Series]:
    """Cells that cannot be read, and numbers that may be on another scale than the run's."""
    records = batch.records
    for name, column in dataset.columns.items():
        if name not in needed:
            continue
        if name in batch.cleaned.unreadable:
            cells = batch.cleaned.unreadable[name].to_pandas().query("state.isna()")
            notes = f"{name} is " + cells["value"] + ", which " + cells["reason"]
            yield notes.groupby(records.of_row[cells["position"]]).first()
        if column["type"] != "number":
            continue
        if (unit := batch.cleaned.columns[name].unit) and not column["unit"]:
            yield pd.Series(f"{name} is in {unit}, and the run saw no unit", range(len(records)))
        low, high = pc.min_max(dataset.tables.table("clean", [name])[0]).as_py().values()
        if low is not None:
            far = np.flatnonzero(_far_outside(records.numbers(name), low, high))
            yield pd.Series(f"{name} is far outside the run's {low:g} to {high:g}", far)


def _far_outside(numbers: np.ndarray, low: float, high: float) -> np.ndarray:
    margin = FAR * (high - low)
    least = max(low - margin, low / FAR_BELOW) if low > 0 else low - margin
    return (numbers < least) | (numbers > high + margin)
