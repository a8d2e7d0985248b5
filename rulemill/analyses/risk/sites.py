"""Ranking the sites, each of which may have many records."""

import pandas as pd
import pyarrow as pa

from rulemill.analyses.risk.scale import RiskScale, ranks
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.tables import Tables


def find_column(dataset: Dataset, indicators: list[str]) -> str | None:
    """The column that names the sites: the config's group, or one that was noticed among records without names."""
    split = dataset.split
    if split.noticed_group and (dataset.id_column or split.group in indicators):
        return None
    return split.group


def stored_column(tables: Tables) -> str | None:
    """The column by which a finished run ranked its sites."""
    if "risk_sites" not in tables.names or not tables.length("risk_sites"):
        return None
    return tables.column("risk_sites", "column")[0].as_py()


def names(records: Records, column: str) -> pd.Series:
    """Each record's site."""
    return records.column(column, earliest=True).cast(pa.string()).to_pandas()


def assess(scale: RiskScale, assessed: pd.DataFrame, sites: pd.Series) -> pd.DataFrame:
    """By site: the columns of `RiskScale.grade`, and its `rank`. `assessed` and `sites` have a row per record.

    A site's score is the mean of its records', so that it does not grow with their number. A grade that is forced on
    one of them holds for the site, so that no mean can hide it.
    """
    by_site = assessed.groupby(sites)
    scores = by_site["score"].mean()
    most_forced = assessed.loc[by_site["forced_level"].idxmax()]
    graded = scale.grade(scores.to_numpy(), most_forced["forced_level"].to_numpy(), most_forced["forcing"].to_numpy())
    return graded.assign(rank=ranks(graded)).set_axis(scores.index)
