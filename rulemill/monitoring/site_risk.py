"""Sites whose risk is worse than in the baseline, by more than a site's records vary among themselves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rulemill.monitoring.change import Change, key_of
from rulemill.monitoring.past import Past

FEWEST_REPEATS = 10  # records after a site's first, over all the sites, to tell how much they vary
UNTESTED_RISE = 2  # in grades, where that cannot be told: one grade may be a hair's breadth


class Site(NamedTuple):
    score: float  # the mean of its records'
    scored: int  # how many they are
    latest: int  # grade, counted from 0 for the lowest
    worst: int
    forced: int  # the worst that was forced on a record, or -1


@dataclass(frozen=True)
class SiteRisks:
    sites: dict[str, Site]
    variance: float = 0  # of a record's score about its site's mean
    repeats: int = 0  # its degrees of freedom

    @classmethod
    def of(cls, assessed: pd.DataFrame) -> Self:
        """From records in order of time, with their `site`, `score`, `level` and `forced_level`."""
        graded = assessed[(assessed["level"] >= 0) & assessed["site"].notna()]
        by_site = graded.groupby("site", sort=False)
        sites = by_site.agg(
            score=("score", "mean"),
            scored=("score", "count"),
            latest=("level", "last"),
            worst=("level", "max"),
            forced=("forced_level", "max"),
        )
        repeats = int((sites["scored"] - 1).clip(0).sum())
        squares = ((graded["score"] - by_site["score"].transform("mean")) ** 2).sum()
        return cls({name: Site(*row) for name, *row in sites.itertuples()}, float(squares / max(repeats, 1)), repeats)

    def changes(self, batch: SiteRisks, grades: list[str], alpha: float, past: Past) -> Iterator[Change]:
        """One for each known site in a batch. They share `alpha`."""
        known = {name: site for name, site in batch.sites.items() if name in self.sites}
        alerted = {key for episode in past.episodes for key in episode.members}
        for name, site in known.items():
            key = key_of("site risk", name)
            accepted = past.accepted_levels.get(key)
            usual = int(accepted[0]) if accepted else self.sites[name].latest
            beyond_experience = site.latest > max(usual, self.sites[name].worst)
            is_new = beyond_experience and self._is_clear(self.sites[name], site, alpha / len(known))
            yield Change(
                check="site risk",
                subject=name,
                message=f"The risk grade of {name} went from {grades[usual]} to {grades[site.latest]}.",
                topics=frozenset(["(sites)", f"(site {name})"]),
                flagged=is_new or (key in alerted and site.latest > usual),
                shift=max(site.latest - usual, 0),
                level=[site.latest],
            )

    def _is_clear(self, before: Site, after: Site, alpha: float) -> bool:
        """By Student's test of the mean scores, unless the grade was forced."""
        if after.forced > before.worst:
            return True
        if self.repeats < FEWEST_REPEATS or not (before.scored and after.scored):
            return after.latest - before.worst >= UNTESTED_RISE
        standard_error = np.sqrt(self.variance * (1 / before.scored + 1 / after.scored))
        return bool(after.score - before.score > -stdtrit(self.repeats, alpha) * standard_error)
